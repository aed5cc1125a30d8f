"""The pictures that `evaluate` draws."""

import numpy as np

from selftaught.autoencoder.weights import Weights
from selftaught.compute.blocks import Rows
from selftaught.compute.neighbours import nearest
from selftaught.config import paths
from selftaught.core.arrays import Integers
from selftaught.core.storage import load_arrays
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.baselines import Comparison
from selftaught.evaluation.judgement import MOST_PAIRS
from selftaught.evaluation.plots import classifier
from selftaught.evaluation.plots.autoencoder import plot_autoencoder
from selftaught.evaluation.verdict import Verdict, has_repeats, spoken
from selftaught.pipeline.examining import Examination
from selftaught.pipeline.outputs import load_inputs
from selftaught.tasks.lesson import Lesson

SEARCHED = 20_000  # training images among which a test image's nearest is looked for
OF_ANSWERS = "confusion.png", "mistakes.png", "tradeoff.png", "look_alikes.png"


def draw(examination: Examination, comparison: Comparison, verdict: Verdict) -> None:
    lesson, side = examination.lesson, "test" if examination.tested else "held-out training"
    store, pool = lesson.store, lesson.material.pool
    weights, inputs = (
        Weights.of(**load_arrays(paths.AUTOENCODER)),
        load_inputs(store.encoder.source, pool),
    )
    head = load_arrays(paths.MODEL).get("softmax_W")  # a counter has none
    plot_autoencoder(paths.PLOTS, weights, inputs, store, pool, head, lesson.train.classes)
    _draw_answers(examination, side)

    path, name = paths.PLOTS / "label_efficiency.png", verdict.name
    if not comparison.curves:
        return classifier.plot_nothing(path, "These labels give no such curve")
    shipped = verdict.figures.get(f"{name}_by_file") if lesson.params.spread_labels else None
    measure = f"{side} {spoken(name)}{' by file' * has_repeats(verdict.figures)}"
    classifier.plot_label_efficiency(path, comparison.curves, shipped, measure)


def _draw_answers(examination: Examination, side: str) -> None:
    classes, mistakes, tradeoff, alikes = files = [paths.PLOTS / name for name in OF_ANSWERS]
    lesson, shown = examination.lesson, examination.shown
    if not shown:
        for file in files:
            classifier.plot_nothing(file, "No labeled image could be held out")
        return
    images = lesson.store.images.pixels.array
    title = f"{side.capitalize()} images" + (", with repeated shots" if shown.has_repeats else "")
    shown.judgement.draw_classes(classes, title)
    if shown.has_repeats:
        classifier.plot_nothing(tradeoff, "Repeated shots would flatter this curve")
    else:
        shown.judgement.draw_tradeoff(tradeoff)
    classifier.plot_mistakes(mistakes, shown.judgement, images)
    if len(shown.pairs):
        title = "Test images that look like other shots of training images"
        classifier.plot_pairs(alikes, shown.pairs, images, title)
    elif examination.test:
        title = "Some test images, each above the training image that is most like it"
        classifier.plot_pairs(alikes, _nearest(lesson, examination.test), images, title)
    else:
        classifier.plot_nothing(alikes, "There is no test image")


def _nearest(lesson: Lesson, test: LabeledSet) -> Integers:
    asked, among = (
        Rows(test.rows).sample(MOST_PAIRS, 0),
        Rows(lesson.train.rows).sample(SEARCHED, 0),
    )
    _, places = nearest(lesson.store.of(asked.read()), lesson.store.of(among.read()), 1)
    return np.column_stack([asked.read(), among.read()[places]])
