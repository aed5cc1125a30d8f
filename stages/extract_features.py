"""Encode the images, labeled or not: with the trained weights and, as a baseline, without."""

from selftaught.autoencoder.weights import Weights
from selftaught.cluster import available_workers
from selftaught.core.storage import load_arrays
from selftaught.project import paths
from selftaught.project.outputs import load_images, load_inputs, load_pool, load_source, save_store
from selftaught.project.params import Params
from selftaught.project.stage import run_stage
from selftaught.workflow.features import fit_features, rows_to_store, untrained_weights


def main(params: Params) -> None:
    images, pool = load_images(), load_pool()
    inputs, weights = load_inputs(load_source(), pool), Weights.of(**load_arrays(paths.AUTOENCODER))
    with available_workers() as workers:
        learned = fit_features(images, pool, inputs, weights, params, workers)
        save_store(paths.LEARNED, learned, rows_to_store(pool, params), workers)

        weights = untrained_weights(inputs, weights.hidden, params)
        untrained = fit_features(images, pool, inputs, weights, params, workers)
        save_store(paths.UNTRAINED, untrained, pool.tested(params.seed), workers)


if __name__ == "__main__":
    run_stage(main)
