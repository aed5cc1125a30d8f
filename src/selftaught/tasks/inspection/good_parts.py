"""The banks that are made of good parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selftaught.compute.blocks import LOCAL, Rows
from selftaught.core.arrays import Array, Integers
from selftaught.core.progress import reported
from selftaught.tasks.inspection import spots, turning
from selftaught.tasks.inspection.bank import Bank, image_oddness
from selftaught.tasks.inspection.parts import Parts
from selftaught.tasks.inspection.predictor import Look
from selftaught.tasks.lesson import Material

PLACES, CANDIDATES = 6000, 100_000  # in the bank, and those that it is picked from
OF_A_STAND_IN = 25  # places
TRIED, CLEARLY_LOWER = 16, 0.95  # for choosing between banks


@dataclass(frozen=True)
class Workshop:
    material: Material
    share: float  # of the usual numbers of images and places

    def scaled(self, count: int) -> int:
        return round(self.share * count)

    def banks(self, good: Parts, stand_ins: Parts) -> list[Bank]:
        """A sharp bank keeps rare shapes and shows tiny defects. Another takes its place or joins
        it, if left-out good parts are less odd there."""
        params, both = self.material.params, good.joined(stand_ins)
        empty, tried = Bank.empty(0, params.ignore_regions), Rows(good.rows).sample(TRIED, 0).read()

        def known(bank: Bank) -> Bank:
            return bank.knowing(self._images[both.rows], both.things)

        def usual(bank: Bank) -> float:
            return float(np.mean([image_oddness(look.spots) for look in self.looks([bank], tried)]))

        sharp = self._filled(empty, good, CANDIDATES).farthest(self.scaled(PLACES), params.seed)
        if len(stand_ins.rows):  # picking far places would pick their defects first
            drawn = self._filled(empty, stand_ins, OF_A_STAND_IN * len(stand_ins.rows) / self.share)
            sharp = sharp.joined(drawn.calmest(0.95))
        level = usual(sharp := known(sharp))

        # Where parts always lie alike, a turned one is a defect.
        is_few = len(self.material.pool.training_side) <= turning.MOST_IMAGES
        can_turn = is_few and len(set(good.things)) > 1
        if can_turn and usual(turned := known(self._turned(empty, good))) < CLEARLY_LOWER * level:
            return [turned.blended()]
        # On a rough surface, single places are mostly noise.
        smooth = self._filled(Bank.empty(spots.BLUR, params.ignore_regions), both, spots.PLACES)
        smooth = known(smooth.calmest(spots.CALM))
        return [sharp, smooth] if usual(smooth) < level else [sharp.blended()]

    def looks(
        self, banks: Sequence[Bank], rows: Integers, without: Integers | None = None
    ) -> list[Look]:
        """Each without its own thing, and without those of some other rows."""
        hidden = [] if without is None else list(self._images[without].read())

        def look(row: int) -> Look:
            image = self._images.array[row]
            return Look.at(banks, self.material.store.encoder.local(image), image, hidden)

        return list(reported("left-out parts", LOCAL.map(look, rows.tolist()), len(rows), 1))

    @property
    def _images(self) -> Rows:
        return self.material.store.images.pixels

    def _turned(self, empty: Bank, good: Parts) -> Bank:
        images, angles = self._images[good.rows].read(), (0, *turning.ANGLES)
        copies = [Rows(turning.turned(x, angle)[None]) for x in images for angle in angles]
        filled = self._drawn(empty, copies, good.things.repeat(len(angles)), CANDIDATES)
        return filled.farthest(self.scaled(2 * PLACES), self.material.params.seed)

    def _filled(self, empty: Bank, parts: Parts, count: float) -> Bank:
        return self._drawn(empty, self._images[parts.rows].blocks(1), parts.things, count)

    def _drawn(self, empty: Bank, images: Sequence[Rows], things: Array, count: float) -> Bank:
        describe, seed = self.material.store.encoder.local, self.material.params.seed
        has_tints = self._images.array.shape[-1] == 3 and not empty.blur
        return empty.filled(
            describe, images, things, self.scaled(round(count)), seed, with_tints=has_tints
        )
