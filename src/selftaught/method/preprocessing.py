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
    """The affine map x → (x − mean) matrix. A missing part leaves x as it is."""

    mean: Floats | None = None  # (inputs,)
    matrix: Floats | None = None  # (inputs, components)

    def __call__(self, X: Floats) -> Floats:
        """Return X (m, inputs), preprocessed: (m, components)."""
        X = X if self.mean is None else X - self.mean
        return X if self.matrix is None else X @ self.matrix

    def invert(self, Y: Floats) -> Floats:
        """Map Y (m, components) back to the inputs, as nearly as the kept components allow."""
        Y = Y if self.matrix is None else Y @ np.linalg.pinv(self.matrix)
        return Y if self.mean is None else Y + self.mean

    def fold(self, W: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Return weights that do to x what W (units, components) and b do to the preprocessed x."""
        W = W if self.matrix is None else W @ self.matrix.T
        b = b if self.mean is None else b - W @ self.mean
        return W, b

    def arrays(self, prefix: str = "") -> dict[str, Array]:
        """Return the parts that it has, by the names under which they are stored."""
        return {prefix + name: part for name, part in vars(self).items() if part is not None}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], prefix: str = "") -> "Preprocessing":
        """Return the map that `arrays` stored under this prefix."""
        return cls(arrays.get(f"{prefix}mean"), arrays.get(f"{prefix}matrix"))


def fit_preprocessing(
    rows: Rows, method: Method, retained_variance: float, epsilon: float
) -> Preprocessing:
    """Fit the `method` to `rows` (m, inputs).

    With the principal axes U and their variances λ, the matrix is U for pca, U / √(λ + ε) for
    pca_whiten, and U / √(λ + ε) Uᵀ for zca. The first two keep just enough axes for the share
    `retained_variance` of the variance.
    """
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
        # Directions beyond the axes have no variance, and so the gain 1 / √ε.
        null_gain = epsilon**-0.5 if len(variances) < width else 0.0
        matrix = (axes * (gains - null_gain)) @ axes.T + null_gain * np.eye(width)
    else:
        kept = 1 + np.searchsorted(variances.cumsum(), retained_variance * variances.sum())
        matrix = (axes if method == "pca" else axes * gains)[:, :kept]
    return Preprocessing(mean, np.ascontiguousarray(matrix, np.float32))


def column_means(rows: Rows) -> Floats:
    """Return the mean row, as float32."""
    (sums,) = LOCAL.sum(lambda block: (block.read().sum(axis=0, dtype=float),), rows.blocks())
    return np.asarray(sums / len(rows), np.float32)


def principal_axes(rows: Rows, count: int | None = None) -> tuple[Floats, Floats, Floats]:
    """Return the PCA of `rows` (m, inputs): the mean (inputs,), the `count` largest variances, and
    their axes as columns (inputs, count). Few rows may give fewer axes."""
    mean = column_means(rows)
    if len(rows) >= len(mean):
        (scatter,) = LOCAL.sum(partial(_scatter, mean=mean), rows.blocks(2048))
        variances, axes = _leading_eigenpairs(scatter / len(rows), count)
        return mean, variances, axes
    # Few rows span few directions, which the smaller rows × rows matrix gives.
    centred = np.subtract(rows.read(), mean, dtype=float)
    variances, eigenvectors = _leading_eigenpairs(centred @ centred.T / len(rows), count)
    kept = max(1, int(np.sum(variances > 1e-9 * variances[0])))
    axes = centred.T @ eigenvectors[:, :kept]
    return mean, variances[:kept], axes / (np.linalg.norm(axes, axis=0) + 1e-30)


def _leading_eigenpairs(symmetric: Floats, count: int | None) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(symmetric)
    return values[::-1][:count].clip(min=0), vectors[:, ::-1][:, :count]


def _scatter(block: Rows, mean: Floats) -> tuple[Floats]:
    centred = block.read() - mean
    return (centred.T @ centred,)
