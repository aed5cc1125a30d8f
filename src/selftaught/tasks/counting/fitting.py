"""Fitting the counter: a ridge regression from each patch to its piece of a heat map, which has a
Gaussian on every mark.

Cross-validation chooses each class's σ, and the threshold at which the peaks give the true total.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod, sqrt
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers, sigmoid, unit_length
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.errors import UserError, short_list
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.detection import matches, middles, reach_of, size_of
from selftaught.features.regions import Regions
from selftaught.tasks.classification.localiser import PatchStatistics
from selftaught.tasks.counting.heat_maps import (
    FINE,
    PatchRegressors,
    assemble_heat_map,
    is_inside,
    peaks,
    target_heat_map,
)
from selftaught.tasks.counting.misplaced_marks import (
    require_better_than_chance,
    require_marks_all_over,
    require_right_coordinates,
)
from selftaught.tasks.counting.predictor import (
    LARGEST_SIGMA,
    CountPredictor,
    objects_from_peaks,
    packed,
)
from selftaught.tasks.counting.training_images import MOST_TILES, AnnotatedImage, ScaledPictures
from selftaught.tasks.detection_tally import fully_marked, mark_counts, marks_within
from selftaught.tasks.training_data import Effort, Fitted, TrainingData

EXAMPLES, AXES, SIMILARITY_WEIGHT = 256, 128, 0.5
SAMPLED, SAMPLE = 24, 6000  # pictures that give the examples, and patches for their statistics
CHECKED = 8  # pictures that are searched for unmarked parts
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

HeldOut = dict[int, list[Floats]]  # by image, each class's peaks when it was left out


class ClassFit(NamedTuple):
    """One class's regression at one σ, with its cross-validation."""

    W: Floats
    width: float
    left_out: list[Floats]  # each image's peaks, with their log-odds
    fit: float  # how well they match the marks


