"""Two one-thread Dask workers against one, at ten times the exercise."""

import os
import shutil
from unittest.mock import patch

import numpy as np

from benchmarks.measure import best_times, stage_usage, table
from selftaught.core import paths
from selftaught.core.arrays import pixel_rows
from selftaught.core.blocks import Rows
from selftaught.core.dask_cluster import ADDRESS, available_workers
from selftaught.features.encoder import Encoder
from selftaught.features.sources import saved_source
from selftaught.method.autoencoder import Objective
from selftaught.method.autoencoder_blocks import BlockedRows
from selftaught.method.autoencoder_weights import Weights
from tests.support.drawn import save_shifted, unlabeled_digits
from tests.support.loopback import loopback_cluster
from tests.support.project import Project
from tests.support.washers import save_washers

HIDDEN = 200


def measure(whole, patches, images, address):
    weights = Weights.random(28 * 28, HIDDEN, seed=0)
    source = saved_source(patches.arrays(paths.SOURCE))
    encoder = Encoder.from_arrays(patches.arrays(paths.LEARNED.encoder), source)
    objective, rows = Objective(0.1, 3, 3e-3, linear_decoder=False), images.through(pixel_rows)
    with patch.dict(os.environ, {ADDRESS: address}), available_workers() as workers:
        full, empty = (BlockedRows(objective, r, HIDDEN, workers) for r in (rows, rows[:2]))
        work = {
            "One evaluation": lambda: objective.cost(weights, full),
            "One evaluation of two images: the traffic": lambda: objective.cost(weights, empty),
            "Patch features of 15,000 images": lambda: encoder.features(images[:15_000], workers),
        }
        times = dict(zip(work, best_times(*work.values(), repeats=2), strict=True))
    for project, stage in ((whole, "train_autoencoder"), (patches, "extract_features")):
        used = stage_usage(project, [stage], **{ADDRESS: address})[stage]
        times[f"The `{stage}` stage"] = used.seconds
    return times


def backbone_seconds(scratch):
    """The stage that runs the backbone, with an empty cache: on two threads, and on two workers."""
    save_washers(scratch / "washers", [()] * 600)
    project = Project.create(scratch / "backbone", "--source", scratch / "washers", test_fraction=0)
    project.stages(last="split_labeled_unlabeled")
    with loopback_cluster(2) as cluster:
        for variables in ({}, {ADDRESS: cluster.address}):
            shutil.rmtree(project / "data/cache", ignore_errors=True)
            yield stage_usage(project, ["fit_preprocessing"], **variables)[
                "fit_preprocessing"
            ].seconds


def main(scratch):
    threads, workers = backbone_seconds(scratch)
    row = (
        "The backbone on 600 images",
        f"{threads:.1f}",
        f"{workers:.1f}",
        f"{workers / threads:.2f}",
    )
    table(("Seconds", "Two threads", "Two workers", "Ratio"), [row])

    path = scratch / "shifted.npy"
    save_shifted(path, unlabeled_digits(), times=10)
    whole = Project.create(scratch / "whole", unlabeled_source=str(path))
    whole.stages(last="fit_preprocessing")
    patches = Project.create(scratch / "patches", "--preset", "patches")
    patches.stages(last="extract_features")
    images = Rows(np.load(path, mmap_mode="r")[..., None])

    columns = []
    for workers in (1, 2):
        with loopback_cluster(workers) as cluster:
            columns.append(measure(whole, patches, images, cluster.address))
    one, two = columns
    table(
        ("Seconds", "One worker", "Two workers", "Speed-up"),
        (
            [name, *(f"{each[name]:.2f}" for each in columns), f"{one[name] / two[name]:.2f}"]
            for name in one
        ),
    )
