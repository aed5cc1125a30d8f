"""Mean subtraction, PCA and whitening: one affine map, fitted once and applied ever after."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.errors import UserError

Method = Literal["none", "center", "pca", "pca_whiten", "zca"]
MAX_PCA_INPUTS = 8192  # the covariance matrix then takes 0.5 GB


@dataclass(frozen=True)
class Preprocessing:
    """x → (x − mean) matrix. A missing part leaves x as it is."""

    mean: Floats | None = None
    matrix: Floats | None = None

    def __call__(self, X: Floats) -> Floats:
        X = X if self.mean is None else X - self.mean
        return X if self.matrix is None else X @ self.matrix

    def invert(self, Y: Floats) -> Floats:
        """Back to the original space, as nearly as the kept components allow."""
        Y = Y if self.matrix is None else Y @ np.linalg.pinv(self.matrix)
        return Y if self.mean is None else Y + self.mean

    def fold(self, W: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Weights that do to x what W and b do to the preprocessed x."""
        W = W if self.matrix is None else W @ self.matrix.T
        return W, b if self.mean is None else b - W @ self.mean

    def arrays(self, prefix: str = "") -> dict[str, Array]:
        return {prefix + name: part for name, part in vars(self).items() if part is not None}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], prefix: str = "") -> "Preprocessing":
        return cls(arrays.get(f"{prefix}mean"), arrays.get(f"{prefix}matrix"))


def fit_preprocessing(
    rows: Rows, method: Method, retained_variance: float, epsilon: float
) -> Preprocessing:
    if method == "none":
        return Preprocessing()
    if method == "center":
        return Preprocessing(column_means(rows))

    width = rows[:1].read().size
    if width > MAX_PCA_INPUTS:
        raise UserError(
            f"preprocessing: {method} takes at most {MAX_PCA_INPUTS:,} values an input, not "
            f"{width:,}. Lower image_size or patch_size."
        )
    mean, variances, axes = principal_axes(rows)
    # Beyond this, whitening would blow rounding errors up past what float32 holds.
    epsilon = max(epsilon, 1e-10 * float(variances[0]), 1e-20)
    gains = 1 / np.sqrt(variances + epsilon)
    if method == "zca":
        rest = epsilon**-0.5 * (len(variances) < width)  # for the directions that have no variance
        matrix = (axes * (gains - rest)) @ axes.T + rest * np.eye(width)
    else:
        kept = 1 + np.searchsorted(variances.cumsum(), retained_variance * variances.sum())
        matrix = (axes if method == "pca" else axes * gains)[:, :kept]
    return Preprocessing(mean, np.ascontiguousarray(matrix, np.float32))


def column_means(rows: Rows) -> Floats:
    (sums,) = LOCAL.sum(lambda block: (block.read().sum(axis=0, dtype=float),), rows.blocks())
    return np.asarray(sums / len(rows), np.float32)


def principal_axes(rows: Rows, count: int | None = None) -> tuple[Floats, Floats, Floats]:
    """The mean, the `count` largest variances, and their axes as columns."""
    mean = column_means(rows)
    if len(rows) >= len(mean):
        (scatter,) = LOCAL.sum(partial(_scatter, mean=mean), rows.blocks(2048))
        variances, axes = _leading(scatter / len(rows), count)
        return mean, variances, axes
    # Few rows span few directions, which the smaller rows × rows matrix gives.
    centred = np.subtract(rows.read(), mean, dtype=float)
    variances, mixtures = _leading(centred @ centred.T / len(rows), count)
    kept = max(1, int(np.sum(variances > 1e-9 * variances[0])))
    axes = centred.T @ mixtures[:, :kept]
    return mean, variances[:kept], axes / (np.linalg.norm(axes, axis=0) + 1e-30)


def _leading(symmetric: Floats, count: int | None) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(symmetric)
    return values[::-1][:count].clip(min=0), vectors[:, ::-1][:, :count]


def _scatter(block: Rows, mean: Floats) -> tuple[Floats]:
    centred = block.read() - mean
    return (centred.T @ centred,)
