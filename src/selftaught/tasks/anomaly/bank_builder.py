"""Building the memory banks of good parts, and choosing among their kinds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.progress import with_progress
from selftaught.tasks.anomaly import patch_scorer, rotation
from selftaught.tasks.anomaly.memory_bank import MemoryBank, image_score
from selftaught.tasks.anomaly.products import GroupedImages
from selftaught.tasks.anomaly.scoring import AnomalyMaps
from selftaught.tasks.training_data import FeatureData

BANK_PATCHES, CANDIDATES = 6000, 100_000  # patches in the bank, and those that it is picked from
OF_A_PSEUDO_NORMAL = 25  # patches
TRIED, FEWEST_TRIED, CLEARLY_LOWER = 16, 5, 0.95  # for choosing between banks
ROUGH = 0.5  # a good part's median patch score over its image score, on a rough surface


@dataclass(frozen=True)
class BankBuilder:
    """Builds memory banks from stored images, and scores images against them."""

    feature_data: FeatureData
    share: float  # of the usual numbers of images and patches

    def scaled(self, count: int) -> int:
        return round(self.share * count)

    def banks(self, good: GroupedImages, pseudo_normal: GroupedImages) -> list[MemoryBank]:
        """Return the banks for these good parts and `pseudo_normal` unlabeled images.

        A sharp bank keeps rare shapes and shows tiny defects. A rotated or a smooth one replaces or
        joins it, if left-out good parts score lower there.
        """
        params = self.feature_data.params
        both = good.joined(pseudo_normal)
        empty = MemoryBank.empty(0, params.ignore_regions)
        tried = Rows(good.rows).sample(max(FEWEST_TRIED, self.scaled(TRIED)), 0).read()

        def known(bank: MemoryBank) -> MemoryBank:
            return bank.indexed().knowing(self._images[both.rows], both.groups)

        def mean_scores(bank: MemoryBank) -> Floats:
            """Return the tried parts' usual image score, and that of their median patch."""
            all_spots = [maps.spots for maps in self.anomaly_maps([bank], tried)]
            # Many twins repeat one score, and ignored patches have none.
            pairs = [(image_score(x), np.median(np.unique(x[x > 0]))) for x in all_spots]
            return np.asarray(np.array(pairs).mean(axis=0))

        sharp = self._filled(empty, good, CANDIDATES).coreset(
            self.scaled(BANK_PATCHES), params.seed
        )
        if len(pseudo_normal.rows):  # picking far patches would pick their defects first
            drawn = self._filled(
                empty, pseudo_normal, OF_A_PSEUDO_NORMAL * len(pseudo_normal.rows) / self.share
            )
            sharp = sharp.joined(drawn.trimmed(0.95))
        sharp = known(sharp)
        level, _ = mean_scores(sharp)

        # Where parts always lie alike, a turned one is a defect.
        is_few = len(self.feature_data.pool.training_side) <= rotation.MOST_IMAGES
        can_rotate = is_few and len(set(good.groups)) > 1
        if can_rotate:
            rotated = known(self._rotated(empty, good))
            if mean_scores(rotated)[0] < CLEARLY_LOWER * level:
                return [rotated.blended()]
        # On a rough surface no patch finds a close match, and single patches are mostly noise.
        # Elsewhere the blur would only hide a small defect.
        smooth = self._filled(
            MemoryBank.empty(patch_scorer.BLUR, params.ignore_regions),
            both,
            patch_scorer.BANK_PATCHES,
        )
        smooth = known(smooth.trimmed(patch_scorer.KEPT_SHARE))
        highest, median = mean_scores(smooth)
        return (
            [sharp, smooth] if ROUGH * highest < median and highest < level else [sharp.blended()]
        )

    def anomaly_maps(
        self, banks: Sequence[MemoryBank], rows: Integers, without: Integers | None = None
    ) -> list[AnomalyMaps]:
        """Return these rows' anomaly maps, each without its own group, and without the groups of
        the rows `without`."""
        hidden = [] if without is None else list(self._images[without].read())

        def maps_of(row: int) -> AnomalyMaps:
            image = self._images.array[row]
            return AnomalyMaps.at(
                banks, self.feature_data.store.encoder.local(image), image, hidden
            )

        return list(
            with_progress("left-out parts", LOCAL.map(maps_of, rows.tolist()), len(rows), 1)
        )

    @property
    def _images(self) -> Rows:
        return self.feature_data.store.images.pixels

    def _rotated(self, empty: MemoryBank, good: GroupedImages) -> MemoryBank:
        images = self._images[good.rows].read()
        angles = (0, *rotation.ANGLES)
        copies = [Rows(rotation.rotated(x, angle)[None]) for x in images for angle in angles]
        filled = self._drawn(empty, copies, good.groups.repeat(len(angles)), CANDIDATES)
        return filled.coreset(self.scaled(2 * BANK_PATCHES), self.feature_data.params.seed)

    def _filled(self, empty: MemoryBank, parts: GroupedImages, count: float) -> MemoryBank:
        return self._drawn(empty, self._images[parts.rows].blocks(1), parts.groups, count)

    def _drawn(
        self, empty: MemoryBank, images: Sequence[Rows], groups: Array, count: float
    ) -> MemoryBank:
        describe, seed = self.feature_data.store.encoder.local, self.feature_data.params.seed
        has_tints = self._images.array.shape[-1] == 3 and not empty.blur
        return empty.filled(
            describe, images, groups, self.scaled(round(count)), seed, with_tints=has_tints
        )
