"""Join the labels to the images, choose the training, test and unlabeled ones, and show a few."""

import numpy as np

from selftaught.collection.catalog import Catalog
from selftaught.core.errors import warn
from selftaught.core.storage import load_arrays, save_arrays
from selftaught.labels.memory import recall, remember
from selftaught.labels.resolve import Resolver
from selftaught.labels.table import parse_table, read_text
from selftaught.plots.samples import plot_samples
from selftaught.project import paths
from selftaught.project.params import Params
from selftaught.project.stage import run_stage, stored_images
from selftaught.project.watch import unchanged
from selftaught.workflow.split import split_images


def main(params: Params) -> None:
    catalog = Catalog(**load_arrays(paths.CATALOG))
    resolver, memory = Resolver(catalog, np.load(paths.IDS), paths.LABELS), recall(paths.LABEL_IDS)
    with unchanged(paths.LABELS):
        rows = parse_table(paths.LABELS, read_text(paths.LABELS)).rows(catalog.classes.tolist())
        split = split_images(resolver, rows, memory, params)
        (train, test), pool = split.labeled_sets(), split.pool()

        save_arrays(paths.TRAIN, vars(train))
        save_arrays(paths.TEST, vars(test))
        save_arrays(paths.UNLABELED, vars(pool))
        plot_samples(paths.PLOTS / "samples.png", stored_images().array, train, pool.rows)
        remember(paths.LABEL_IDS, memory, rows, split.labels, split.ids)
    for note in (*split.labels.notes, *split.remarks()):
        warn(note)
    print(f"{len(pool.rows):,} unlabeled, {len(train):,} train, {len(test):,} test")


if __name__ == "__main__":
    run_stage(main)
