"""Encode the images: their features are `hidden_layer` of method/autoencoder.py."""

from selftaught.core import paths
from selftaught.core.dask_cluster import available_workers
from selftaught.core.params import Params
from selftaught.features.fitting import fit_features, rows_to_store, untrained_weights
from selftaught.pipeline.outputs import outputs
from selftaught.project.stages.running import run_stage
from selftaught.tasks import task_for


def main(params: Params) -> None:
    images, pool = outputs.load_images(), outputs.load_pool()
    inputs = outputs.load_inputs(outputs.load_source(), pool)
    rows = rows_to_store(pool, params)
    with available_workers() as workers:
        # A = sigmoid(X W1ᵀ + b1). The decoder, W2 and b2, is of no more use.
        weights = outputs.load_weights()
        learned = fit_features(images, pool, inputs, weights, params, workers)
        learned = task_for(params).prepared(learned, pool, params)
        outputs.save_store(paths.LEARNED, learned, rows, workers)

        # The same from random weights: the baseline that shows what training earns.
        weights = untrained_weights(inputs, weights.hidden, params)
        untrained = fit_features(images, pool, inputs, weights, params, workers)
        outputs.save_store(paths.UNTRAINED, untrained, pool.test_rows(params.seed), workers)

    outputs.save_sketches(learned, rows)  # to tell if a test image repeats a training image


if __name__ == "__main__":
    run_stage(main)
