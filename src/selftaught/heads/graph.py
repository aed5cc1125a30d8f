"""A nearest-neighbour graph, and diffusion over it."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from selftaught.compute.neighbours import neighbours as nearest_neighbours
from selftaught.core.arrays import Floats

NEIGHBOURS = 7


class Graph:
    """S = D^-½ W D^-½, for self-tuned Gaussian weights W between neighbours."""

    def __init__(self, points: Floats) -> None:
        points = np.ascontiguousarray(points, np.float32)
        squares, neighbours = nearest_neighbours(points, NEIGHBOURS + 1)
        own = np.broadcast_to(np.arange(len(points))[:, None], neighbours.shape)
        found = np.isfinite(squares) & (neighbours != own)
        squares = np.where(found, squares, 0)
        reach = np.sqrt(squares.max(axis=1)) + 1e-6
        weights = np.exp(-squares / (reach[:, None] * reach[neighbours])) + 1e-6
        shape = len(points), len(points)
        W = csr_array((weights[found], (own[found], neighbours[found])), shape)
        W = W + W.T
        scale = diags_array(1 / np.sqrt(W.sum(axis=1) + 1e-12))
        self.S = csr_array(scale @ W @ scale, dtype=np.float32)

    def diffuse(self, sources: Floats, alpha: float, steps: int) -> Floats:
        """Solve (I − αS) F = sources, by conjugate gradients on all columns at once."""
        F, residual = np.zeros_like(sources), sources.copy()
        direction, size = residual.copy(), _column_products(residual, residual)
        for _ in range(steps):
            image = direction - alpha * (self.S @ direction)
            step = size / _column_products(direction, image)
            F += step * direction
            residual -= step * image
            size, previous = _column_products(residual, residual), size
            direction = residual + size / previous * direction
        return F.clip(min=1e-20)  # where no source reaches, no class is preferred

    def cut(self, members: Floats) -> float:
        """The normalised cut: over the classes, the share of their edges that leave them."""
        inside = _column_products(members, self.S @ members)
        return float(np.sum(1 - inside / members.sum(axis=0).clip(min=1)))


def _column_products(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", a, b) + 1e-25)  # a column can converge exactly
