"""Read `source` and `unlabeled_source`, and store their images once, as bytes with an id each."""

from pathlib import Path

from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.errors import itemised, warn
from selftaught.core.storage import save_arrays, save_blocks, save_text
from selftaught.dataset.collect import Collector
from selftaught.pipeline.sources import open_sources, view_for
from selftaught.pipeline.stage import run_stage
from selftaught.pipeline.tracking import keep_watching
from selftaught.pipeline.watch import unchanged


def main(params: Params) -> None:
    given = Path(params.source), Path(params.unlabeled_source)
    with unchanged(*given):
        collector = Collector(sources := open_sources(params), view_for(params), paths.cache())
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
    keep_watching(params)


if __name__ == "__main__":
    run_stage(main)
