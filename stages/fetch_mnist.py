"""Read `source` and `unlabeled_source`, and store their images once, as bytes."""

from pathlib import Path

from selftaught.core.errors import warn
from selftaught.core.storage import save_arrays, save_blocks, save_text
from selftaught.data.collect import Collector
from selftaught.project import paths
from selftaught.project.params import Params
from selftaught.project.stage import run_stage
from selftaught.readers.download import locate
from selftaught.readers.source import open_source


def main(params: Params) -> None:
    downloads = paths.lasting("downloads")
    elsewhere = locate(Path(params.unlabeled_source), downloads)
    source = open_source(
        locate(Path(params.source), downloads), with_labels=True, leave_out=elsewhere
    )
    is_given = not paths.is_same(params.unlabeled_source, paths.NO_SOURCE)
    unlabeled = (
        open_source(elsewhere, with_labels=False, leave_out=Path(params.source)) if is_given else []
    )

    collector = Collector(source, unlabeled, params.image_size, params.color)
    save_blocks(paths.IMAGES, collector.blocks())
    save_arrays(paths.CATALOG, vars(collector.catalog()))

    skipped = collector.skipped
    heading = f"Skipped {len(skipped):,} unreadable unlabeled files"
    save_text(paths.SKIPPED, "\n".join([heading, *skipped, ""]))
    if skipped:
        warn("\n  ".join([f"{heading}, listed in {paths.SKIPPED}:", *skipped[:5]]))


if __name__ == "__main__":
    run_stage(main)