def fit_counter(data: TrainingData, effort: Effort) -> Fitted:
    """Fit a counter to the fully marked images, and cross-validate it. A thorough fit refuses marks
    that cannot be right."""
    regions = Regions.of(data.params)
    if not regions.mask((100, 100)).any():
        raise UserError("ignore_regions: leaves nothing of the picture. Make the regions smaller.")
    data = replace(data, train=marks_within(data.train, regions))
    train = data.train
    is_known = fully_marked(train)
    counts = mark_counts(train) * is_known
    order = _in_turns(counts, is_known.sum(axis=1) > 0, data.params.seed)
    if not counts.any():
        raise UserError("ignore_regions and dish leave no mark to learn from. Change them.")
    scaled = ScaledPictures(data, order)
    if effort is Effort.QUICK:
        order = order[: max(len(train.classes), QUICK_PATCHES // scaled.patches(0))]
    means = counts.sum(axis=0) / is_known.sum(axis=0).clip(min=1)

    def fit(own: list[Regions]) -> tuple[CountPredictor, list[AnnotatedImage], HeldOut]:
        images = scaled.images(own)
        inputs = _inputs(images, data.params.seed)
        known = is_known[order][[image.picture for image in images]]
        W, widths, held_out = _regressions(images, known, inputs)
        return CountPredictor(train.classes, inputs, W, widths, means, regions), images, held_out

    def finds(own: list[Regions]) -> list[Floats]:
        counter, size = fit(own)[0], (10_000, 10_000)
        answers = (counter.counted(scaled.tiled(n), size) for n in range(len(own)))
        return [np.array([f[2:] for f in a.found], float).reshape(-1, 2) / size for a in answers]

    if effort is Effort.THOROUGH:
        require_right_coordinates(scaled.pictures)
        names = [name.decode() for name in train.names[order[:CHECKED]]]
        require_marks_all_over(scaled.pictures[:CHECKED], names, regions, finds)
    counter, images, held_out = fit([regions] * len(order))
    if effort is Effort.THOROUGH:
        found = [own for each in held_out.values() for own in each]
        require_better_than_chance(found, [own for n in held_out for own in images[n].marks])
    counter = replace(counter, scale=scaled.scale(len(order), regions))

    whole = [index for index in held_out if images[index].is_whole]
    objects = [objects_from_peaks(held_out[index], images[index].shape) for index in whole]
    numbers = [images[index].picture for index in whole]
    sizes = [scaled.pictures[number].original.size for number in numbers]
    notes = [
        *_notes(train, counts[order].sum(axis=0) > 0),
        *scaled.notes(),
        *_tile_notes(images, held_out),
    ]
    return Fitted(counter, order[numbers], packed(objects, sizes), notes)


def _regressions(
    images: Sequence[AnnotatedImage], is_known: Array, inputs: PatchRegressors
) -> tuple[Floats, Floats, HeldOut]:
    """Return each class's weights and σ, and the cross-validation. `is_known` (images, classes)
    says where every object is marked."""
    # A class without marks on a finished image is never found.
    W = np.zeros((is_known.shape[1], len(inputs.scales), FINE**2), np.float32)
    W[:, -1] = -SLOPES[-1] / CONSTANT
    widths = np.ones(len(W), np.float32)
    found = [[NO_PEAKS] * len(W) for _ in images]
    is_held_out = np.ones(len(images), bool)
    has_marks = (is_known & [[len(own) > 0 for own in each.marks] for each in images]).any(axis=0)
    for pattern in np.unique(is_known.T[has_marks], axis=0):
        labels = np.flatnonzero((pattern == is_known.T).all(axis=1) & has_marks).tolist()
        indices = np.flatnonzero(pattern).tolist()
        ridge = _SharedRidge([images[index] for index in indices], labels, inputs)
        is_held_out &= pattern & ridge.has_several_groups
        for label, fitted in zip(labels, ridge.fitted(), strict=True):
            W[label], widths[label] = fitted.W, fitted.width
            for index, own in zip(indices, fitted.left_out, strict=True):
                found[index][label] = own
    return W, widths, {index: found[index] for index in np.flatnonzero(is_held_out).tolist()}


def _in_turns(counts: Integers, is_usable: Array, seed: int) -> Integers:
    """Order the usable images so that the first few show every class."""
    order = np.random.default_rng(seed).permutation(np.flatnonzero(is_usable))
    shows = np.column_stack([counts[order] > 0, ~counts[order].any(axis=1)])
    return order[np.argsort(np.where(shows, shows.cumsum(0), np.inf).min(axis=1), kind="stable")]


def _inputs(images: Sequence[AnnotatedImage], seed: int) -> PatchRegressors:
    """Fit the regressors. The examples are patches under marks, shared out among the classes, and
    then any."""
    rng = np.random.default_rng(seed)
    under = []
    others = []
    images = [image for image in images if image.picture < SAMPLED]
    for image in images:
        grid = image.vectors().reshape(*image.shape, -1)
        last = np.subtract(image.shape, 1)
        cells = (np.minimum(middles(boxes)[:, ::-1].astype(int), last) for boxes in image.marks)
        under.append([grid[*own[rng.permutation(len(own))[:EXAMPLES]].T] for own in cells])
        others.append(Rows(grid[image.is_heeded]).sample(SAMPLE // len(images), seed).read())
    by_class = [rng.permutation(np.vstack(own)) for own in zip(*under, strict=True)]
    turns = np.argsort(np.concatenate([np.arange(len(own)) for own in by_class]), kind="stable")
    sample = rng.permutation(np.vstack(others))
    examples = np.vstack([np.vstack(by_class)[turns], sample])[:EXAMPLES]

    usual = PatchStatistics.of(sample)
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
            X = self.inputs(image.vectors())
            pieces = np.array([X @ whole] * 2)
            for fold in np.unique(fold_of):
                pieces[0, fold_of == fold] = X[fold_of == fold] @ without[fold]
            both = np.split(pieces, len(tried), axis=2)
            return [
                (_heeded_peaks(held_out, image, width), _heeded_peaks(in_sample, image, width))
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

    def _teaching(self, folds: list[Integers], fold: int) -> Iterator[tuple[AnnotatedImage, Array]]:
        """Yield each image and cut, with a mask (patches,) of what it teaches in this fold."""
        for image, fold_of in zip(self.images, folds, strict=True):
            yield image, (fold_of == fold) & image.is_heeded.ravel()
            # Cuts overlap every strip, so with strips for folds they would give the answers away.
            if self.has_several_groups and fold_of[0] == fold:
                yield from ((cut, cut.is_heeded.ravel()) for cut in image.cuts)

    def _solutions(self, tried: list[tuple[int, float]], folds: list[Integers]) -> list[Floats]:
        """Return the weights from all the folds, and then those without each."""

        def sums(fold: int) -> Floats:
            depth = len(self.inputs.scales)
            total = np.zeros((depth, depth + len(tried) * FINE**2), np.float32)
            for image, is_in in self._teaching(folds, fold):
                if is_in.any():
                    X = self.inputs(image.vectors()[is_in])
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


def _heeded_peaks(pieces: Floats, image: AnnotatedImage, width: float) -> Floats:
    found = peaks(assemble_heat_map(pieces, image.shape, width), width, LOWEST)
    found = found[is_inside(found, image.shape)]
    return np.asarray(found[image.is_heeded[found[:, 1].astype(int), found[:, 0].astype(int)]])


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


def _notes(train: LabeledSet, has_marks: Array) -> list[str]:
    notes = []
    if unused := [name.decode() for name in train.names[~fully_marked(train).any(axis=1)]]:
        notes.append(
            f"{len(unused):,} labeled images teach nothing, since their marks are missing or not "
            f"confirmed as complete: {short_list(unused, 3)}. Finish them with `selftaught label`."
        )
    if not has_marks.all():
        names = short_list(train.classes[~has_marks].tolist())
        notes.append(f"No finished image has a mark of {names}, so none is ever counted.")
    return notes


def _tile_notes(images: Sequence[AnnotatedImage], held_out: HeldOut) -> list[str]:
    """Return the cross-validation of the large pictures, which have no whole count to compare."""
    errors = Counter[tuple[int, int]]()
    total = 0
    for index, found in held_out.items():
        if not (image := images[index]).is_whole:
            for label, (own, marks) in enumerate(zip(found, image.marks, strict=True)):
                errors[image.picture, label] += len(own) - len(marks)
                total += len(marks)
    if not total:
        return []
    error = sum(map(abs, errors.values())) / total
    return [
        f"Of each large picture, {MOST_TILES} tiles teach. On those, cross-validation estimates "
        f"{error:.0%} count error, which is only rough."
    ]
