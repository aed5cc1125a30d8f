"""What the labelling page knows of a project's images, whatever their labels."""

from functools import cached_property
from itertools import count

import numpy as np

from selftaught.active_learning.anomalies import PileAnomalies
from selftaught.active_learning.query_strategy import Candidates
from selftaught.core.arrays import Floats, Integers, unit_length
from selftaught.core.blocks import LOCAL, Rows, gather
from selftaught.dataset.catalog import Collection
from selftaught.features.embedding import partly_whiten
from selftaught.io.class_names import class_name
from selftaught.method.preprocessing import Preprocessing
from selftaught.tasks import task_for
from selftaught.tasks.training_data import FeatureData

COMPONENTS = 64  # enough to tell which images are alike
MOST_SCANNED = 2000
_SERIALS = count()


class Pile:
    """`rows` are the training-side images on offer. A *place* is a position among them."""

    def __init__(self, feature_data: FeatureData, collection: Collection) -> None:
        self.feature_data, self.collection, self.task = (
            feature_data,
            collection,
            task_for(feature_data.params),
        )
        store, pool, params = self.store, self.pool, self.params = (
            feature_data.store,
            feature_data.pool,
            feature_data.params,
        )
        self.oddness = PileAnomalies(store, pool, params)
        self.resolver, self.serial = collection.resolver, next(_SERIALS)
        self.catalog, self.rows = collection.catalog, pool.graph(params.seed)
        self.entry_of = np.zeros(len(store.images.ids), int)  # each row's first
        self.entry_of[self.catalog.rows[::-1]] = np.arange(len(self.catalog.rows))[::-1]

    @cached_property
    def features(self) -> Floats:
        return self.store.of(self.rows)

    @cached_property
    def _projection(self) -> Preprocessing:
        return partly_whiten(Rows(self.features).sample(1000, 0).read(), COMPONENTS, power=0)

    @cached_property
    def points(self) -> Floats:
        blocks = Rows(self.features).through(self._projection).blocks()
        return unit_length(gather(LOCAL.map(Rows.read, blocks), len(self.rows)))

    def entries(self, places: Integers) -> Integers:
        return self.entry_of[self.rows[places]]

    def seen(self, rows: Integers) -> Candidates:
        features = self.store.of(rows) if len(rows) else self.features[:0]
        return Candidates(features, unit_length(self._projection(features)))

    @property
    def has_spots(self) -> bool:
        """Pixels' places are too coarse for them, unless the task needs them anyway."""
        return bool(self.params.backbone or self.store.encoder.patch_scorer)

    @cached_property
    def spots(self) -> tuple[Integers, Floats]:
        """Places, and features that include their spots. Unless those are stored, of a sample."""
        places = np.arange(len(self.rows))
        if self.store.encoder.patch_scorer:
            return places, self.features
        places = Rows(places).sample(MOST_SCANNED, self.params.seed).read()
        return places, self.oddness.features(self.rows[places])

    def oddest(self) -> Integers:
        places, features = self.spots
        return places[np.argsort(-self.oddness.patch_scorer.oddness_in(features), kind="stable")]

    def most_like_spot(self, row: int, x: float, y: float) -> Integers:
        places, features = self.spots
        cosines = self.oddness.patch_scorer.named(features)["spot"] @ self.oddness.spot_at(
            row, x, y
        )
        return places[np.argsort(-cosines, kind="stable")]

    def most_like(self, row: int) -> Integers:
        """All places, the most similar first."""
        own = self.store.of(np.array([row]))[0]
        if self.store.encoder.patch_scorer:  # by what the spot is, and not how odd
            pile, one = map(self.store.encoder.named, (self.features, own[None]))
            likeness = pile["whole"] @ one["whole"][0] + pile["spot"] @ one["spot"][0]
            return np.argsort(-likeness, kind="stable")
        return np.argsort(self._half_squares - self.features @ own, kind="stable")

    @cached_property
    def _half_squares(self) -> Floats:
        return np.asarray(np.vecdot(self.features, self.features) / 2)

    @cached_property
    def searchable_names(self) -> list[str]:
        names = self.catalog.names(np.arange(len(self.catalog.rows)), short=True)
        return [class_name(name).casefold() for name in names]
