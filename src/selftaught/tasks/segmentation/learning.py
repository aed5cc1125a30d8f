"""Fitting a `Segmenter` to examples, which are complete masks or only strokes."""

from collections.abc import Sequence
from math import prod

import numpy as np
from scipy.spatial import KDTree

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.tasks.segmentation.examples import UNKNOWN, Example
from selftaught.tasks.segmentation.filters import are_colours
from selftaught.tasks.segmentation.patch_regression import patch_regression
from selftaught.tasks.segmentation.pixel_network import PixelNetwork, train_network
from selftaught.tasks.segmentation.segmenter import (
    Segmenter,
    class_logits,
    interpolated,
)

BATCH = 256
GAIN, OFFSET = 0.2, 0.1  # σ of the changes to a pixel's log contrast, and to its brightness
EVENNESS = 0.4  # a pixel is drawn by this power of its weight, which favours edges
# With strokes alone: the weight of the unpainted pixels against the painted ones, how far below a
# stroke's log-odds a pixel is still taken for its class, and the background's final lead.
UNPAINTED, SLACK, LEAD = 4.0, 1.3, 1.7
FIRST_STEPS = 300
# The first network's inputs get noise, as large as their own spread where a class's strokes touch
# so many patches, and larger where they touch fewer.
NOISY_PATCHES, MOST_NOISE = 20, 4.0
DOUBT = 0.4  # times that noise: the log-odds by which a guessed background must lead, to teach
FINE_NOISE = 0.3  # of the noise is on a pixel's own colours, which hold up to a thing's edge
SEAM = 0.25  # a pixel is no core once its nearest click is this far, as a share of the next one


def fit_segmenter(
    examples: Sequence[Example], groups: Array, classes: int, steps: int, seed: int
) -> Segmenter:
    """Fit to the examples, whose `groups` (examples,) are left out together."""
    W, maps = patch_regression(examples, groups)
    pixels = _TrainingPixels(examples, maps, classes, seed)
    if np.any(pixels.y[pixels.is_complete] > 0):
        network = pixels.trained(pixels.y, pixels.chances, steps)
        return Segmenter(W, network, pixels.area_bias(network))

    # Strokes touch few patches. By self-training, the regression then learns from all of them.
    bias = np.append(LEAD, np.zeros(classes)).astype(np.float32)
    logits = pixels.class_logits(pixels.from_strokes(FIRST_STEPS)) + bias
    W, maps = patch_regression(pixels.completed(logits.argmax(axis=1)), groups)
    return Segmenter(W, _TrainingPixels(examples, maps, classes, seed).from_strokes(steps), bias)


