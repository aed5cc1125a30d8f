"""Choose the training, test and unlabeled images, and show a few."""

from selftaught.core.storage import load_arrays, save_arrays
from selftaught.data.catalog import Catalog
from selftaught.data.split import split_images
from selftaught.plots.samples import plot_samples
from selftaught.project import paths
from selftaught.project.params import Params
from selftaught.project.stage import run_stage, stored_images


def main(params: Params) -> None:
    images = stored_images().array
    split = split_images(
        images,
        Catalog(**load_arrays(paths.CATALOG)),
        labeled_classes=params.labeled_classes,
        unlabeled_classes=params.unlabeled_classes,
        method=params.split_method,
        test_fraction=params.test_fraction,
        labels_per_class=params.labels_per_class,
        seed=params.seed,
    )

    save_arrays(paths.TRAIN, vars(split.train))
    save_arrays(paths.TEST, vars(split.test))
    save_arrays(paths.UNLABELED, vars(split.unlabeled))
    plot_samples(paths.PLOTS / "samples.png", images, split.train, split.unlabeled.rows)
    unlabeled, train, test = len(split.unlabeled.rows), len(split.train), len(split.test)
    print(f"{unlabeled:,} unlabeled, {train:,} train, {test:,} test")


if __name__ == "__main__":
    run_stage(main)
