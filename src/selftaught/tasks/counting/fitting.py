"""Fitting the counter: a ridge regression from each patch to its piece of a heat map, which has a
Gaussian on every mark.

Cross-validation chooses each class's σ, and the threshold at which the peaks give the true total.
Images are read one at a time, so memory does not grow with their number.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod, sqrt
from typing import NamedTuple

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Array, Floats, Integers, sigmoid, unit_length
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.errors import short_list
from selftaught.core.limits import MAX_DETAIL
from selftaught.evaluation.detection import matches, middles, reach_of, size_of
from selftaught.features.patch_grid import PatchGrid
from selftaught.io.images.packing import PATCH_SIDE
from selftaught.tasks.classification.localiser import PatchStatistics
from selftaught.tasks.counting.heat_maps import (
    FINE,
    PatchRegressors,
    assemble_heat_map,
    peaks,
    target_heat_map,
)
from selftaught.tasks.counting.object_size import crowded, detail_for_objects
from selftaught.tasks.counting.predictor import (
    LARGEST_SIGMA,
    CountPredictor,
    objects_from_peaks,
    packed,
)
from selftaught.tasks.detection_tally import fully_marked, mark_counts, marks_by_image
from selftaught.tasks.training_data import Effort, Fitted, TrainingData

EXAMPLES, AXES, SIMILARITY_WEIGHT = 256, 128, 0.5
SAMPLED = 24  # images that give the examples
CONSTANT = 10  # so large that the penalty spares its weight
PENALTY = 1000
FOLDS = 4
QUICK_PATCHES = 21_000
SIGMA, NARROW_SIGMA = 0.25, 0.5  # as a share of an object's size, and in patches
LOWEST = 0.02  # of a peak that is looked at
LEAST_THRESHOLD = 0.25  # of the training objects' height, for a class that few images show
MOST_THRESHOLD = 0.7  # of the held-out objects': one overlooked mark must not cut off clear ones
SLOPES = np.geomspace(2, 8, 9)  # of the log-odds, against a peak's height over the threshold
NO_PEAKS: Floats = np.empty((0, 3))


class AnnotatedImage(NamedTuple):
    """A training image with its marks. Lengths are in its patches."""

    local: Callable[[], PatchGrid]
    shape: tuple[int, int]
    marks: list[Floats]  # for each class
    group: int


class ClassFit(NamedTuple):
    """One class's regression at one σ, with its cross-validation."""

    W: Floats
    width: float
    left_out: list[Floats]  # each image's peaks, with their log-odds
    fit: float  # how well they match the marks


