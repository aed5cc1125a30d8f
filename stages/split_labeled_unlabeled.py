"""Join the labels to the images, choose the training, test and unlabeled ones, and show a few."""

from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.errors import warn
from selftaught.core.storage import save_arrays
from selftaught.evaluation.plots.samples import plot_samples
from selftaught.labels.memory import save_memory
from selftaught.labels.remembering import after_a_run
from selftaught.pipeline.split import load_collection, split_images
from selftaught.pipeline.stage import run_stage, stored_images
from selftaught.pipeline.tables import Tables
from selftaught.pipeline.tracking import require_watched
from selftaught.pipeline.watch import unchanged


def main(params: Params) -> None:
    require_watched(params)
    collection = load_collection()
    (tables := Tables(collection.resolver, params.several_labels, in_stage=True)).mend()
    with unchanged(paths.LABELS, paths.MARKS, paths.GROUPS):
        split = split_images(collection, given := tables.given(), params)
        split.labels.require_one_spelling()
        (train, test), pool = split.labeled_sets(), split.pool()

        save_arrays(paths.TRAIN, vars(train))
        save_arrays(paths.TEST, vars(test))
        save_arrays(paths.UNLABELED, vars(pool))
        plot_samples(paths.PLOTS / "samples.png", stored_images().array, train, pool.rows)
        matched = [*split.labels.matched, *split.labels.marks, *split.grouped]
        memory = after_a_run(given.memory, collection.resolver, given.rows(), matched)
        save_memory(paths.LABEL_IDS, memory)
    for note in split.remarks():
        warn(note)
    print(
        f"{len(pool.rows):,} images to learn features from. Labels: {len(train):,} train, "
        f"{len(test):,} test"
    )


if __name__ == "__main__":
    run_stage(main)
