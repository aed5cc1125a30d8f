"""Extracting the images' features, for the stage and for `fit`."""

from selftaught.core import paths
from selftaught.core.dask_cluster import available_workers
from selftaught.core.params import Params
from selftaught.features.fitting import fit_features, rows_to_store, untrained_weights
from selftaught.method.autoencoder_weights import Weights
from selftaught.pipeline.outputs import Outputs
from selftaught.tasks import task_for


def extract_features(outputs: Outputs, weights: Weights, params: Params) -> None:
    """Store the features that these weights give, and those of the untrained baseline."""
    images, pool = outputs.load_images(), outputs.load_pool()
    inputs = outputs.load_inputs(outputs.load_source(), pool)
    rows = rows_to_store(pool, params)
    with available_workers() as workers:
        learned = fit_features(images, pool, inputs, weights, params, workers)
        learned = task_for(params).prepared(learned, pool, params)
        outputs.save_store(paths.LEARNED, learned, rows, workers)

        random = untrained_weights(inputs, weights.hidden, params)
        untrained = fit_features(images, pool, inputs, random, params, workers, with_nuisance=False)
        outputs.save_store(paths.UNTRAINED, untrained, pool.test_rows(params.seed), workers)

    outputs.save_sketches(learned, rows)  # to tell if a test image repeats a training image
