"""A ridge regression from each patch to its piece of a map with a hill on every mark.

Left-out images choose each class's width of hill, and the height at which they give their true
total. Images are read one at a time, so memory does not grow with their number.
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
from selftaught.io.images.packing import CELL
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
    WIDEST_HILL,
    CountPredictor,
    objects_from_peaks,
    packed,
)
from selftaught.tasks.detection_tally import fully_marked, mark_counts, marks_by_image
from selftaught.tasks.training_data import Effort, Fitted, TrainingData

EXAMPLES, AXES, LIKENESS_WEIGHT = 256, 128, 0.5
SAMPLED = 24  # images that give the examples
CONSTANT = 10  # so large that the penalty spares its weight
PENALTY = 1000
FOLDS = 4
QUICK_PLACES = 21_000
HILL, NARROW = 0.25, 0.5  # a hill's σ as a share of a thing's size, and one that is narrow enough
LOWEST = 0.02  # of a peak that is looked at
LEAST_THRESHOLD = 0.25  # of the learned things' height, for a class that few images show
MOST_THRESHOLD = 0.7  # of the new things': one overlooked mark must not cut off clear ones
SLOPES = np.geomspace(2, 8, 9)  # of the log-odds, against a peak's height over the threshold
NO_PEAKS: Floats = np.empty((0, 3))


class AnnotatedImage(NamedTuple):
    """An image. Lengths are in its patches."""

    local: Callable[[], PatchGrid]
    shape: tuple[int, int]
    marks: list[Floats]  # for each class
    thing: int


class ClassFit(NamedTuple):
    """A class."""

    W: Floats
    width: float
    left_out: list[Floats]  # each image's peaks, with their log-odds
    fit: float  # how well they match the marks


def fit_counter(data: TrainingData, effort: Effort) -> Fitted:
    train, is_known = data.train, fully_marked(data.train)
    counts = mark_counts(train) * is_known
    order = _in_turns(counts, is_known.sum(axis=1) > 0, data.params.seed)
    if effort is Effort.QUICK:
        (first,) = _marked(data, order[:1])
        order = order[: max(len(train.classes), QUICK_PLACES // prod(first.shape))]
    images = _marked(data, order)
    inputs = _inputs(images[:SAMPLED], data.feature_data.usual, data.params.seed)

    # A class without marks on a finished image is never found.
    W = np.zeros((len(train.classes), len(inputs.scales), FINE**2), np.float32)
    W[:, -1] = -SLOPES[-1] / CONSTANT
    widths, found = np.ones(len(W), np.float32), [[NO_PEAKS] * len(W) for _ in images]
    is_new, has_marks = np.ones(len(images), bool), counts[order].sum(axis=0) > 0
    for pattern in np.unique(is_known[order].T[has_marks], axis=0):
        labels = np.flatnonzero((pattern == is_known[order].T).all(axis=1) & has_marks).tolist()
        places = np.flatnonzero(pattern).tolist()
        course = _SharedRidge([images[place] for place in places], labels, inputs)
        is_new &= pattern & course.has_several_things
        for label, taught in zip(labels, course.taught(), strict=True):
            W[label], widths[label] = taught.W, taught.width
            for place, own in zip(places, taught.left_out, strict=True):
                found[place][label] = own

    means = counts.sum(axis=0) / is_known.sum(axis=0).clip(min=1)
    held = np.flatnonzero(is_new).tolist()
    things = [objects_from_peaks(found[place], images[place].shape) for place in held]
    sizes = [tuple(CELL * side for side in images[place].shape) for place in held]
    counter = CountPredictor(train.classes, inputs, W, widths, means)
    notes = _notes(data, order, images, has_marks)
    return Fitted(counter, order[held], packed(things, sizes), notes)


def _in_turns(counts: Integers, is_usable: Array, seed: int) -> Integers:
    """The usable images, so that the first few show every class."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(is_usable))
    shows = np.column_stack([counts[order] > 0, ~counts[order].any(axis=1)])
    return order[np.argsort(np.where(shows, shows.cumsum(0), np.inf).min(axis=1), kind="stable")]


