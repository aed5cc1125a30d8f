"""The banks that are made of good parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.progress import reported
from selftaught.tasks.anomaly import patch_scorer as spots
from selftaught.tasks.anomaly import rotation as turning
from selftaught.tasks.anomaly.memory_bank import MemoryBank, image_score
from selftaught.tasks.anomaly.predictor import AnomalyMaps
from selftaught.tasks.anomaly.products import GroupedImages
from selftaught.tasks.training_data import FeatureData

PLACES, CANDIDATES = 6000, 100_000  # in the bank, and those that it is picked from
OF_A_STAND_IN = 25  # places
TRIED, CLEARLY_LOWER = 16, 0.95  # for choosing between banks


@dataclass(frozen=True)
class BankBuilder:
    feature_data: FeatureData
    share: float  # of the usual numbers of images and places

    def scaled(self, count: int) -> int:
        return round(self.share * count)

    def banks(self, good: GroupedImages, stand_ins: GroupedImages) -> list[MemoryBank]:
        """A sharp bank keeps rare shapes and shows tiny defects. Another takes its place or joins
        it, if left-out good parts are less odd there."""
        params, both = self.feature_data.params, good.joined(stand_ins)
        empty, tried = (
            MemoryBank.empty(0, params.ignore_regions),
            Rows(good.rows).sample(TRIED, 0).read(),
        )

        def known(bank: MemoryBank) -> MemoryBank:
            return bank.knowing(self._images[both.rows], both.things)

        def usual(bank: MemoryBank) -> float:
            return float(np.mean([image_score(look.spots) for look in self.looks([bank], tried)]))

        sharp = self._filled(empty, good, CANDIDATES).greedy_coreset(
            self.scaled(PLACES), params.seed
        )
        if len(stand_ins.rows):  # picking far places would pick their defects first
            drawn = self._filled(empty, stand_ins, OF_A_STAND_IN * len(stand_ins.rows) / self.share)
            sharp = sharp.joined(drawn.calmest(0.95))
        level = usual(sharp := known(sharp))

        # Where parts always lie alike, a turned one is a defect.
        is_few = len(self.feature_data.pool.training_side) <= turning.MOST_IMAGES
        can_turn = is_few and len(set(good.things)) > 1
        if can_turn and usual(turned := known(self._turned(empty, good))) < CLEARLY_LOWER * level:
            return [turned.blended()]
        # On a rough surface, single places are mostly noise.
        smooth = self._filled(
            MemoryBank.empty(spots.BLUR, params.ignore_regions), both, spots.PLACES
        )
        smooth = known(smooth.calmest(spots.CALM))
        return [sharp, smooth] if usual(smooth) < level else [sharp.blended()]

    def looks(
        self, banks: Sequence[MemoryBank], rows: Integers, without: Integers | None = None
    ) -> list[AnomalyMaps]:
        """Each without its own thing, and without those of some other rows."""
        hidden = [] if without is None else list(self._images[without].read())

        def look(row: int) -> AnomalyMaps:
            image = self._images.array[row]
            return AnomalyMaps.at(
                banks, self.feature_data.store.encoder.local(image), image, hidden
            )

        return list(reported("left-out parts", LOCAL.map(look, rows.tolist()), len(rows), 1))

    @property
    def _images(self) -> Rows:
        return self.feature_data.store.images.pixels

    def _turned(self, empty: MemoryBank, good: GroupedImages) -> MemoryBank:
        images, angles = self._images[good.rows].read(), (0, *turning.ANGLES)
        copies = [Rows(turning.rotated(x, angle)[None]) for x in images for angle in angles]
        filled = self._drawn(empty, copies, good.things.repeat(len(angles)), CANDIDATES)
        return filled.greedy_coreset(self.scaled(2 * PLACES), self.feature_data.params.seed)

    def _filled(self, empty: MemoryBank, parts: GroupedImages, count: float) -> MemoryBank:
        return self._drawn(empty, self._images[parts.rows].blocks(1), parts.things, count)

    def _drawn(
        self, empty: MemoryBank, images: Sequence[Rows], things: Array, count: float
    ) -> MemoryBank:
        describe, seed = self.feature_data.store.encoder.local, self.feature_data.params.seed
        has_tints = self._images.array.shape[-1] == 3 and not empty.blur
        return empty.filled(
            describe, images, things, self.scaled(round(count)), seed, with_tints=has_tints
        )
