"""Measure the model beside its baselines, and write the results."""

import numpy as np

from selftaught.autoencoder.weights import Weights
from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.storage import load_arrays, save_json
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.plots.report import plot_autoencoder
from selftaught.evaluation.verdict import summary
from selftaught.features.kinds import saved_brightness
from selftaught.heads.kinds import saved_head, saved_mapper
from selftaught.heads.softmax import Softmax
from selftaught.pipeline.examining import Examination
from selftaught.pipeline.lock import warn_of_other_dependencies
from selftaught.pipeline.outputs import (
    load_inputs,
    load_look_alikes,
    load_pool,
    load_source,
    load_store,
)
from selftaught.pipeline.stage import run_stage


def main(params: Params) -> None:
    train, test = (LabeledSet(**load_arrays(path)) for path in (paths.TRAIN, paths.TEST))
    model, source, pool = load_arrays(paths.MODEL), load_source(), load_pool()
    learned, untrained = (load_store(source, files) for files in (paths.LEARNED, paths.UNTRAINED))
    learned = learned.with_brightness(saved_brightness(model))
    look_alikes, held_out = load_look_alikes(learned, pool), load_arrays(paths.HELD_OUT)
    examination = Examination(learned, untrained, look_alikes, train, test, held_out, params)
    found = examination.of(saved_head(model), saved_mapper(model))

    counts = {"n_train": len(train), "n_unlabeled": len(pool.rows)}
    counts["n_test_unlabeled"] = len(np.setdiff1d(pool.test_side, test.rows))
    metrics = {name: round(share, 6) for name, share in found.items()} | counts
    save_json(paths.EVALUATION, metrics)
    inputs, weights = load_inputs(source, pool), Weights.of(**load_arrays(paths.AUTOENCODER))
    plot_autoencoder(
        paths.PLOTS, weights, inputs, learned, pool, Softmax.from_arrays(model), train.classes
    )
    warn_of_other_dependencies()
    print(summary(metrics))


if __name__ == "__main__":
    run_stage(main)
