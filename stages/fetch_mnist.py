"""Load the images of `source` and `unlabeled_source`, and their labels."""

from pathlib import Path

from selftaught.core import paths
from selftaught.core.params import Params
from selftaught.core.storage import save_arrays, save_blocks
from selftaught.dataset.collector import Collector
from selftaught.dataset.sources import open_sources, view_for
from selftaught.project.stages.fetching import record_fetch
from selftaught.project.stages.running import run_stage, unchanged


def main(params: Params) -> None:
    with unchanged(Path(params.source), Path(params.unlabeled_source)):
        sources = open_sources(params)
        collector = Collector(sources, view_for(params), paths.cache())
        save_blocks(paths.IMAGES, collector.blocks())  # MNIST's are 28 × 28 bytes each
    save_arrays(paths.CATALOG, vars(collector.catalog()))  # each one's name and label

    record_fetch(collector, sources)


if __name__ == "__main__":
    run_stage(main)