class _TrainingPixels:
    """The sampled pixels of all the examples, with the network's inputs X (pixels, features)."""

    def __init__(
        self, examples: Sequence[Example], maps: Sequence[Floats], classes: int, seed: int
    ) -> None:
        self.examples, self.classes, self.seed = examples, classes, seed
        self.label_count = maps[0].shape[2]
        samples = [each.pixels for each in examples]
        shares = map(interpolated, maps, (each.places for each in samples))
        self.X = np.hstack([np.vstack([each.responses for each in samples]), np.vstack([*shares])])
        self.y = np.concatenate([each.labels for each in samples])
        self.weights = np.concatenate([each.weights for each in samples])
        self.lengths = [len(each.labels) for each in samples]
        self.is_complete = np.repeat([each.is_complete for each in examples], self.lengths)
        self.is_known = self.y != UNKNOWN
        self.true_classes = np.where(self.y > classes, self.y - classes, self.y)
        self.chances = np.zeros(len(self.y))  # to be drawn
        self.chances[self.is_known] = _chances(self.y[self.is_known], self.weights[self.is_known])

    def trained(
        self, labels: Integers, chances: Floats, steps: int, noise: float = 0
    ) -> PixelNetwork:
        """Return a network for these `labels` (pixels,). `noise` is in each input's spread."""
        rng, channels = np.random.default_rng(self.seed), self.examples[0].channels
        bounds, is_colour = np.cumsum(chances) / chances.sum(), are_colours(channels)
        spread = self.X[:: 1 + len(self.X) // 20_000].std(axis=0)
        spread[: 2 * channels] *= FINE_NOISE

        def batch() -> tuple[Floats, Integers]:
            rows = bounds[:-1].searchsorted(rng.random(BATCH))
            features = _in_other_light(self.X[rows], is_colour, rng)
            if noise:
                features += noise * spread * rng.standard_normal(features.shape, np.float32)
            return features, labels[rows]

        return train_network(batch, self.label_count, steps, self.seed)

    def class_logits(self, network: PixelNetwork) -> Floats:
        """Return a network's logits (pixels, 1 + classes), whether or not it has cores."""
        logits = network(self.X)
        has_cores = self.label_count > 1 + self.classes
        return class_logits(logits.T, self.classes).T if has_cores else logits

    def area_bias(self, network: PixelNetwork) -> Floats:
        """Return the bias that gives the finished images their true areas."""
        columns = self.class_logits(network), self.true_classes, self.weights
        return _area_bias(*(column[self.is_complete] for column in columns))

    def from_strokes(self, steps: int) -> PixelNetwork:
        """Return a network from strokes alone.

        Strokes show a class's middle, and too little of the background. So this is learning from
        positive and unlabeled examples (Elkan and Noto): a first network tells strokes from the
        rest, and a second learns from what the first makes of the unpainted pixels.
        """
        unpainted = np.where(self.is_known, 0, self.weights)
        against_all = self.chances + UNPAINTED * unpainted / max(1, unpainted.sum())
        # Without noise it would learn a few strokes by heart, and find nothing else.
        patches = sum(np.count_nonzero(each.counts[:, 1:].any(axis=1)) for each in self.examples)
        noise = min(MOST_NOISE, (NOISY_PATCHES * self.classes / patches) ** 0.5)
        first = self.trained(self.y.clip(min=0), against_all, FIRST_STEPS, noise)
        logits = self.class_logits(first)
        logits += _stroke_bias(logits[self.is_known], self.true_classes[self.is_known])
        guessed = logits.argmax(axis=1)
        lead = logits[:, 0] - logits[:, 1:].max(axis=1)
        unpainted[(guessed == 0) & (lead < DOUBT * noise)] = 0
        unpainted *= (np.bincount(guessed, unpainted) + 1)[guessed] ** -0.3  # favours rare classes
        chances = self.chances + UNPAINTED * unpainted / max(1e-9, unpainted.sum())
        return self.trained(self._with_seams(self._labels(guessed)), chances, steps)

    def completed(self, guessed: Integers) -> list[Example]:
        """Return the examples, with their patches' counts estimated from the pixels' `guessed`
        classes (pixels,)."""
        each_labels = np.split(self._labels(guessed), np.cumsum(self.lengths)[:-1])
        completed = []
        for example, labels in zip(self.examples, each_labels, strict=True):
            shape = example.tokens.shape[:2]
            rows, columns = (example.pixels.places * np.array(shape)[:, None]).astype(int)
            counts = np.zeros((prod(shape), self.label_count))
            np.add.at(counts, (rows * shape[1] + columns, labels), example.pixels.weights)
            completed.append(example._replace(counts=counts, is_complete=True))
        return completed

    def _labels(self, guessed: Integers) -> Integers:
        """Return each pixel's label: as painted, or else of its `guessed` class. Like a stroke, a
        guess is a core if there are any."""
        to_core = self.label_count - 1 - self.classes
        return np.where(self.is_known, self.y, guessed + to_core * (guessed > 0))

    def _with_seams(self, labels: Integers) -> Integers:
        """Return the labels, with no core on the seams between clicks."""
        is_seam = np.concatenate([_is_seam(each) for each in self.examples])
        return np.where(is_seam & (labels > self.classes), labels - self.classes, labels)


def _is_seam(example: Example) -> Array:
    """Return which sampled pixels lie between clicks, and not by one."""
    places = example.pixels.places
    if len(example.clicks) < 2:
        return np.zeros(places.shape[1], bool)
    shape = example.tokens.shape[:2]  # in patches, distances are alike along both axes
    nearest, second = np.transpose(KDTree(example.clicks * shape).query(places.T * shape, 2)[0])
    return np.asarray(nearest > SEAM * second)


def _chances(labels: Integers, weights: Floats) -> Floats:
    """Return each pixel's chance to be drawn. A label's share is the root of its area's."""
    own = weights**EVENNESS
    own *= np.sqrt(np.bincount(labels, weights))[labels] / np.bincount(labels, own)[labels]
    return np.asarray(own / own.sum())


def _in_other_light(X: Floats, is_colour: Array, rng: np.random.Generator) -> Floats:
    """Change the exposure of each pixel's features, in place. A few pictures show few exposures."""
    gain, offset = rng.standard_normal((2, len(X), 1), np.float32)
    responses = X[:, : len(is_colour)]
    responses *= np.exp(GAIN * gain)
    responses += OFFSET * offset * is_colour
    return X


def _area_bias(logits: Floats, truth: Integers, weights: Floats) -> Floats:
    """Return the bias (1 + classes,) with which the pixels give each class its true area."""
    bias = np.zeros(logits.shape[1], np.float32)
    areas = np.bincount(truth, weights, len(bias))
    for label in 2 * (1 + np.flatnonzero(areas[1:])).tolist():  # twice, as each moves the others
        shifted = logits + bias
        margins = shifted[:, label] - np.delete(shifted, label, axis=1).max(axis=1)
        order = np.argsort(-margins, kind="stable")
        bias[label] -= margins[order[weights[order].cumsum()[:-1].searchsorted(areas[label])]]
    return bias


def _stroke_bias(logits: Floats, truth: Integers) -> Floats:
    """Return the bias with which each class's median stroke leads the background by SLACK."""
    bias = np.zeros(logits.shape[1], np.float32)
    for label in np.unique(truth[truth > 0]).tolist():
        bias[label] = SLACK - np.median((logits[:, label] - logits[:, 0])[truth == label])
    return bias
