"""What the labelling page knows of a project's images, whatever their labels."""

from functools import cached_property
from itertools import count

import numpy as np

from selftaught.advice.choosing import Seen
from selftaught.advice.oddness import Oddness
from selftaught.compute.blocks import LOCAL, Rows, gather
from selftaught.config.params import Params
from selftaught.core.arrays import Floats, Integers
from selftaught.dataset.collection import Collection
from selftaught.dataset.sets import Pool
from selftaught.features.embedding import partly_whiten, unit_length
from selftaught.features.look_alikes import LookAlikes
from selftaught.features.preprocessing import Preprocessing
from selftaught.features.store import FeatureStore
from selftaught.formats.class_names import class_name
from selftaught.heads.finder import Usual
from selftaught.pipeline.marks import usual_places

COMPONENTS = 64  # enough to tell which images are alike
MOST_SCANNED = 2000
_SERIALS = count()


class Pile:
    """`rows` are the training-side images on offer. A *place* is a position among them."""

    def __init__(
        self,
        store: FeatureStore,
        look_alikes: LookAlikes,
        pool: Pool,
        collection: Collection,
        params: Params,
    ) -> None:
        self.store, self.pool, self.collection, self.params = store, pool, collection, params
        self.look_alikes, self.oddness = look_alikes, Oddness(store, pool, params)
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

    def is_test_image(self, id: int) -> bool:
        return bool(np.isin(self.catalog.rows[self.resolver.copies(id)], self.pool.test_side).any())

    def seen(self, rows: Integers) -> Seen:
        features = self.store.of(rows) if len(rows) else self.features[:0]
        return Seen(features, unit_length(self._projection(features)))

    @cached_property
    def usual(self) -> Usual:
        return usual_places(self.store, self.pool, self.params.seed)

    @cached_property
    def spots(self) -> tuple[Integers, Floats]:
        """Places, and features that end with their spots. Unless those are stored, of a sample."""
        places = np.arange(len(self.rows))
        if self.store.encoder.spotter:
            return places, self.features
        places = Rows(places).sample(MOST_SCANNED, self.params.seed).read()
        return places, self.oddness.features(self.rows[places])

    def oddest(self) -> Integers:
        places, features = self.spots
        return places[np.argsort(-features[:, -1], kind="stable")]

    def most_like_spot(self, row: int, x: float, y: float) -> Integers:
        places, features = self.spots
        cosines = features[:, self.oddness.spotter.columns] @ self.oddness.spot_at(row, x, y)
        return places[np.argsort(-cosines, kind="stable")]

    def most_like(self, row: int) -> Integers:
        """All places, the most similar first."""
        own = self.store.of(np.array([row]))[0]
        if self.store.encoder.spotter:  # by what the spot is, and not how odd
            return np.argsort(-(self.features[:, :-1] @ own[:-1]), kind="stable")
        return np.argsort(self._half_squares - self.features @ own, kind="stable")

    @cached_property
    def _half_squares(self) -> Floats:
        return np.asarray(np.vecdot(self.features, self.features) / 2)

    @cached_property
    def searchable_names(self) -> list[str]:
        names = self.catalog.names(np.arange(len(self.catalog.rows)), short=True)
        return [class_name(name).casefold() for name in names]