def fit_counter(data: TrainingData, effort: Effort) -> Fitted:
    """Fit a counter to the fully marked images, and cross-validate it."""
    train = data.train
    is_known = fully_marked(data.train)
    counts = mark_counts(train) * is_known
    order = _in_turns(counts, is_known.sum(axis=1) > 0, data.params.seed)
    if effort is Effort.QUICK:
        (first,) = _marked(data, order[:1])
        order = order[: max(len(train.classes), QUICK_PATCHES // prod(first.shape))]
    images = _marked(data, order)
    inputs = _inputs(images[:SAMPLED], data.feature_data.patch_statistics, data.params.seed)

    # A class without marks on a finished image is never found.
    W = np.zeros((len(train.classes), len(inputs.scales), FINE**2), np.float32)
    W[:, -1] = -SLOPES[-1] / CONSTANT
    widths = np.ones(len(W), np.float32)
    found = [[NO_PEAKS] * len(W) for _ in images]
    is_held_out = np.ones(len(images), bool)
    has_marks = counts[order].sum(axis=0) > 0
    for pattern in np.unique(is_known[order].T[has_marks], axis=0):
        labels = np.flatnonzero((pattern == is_known[order].T).all(axis=1) & has_marks).tolist()
        indices = np.flatnonzero(pattern).tolist()
        ridge = _SharedRidge([images[index] for index in indices], labels, inputs)
        is_held_out &= pattern & ridge.has_several_groups
        for label, fitted in zip(labels, ridge.fitted(), strict=True):
            W[label], widths[label] = fitted.W, fitted.width
            for index, own in zip(indices, fitted.left_out, strict=True):
                found[index][label] = own

    means = counts.sum(axis=0) / is_known.sum(axis=0).clip(min=1)
    held = np.flatnonzero(is_held_out).tolist()
    objects = [objects_from_peaks(found[index], images[index].shape) for index in held]
    sizes = [tuple(PATCH_SIDE * side for side in images[index].shape) for index in held]
    counter = CountPredictor(train.classes, inputs, W, widths, means)
    notes = _notes(data, order, images, has_marks)
    return Fitted(counter, order[held], packed(objects, sizes), notes)


def _in_turns(counts: Integers, is_usable: Array, seed: int) -> Integers:
    """Order the usable images so that the first few show every class."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(is_usable))
    shows = np.column_stack([counts[order] > 0, ~counts[order].any(axis=1)])
    return order[np.argsort(np.where(shows, shows.cumsum(0), np.inf).min(axis=1), kind="stable")]


def _marked(data: TrainingData, indices: Integers) -> list[AnnotatedImage]:
    train, store = data.train, data.store
    by_class = [marks_by_image(train, label) for label in range(len(train.classes))]

    def marked(index: int) -> AnnotatedImage:
        def local() -> PatchGrid:
            return store.encoder.local(store.images.pixels.array[train.rows[index]])

        shape = local().shape
        marks = [own[index] * np.tile(shape[::-1], 2) for own in by_class]
        return AnnotatedImage(local, shape, marks, int(data.groups[index]))

    return list(LOCAL.map(marked, indices.tolist()))


def _inputs(images: Sequence[AnnotatedImage], usual: PatchStatistics, seed: int) -> PatchRegressors:
    """Fit the regressors. The examples are patches under marks, shared out among the classes, and
    then any."""
    rng = np.random.default_rng(seed)
    under = []
    others = []
    for image in images:
        grid = image.local().vectors.reshape(*image.shape, -1)
        last = np.subtract(image.shape, 1)
        cells = (np.minimum(middles(boxes)[:, ::-1].astype(int), last) for boxes in image.marks)
        under.append([grid[*own[rng.permutation(len(own))[:EXAMPLES]].T] for own in cells])
        others.append(Rows(grid.reshape(-1, grid.shape[2])).sample(EXAMPLES, seed).read())
    by_class = [rng.permutation(np.vstack(own)) for own in zip(*under, strict=True)]
    turns = np.argsort(np.concatenate([np.arange(len(own)) for own in by_class]), kind="stable")
    sample = rng.permutation(np.vstack(others))
    examples = np.vstack([np.vstack(by_class)[turns], sample])[:EXAMPLES]

    axes = usual.whitening[:, -AXES:]
    axes = axes / np.sqrt(np.linalg.norm(axes, axis=0))  # half whitened
    examples = unit_length((examples - usual.mean) @ axes)
    zero, one = np.zeros((), np.float32), np.ones((), np.float32)
    plain = PatchRegressors(usual.mean, axes, examples, zero, one)
    X = plain(sample)
    depth = len(usual.mean)
    offsets = X.mean(axis=0)
    scales = np.ones(X.shape[1], np.float32)
    for part, weight in (slice(depth), 1), (slice(depth, -1), SIMILARITY_WEIGHT):
        scales[part] = weight / (np.sqrt(X[:, part].var(axis=0).mean()) + 1e-6)
    offsets[-1] = -CONSTANT
    return plain._replace(offsets=offsets, scales=scales)


@dataclass(frozen=True)
class _SharedRidge:
    """The classes that are fully marked on the same images. They share the costly sums."""

    images: Sequence[AnnotatedImage]
    labels: Sequence[int]
    inputs: PatchRegressors

    @property
    def has_several_groups(self) -> bool:
        return len(self._groups(with_marks=True)) > 1

    def fitted(self) -> list[ClassFit]:
        """Return the best fit for each class."""
        tried = [(label, width) for label in self.labels for width in _widths(self._marks(label))]
        folds = self._folds()
        whole, *without = self._solutions(tried, folds)

        def peaks_of(job: tuple[AnnotatedImage, Integers]) -> list[tuple[Floats, Floats]]:
            image, fold_of = job
            X = self.inputs(image.local().vectors)
            pieces = np.array([X @ whole] * 2)
            for fold in np.unique(fold_of):
                pieces[0, fold_of == fold] = X[fold_of == fold] @ without[fold]
            both = np.split(pieces, len(tried), axis=2)
            return [
                (
                    peaks(assemble_heat_map(held_out, image.shape, width), width, LOWEST),
                    peaks(assemble_heat_map(in_sample, image.shape, width), width, LOWEST),
                )
                for (held_out, in_sample), (_, width) in zip(both, tried, strict=True)
            ]

        found = zip(*LOCAL.map(peaks_of, zip(self.images, folds, strict=True)), strict=True)
        by_class: dict[int, list[ClassFit]] = {label: [] for label in self.labels}
        for (label, width), W, own in zip(tried, np.hsplit(whole, len(tried)), found, strict=True):
            by_class[label].append(self._calibrated(label, width, W, own))
        return [max(each, key=lambda fitted: fitted.fit) for each in by_class.values()]

    def _marks(self, label: int) -> list[Floats]:
        return [image.marks[label] for image in self.images]

    def _groups(self, with_marks: bool) -> list[int]:
        shown = (
            i for i in self.images if not with_marks or any(len(i.marks[n]) for n in self.labels)
        )
        return list(dict.fromkeys(image.group for image in shown))

    def _folds(self) -> list[Integers]:
        """Return the fold of each image's patches. Where one group has all the marks, strips must
        do."""
        counts = [prod(image.shape) for image in self.images]
        if not self.has_several_groups:
            return [np.arange(count) * FOLDS // count for count in counts]
        groups = dict.fromkeys([*self._groups(with_marks=True), *self._groups(with_marks=False)])
        fold_of = {group: turn % FOLDS for turn, group in enumerate(groups)}
        return [np.full(n, fold_of[i.group]) for n, i in zip(counts, self.images, strict=True)]

    def _solutions(self, tried: list[tuple[int, float]], folds: list[Integers]) -> list[Floats]:
        """Return the weights from all the folds, and then those without each."""

        def sums(fold: int) -> Floats:
            depth = len(self.inputs.scales)
            total = np.zeros((depth, depth + len(tried) * FINE**2), np.float32)
            for image, fold_of in zip(self.images, folds, strict=True):
                is_in = fold_of == fold
                if is_in.any():
                    X = self.inputs(image.local().vectors[is_in])
                    Y = [
                        target_heat_map(middles(image.marks[n]), image.shape, width)
                        for n, width in tried
                    ]
                    total[:, :depth] += X.T @ X
                    total[:, depth:] += X.T @ np.hstack(Y)[is_in]
            return total

        def solution(kept: Floats) -> Floats:
            gram, products = np.hsplit(kept, [len(kept)])
            return np.linalg.solve(gram + PENALTY * np.eye(len(gram), dtype="f"), products)

        parts = list(LOCAL.map(sums, range(1 + max(fold_of.max() for fold_of in folds))))
        total = np.sum(parts, axis=0)
        return list(LOCAL.map(solution, [total, *(total - part for part in parts)]))

    def _calibrated(
        self, label: int, width: float, W: Floats, found: Sequence[tuple[Floats, Floats]]
    ) -> ClassFit:
        """Scale W to log-odds that are 0 at the threshold. `found` has each image's held-out and
        in-sample peaks."""
        held_out, in_sample = zip(*found, strict=True)
        marks = self._marks(label)
        total = sum(map(len, marks))
        reach = reach_of(marks, sqrt(prod(self.images[0].shape)))
        least = LEAST_THRESHOLD * _height_passed_by(in_sample, -(-total // 2))
        threshold = max(least, _threshold(held_out, np.array(list(map(len, marks)))))
        excess = np.concatenate([own[:, 2] for own in held_out]) / threshold - 1
        is_right = (
            np.concatenate([matches(*pair, reach) for pair in zip(held_out, marks, strict=True)])
            >= 0
        )
        losses = np.logaddexp(0, SLOPES[:, None] * np.where(is_right, -excess, excess)).sum(axis=1)
        slope = float(SLOPES[losses.argmin()])

        W = W * np.float32(slope / threshold)
        W[-1] -= slope / CONSTANT
        odds = (own * (1, 1, slope / threshold) - (0, 0, slope) for own in held_out)
        shares = sigmoid(SLOPES[-1] * excess)  # a soft F1, since a few objects would tie
        fit = 2 * shares[is_right].sum() / (shares.sum() + total)
        return ClassFit(W, width, [own[own[:, 2] > 0] for own in odds], float(fit))


def _widths(marks: Sequence[Floats]) -> list[float]:
    """Return the σs to try. Objects that lie far apart may still be small, so narrow ones too."""
    widths = [float(np.clip(SIGMA * size_of(marks)[0], 1 / FINE, LARGEST_SIGMA))]
    while widths[-1] > 1.2 * NARROW_SIGMA:
        widths.append(max(NARROW_SIGMA, widths[-1] / 2))
    return [float(np.float32(width)) for width in widths]


def contradictions(larger: Integers, smaller: Integers) -> Integers:
    """Return above 0 where two counts lie so far apart that marks were more likely forgotten."""
    return larger - 2 * smaller - 4


def _threshold(found: Sequence[Floats], counts: Integers) -> float:
    """Return the height at which the images give their total, but for any that lack most marks."""
    first = _height_passed_by(found, int(counts.sum()))
    predicted = np.array([len(own[own[:, 2] > first]) for own in found], int)
    kept = np.flatnonzero(contradictions(predicted, counts) <= 0).tolist()
    total = int(counts[kept].sum())
    if not total:
        return first
    found = [found[index] for index in kept]
    return min(
        _height_passed_by(found, total), MOST_THRESHOLD * _height_passed_by(found, -(-total // 2))
    )


def _height_passed_by(found: Sequence[Floats], count: int) -> float:
    """Return the height that so many peaks pass."""
    heights = -np.sort(-np.concatenate([*(own[:, 2] for own in found), [LOWEST] * (count + 1)]))
    return float(heights[count - 1 : count + 1].mean())


def _notes(
    data: TrainingData, order: Integers, images: Sequence[AnnotatedImage], has_marks: Array
) -> list[str]:
    train = data.train
    notes = []
    if unused := [name.decode() for name in train.names[~fully_marked(train).any(axis=1)]]:
        notes.append(
            f"{len(unused):,} labeled images teach nothing, since their marks are missing or not "
            f"confirmed as complete: {short_list(unused, 3)}. Finish them with `selftaught label`."
        )
    if not has_marks.all():
        names = short_list(train.classes[~has_marks].tolist())
        notes.append(f"No finished image has a mark of {names}, so none is ever counted.")
    shapes = np.array([image.shape for image in images])
    detail = prod(images[0].shape)
    if sizes := crowded(train.subset(order), shapes, detail):
        smallest = min(sizes.values())
        notes.append(
            f"The things of {short_list(sizes)} are only {smallest * detail**0.5:.1f} patches "
            "apart or across, so many will merge. Set detail to "
            f"{detail_for_objects(smallest, MAX_DETAIL)} in {paths.PARAMS}."
        )
    return notes
