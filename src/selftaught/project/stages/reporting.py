"""The pictures that `evaluate` draws.

The results of a run: every figure, the headline ones, the tables, the pictures, the summary.
"""

import json

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Integers
from selftaught.core.blocks import Rows
from selftaught.core.storage import load_arrays, save_json
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import Baselines
from selftaught.evaluation.evaluation import MOST_PAIRS
from selftaught.evaluation.plots import classifier
from selftaught.evaluation.plots.autoencoder import plot_autoencoder
from selftaught.evaluation.summary import Summary, has_repeats, spoken
from selftaught.method.autoencoder_weights import Weights
from selftaught.method.neighbours import nearest
from selftaught.project.history import warn_if_worse
from selftaught.project.lock import warn_of_other_dependencies
from selftaught.project.stages.evaluating import TrainedRun
from selftaught.project.stages.outputs import load_inputs, load_store
from selftaught.tasks.training_data import TrainingData

SEARCHED = 20_000  # training images among which a test image's nearest is looked for
OF_ANSWERS = "confusion.png", "mistakes.png", "tradeoff.png", "look_alikes.png"


def draw(run: TrainedRun, comparison: Baselines, summary: Summary) -> None:
    data, side = run.data, "test" if run.tested else "held-out training"
    store, pool = data.store, data.feature_data.pool
    weights, inputs = (
        Weights.of(**load_arrays(paths.AUTOENCODER)),
        load_inputs(store.encoder.source, pool),
    )
    head = load_arrays(paths.MODEL).get("softmax_W")  # a counter has none
    plot_autoencoder(paths.PLOTS, weights, inputs, store, pool, head, data.train.classes)
    _draw_answers(run, side)

    path, name = paths.PLOTS / "label_efficiency.png", summary.name
    if not comparison.curves:
        return classifier.plot_nothing(path, "These labels give no such curve")
    shipped = summary.figures.get(f"{name}_by_file") if data.params.spread_labels else None
    measure = f"{side} {spoken(name)}{' by file' * has_repeats(summary.figures)}"
    classifier.plot_label_efficiency(path, comparison.curves, shipped, measure)


def _draw_answers(run: TrainedRun, side: str) -> None:
    classes, mistakes, tradeoff, alikes = files = [paths.PLOTS / name for name in OF_ANSWERS]
    data, shown = run.data, run.shown
    if not shown:
        for file in files:
            classifier.plot_nothing(file, "No labeled image could be held out")
        return
    images = data.store.images.pixels.array
    title = f"{side.capitalize()} images" + (", with repeated shots" if shown.has_repeats else "")
    shown.evaluation.draw_classes(classes, title)
    if shown.has_repeats:
        classifier.plot_nothing(tradeoff, "Repeated shots would flatter this curve")
    else:
        shown.evaluation.draw_tradeoff(tradeoff)
    classifier.plot_mistakes(mistakes, shown.evaluation, images)
    if len(shown.pairs):
        title = "Test images that look like other shots of training images"
        classifier.plot_pairs(alikes, shown.pairs, images, title)
    elif run.test:
        title = "Some test images, each above the training image that is most like it"
        classifier.plot_pairs(alikes, _nearest(data, run.test), images, title)
    else:
        classifier.plot_nothing(alikes, "There is no test image")


def _nearest(data: TrainingData, test: LabeledSet) -> Integers:
    asked, among = (
        Rows(test.rows).sample(MOST_PAIRS, 0),
        Rows(data.train.rows).sample(SEARCHED, 0),
    )
    _, places = nearest(data.store.of(asked.read()), data.store.of(among.read()), 1)
    return np.column_stack([asked.read(), among.read()[places]])


def report_results(run: TrainedRun, figures: dict[str, float]) -> None:
    task = run.task
    untrained = load_store(run.data.store.encoder.source, paths.UNTRAINED)
    comparison = run.comparison(untrained, task.summary(figures).name)
    figures = {name: round(value, 6) for name, value in (figures | comparison.figures).items()}

    summary = task.summary(figures)
    save_json(paths.FIGURES, figures | json.loads(paths.TRAINING.read_bytes()))
    save_json(paths.EVALUATION, summary.headline)
    run.save_tables(comparison)
    draw(run, comparison, summary)
    if run.tested:
        warn_if_worse(run.tested.evaluation, summary)
    warn_of_other_dependencies()
    print(summary.text())
