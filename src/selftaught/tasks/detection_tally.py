"""Detections beside the marked objects: true, predicted and matched counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.detection import matches, middles, ratio_with_interval, reach_of
from selftaught.features.regions import Regions
from selftaught.tasks.answer import Answer


def marks_by_image(labeled: LabeledSet, label: int) -> list[Floats]:
    """Return each image's marks of one class, as rows of x, y, width and height from 0 to 1."""
    own = labeled.marks[labeled.marks[:, 1] == label]
    own = own[np.argsort(own[:, 0], kind="stable")]
    starts, ends = (own[:, 0].searchsorted(labeled.rows + n) for n in (0, 1))
    return [own[start:end, 2:] for start, end in zip(starts, ends, strict=True)]


def mark_counts(labeled: LabeledSet) -> Integers:
    """Return the numbers of marks (images, classes)."""
    counts = [list(map(len, marks_by_image(labeled, n))) for n in range(len(labeled.classes))]
    return np.array(counts, int).reshape(len(labeled.classes), len(labeled)).T


def fully_marked(labeled: LabeledSet) -> Array:
    """Return where (images, classes) every object is marked. A label alone tells no number."""
    is_done = ~np.isin(labeled.rows, labeled.unfinished)[:, None]
    return np.asarray(is_done & ((labeled.states == 0) | (mark_counts(labeled) > 0)))


def marks_within(labeled: LabeledSet, regions: Regions) -> LabeledSet:
    """Return the set without the marks in ignored regions. A mark without a position stays."""
    x, y = middles(labeled.marks[:, 2:]).T
    kept = replace(labeled, marks=labeled.marks[regions.heeds(x, y) | np.isnan(x)])
    is_emptied = (mark_counts(labeled) > 0) & (mark_counts(kept) == 0) & (labeled.states == 1)
    return replace(kept, states=np.where(is_emptied, 0, labeled.states))


@dataclass(frozen=True)
class DetectionTally:
    """The answers' detections, matched to the marks. Its tables are (images, classes), and 0 where
    the truth is not known."""

    truth: LabeledSet
    answers: Sequence[Answer]

    @cached_property
    def is_known(self) -> Array:
        return fully_marked(self.truth)

    @cached_property
    def pairs(self) -> dict[tuple[int, int], Integers]:
        """By image and class, the index of the mark that each detection matches, or −1. The most
        confident comes first."""
        if not self.answers:
            return {}
        sizes = np.array([answer.size[::-1] for answer in self.answers], float)
        sides = np.sqrt(sizes.prod(axis=1)).clip(min=1)
        found = {}
        for label, name in enumerate(self.truth.classes.tolist()):
            shapes = zip(marks_by_image(self.truth, label), sizes / sides[:, None], strict=True)
            marks = [boxes * np.tile(shape, 2) for boxes, shape in shapes]
            reach = reach_of(marks, 1)
            for image in np.flatnonzero(self.is_known[:, label]).tolist():
                own = [(f.x, f.y) for f in self.answers[image].found if f.label == name]
                points = np.array(own, float).reshape(-1, 2)
                # A detection without a position matches nothing.
                points = np.nan_to_num(points + 0.5, nan=np.inf) / sides[image]
                found[image, label] = matches(points, marks[image], reach)
        return found

    @cached_property
    def true(self) -> Integers:
        """The numbers of marked objects."""
        return np.asarray(mark_counts(self.truth) * self.is_known)

    @cached_property
    def predicted(self) -> Integers:
        """The numbers of detections."""
        return self._table([len(own) for own in self.pairs.values()])

    @cached_property
    def right(self) -> Integers:
        """The numbers of detections that match a mark."""
        return self._table([int(np.sum(own >= 0)) for own in self.pairs.values()])

    def f1(self, classes: Array) -> dict[str, float]:
        """Return the F1 over these classes, with its interval."""
        right, both = (t[:, classes].sum(axis=1) for t in (self.right, self.predicted + self.true))
        return ratio_with_interval("f1", right, both / 2, self.truth.groups)

    def _table(self, values: list[int]) -> Integers:
        table = np.zeros(self.is_known.shape, int)
        for cell, value in zip(self.pairs, values, strict=True):
            table[cell] = value
        return table
