"""The pool of active learning: a project's images and their features, whatever their labels."""

from functools import cached_property
from itertools import count

import numpy as np

from selftaught.active_learning.anomalies import PileAnomalies
from selftaught.active_learning.query_strategy import Candidates
from selftaught.core.arrays import Floats, Integers, unit_length
from selftaught.core.blocks import LOCAL, Rows, gather
from selftaught.dataset.catalog import Collection
from selftaught.features.embedding import partly_whiten
from selftaught.features.invariance import GENTLE
from selftaught.io.class_names import class_name
from selftaught.method.preprocessing import Preprocessing
from selftaught.tasks import task_for
from selftaught.tasks.training_data import FeatureData

COMPONENTS = 64  # enough to tell which images are alike
MOST_SCANNED = 2000
_SERIALS = count()


class Pile:
    """The images that can be offered for labelling, and similarity search among them.

    An image is known by three numbers. Its *entry* is where the catalog lists it. Its *row* is
    where the feature store holds it, and copies share one. `rows` are the training-side rows on
    offer, and an *index* points into them."""

    def __init__(self, feature_data: FeatureData, collection: Collection) -> None:
        self.feature_data = feature_data
        self.store = feature_data.store
        self.pool = feature_data.pool
        self.params = feature_data.params
        self.task = task_for(self.params)
        self.collection = collection
        self.catalog = collection.catalog
        self.resolver = collection.resolver
        self.serial = next(_SERIALS)  # tells this pile from those that were opened before it
        self.rows = self.pool.spreading_rows(self.params.seed)
        self.anomalies = PileAnomalies(self.store, self.pool, self.params)
        # Each row's first entry. In reverse order, the first is written last.
        self.entry_of = np.zeros(len(self.store.images.ids), int)
        self.entry_of[self.catalog.rows[::-1]] = np.arange(len(self.catalog.rows))[::-1]

    @cached_property
    def features(self) -> Floats:
        """The features (pile, features) of the images on offer."""
        return self.store.of(self.rows)

    @cached_property
    def _projection(self) -> Preprocessing:
        sample = Rows(self.features).sample(1000, 0).read()
        axes = np.asarray(partly_whiten(self._muted(sample), COMPONENTS, power=0).matrix)
        return Preprocessing(sample.mean(axis=0), self._muted(axes.T).T)

    def _muted(self, X: Floats) -> Floats:
        """Similarity heeds framing and light less, if the store knows what those change."""
        return self.store.nuisance.muted(X, GENTLE) if self.store.nuisance else X

    @cached_property
    def points(self) -> Floats:
        """The features' leading principal components (pile, components), at unit length."""
        blocks = Rows(self.features).through(self._projection).blocks()
        return unit_length(gather(LOCAL.map(Rows.read, blocks), len(self.rows)))

    def entries(self, indices: Integers) -> Integers:
        """Return the catalog's entry for each of these indices."""
        return self.entry_of[self.rows[indices]]

    def candidates(self, rows: Integers) -> Candidates:
        """Return the features and points of any stored rows, also ones that are not on offer."""
        features = self.store.of(rows) if len(rows) else self.features[:0]
        return Candidates(features, unit_length(self._projection(features)))

    @property
    def has_spots(self) -> bool:
        """True if images can be searched by their anomalous patches.

        Patches of raw pixels are too coarse for that, unless the task needs them anyway."""
        return bool(self.params.backbone or self.store.encoder.patch_scorer)

    @cached_property
    def spots(self) -> tuple[Integers, Floats]:
        """Indices (images,), and features (images, features) that include their spots.

        They cover the whole pile if the spots are stored, and otherwise a sample."""
        indices = np.arange(len(self.rows))
        if self.store.encoder.patch_scorer:
            return indices, self.features
        indices = Rows(indices).sample(MOST_SCANNED, self.params.seed).read()
        return indices, self.anomalies.features(self.rows[indices])

    def most_anomalous(self) -> Integers:
        """Return the indices that have spots, the highest anomaly score first."""
        indices, features = self.spots
        scores = self.anomalies.patch_scorer.scores_in(features)
        return indices[np.argsort(-scores, kind="stable")]

    def most_like_spot(self, row: int, x: float, y: float) -> Integers:
        """Return the indices that have spots, first those most like a click on the image `row`."""
        indices, features = self.spots
        spots = self.anomalies.patch_scorer.named(features)["spot"]
        cosines = spots @ self.anomalies.spot_at(row, x, y)
        return indices[np.argsort(-cosines, kind="stable")]

    def most_like(self, row: int) -> Integers:
        """Return all indices, the nearest neighbours of the image `row` first."""
        own = self.store.of(np.array([row]))[0]
        if self.store.encoder.patch_scorer:  # by what the spot is, and not by its anomaly score
            pile = self.store.encoder.named(self.features)
            one = self.store.encoder.named(own[None])
            similarity = pile["whole"] @ one["whole"][0] + pile["spot"] @ one["spot"][0]
            return np.argsort(-similarity, kind="stable")
        # ‖x‖²/2 − x·own has the order of the Euclidean distance.
        products = self.features @ self._muted(self._muted(own[None]))[0]
        return np.argsort(self._half_squared_norms - products, kind="stable")

    @cached_property
    def _half_squared_norms(self) -> Floats:
        blocks = (self._muted(block.read()) for block in Rows(self.features).blocks())
        return np.concatenate([np.vecdot(block, block) / 2 for block in blocks])

    @cached_property
    def searchable_names(self) -> list[str]:
        """Each entry's short file name, in the form in which a search compares it."""
        names = self.catalog.names(np.arange(len(self.catalog.rows)), short=True)
        return [class_name(name).casefold() for name in names]
