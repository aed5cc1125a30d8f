"""Which images show good parts, and the banks that are made of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from selftaught.compute.blocks import LOCAL, Rows
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.progress import reported
from selftaught.dataset.sets import LabeledSet
from selftaught.features import spots
from selftaught.features.bank import Bank, image_oddness
from selftaught.features.spots import Spotter
from selftaught.features.store import FeatureStore
from selftaught.tasks.inspection import turning
from selftaught.tasks.inspection.predictor import (
    mean_oddness,
    oddest_places,
)
from selftaught.tasks.lesson import Lesson

PLACES, CANDIDATES = 6000, 100_000  # in the bank, and those that it is picked from
MOST_IN_BANK = 400  # images
ENOUGH_GOOD = 60  # with fewer labeled, the calmer half of the pile helps to show what is usual
TRIED, CLEARLY_LOWER = 16, 0.95  # for choosing between banks


class Scan(NamedTuple):
    """Of some images, each without its own group."""

    oddness: Floats
    oddest: Floats  # (images, places, depth), the oddest first


@dataclass(frozen=True)
class Examples:
    """What an inspection learns from."""

    lesson: Lesson
    is_good: Array
    share: float  # of the usual numbers of images and places

    @property
    def store(self) -> FeatureStore:
        return self.lesson.store

    @property
    def train(self) -> LabeledSet:
        return self.lesson.train

    @property
    def seed(self) -> int:
        return self.lesson.params.seed

    @property
    def spotter(self) -> Spotter:
        assert self.store.encoder.spotter
        return self.store.encoder.spotter

    @cached_property
    def unlabeled(self) -> tuple[Integers, Floats]:
        """Some such rows, with their oddness in the pile."""
        rows = (
            Rows(np.setdiff1d(self.lesson.material.pool.likely(self.seed), self.train.rows))
            .sample(2000, self.seed)
            .read()
        )
        return rows, self.spotter.oddness_in(self.store.of(rows)) if len(rows) else np.empty(0)

    @cached_property
    def rows(self) -> Integers:
        """The labeled images, and then the unlabeled ones that stand in for good parts."""
        rows, oddness = self.unlabeled
        is_wanted = self.is_good.sum() < ENOUGH_GOOD and len(rows) >= 10
        calm = rows[oddness < np.median(oddness)] if is_wanted else rows[:0]
        return np.append(self.train.rows, Rows(calm).sample(2 * ENOUGH_GOOD, self.seed).read())

    @cached_property
    def groups(self) -> Array:
        """Of those rows. Other shots of a part would set the limit too low, named as such or
        not."""
        return self.lesson.material.things(self.rows)

    def sample(self, count: int) -> Integers:
        """Places of labeled good images."""
        return Rows(np.flatnonzero(self.is_good)).sample(self.scaled(count), self.seed).read()

    def scaled(self, count: int) -> int:
        return round(self.share * count)

    def banks(self, ignored: Sequence[Sequence[float]] | None) -> list[Bank]:
        """A sharp bank keeps rare shapes and shows tiny defects. Another takes its place or joins
        it, if left-out good parts are less odd there."""
        empty, own = Bank.empty(0, ignored), self.sample(MOST_IN_BANK)
        guessed, tried = np.arange(len(self.train), len(self.rows)), self.rows[self.sample(TRIED)]

        def usual(bank: Bank) -> float:
            return float(np.mean(self.scan([bank], tried).oddness))

        sharp = self._filled(empty, own, self.scaled(CANDIDATES))
        sharp = sharp.farthest(self.scaled(PLACES - len(guessed) * 25), self.seed)
        if len(guessed):  # picking far places would pick their defects first
            sharp = sharp.joined(
                self._filled(empty, guessed, self.scaled(len(guessed) * 25)).calmest(0.95)
            )
        level = usual(sharp := self._known(sharp))

        # Where parts always lie alike, a turned one is a defect.
        is_few = (
            len(self.lesson.material.pool.training_side) <= turning.MOST_IMAGES
            and len(set(self.groups[own])) > 1
        )
        if is_few and usual(turned := self._turned(empty, own)) < CLEARLY_LOWER * level:
            return [turned.blended()]
        # On a rough surface, single places are mostly noise.
        smooth = self._filled(
            Bank.empty(spots.BLUR, ignored), np.append(own, guessed), self.scaled(spots.PLACES)
        )
        smooth = self._known(smooth.calmest(spots.CALM))
        return [sharp, smooth] if usual(smooth) < level else [sharp.blended()]

    def _turned(self, empty: Bank, places: Integers) -> Bank:
        images, angles = self.store.images.pixels[self.rows[places]].read(), (0, *turning.ANGLES)
        copies = [Rows(turning.turned(x, angle)[None]) for x in images for angle in angles]
        groups = self.groups[places].repeat(len(angles))
        filled = empty.filled(
            self.store.encoder.local, copies, groups, self.scaled(CANDIDATES), self.seed
        )
        return self._known(filled.farthest(self.scaled(2 * PLACES), self.seed))

    def scan(self, banks: Sequence[Bank], rows: Integers) -> Scan:
        def one(row: int) -> tuple[float, Floats]:
            image = self.store.images.pixels.array[row]
            oddness = mean_oddness(banks, local := self.store.encoder.local(image), image)
            return image_oddness(oddness), local.vectors[oddest_places(oddness)]

        scans = reported("left-out parts", LOCAL.map(one, rows.tolist()), len(rows), 1)
        oddness, oddest = zip(*scans, strict=True)
        return Scan(np.array(oddness, np.float32), np.stack(oddest))

    def _filled(self, empty: Bank, places: Integers, count: int) -> Bank:
        images = self.store.images.pixels[self.rows[places]].blocks(1)
        return empty.filled(self.store.encoder.local, images, self.groups[places], count, self.seed)

    def _known(self, bank: Bank) -> Bank:
        return bank.knowing(self.store.images.pixels[self.rows], self.groups)