def _marked(data: TrainingData, places: Integers) -> list[AnnotatedImage]:
    train, store = data.train, data.store
    by_class = [marks_by_image(train, label) for label in range(len(train.classes))]

    def marked(place: int) -> AnnotatedImage:
        def local() -> PatchGrid:
            return store.encoder.local(store.images.pixels.array[train.rows[place]])

        shape = local().shape
        marks = [own[place] * np.tile(shape[::-1], 2) for own in by_class]
        return AnnotatedImage(local, shape, marks, int(data.things[place]))

    return list(LOCAL.map(marked, places.tolist()))


def _inputs(images: Sequence[AnnotatedImage], usual: PatchStatistics, seed: int) -> PatchRegressors:
    """The examples are patches under marks, shared out among the classes, and then any."""
    rng, under, others = np.random.default_rng(seed), [], []
    for image in images:
        grid, last = image.local().vectors.reshape(*image.shape, -1), np.subtract(image.shape, 1)
        cells = (np.minimum(middles(boxes)[:, ::-1].astype(int), last) for boxes in image.marks)
        under.append([grid[*own[rng.permutation(len(own))[:EXAMPLES]].T] for own in cells])
        others.append(Rows(grid.reshape(-1, grid.shape[2])).sample(EXAMPLES, seed).read())
    by_class = [rng.permutation(np.vstack(own)) for own in zip(*under, strict=True)]
    turns = np.argsort(np.concatenate([np.arange(len(own)) for own in by_class]), kind="stable")
    sample = rng.permutation(np.vstack(others))
    examples = np.vstack([np.vstack(by_class)[turns], sample])[:EXAMPLES]

    axes = usual.whitening[:, -AXES:]
    axes = axes / np.sqrt(np.linalg.norm(axes, axis=0))  # half whitened
    examples, (zero, one) = unit_length((examples - usual.mean) @ axes), np.arange(2, dtype="f")
    plain = PatchRegressors(usual.mean, axes, examples, zero, one)
    X, depth = plain(sample), len(usual.mean)
    offsets, scales = X.mean(axis=0), np.ones(X.shape[1], np.float32)
    for part, weight in (slice(depth), 1), (slice(depth, -1), LIKENESS_WEIGHT):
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
    def has_several_things(self) -> bool:
        return len(self._things(with_marks=True)) > 1

    def taught(self) -> list[ClassFit]:
        tried = [(label, width) for label in self.labels for width in _widths(self._marks(label))]
        folds = self._folds()
        whole, *without = self._solutions(tried, folds)

        def looked_at(job: tuple[AnnotatedImage, Integers]) -> list[tuple[Floats, Floats]]:
            (image, fold_of), X = job, self.inputs(job[0].local().vectors)
            pieces = np.array([X @ whole] * 2)
            for fold in np.unique(fold_of):
                pieces[0, fold_of == fold] = X[fold_of == fold] @ without[fold]
            both = np.split(pieces, len(tried), axis=2)
            return [
                (
                    peaks(assemble_heat_map(new, image.shape, width), width, LOWEST),
                    peaks(assemble_heat_map(known, image.shape, width), width, LOWEST),
                )
                for (new, known), (_, width) in zip(both, tried, strict=True)
            ]

        found = zip(*LOCAL.map(looked_at, zip(self.images, folds, strict=True)), strict=True)
        by_class: dict[int, list[ClassFit]] = {label: [] for label in self.labels}
        for (label, width), W, own in zip(tried, np.hsplit(whole, len(tried)), found, strict=True):
            by_class[label].append(self._calibrated(label, width, W, own))
        return [max(each, key=lambda taught: taught.fit) for each in by_class.values()]

    def _marks(self, label: int) -> list[Floats]:
        return [image.marks[label] for image in self.images]

    def _things(self, with_marks: bool) -> list[int]:
        shown = (
            i for i in self.images if not with_marks or any(len(i.marks[n]) for n in self.labels)
        )
        return list(dict.fromkeys(image.thing for image in shown))

    def _folds(self) -> list[Integers]:
        """Of each image's patches. Where one thing has all the marks, strips must do."""
        counts = [prod(image.shape) for image in self.images]
        if not self.has_several_things:
            return [np.arange(count) * FOLDS // count for count in counts]
        things = dict.fromkeys([*self._things(with_marks=True), *self._things(with_marks=False)])
        fold_of = {thing: turn % FOLDS for turn, thing in enumerate(things)}
        return [np.full(n, fold_of[i.thing]) for n, i in zip(counts, self.images, strict=True)]

    def _solutions(self, tried: list[tuple[int, float]], folds: list[Integers]) -> list[Floats]:
        """From all the folds, and then without each."""

        def sums(fold: int) -> Floats:
            depth = len(self.inputs.scales)
            total = np.zeros((depth, depth + len(tried) * FINE**2), np.float32)
            for image, fold_of in zip(self.images, folds, strict=True):
                if (is_in := fold_of == fold).any():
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
        (new, known), marks = zip(*found, strict=True), self._marks(label)
        total, reach = sum(map(len, marks)), reach_of(marks, sqrt(prod(self.images[0].shape)))
        least = LEAST_THRESHOLD * _cut(known, -(-total // 2))
        threshold = max(least, _threshold(new, np.array(list(map(len, marks)))))
        excess = np.concatenate([own[:, 2] for own in new]) / threshold - 1
        is_right = (
            np.concatenate([matches(*pair, reach) for pair in zip(new, marks, strict=True)]) >= 0
        )
        losses = np.logaddexp(0, SLOPES[:, None] * np.where(is_right, -excess, excess)).sum(axis=1)
        slope = float(SLOPES[losses.argmin()])

        W = W * np.float32(slope / threshold)
        W[-1] -= slope / CONSTANT
        odds = (own * (1, 1, slope / threshold) - (0, 0, slope) for own in new)
        shares = sigmoid(SLOPES[-1] * excess)  # a soft F1, since a few things would tie
        fit = 2 * shares[is_right].sum() / (shares.sum() + total)
        return ClassFit(W, width, [own[own[:, 2] > 0] for own in odds], float(fit))


def _widths(marks: Sequence[Floats]) -> list[float]:
    """Things that lie far apart may still be small, so narrower hills are tried too."""
    widths = [float(np.clip(HILL * size_of(marks)[0], 1 / FINE, WIDEST_HILL))]
    while widths[-1] > 1.2 * NARROW:
        widths.append(max(NARROW, widths[-1] / 2))
    return [float(np.float32(width)) for width in widths]


def contradictions(larger: Integers, smaller: Integers) -> Integers:
    """Above 0 where two counts lie so far apart that marks were more likely forgotten."""
    return larger - 2 * smaller - 4


def _threshold(found: Sequence[Floats], counts: Integers) -> float:
    """The height at which the images give their total, but for those that lack most marks."""
    first = _cut(found, int(counts.sum()))
    said = np.array([len(own[own[:, 2] > first]) for own in found], int)
    kept = np.flatnonzero(contradictions(said, counts) <= 0).tolist()
    if not (total := int(counts[kept].sum())):
        return first
    found = [found[place] for place in kept]
    return min(_cut(found, total), MOST_THRESHOLD * _cut(found, -(-total // 2)))


def _cut(found: Sequence[Floats], count: int) -> float:
    """The height that so many peaks pass."""
    heights = -np.sort(-np.concatenate([*(own[:, 2] for own in found), [LOWEST] * (count + 1)]))
    return float(heights[count - 1 : count + 1].mean())


def _notes(
    data: TrainingData, order: Integers, images: Sequence[AnnotatedImage], has_marks: Array
) -> list[str]:
    train, notes = data.train, []
    if unused := [name.decode() for name in train.names[~fully_marked(train).any(axis=1)]]:
        notes.append(
            f"{len(unused):,} labeled images teach nothing, since their marks are missing or not "
            f"confirmed as complete: {short_list(unused, 3)}. Finish them with `selftaught label`."
        )
    if not has_marks.all():
        names = short_list(train.classes[~has_marks].tolist())
        notes.append(f"No finished image has a mark of {names}, so none is ever counted.")
    shapes, detail = np.array([image.shape for image in images]), prod(images[0].shape)
    if sizes := crowded(train.part(order), shapes, detail):
        smallest = min(sizes.values())
        notes.append(
            f"The things of {short_list(sizes)} are only {smallest * detail**0.5:.1f} patches "
            "apart or across, so many will merge. Set detail to "
            f"{detail_for_objects(smallest, MAX_DETAIL)} in {paths.PARAMS}."
        )
    return notes
