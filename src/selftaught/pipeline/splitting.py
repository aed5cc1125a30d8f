"""Around the split: reading the user's tables safely, and showing what came of them."""

from collections.abc import Iterator
from contextlib import contextmanager

from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.errors import warn
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.dataset.split import Split
from selftaught.evaluation.plots.samples import plot_samples
from selftaught.labels.memory import save_memory
from selftaught.labels.remembering import after_a_run
from selftaught.pipeline.split import load_collection, split_images
from selftaught.pipeline.stage import stored_images
from selftaught.pipeline.tables import Tables
from selftaught.pipeline.tracking import require_watched
from selftaught.pipeline.watch import unchanged


@contextmanager
def splitting(params: Params) -> Iterator[Split]:
    """The split of today's labels. It fails if a table changes before the block ends."""
    require_watched(params)
    collection = load_collection()
    (tables := Tables(collection.resolver, params.several_labels, in_stage=True)).mend()
    with unchanged(paths.LABELS, paths.MARKS, paths.GROUPS):
        split = split_images(collection, given := tables.given(), params)
        split.labels.require_one_spelling()
        yield split
        matched = [*split.labels.matched, *split.labels.marks, *split.grouped]
        memory = after_a_run(given.memory, collection.resolver, given.rows(), matched)
        save_memory(paths.LABEL_IDS, memory)
    for note in split.remarks():
        warn(note)


def report_split(unlabeled: Pool, train: LabeledSet, test: LabeledSet) -> None:
    plot_samples(paths.PLOTS / "samples.png", stored_images().array, train, unlabeled.rows)
    print(
        f"{len(unlabeled.rows):,} images to learn features from. Labels: {len(train):,} train, "
        f"{len(test):,} test"
    )
