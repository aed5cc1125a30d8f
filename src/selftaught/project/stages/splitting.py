"""Around the split: reading the user's tables safely, and showing what came of them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from selftaught.core import paths
from selftaught.core.errors import warn
from selftaught.core.params import Params
from selftaught.dataset.label_id_updates import after_a_run
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.dataset.split import Split
from selftaught.dataset.user_rows import split_images
from selftaught.evaluation.plots.samples import plot_samples
from selftaught.project.dvc_inputs import require_watched
from selftaught.project.labels.store import LabelStore
from selftaught.project.looking import ONLY_LOOKING
from selftaught.project.stages.running import load_collection, stored_images, unchanged


@contextmanager
def splitting(params: Params) -> Iterator[Split]:
    """Yield the split of today's labels. It fails if a table changes before the block ends."""
    require_watched()
    collection = load_collection()
    store = LabelStore(collection.resolver, params.several_labels)
    with store.locked(), unchanged(paths.LABELS, paths.MARKS, paths.GROUPS):
        given = store.whole_rows()
        split = split_images(collection, given, params)
        split.labels.require_one_spelling()
        yield split
        matched = [*split.labels.matched, *split.labels.marks, *split.grouped]
        memory = after_a_run(given.memory, collection.resolver, given.rows(), matched)
        if ONLY_LOOKING not in os.environ:
            store.update_label_ids(lambda rows: memory)
    for note in split.remarks():
        warn(note)


def report_split(unlabeled: Pool, train: LabeledSet, test: LabeledSet) -> None:
    """Draw samples of each class, and print the sizes of the sets."""
    plot_samples(paths.PLOTS / "samples.png", stored_images().array, train, unlabeled.rows)
    print(
        f"{len(unlabeled.rows):,} images to learn features from. Labels: {len(train):,} train, "
        f"{len(test):,} test"
    )
