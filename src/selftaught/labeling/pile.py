"""What the labelling page knows of a project's images, whatever their labels."""

from functools import cached_property

import numpy as np

from selftaught.core.arrays import Floats, Integers
from selftaught.core.blocks import LOCAL, Rows, gather
from selftaught.features.embedding import partly_whiten, unit_length
from selftaught.features.preprocessing import Preprocessing
from selftaught.features.store import FeatureStore
from selftaught.labeling.choosing import Seen
from selftaught.labels.resolve import Resolver
from selftaught.labels.sets import Pool
from selftaught.project.params import Params
from selftaught.readers.labels import class_name
from selftaught.workflow.classifier import fit_familiarity

COMPONENTS = 64  # enough to tell which images are alike


class Pile:
    """`rows` are the training-side images on offer. A *place* is a position among them."""

    def __init__(self, store: FeatureStore, pool: Pool, resolver: Resolver, params: Params) -> None:
        self.store, self.pool, self.resolver, self.params = store, pool, resolver, params
        self.catalog, self.rows = resolver.catalog, pool.graph(params.seed)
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

    def seen(self, rows: Integers) -> Seen:
        features = self.store.of(rows) if len(rows) else self.features[:0]
        return Seen(features, unit_length(self._projection(features)))

    def most_like(self, row: int) -> Integers:
        """All places, the most similar first."""
        own = self.store.of(np.array([row]))[0]
        return np.argsort(self._half_squares - self.features @ own, kind="stable")

    @cached_property
    def _half_squares(self) -> Floats:
        return np.asarray(np.vecdot(self.features, self.features) / 2)

    @cached_property
    def strangest(self) -> Integers:
        """The places of the images that are unlike the rest, the strangest first."""
        familiarity = fit_familiarity(self.store, self.pool, self.params)
        blocks = Rows(self.features).blocks(4096)
        distances = gather((familiarity.distances(b.read()) for b in blocks), len(self.rows))
        order = np.argsort(-distances, kind="stable")
        return order[distances[order] > familiarity.limit]

    @cached_property
    def searchable_names(self) -> list[str]:
        names = self.catalog.names(np.arange(len(self.catalog.rows)), short=True)
        return [class_name(name).casefold() for name in names]
