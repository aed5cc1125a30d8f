"""Reporting a run: its figures, tables, plots and last lines."""

import json
from dataclasses import astuple

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Integers
from selftaught.core.blocks import Rows
from selftaught.core.storage import save_csv, save_json
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import Baselines
from selftaught.evaluation.evaluation import COLUMNS, MOST_PAIRS
from selftaught.evaluation.plots import classifier
from selftaught.evaluation.plots.autoencoder import plot_autoencoder
from selftaught.evaluation.summary import Summary, has_repeats, spoken
from selftaught.method.neighbours import nearest
from selftaught.pipeline.evaluating import TrainedRun, with_baselines
from selftaught.pipeline.outputs import outputs
from selftaught.project.history import warn_if_worse
from selftaught.project.lock import warn_of_other_dependencies
from selftaught.tasks.training_data import TrainingData

SEARCHED = 20_000  # training images among which a test image's nearest is looked for
ANSWER_PLOTS = "confusion.png", "mistakes.png", "tradeoff.png", "look_alikes.png"
CURVE_COLUMNS = (
    *("labels_per_class", "labels", "accuracy", "lowest", "highest"),
    *("raw_pixel_accuracy", "raw_pixel_lowest", "raw_pixel_highest"),
)


def report_results(run: TrainedRun, figures: dict[str, float]) -> None:
    """Add the baselines to the model's `figures`, then write and print all the results."""
    baselines = run.baselines(figures)
    figures = with_baselines(figures, baselines)
    summary = run.task.summary(figures)

    save_json(paths.FIGURES, figures | json.loads(paths.TRAINING.read_bytes()))
    save_json(paths.EVALUATION, summary.headline)
    _save_tables(run, baselines)
    side = "test" if run.tested else "held-out training"
    _plot_features(run.data)
    _plot_answers(run, side)
    _plot_label_efficiency(run, baselines, summary, side)
    if run.tested:
        warn_if_worse(run.tested.evaluation, summary)
    warn_of_other_dependencies()
    print(summary.text())


def _save_tables(run: TrainedRun, baselines: Baselines) -> None:
    shown = run.shown
    save_csv(paths.PREDICTIONS, *(shown.evaluation.by_image() if shown else (COLUMNS, ())))

    by_class = shown.by_class() if shown else []
    named = [column for row in by_class for column in row]
    columns = list(dict.fromkeys(["class", "recall", "images", *named]))
    cells = ([row.get(column) for column in columns] for row in by_class)
    save_csv(paths.PLOTS / "recall.csv", columns, cells)

    points = (
        [round(value, 4) for value in (*astuple(learned), *astuple(pixels)[2:])]
        for learned, pixels in zip(*baselines.curves.values(), strict=True)
    )
    save_csv(paths.PLOTS / "label_efficiency.csv", CURVE_COLUMNS, points)


def _plot_features(data: TrainingData) -> None:
    store = data.store
    pool = data.feature_data.pool
    weights = outputs.load_weights()
    inputs = outputs.load_inputs(store.encoder.source, pool)
    head = outputs.load_arrays(paths.MODEL).get("softmax_W")  # a counter has none
    plot_autoencoder(paths.PLOTS, weights, inputs, store, pool, head, data.train.classes)


def _plot_label_efficiency(
    run: TrainedRun, baselines: Baselines, summary: Summary, side: str
) -> None:
    path = paths.PLOTS / "label_efficiency.png"
    if not baselines.curves:
        return classifier.plot_nothing(path, "These labels give no such curve")
    with_spreading = None
    if run.data.params.spread_labels:
        with_spreading = summary.figures.get(f"{summary.name}_by_file")
    measure = f"{side} {spoken(summary.name)}"
    if has_repeats(summary.figures):
        measure += " by file"
    classifier.plot_label_efficiency(path, baselines.curves, with_spreading, measure)


def _plot_answers(run: TrainedRun, side: str) -> None:
    files = [paths.PLOTS / name for name in ANSWER_PLOTS]
    shown = run.shown
    if not shown:
        for file in files:
            classifier.plot_nothing(file, "No labeled image could be held out")
        return
    confusion, mistakes, tradeoff, near_duplicates = files
    images = run.data.store.images.pixels.array
    title = f"{side.capitalize()} images" + (", with repeated shots" if shown.has_repeats else "")
    shown.evaluation.draw_classes(confusion, title)
    if shown.has_repeats:
        classifier.plot_nothing(tradeoff, "Repeated shots would flatter this curve")
    else:
        shown.evaluation.draw_tradeoff(tradeoff)
    classifier.plot_mistakes(mistakes, shown.evaluation, images)
    if len(shown.pairs):
        title = "Test images that look like other shots of training images"
        classifier.plot_pairs(near_duplicates, shown.pairs, images, title)
    elif run.test:
        title = "Some test images, each above the training image that is most like it"
        classifier.plot_pairs(near_duplicates, _nearest_pairs(run.data, run.test), images, title)
    else:
        classifier.plot_nothing(near_duplicates, "There is no test image")


def _nearest_pairs(data: TrainingData, test: LabeledSet) -> Integers:
    """Return the rows (pairs, 2) of some test images, each with its nearest training image."""
    queries = Rows(test.rows).sample(MOST_PAIRS, 0).read()
    candidates = Rows(data.train.rows).sample(SEARCHED, 0).read()
    _, indices = nearest(data.store.of(queries), data.store.of(candidates), 1)
    return np.column_stack([queries, candidates[indices]])
