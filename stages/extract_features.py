"""Encode the training images and, for label spreading, a sample of the unlabeled ones."""

import numpy as np

from selftaught.cluster import available_workers
from selftaught.core.storage import load_arrays, save_arrays, save_blocks
from selftaught.features.encoder import Encoder, rows_to_encode
from selftaught.features.inputs import Inputs
from selftaught.project import paths
from selftaught.project.params import Params
from selftaught.project.stage import run_stage, stored_images


def main(params: Params) -> None:
    train, unlabeled = load_arrays(paths.TRAIN)["rows"], load_arrays(paths.UNLABELED)["rows"]
    inputs = Inputs.from_arrays(load_arrays(paths.PREPROCESSING), stored_images(unlabeled))
    weights = load_arrays(paths.AUTOENCODER)
    encoder = Encoder(
        *inputs.preprocessing.fold(weights["W1"], weights["b1"]),
        patch_size=inputs.patch_size,
        pool_grid=params.pool_grid,
        deskew=params.deskew,
        with_pixels=params.representation == "concatenate",
    )

    with available_workers() as workers:
        known = stored_images(np.union1d(train, unlabeled))
        encoder = encoder.embedded(known, params.landmarks, params.seed, workers)
        rows = rows_to_encode(train, unlabeled, params.spread_labels, params.seed)
        save_blocks(paths.FEATURES, encoder.blocks(stored_images(rows), workers))
    save_arrays(paths.ENCODER, encoder.arrays())


if __name__ == "__main__":
    run_stage(main)
