"""Label spreading: guessing the class of every image from a few labels, by diffusion over a
nearest-neighbour graph."""

from dataclasses import replace
from threading import Semaphore

import numpy as np
from scipy.sparse import csr_array, diags_array

from selftaught.core.arrays import Floats, Integers, unit_length
from selftaught.core.blocks import LOCAL, Rows, gather
from selftaught.core.cpu import CORES
from selftaught.features.embedding import LEADING, SAMPLE_SIZE, partly_whiten
from selftaught.method.neighbours import neighbours as nearest_neighbours
from selftaught.method.softmax import Softmax, SoftmaxTrainer, margins, one_hot

NEIGHBOURS = 7

ROUNDS = 3
REFIT_COMPONENTS, REFIT_ROWS = 256, 16_000
DOUBTFUL_ROWS, TYPICAL_ROWS = 8000, 4000  # the guesses that the last softmax learns from
CLEARLY_BETTER = 0.85  # of the cut: equal class sizes must earn their place

# Folds run side by side, and only their last softmax holds many whole rows of features.
_last_fits = Semaphore(max(1, CORES // 2))


class NeighbourGraph:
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
        F = np.zeros_like(sources)
        residual = sources.copy()
        direction = residual.copy()
        size = _column_products(residual, residual)
        for _ in range(steps):
            image = direction - alpha * (self.S @ direction)
            step = size / _column_products(direction, image)
            F += step * direction
            residual -= step * image
            size, previous = _column_products(residual, residual), size
            direction = residual + size / previous * direction
        return F.clip(min=1e-20)  # where no source reaches, no class is preferred

    def cut(self, members: Floats) -> float:
        """Return the normalised cut: over the classes, the share of their edges that leave them."""
        inside = _column_products(members, self.S @ members)
        return float(np.sum(1 - inside / members.sum(axis=0).clip(min=1)))


def _column_products(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", a, b) + 1e-25)  # a column can converge exactly


class LabelSpreader:
    """Holds the graph of some images' features, which serves any choice of labels."""

    def __init__(self, features: Floats, trainer: SoftmaxTrainer, seed: int) -> None:
        self.features = rows = Rows(features, np.arange(len(features)))  # never held whole
        self.trainer, self.seed = trainer, seed
        project = partly_whiten(rows.sample(SAMPLE_SIZE, seed).read(), REFIT_COMPONENTS, 1 / 6)
        self.points = gather(LOCAL.map(Rows.read, rows.through(project).blocks()), len(rows))
        self.graph = NeighbourGraph(unit_length(self.points[:, :LEADING]))

    def fit(self, indices: Integers, labels: Integers) -> Softmax:
        """Train a softmax on the pseudo-labels that the labels of these rows spread to."""
        targets = self.targets(indices, labels)
        # Doubtful guesses lie along the boundaries, and teach as much as all the guesses would.
        doubtful = np.argsort(margins(targets), kind="stable")[:DOUBTFUL_ROWS]
        sample = np.union1d(self._sample(indices, TYPICAL_ROWS), doubtful)
        with _last_fits:
            return self.trainer.fit_targets(self.features[sample].read(), targets[sample])

    def _sample(self, labeled: Integers, size: int) -> Integers:
        """Return the labeled rows, and some at random."""
        drawn = Rows(np.arange(len(self.features))).sample(size, self.seed).read()
        return np.union1d(drawn, labeled)

    def targets(self, rows: Integers, labels: Integers) -> Floats:
        """Return class probabilities (images, classes) for all, given the labels of some rows."""
        known = one_hot(labels, self.trainer.classes)
        # The labels' own softmax is poor with few of them and beats the graph with many.
        trust = min(1, (len(rows) / self.trainer.classes) ** 0.5 / 30)
        own = self.trainer.fit(self.features[rows].read(), labels)
        log_probabilities = np.vstack(
            [own.log_probabilities(b.read()) for b in self.features.blocks()]
        )
        support = np.exp(trust * log_probabilities.clip(min=-30))

        sources = np.zeros((len(self.features), self.trainer.classes), np.float32)
        sources[rows] = known
        reached = self.graph.diffuse(sources, alpha=0.99, steps=35)
        scores = _shares(reached / reached.sum(axis=0)) * support

        free, equal = (
            self._refine(start, rows, known, support) for start in (scores, _equal_sizes(scores))
        )
        cuts = [self.graph.cut(_winners(guess)) for guess in (free, equal)]
        targets = _shares((equal if cuts[1] < CLEARLY_BETTER * cuts[0] else free) ** 2)
        targets[rows] = known
        return targets

    def _refine(self, scores: Floats, rows: Integers, known: Floats, support: Floats) -> Floats:
        """Fit a softmax to the guesses and smooth its answers: each mends the other's mistakes."""
        sample = self._sample(rows, REFIT_ROWS)
        points = self.points[sample]
        quick = replace(self.trainer, weight_decay=1e-5, max_iter=12)
        for _ in range(ROUNDS):
            scores[rows] = known
            answers = quick.fit_targets(points, _winners(scores[sample])).probabilities(self.points)
            answers[rows] = known
            smoothed = self.graph.diffuse(np.ascontiguousarray(answers), alpha=0.9, steps=8)
            scores = _shares(_shares(smoothed) * support)
        return scores


def _shares(scores: Floats) -> Floats:
    return np.asarray(scores / scores.sum(axis=1, keepdims=True))


def _winners(scores: Floats) -> Floats:
    return one_hot(scores.argmax(axis=1), scores.shape[1])


def _equal_sizes(scores: Floats) -> Floats:
    """Rescale the classes until each wins about as many images (Sinkhorn's iteration)."""
    sharp = _shares(scores) ** 4 + 1e-20
    for _ in range(30):
        sharp = _shares(sharp / sharp.sum(axis=0))
    return sharp
