"""The first step: a ridge regression from each patch's tokens to its labels' shares."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.features.backbone.token_grid import unit_vectors
from selftaught.tasks.segmentation.examples import Example
from selftaught.tasks.segmentation.segmenter import patch_maps

FOLDS = 5
BLOCK = 4  # patches along the squares that are left out, where groups are too few
PENALTY = 1.0


def patch_regression(examples: Sequence[Example], groups: Array) -> tuple[Floats, list[Floats]]:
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
