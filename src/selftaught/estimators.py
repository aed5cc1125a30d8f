"""scikit-learn estimators over the same library. They need the `sklearn` extra.

Their parameters are those of params.yaml, with `random_state` for `seed`. X has one image a row,
from 0 to 1 or from 0 to 255. Patches and deskewing need `image_shape` = (height, width, channels),
unless the images are square and grey.
"""

from dataclasses import dataclass
from math import isqrt, prod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from selftaught.autoencoder.objective import Objective
from selftaught.autoencoder.training import Settings, train
from selftaught.classifier.learner import Learner
from selftaught.classifier.softmax import SoftmaxTrainer
from selftaught.core.arrays import Array, Floats
from selftaught.core.blocks import Rows
from selftaught.features.encoder import Encoder, rows_to_encode
from selftaught.features.inputs import Inputs
from selftaught.features.patches import sample_patches
from selftaught.project.params import Params, checked

__all__ = ["SelfTaughtClassifier", "SparseAutoencoder"]

_DEFAULT = Params()
_FLOATS = (np.float64, np.float32)


@dataclass(repr=False, eq=False, kw_only=True)
class _FeatureLearner(BaseEstimator):  # type: ignore[misc]
    hidden_size: int = _DEFAULT.hidden_size
    rho: float = _DEFAULT.rho
    beta: float = _DEFAULT.beta
    weight_decay: float = _DEFAULT.weight_decay
    warmup_steps: int = _DEFAULT.warmup_steps
    max_iter: int = _DEFAULT.max_iter
    tolerance: float = _DEFAULT.tolerance
    preprocessing: str = _DEFAULT.preprocessing
    retained_variance: float = _DEFAULT.retained_variance
    whitening_epsilon: float = _DEFAULT.whitening_epsilon
    patch_size: int | None = _DEFAULT.patch_size
    patch_count: int = _DEFAULT.patch_count
    representation: str = _DEFAULT.representation
    deskew: bool = _DEFAULT.deskew
    pool_grid: int = _DEFAULT.pool_grid
    landmarks: int = _DEFAULT.landmarks
    image_shape: tuple[int, ...] | None = None
    random_state: int | np.random.RandomState | None = _DEFAULT.seed

    def _checked_params(self) -> Params:
        values = {
            key: np.asarray(value).item() if isinstance(value, np.generic) else value
            for key, value in self.get_params().items()
        }
        del values["image_shape"]
        seed = values.pop("random_state")
        seed = seed if isinstance(seed, int) else int(check_random_state(seed).randint(2**31 - 1))
        return checked(values | {"seed": seed, "unlabeled_classes": None}, type(self).__name__)

    def _learn_features(self, X: Floats, params: Params) -> None:
        self._shape = self._image_shape(X.shape[1])
        self._white = 255 if X.min() >= 0 and 16 < X.max() <= 255 else 1
        images = Rows(self._images(X).astype(np.float32, copy=False))
        inputs = Inputs(images, are_patches=False)
        if params.patch_size:
            patches = sample_patches(images, params.patch_size, params.patch_count, params.seed)
            inputs = Inputs(Rows(patches), are_patches=True)
        inputs = inputs.fitted(
            params.preprocessing, params.retained_variance, params.whitening_epsilon
        )

        linear = inputs.need_linear_decoder or X.min() < 0 or X.max() > self._white
        objective = Objective(params.rho, params.beta, params.weight_decay, bool(linear))
        settings = Settings(
            objective,
            params.hidden_size,
            params.warmup_steps,
            params.max_iter,
            params.tolerance,
            params.seed,
        )
        result = train(inputs.rows, settings)
        encoder = Encoder(
            *inputs.preprocessing.fold(result.weights.W1, result.weights.b1),
            patch_size=inputs.patch_size,
            pool_grid=params.pool_grid,
            deskew=params.deskew,
            with_pixels=params.representation == "concatenate",
        )
        self._encoder = encoder.embedded(images, params.landmarks, params.seed)
        self.components_, self.objective_ = encoder.W, result.cost.J
        self.n_iter_ = len(result.curve)

    def _image_shape(self, values: int) -> tuple[int, ...]:
        if self.image_shape is None and not (self.patch_size or self.deskew):
            return values, 1, 1
        shape = (*(self.image_shape or (isqrt(values), isqrt(values))), 1)[:3]
        if prod(shape) != values:
            raise ValueError(
                f"Rows of {values} values are not images of shape {shape}. "
                "Set image_shape to (height, width, channels)."
            )
        return shape

    def _images(self, X: Floats) -> Floats:
        return (X if self._white == 1 else X / self._white).reshape(len(X), *self._shape)

    def _features(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=_FLOATS, reset=False)
        return self._encoder.features(Rows(self._images(rows))).astype(rows.dtype, copy=False)


class SparseAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _FeatureLearner):  # type: ignore[misc]
    """Learns features from images. `components_` holds the filters, and `objective_` J."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X, dtype=_FLOATS, ensure_min_features=2)
        self._learn_features(rows, self._checked_params())
        self._n_features_out = self._encoder(self._images(rows[:1])).shape[1]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        return self._features(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class SelfTaughtClassifier(ClassifierMixin, _FeatureLearner):  # type: ignore[misc]
    """Learns features from all of X, and a softmax from the rows whose label is not −1."""

    spread_labels: bool = _DEFAULT.spread_labels
    softmax_weight_decay: float = _DEFAULT.softmax_weight_decay
    softmax_max_iter: int = _DEFAULT.softmax_max_iter

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        params = self._checked_params()
        rows, targets = validate_data(self, X, y, dtype=_FLOATS, ensure_min_features=2)
        labeled = np.flatnonzero(~np.isin(targets.astype(str), ("-1", "-1.0")))
        check_classification_targets(targets[labeled])
        self.classes_, labels = np.unique(targets[labeled], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y needs two classes besides -1, and has {len(self.classes_)} class.")

        self._learn_features(rows, params)
        used = rows_to_encode(labeled, np.arange(len(rows)), params.spread_labels, params.seed)
        features = self._encoder.features(Rows(self._images(rows), used)).astype(
            np.float32, copy=False
        )
        trainer = SoftmaxTrainer(
            len(self.classes_), params.softmax_weight_decay, params.softmax_max_iter
        )
        self._softmax = Learner(features, labels, trainer, params.seed).fit()
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        features = self._features(X)
        return self._softmax.probabilities(features)

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
