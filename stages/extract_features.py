"""Encode the images, labeled or not: with the trained weights and, as a baseline, without."""

from selftaught.autoencoder.weights import Weights
from selftaught.compute.dask_cluster import available_workers
from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.storage import load_arrays
from selftaught.pipeline.features import fit_features, rows_to_store, untrained_weights
from selftaught.pipeline.outputs import (
    load_images,
    load_inputs,
    load_pool,
    load_source,
    save_sketches,
    save_store,
)
from selftaught.pipeline.stage import run_stage
from selftaught.tasks import task_for


def main(params: Params) -> None:
    images, pool = load_images(), load_pool()
    inputs, weights = load_inputs(load_source(), pool), Weights.of(**load_arrays(paths.AUTOENCODER))
    with available_workers() as workers:
        learned = fit_features(images, pool, inputs, weights, params, workers)
        learned = task_for(params).prepared(learned, pool, params)
        save_store(paths.LEARNED, learned, rows := rows_to_store(pool, params), workers)
        save_sketches(learned, rows)

        weights = untrained_weights(inputs, weights.hidden, params)
        untrained = fit_features(images, pool, inputs, weights, params, workers)
        save_store(paths.UNTRAINED, untrained, pool.tested(params.seed), workers)


if __name__ == "__main__":
    run_stage(main)
