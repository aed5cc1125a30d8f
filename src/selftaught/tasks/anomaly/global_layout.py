"""The part as a whole: what is there, where, and how much of it.

An image's *layout* is its patches averaged in a coarse grid. A good part's is nearly a blend of
other good parts'. What the best blend leaves over in each cell shows a missing or misplaced piece,
although every patch may look fine by itself.
"""

from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Array, Floats, duplicate_indices
from selftaught.features.patch_grid import PatchGrid, pool_patches

SIDE = 8  # saved models rely on it
DEPTH = 64  # the principal components of a patch that count
STIFFNESS = 0.1  # the penalty on a blend's weights, beside a layout's mean square


def layout_of(local: PatchGrid, is_heeded: Array) -> Floats:
    """(cells, depth)."""
    grid = (local.vectors * is_heeded[:, None]).reshape(*local.shape, -1)
    return pool_patches(grid, (SIDE, SIDE)).reshape(SIDE**2, -1)


@dataclass(frozen=True)
class LayoutModel:
    axes: Floats  # (depth, components)
    mean: Floats  # of the good layouts in those, flattened
    basis: Floats  # a blend is the mean, plus the rest times basisᵀ basis
    usual: Floats  # what a good part leaves over in each cell

    @classmethod
    def fit(cls, layouts: Floats, things: Array) -> tuple["LayoutModel", Floats]:
        """And the cells of each layout, as they would be without its thing."""
        cells = layouts.reshape(-1, layouts.shape[2])
        centred = cells - cells.mean(axis=0)
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :DEPTH].astype(np.float32)
        X = (layouts @ axes).reshape(len(layouts), -1).astype(float)
        X -= (mean := X.mean(axis=0))
        size = np.square(X).sum() / len(X) + 1e-9
        products = X @ X.T + STIFFNESS * size * np.eye(len(X))

        inverse = np.linalg.inv(products + 100 * size)  # the constant leaves the mean out too
        pulls = inverse @ X
        rest = pulls / inverse.diagonal()[:, None]
        for own in duplicate_indices(things) if len(set(things)) > 1 else ():
            rest[own] = np.linalg.solve(inverse[np.ix_(own, own)], pulls[own])
        left = _by_cell(rest)
        usual = left.mean(axis=0) + 1e-12
        basis = np.linalg.solve(np.linalg.cholesky(products), X)
        return cls(axes, *(x.astype(np.float32) for x in (mean, basis, usual))), left / usual

    def cells(self, layout: Floats) -> Floats:
        """What each leaves over, where 1 is usual."""
        x = (layout @ self.axes).ravel() - self.mean
        return np.asarray(_by_cell((x - self.basis @ x @ self.basis)[None])[0] / self.usual)


def unexplained(whole: LayoutModel, layouts: Floats, cells: Floats) -> float:
    """The share of a layout's pattern that is left over: small if parts lie alike."""
    pattern = (layouts - layouts.mean(axis=1, keepdims=True)) @ whole.axes
    return float(np.sum(cells * whole.usual) / (np.square(pattern).sum() + 1e-12))


def layout_score(cells: Floats) -> Floats:
    """Along the last axis. A few odd cells count for more than many faint ones."""
    return np.asarray(np.mean((cells.astype(float) + 1e-6) ** 3, axis=-1) ** (1 / 6))


def _by_cell(rest: Floats) -> Floats:
    return np.asarray(np.square(rest).reshape(len(rest), SIDE**2, -1).sum(axis=2))
