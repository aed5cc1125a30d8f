"""Measure the model beside its baselines, and draw the pictures."""

from dataclasses import astuple

import numpy as np

from selftaught.autoencoder.weights import Weights
from selftaught.classifier.softmax import SoftmaxTrainer
from selftaught.cluster import available_workers
from selftaught.core.storage import load_arrays, save_csv, save_json
from selftaught.data.sets import LabeledSet
from selftaught.evaluation.report import Examiner, Report, untrained
from selftaught.evaluation.scores import Predictions
from selftaught.features.inputs import Inputs
from selftaught.model import load_model
from selftaught.plots.autoencoder import plot_filters, plot_reconstructions
from selftaught.plots.classifier import plot_confusion, plot_label_efficiency, plot_mistakes
from selftaught.project import paths
from selftaught.project.params import Params
from selftaught.project.stage import run_stage, stored_images

HEADLINE = ("accuracy", "raw_pixel_accuracy", "cv_accuracy")


def main(params: Params) -> None:
    train, test = (LabeledSet(**load_arrays(path)) for path in (paths.TRAIN, paths.TEST))
    unlabeled = load_arrays(paths.UNLABELED)["rows"]
    inputs = Inputs.from_arrays(load_arrays(paths.PREPROCESSING), stored_images(unlabeled))
    model, held_out = load_model(paths.MODEL), load_arrays(paths.HELD_OUT)
    cross_validated = Predictions(train.part(held_out["places"]), held_out["probabilities"])
    features = np.asarray(np.load(paths.FEATURES, mmap_mode="r"))
    trainer = SoftmaxTrainer(
        len(train.classes), params.softmax_weight_decay, params.softmax_max_iter
    )

    with available_workers() as workers:
        examiner = Examiner(
            stored_images(), train, features[: len(train)], trainer, params.seed, workers
        )
        if test:
            known = stored_images(np.union1d(train.rows, unlabeled))
            baseline = untrained(model.encoder, inputs, params.seed)
            baseline = baseline.embedded(known, params.landmarks, params.seed, workers)
            report = examiner.on_test_set(model, baseline, test)
        else:
            report = examiner.without_test_set(cross_validated)

    shares = report.metrics | (
        {"cv_accuracy": cross_validated.accuracy} if cross_validated.truth else {}
    )
    counts = {"n_train": len(train), "n_test": len(test), "n_unlabeled": len(unlabeled)}
    metrics = {name: round(share, 6) for name, share in shares.items()} | counts
    save_json(paths.METRICS / "evaluation.json", metrics)
    write_tables(report)
    draw(report, inputs, was_spread=len(features) > len(train))
    print(", ".join(f"{name} {shares[name]:.2%}" for name in HEADLINE if name in shares))


def write_tables(report: Report) -> None:
    save_csv(
        paths.PREDICTIONS,
        ("file", "label", "confidence", "true_label"),
        report.predictions.by_image(),
    )
    save_csv(
        paths.PLOTS / "recall.csv", ("class", "recall", "images"), report.predictions.by_class()
    )
    save_csv(
        paths.PLOTS / "label_efficiency.csv",
        (
            "labels_per_class",
            "accuracy",
            "lowest",
            "highest",
            "raw_pixel_accuracy",
            "raw_pixel_lowest",
            "raw_pixel_highest",
        ),
        (
            [round(value, 4) for value in (*astuple(learned), *astuple(pixels)[1:])]
            for learned, pixels in zip(*report.curves.values(), strict=True)
        ),
    )


def draw(report: Report, inputs: Inputs, was_spread: bool) -> None:
    weights = Weights.of(**load_arrays(paths.AUTOENCODER))
    plot_filters(paths.PLOTS / "filters.png", weights, inputs)
    plot_reconstructions(paths.PLOTS / "reconstructions.png", weights, inputs)

    side = "test" if report.metrics else "held-out training"
    plot_confusion(paths.PLOTS / "confusion.png", report.predictions, f"{side.capitalize()} images")
    plot_mistakes(paths.PLOTS / "mistakes.png", report.predictions, stored_images().array)
    spread = report.metrics.get("accuracy") if was_spread else None
    plot_label_efficiency(
        paths.PLOTS / "label_efficiency.png", report.curves, spread, f"{side} accuracy"
    )


if __name__ == "__main__":
    run_stage(main)
