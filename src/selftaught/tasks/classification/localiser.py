"""A multiple-instance localiser: a logistic regression on single patches, which learns from marks.

A click lands near its object, and a label only says that the object is somewhere. So each is a bag
of patches, from which every round takes those that the last round scored highest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import NamedTuple, Self

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, sigmoid, top_indices, unit_length
from selftaught.core.model_parts import part_kind, part_names, part_roles
from selftaught.features.patch_grid import PatchGrid, centres, inside
from selftaught.method.lbfgs import lbfgs

ITERATIONS = 12
ROUNDS, ROUNDS_UNMARKED = 3, 5
WEIGHT_DECAY, WEIGHT_DECAY_UNMARKED = 0.1, 1  # without marks, it must be slow to trust a patch
COMMON = 64  # directions
UNUSUAL = 12  # patches of an image with which a class without marks starts
NEAREST, TAKEN = 4, 2  # patches in the bag of a click, and those that a round takes from any bag
THIN_BAG = 12  # the most patches of a mark that a thinned example keeps
CLEARANCE = 2  # patches around a mark that are no background
RANDOM, HARD = 1500, 1500  # background patches: at random, and wrongly scored high in each round
BACKGROUND = 5  # its weight, beside a class's 1


@dataclass(frozen=True)
class Localiser:
    """Scores each patch for each class."""

    W: Floats  # (classes, depth). A class that it has not learned has zeros
    b: Floats
    is_marked: Array  # labels alone help to find a class, but do not vouch for its position

    def scores(self, vectors: Floats) -> Floats:
        """Return the log-odds (patches, classes) of patch vectors (patches, depth)."""
        return vectors @ self.W.T + self.b

    def maps(self, local: PatchGrid) -> Floats:
        """Return the log-odds as maps (classes, rows, columns)."""
        return self.scores(local.vectors).T.reshape(-1, *local.shape)

    def levels(self, maps: Floats) -> Floats:
        """Return each class's highest log-odds in the maps."""
        return np.asarray(maps.max(axis=(1, 2)))

    @property
    def has_learned(self) -> Array:
        return np.asarray(self.W.any(axis=1))

    def arrays(self) -> dict[str, Array]:
        return {f"finder_{k}": v for k, v in vars(self).items()} | part_names(mapper="finder")

    @classmethod
    def saved(cls, arrays: dict[str, Array]) -> Self | None:
        if "mapper" not in part_roles(arrays):
            return None
        part_kind(arrays, "mapper", {"finder": cls})
        return cls(arrays["finder_W"], arrays["finder_b"], arrays["finder_is_marked"])


