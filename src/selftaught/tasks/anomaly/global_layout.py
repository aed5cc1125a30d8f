"""Logical anomalies, in the part as a whole: what is there, where, and how much of it.

An image's *layout* is its patches averaged in a coarse grid. A good part's is nearly a blend of
other good parts'. What the best blend leaves over in each cell shows a missing or misplaced piece,
although every patch may look fine by itself.
"""

from dataclasses import dataclass, field

import numpy as np

from selftaught.core.arrays import Array, Floats, duplicate_indices
from selftaught.features.patch_grid import PatchGrid, chromaticity, pool_patches

SIDE, TINT_WEIGHT = 8, 8  # saved models rely on them
DEPTH = 64  # the principal components of a patch that count
STIFFNESS = 0.1  # the penalty on a blend's weights, beside a layout's mean square
SHRINKAGE, CELL_SHRINKAGE = 0.5, 0.1  # of the mean variance: added to each direction's, and cell's


def layout_of(local: PatchGrid, is_heeded: Array) -> Floats:
    """Return an image's layout (cells, depth), without the patches that are not heeded."""
    grid = (local.vectors * is_heeded[:, None]).reshape(*local.shape, -1)
    return pool_patches(grid, (SIDE, SIDE)).reshape(SIDE**2, -1)


def tinted(layout: Floats, colours: Floats) -> Floats:
    """Return a layout (cells, depth) followed by the tints of its cells' `colours` (cells,
    channels). Tokens hardly show the colour of a plain area, which may have to match another piece.
    """
    return np.hstack([layout, TINT_WEIGHT * chromaticity(colours)])


@dataclass(frozen=True)
class LayoutModel:
    """Reconstructs a layout from the good parts' by ridge regression. Its fields are stored under
    their names."""

    axes: Floats  # (depth, components)
    mean: Floats  # of the good layouts in those, flattened
    basis: Floats  # a blend is the mean, plus the rest times basisᵀ basis
    usual: Floats  # what a good part leaves over in each cell
    weights: Floats = field(default_factory=lambda: np.ones((SIDE**2, 1), np.float32))  # of cells

    @classmethod
    def fit(cls, layouts: Floats, groups: Array) -> tuple["LayoutModel", Floats, float]:
        """Fit to good `tinted` layouts (images, cells, depth).

        Returns the model, their leave-one-group-out `cells` (images, cells), and their disorder:
        the share of a layout's pattern that is left over, which is small if parts lie alike.
        """
        cells = layouts.reshape(-1, layouts.shape[2])
        centred = cells - cells.mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :DEPTH].astype(np.float32)
        _, _, residuals = _blends(layouts @ axes, groups)
        pattern = (layouts - layouts.mean(axis=1, keepdims=True)) @ axes
        disorder = float(np.square(residuals).sum() / (np.square(pattern).sum() + 1e-12))

        # The cells and the directions in which good parts vary least count most in a blend.
        whitening = _whitening(residuals)
        variances = np.square(residuals @ whitening).sum(axis=2).mean(axis=0)[:, None]
        weights = (variances + CELL_SHRINKAGE * variances.mean() + 1e-12) ** -0.5
        axes = (axes @ whitening).astype(np.float32)
        mean, basis, residuals = _blends(layouts @ axes * weights, groups)
        squares = np.square(residuals).sum(axis=2)
        usual = squares.mean(axis=0) + 1e-12
        model = cls(axes, *(x.astype(np.float32) for x in (mean, basis, usual, weights)))
        return model, squares / usual, disorder

    def cells(self, layout: Floats) -> Floats:
        """Return the squared residual (cells,) of a `tinted` layout, where 1 is usual."""
        known = layout[:, : len(self.axes)]  # format 4 knows no tints
        x = (known @ self.axes * self.weights).ravel() - self.mean
        residual = x - self.basis @ x @ self.basis
        relative: Floats = np.square(residual).reshape(SIDE**2, -1).sum(axis=1) / self.usual
        return relative


def layout_score(cells: Floats) -> Floats:
    """Return the anomaly score of residuals (..., cells). A few large ones count for more than
    many faint ones."""
    score: Floats = ((cells.astype(float) + 1e-6) ** 3).mean(axis=-1) ** (1 / 6)
    return score


def _blends(layouts: Floats, groups: Array) -> tuple[Floats, Floats, Floats]:
    """Return a `LayoutModel`'s mean and basis for layouts (images, cells, components), and their
    leave-one-group-out residuals in the same shape."""
    X = layouts.reshape(len(layouts), -1).astype(float)
    mean = X.mean(axis=0)
    X -= mean
    size = np.square(X).sum() / len(X) + 1e-9
    products = X @ X.T + STIFFNESS * size * np.eye(len(X))

    inverse = np.linalg.inv(products + 100 * size)  # the constant leaves the mean out too
    pulls = inverse @ X
    residuals = pulls / inverse.diagonal()[:, None]
    if len(set(groups)) > 1:
        for own in duplicate_indices(groups):
            residuals[own] = np.linalg.solve(inverse[np.ix_(own, own)], pulls[own])
    basis = np.linalg.solve(np.linalg.cholesky(products), X)
    return mean, basis, residuals.reshape(layouts.shape)


def _whitening(residuals: Floats) -> Floats:
    """Return the matrix (components, components) that mutes the directions in which good parts'
    `residuals` (images, cells, components) are large. Every cell has the same say in it."""
    sizes = np.sqrt(np.square(residuals).sum(axis=2).mean(axis=0) + 1e-12)
    even = (residuals / sizes[:, None]).reshape(-1, residuals.shape[2])
    variances, directions = np.linalg.eigh(even.T @ even / len(even))
    return np.asarray(directions / np.sqrt(variances + SHRINKAGE / len(variances)))
