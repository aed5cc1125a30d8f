"""Fitting a `Segmenter` to examples, which are complete masks or only strokes."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.features.backbone.token_grid import unit_vectors
from selftaught.tasks.segmentation.examples import UNKNOWN, Example
from selftaught.tasks.segmentation.filters import are_colours
from selftaught.tasks.segmentation.pixel_network import PixelNetwork, train_network
from selftaught.tasks.segmentation.segmenter import (
    Segmenter,
    class_logits,
    interpolated,
    patch_maps,
)

FOLDS = 5
BLOCK = 4  # patches along the squares that are left out, where groups are too few
PENALTY = 3.0  # of the ridge regression
BATCH = 256
GAIN, OFFSET = 0.2, 0.1  # σ of the changes to a pixel's log contrast, and to its brightness
EVENNESS = 0.4  # a pixel is drawn by this power of its weight, which favours edges
# With strokes alone: the weight of the unpainted pixels against the painted ones, how far below a
# stroke's log-odds a pixel is still taken for its class, and the background's final lead.
UNPAINTED, SLACK, LEAD = 4.0, 1.3, 1.3
FIRST_STEPS = 300
# The first network's inputs get noise, as large as their own spread where a class's strokes touch
# so many patches, and larger where they touch fewer.
NOISY_PATCHES, MOST_NOISE = 20, 4.0
DOUBT = 0.4  # times that noise: the log-odds by which a guessed background must lead, to teach
FINE_NOISE = 0.3  # of the noise is on a pixel's own colours, which hold up to a thing's edge


def fit_segmenter(
    examples: Sequence[Example], groups: Array, classes: int, steps: int, seed: int
) -> Segmenter:
    """Fit to the examples, whose `groups` (examples,) are left out together."""
    W, maps = _patch_regression(examples, groups)
    X = np.vstack(
        [
            np.hstack([each.pixels.responses, interpolated(own, *each.pixels.places)])
            for each, own in zip(examples, maps, strict=True)
        ]
    )
    y = np.concatenate([each.pixels.labels for each in examples])
    weights = np.concatenate([each.pixels.weights for each in examples])
    is_complete = np.concatenate([np.full(len(e.pixels.labels), e.is_complete) for e in examples])
    is_known, is_colour = y != UNKNOWN, are_colours(examples[0].channels)
    spread = X[:: 1 + len(X) // 20_000].std(axis=0)
    spread[: 2 * examples[0].channels] *= FINE_NOISE
    of_class = np.append(0, np.arange(W.shape[1] - 1) % classes + 1)  # for each label

    def trained(labels: Integers, chances: Floats, steps: int, noise: float = 0) -> PixelNetwork:
        rng = np.random.default_rng(seed)
        bounds = np.cumsum(chances) / chances.sum()

        def batch() -> tuple[Floats, Integers]:
            rows = bounds[:-1].searchsorted(rng.random(BATCH))
            features = _in_other_light(X[rows], is_colour, rng)
            if noise:
                features += noise * spread * rng.standard_normal(features.shape, np.float32)
            return features, labels[rows]

        return train_network(batch, W.shape[1], steps, seed)

    chances = np.zeros(len(y))
    chances[is_known] = _chances(y[is_known], weights[is_known])
    if np.any(y[is_complete] > 0):
        network = trained(y, chances, steps)
        logits = class_logits(network(X[is_complete]), classes)
        bias = _area_bias(logits, of_class[y[is_complete]], weights[is_complete])
        return Segmenter(W, network, bias)

    # Strokes show a class's middle, and too little of the background. So this is learning from
    # positive and unlabeled examples (Elkan and Noto): a first network tells strokes from the rest,
    # and a second learns from what the first makes of the unpainted pixels.
    unpainted = np.where(is_known, 0, weights)
    against_all = chances + UNPAINTED * unpainted / max(1, unpainted.sum())
    # Without noise it would learn a few strokes by heart, and find nothing else.
    patches = sum(np.count_nonzero(each.counts[:, 1:].any(axis=1)) for each in examples)
    noise = min(MOST_NOISE, (NOISY_PATCHES * classes / patches) ** 0.5)
    first = trained(y.clip(min=0), against_all, FIRST_STEPS, noise)
    logits = class_logits(first(X), classes)
    logits += _stroke_bias(logits[is_known], of_class[y[is_known]])
    guessed = logits.argmax(axis=1)
    unpainted[(guessed == 0) & (logits[:, 0] - logits[:, 1:].max(axis=1) < DOUBT * noise)] = 0
    unpainted *= (np.bincount(guessed, unpainted) + 1)[guessed] ** -0.3  # rare classes count more
    guessed[guessed > 0] += W.shape[1] - 1 - classes  # like a stroke, it is a core if there are any
    chances += UNPAINTED * unpainted / max(1e-9, unpainted.sum())
    bias = np.append(LEAD, np.zeros(classes)).astype(np.float32)
    return Segmenter(W, trained(np.where(is_known, y, guessed), chances, steps), bias)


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


def _patch_regression(examples: Sequence[Example], groups: Array) -> tuple[Floats, list[Floats]]:
    """Return the ridge regression's weights, and each example's maps (rows, columns, labels) from a
    regression that has not seen it. The network must learn how far to trust a new picture's."""
    totals = sum(each.counts.sum(axis=0) for each in examples) + np.ones(1)
    depth = 1 + examples[0].tokens[0, 0].size
    grams = np.zeros((FOLDS, depth, depth), np.float32)
    products = np.zeros((FOLDS, depth, len(totals)), np.float32)
    folds = _folds(examples, groups)
    for example, own in zip(examples, folds, strict=True):
        is_painted = example.counts.any(axis=1)
        balanced = example.counts[is_painted] / np.sqrt(totals)  # a thin class must show in a patch
        masses = balanced.sum(axis=1, keepdims=True)
        roots = np.ones_like(masses)
        if example.is_complete:
            roots = np.sqrt(masses / masses.mean()) if len(masses) else roots
        vectors = unit_vectors(example.tokens)[is_painted.reshape(own.shape)]
        X = (np.hstack([vectors, np.ones_like(roots)]) * roots).astype(np.float32)
        Y = (balanced / masses * roots).astype(np.float32)
        for fold in np.unique(own).tolist():
            is_own = own.ravel()[is_painted] == fold
            part = X[is_own]
            grams[fold] += part.T @ part
            products[fold] += part.T @ Y[is_own]

    gram, product = grams.sum(axis=0) + PENALTY * np.eye(depth, dtype="f"), products.sum(axis=0)
    # A label that only one fold has cannot be left out. It gets no map, and the filters decide.
    is_mapped = np.count_nonzero(products[:, -1], axis=0) > 1
    W = cho_solve(cho_factor(gram), product) * is_mapped
    left_out = {
        fold: cho_solve(cho_factor(gram - grams[fold]), product - products[fold]) * is_mapped
        for fold in np.unique(np.concatenate(folds, axis=None)).tolist()
    }
    maps = []
    for example, own in zip(examples, folds, strict=True):
        vectors = unit_vectors(example.tokens)
        maps.append(np.empty((*own.shape, len(totals)), np.float32))
        for fold in np.unique(own).tolist():
            maps[-1][own == fold] = patch_maps(vectors[own == fold], left_out[fold])
    return W, maps


def _folds(examples: Sequence[Example], groups: Array) -> list[Integers]:
    """Return the fold (rows, columns) of each example's patches: its group's or, unless three such
    folds have every label, that of a square within it."""
    numbers = np.unique(groups, return_inverse=True)[1] % FOLDS
    has_label = np.zeros((FOLDS, examples[0].counts.shape[1]), bool)
    np.logical_or.at(has_label, numbers, [each.counts.any(axis=0) for each in examples])
    is_by_group = has_label.sum(axis=0)[has_label.any(axis=0)].min() >= 3
    folds: list[Array] = []
    for example, number in zip(examples, numbers.tolist(), strict=True):
        rows, columns = np.indices(example.tokens.shape[:2]) // BLOCK
        folds.append((number + (0 * rows if is_by_group else rows + 2 * columns)) % FOLDS)
    return folds