class MarkedImage(NamedTuple):
    """A training image's patches, with its labels and marks."""

    local: PatchGrid
    states: Array  # for each class: 1 if the image has it, 0 if not, and −1 if unknown
    marks: Floats  # class, x, y, width, height
    kept: Integers | None = None  # in order, the patches that `local` holds, if not all

    def thinned(self, background: int, rng: np.random.Generator) -> "MarkedImage":
        """Keep a few patches of each mark, and `background` others. That bounds its memory."""
        vectors, shape, _ = self.local
        bags = (_bag(shape, box) for _, *box in self.marks)
        some = (bag[:: -(-len(bag) // THIN_BAG)] for bag in bags)
        kept = np.unique(np.concatenate([rng.permutation(len(vectors))[:background], *some]))
        return self._replace(local=PatchGrid(vectors[kept], shape), kept=kept)


class PatchStatistics(NamedTuple):
    """How a pile's patches vary. A rare object stands out once the common directions are muted."""

    mean: Floats
    whitening: Floats

    @classmethod
    def of(cls, vectors: Floats) -> "PatchStatistics":
        mean = vectors.mean(axis=0)
        centred = vectors - mean
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        return cls(mean, axes / np.sqrt(variances.clip(min=0) + variances.mean() + 1e-12))

    def distances(self, vectors: Floats) -> Floats:
        """Return how much of each vector the commonest directions leave unexplained."""
        centred = vectors - self.mean
        axes = unit_length(self.whitening[:, -COMMON:].T)
        return np.asarray(np.vecdot(centred, centred) - np.square(centred @ axes.T).sum(axis=1))


def fit_localiser(
    examples: Sequence[MarkedImage], statistics: PatchStatistics, needs_marks: bool, seed: int
) -> Localiser:
    """Fit a localiser, alternating between choosing each bag's patches and the regression. With
    `needs_marks`, it learns only the classes that have marks."""
    classes = len(examples[0].states)
    rng = np.random.default_rng(seed)
    is_marked = np.isin(np.arange(classes), np.concatenate([e.marks[:, 0] for e in examples]))
    is_guessed = ~is_marked & (not needs_marks)
    all_bags = [_Bags(example, statistics, is_guessed, rng, len(examples)) for example in examples]
    decay = np.where(is_marked, WEIGHT_DECAY, WEIGHT_DECAY_UNMARKED).astype(np.float32)
    theta = np.zeros((len(statistics.mean) + 1, classes), np.float32)
    localiser = Localiser(theta[:-1].T, theta[-1], is_marked)
    for turn in range(ROUNDS_UNMARKED if is_guessed.any() else ROUNDS):
        if turn:
            for image_bags in all_bags:
                image_bags.revise(localiser, -(-HARD // (len(examples) * classes)))
        vectors, signs = map(
            np.vstack, zip(*(image_bags.rows() for image_bags in all_bags), strict=True)
        )
        theta = _regression(vectors - statistics.mean, statistics.whitening, signs, decay, theta)
        W = (statistics.whitening @ theta[:-1]).T
        localiser = Localiser(W, theta[-1] - W @ statistics.mean, is_marked)
    return localiser


class _Bags:
    """The patches of one example that show a class, and those that stand for its background."""

    def __init__(
        self,
        example: MarkedImage,
        statistics: PatchStatistics,
        is_guessed: Array,
        rng: np.random.Generator,
        among: int,
    ) -> None:
        local, self.states, marks, kept = example
        self.vectors, shape, _ = local
        self.absent = _absences(example)
        self.bags = [(int(label), _bag(shape, box)) for label, *box in marks]
        if kept is not None:
            self.absent = self.absent[kept]
            self.bags = [(c, kept.searchsorted(bag[np.isin(bag, kept)])) for c, bag in self.bags]
        self.positives = [(label, bag[: 1 + len(bag) // 5]) for label, bag in self.bags]
        drawn = rng.permutation(len(self.vectors))[: -(-RANDOM // among)]
        self.background = np.concatenate([drawn, *(bag[:1] for _, bag in self.bags)])

        unmarked = np.setdiff1d(np.flatnonzero(self.states == 1), marks[:, 0])
        unmarked = (
            unmarked if kept is None else unmarked[:0]
        )  # their patches may not be among these
        self.bags += [(label, np.arange(len(self.vectors))) for label in unmarked]
        if is_guessed.any():
            unusual = top_indices(statistics.distances(self.vectors), UNUSUAL)
            self.positives += [(label, unusual) for label in unmarked if is_guessed[label]]
            self.background = np.append(self.background, unusual)

    def revise(self, localiser: Localiser, hard: int) -> None:
        """Take each bag's best patches as positives, and add `hard` negatives."""
        scores, has_learned = self.vectors @ localiser.W.T, localiser.has_learned
        self.positives = [
            (label, bag[top_indices(scores[bag, label], TAKEN)])
            for label, bag in self.bags
            if has_learned[label]
        ]
        # Only for absent classes: a present one's best unmarked patch was likely overlooked.
        worst = np.argsort(-scores[:, has_learned & (self.states == 0)], axis=0, kind="stable")
        self.background = np.union1d(self.background, worst[:hard])

    def rows(self) -> tuple[Floats, Array]:
        """Return their vectors, and for each class a sign: 1 for it, −1 against it, or 0."""
        pairs = [(patch, label) for label, patches in self.positives for patch in patches]
        patches, labels = np.array(pairs, int).reshape(-1, 2).T
        signs = np.eye(len(self.states), dtype=np.int8)[labels], -self.absent[self.background]
        return self.vectors[np.append(patches, self.background)], np.vstack(signs)


def _absences(example: MarkedImage) -> Array:
    """Return (patches, classes), with 1 where a class is not, as far as anyone has said."""
    absent = np.tile(example.states == 0, (prod(example.local.shape), 1))
    for label in np.unique(example.marks[:, 0]).astype(int):
        boxes = example.marks[example.marks[:, 0] == label, 1:]
        absent[:, label] = ~inside(example.local.shape, boxes, CLEARANCE)
    return absent.astype(np.int8)


def _bag(shape: tuple[int, int], box: Sequence[float]) -> Integers:
    """Return the patches of a mark, the most central first."""
    x, y, width, height = box
    distances = np.square((centres(shape) - (x + width / 2, y + height / 2)) * shape[::-1]).sum(1)
    return top_indices(-distances, max(NEAREST, int(inside(shape, [box]).sum())))


def _regression(X: Floats, whitening: Floats, signs: Array, decay: Floats, start: Floats) -> Floats:
    """Return [W; b] for the whitened X, with a column for each class."""
    is_for = signs > 0
    is_against = (signs < 0) & (signs > 0).any(axis=0)
    weights = is_for / is_for.sum(axis=0).clip(min=1)
    weights += BACKGROUND * is_against / is_against.sum(axis=0).clip(min=1)
    weights = weights.astype(np.float32)

    def cost(flat: Floats) -> tuple[float, Floats]:
        theta = flat.reshape(start.shape)
        W, b = theta[:-1], theta[-1]
        scores = X @ (whitening @ W) + b
        J = np.sum(weights * np.logaddexp(0, -signs * scores)) + np.sum(decay * W**2) / 2
        errors = weights * (sigmoid(scores) - is_for)
        gradient = (errors.T @ X @ whitening).T + decay * W
        return float(J), np.vstack([gradient, errors.sum(axis=0)]).ravel()

    scales = np.ones_like(start)
    scales[-1] = 10  # the bias has far to go, and no penalty
    points = list(islice(lbfgs(cost, start.ravel(), scales.ravel()), ITERATIONS))
    return points[-1].x.reshape(start.shape) if points else start
