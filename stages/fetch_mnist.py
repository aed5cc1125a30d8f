"""Read `source` and `unlabeled_source`, and store their images once, as bytes with an id each."""

from pathlib import Path

from selftaught.collection.collect import Collector
from selftaught.core.errors import itemised, warn
from selftaught.core.storage import save_arrays, save_blocks, save_text
from selftaught.project import paths
from selftaught.project.params import Params
from selftaught.project.stage import run_stage
from selftaught.project.tracking import warn_of_untracked
from selftaught.project.watch import unchanged
from selftaught.workflow.sources import open_sources


def main(params: Params) -> None:
    given = Path(params.source), Path(params.unlabeled_source)
    with unchanged(*given):
        sources = open_sources(params, paths.lasting("downloads"))
        collector = Collector(
            sources, params.image_size, params.color, params.pixel_range, paths.cache()
        )
        save_blocks(paths.IMAGES, collector.blocks())
    save_blocks(paths.IDS, [collector.ids])
    save_arrays(paths.VIEW, collector.view.arrays())
    save_arrays(paths.CATALOG, vars(collector.catalog()))

    skipped = collector.skipped
    others = [f"{path}: holds no image." for source in sources for path in source.left_out]
    heading = f"Skipped {len(skipped):,} unreadable unlabeled files"
    save_text(paths.SKIPPED, "\n".join([heading, *skipped, *others, ""]))
    if skipped:
        warn(itemised(f"{heading}, listed in {paths.SKIPPED}:", skipped))
    warn_of_untracked(given)


if __name__ == "__main__":
    run_stage(main)
