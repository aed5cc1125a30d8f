"""scikit-learn estimators over the same library. They need the `sklearn` extra.

Their parameters are those of params.yaml, with `random_state` for `seed`. X has one image a row,
from 0 to 1 or from 0 to 255. Patches, `deskew` and `invariance` need `image_shape` =
(height, width, channels), unless the images are square and grey.
"""

# scikit-learn has no types, and the arguments' classes are made when this runs.
# mypy: disable-error-code="misc, valid-type"

from collections.abc import Sequence
from dataclasses import field, make_dataclass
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

from selftaught.autoencoder.training import train
from selftaught.core.arrays import Array, Floats
from selftaught.core.blocks import Rows
from selftaught.features.store import FeatureStore, Images
from selftaught.images.values import UNIT, PixelRange, extremes, fitting_range
from selftaught.labels.sets import Pool
from selftaught.project.params import CLASSIFIER_KEYS, FEATURE_KEYS, Params, checked
from selftaught.workflow.autoencoder import training_settings
from selftaught.workflow.classifier import learner_for
from selftaught.workflow.features import fit_features
from selftaught.workflow.inputs import fit_inputs

__all__ = ["SelfTaughtClassifier", "SparseAutoencoder"]

_FLOATS = (np.float64, np.float32)


def _with_arguments(keys: Sequence[str]) -> Any:
    """A base class whose arguments are these parameters, with their defaults."""
    defaults = {key: Params.model_fields[key].default for key in keys}
    defaults |= {"image_shape": None, "random_state": Params().seed}
    fields = [(key, Any, field(default=value)) for key, value in defaults.items()]
    return make_dataclass("Arguments", fields, repr=False, eq=False, kw_only=True)


class _Learner(BaseEstimator):
    def _checked_params(self) -> Params:
        values = {
            key: np.asarray(value).item() if isinstance(value, np.generic) else value
            for key, value in self.get_params().items()
        }
        del values["image_shape"]
        seed = values.pop("random_state")
        seed = seed if isinstance(seed, int) else int(check_random_state(seed).randint(2**31 - 1))
        return checked(values | {"seed": seed, "unlabeled_classes": None}, type(self).__name__)

    def _learn_features(self, X: Floats, params: Params) -> tuple[FeatureStore, Pool]:
        self._shape, self._range = self._image_shape(X.shape[1]), _range_of(X)
        pixels, rows = self._images(X), np.arange(len(X))
        inputs = fit_inputs(pixels, pixels, params)
        linear = inputs.need_linear_decoder or X.min() < self._range[0] or X.max() > self._range[1]
        result = train(inputs.rows, training_settings(params, bool(linear)))

        pool = Pool(rows, rows, rows, foreign=rows[:0], test_side=rows[:0])
        images = Images(pixels, rows.astype(np.uint64))
        store = fit_features(images, pool, inputs, result.weights, params)
        self._encoder, self.components_ = store.encoder, store.encoder.W
        self.objective_, self.n_iter_ = result.cost.J, len(result.curve)
        return store, pool

    def _image_shape(self, values: int) -> tuple[int, ...]:
        if self.image_shape is None and not (self.patch_size or self.deskew or self.invariance):
            return values, 1, 1
        shape = (*(self.image_shape or (isqrt(values), isqrt(values))), 1)[:3]
        if prod(shape) != values:
            raise ValueError(
                f"Rows of {values} values are not images of shape {shape}. "
                "Set image_shape to (height, width, channels)."
            )
        return shape

    def _images(self, X: Floats, dtype: type = np.float32) -> Rows:
        black, white = self._range
        values = X if self._range == UNIT else (X - black) / (white - black)
        return Rows(values.astype(dtype, copy=False).reshape(len(X), *self._shape))

    def _features(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=_FLOATS, reset=False)
        # Rows on another scale than `fit` saw would be all black or all white.
        own, (_, white) = _range_of(rows), self._range
        has_fractions = own == UNIT and np.any(rows % 1)
        if (white >= 255 and has_fractions) or (own[1] >= 255 and rows.max() > 50 * white):
            raise ValueError(
                f"X runs from {rows.min():g} to {rows.max():g}, but the images given to fit ran "
                f"from {self._range[0]:g} to {white:g}. Scale both alike."
            )
        features = self._encoder.features(self._images(rows, rows.dtype.type))
        return features.astype(rows.dtype, copy=False)


def _range_of(X: Floats) -> PixelRange:
    """Negative values come from an earlier step of a pipeline, and pass as they are."""
    return UNIT if X.min() < 0 else fitting_range(*extremes(X[:: 1 + X.size // 2**22]))


_Features = _with_arguments(FEATURE_KEYS)
_Classifier = _with_arguments(FEATURE_KEYS + CLASSIFIER_KEYS)


class SparseAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Learner, _Features):
    """Learns features from images. `components_` holds the filters, and `objective_` J."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X, dtype=_FLOATS, ensure_min_features=2)
        self._learn_features(rows, self._checked_params())
        self._n_features_out = self._encoder(self._images(rows[:1]).read()).shape[1]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        return self._features(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class SelfTaughtClassifier(ClassifierMixin, _Learner, _Classifier):
    """Learns features from all of X, and a softmax from the rows whose label is not −1."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        params = self._checked_params()
        rows, targets = validate_data(self, X, y, dtype=_FLOATS, ensure_min_features=2)
        labeled = np.flatnonzero(~np.isin(targets.astype(str), ("-1", "-1.0")))
        check_classification_targets(targets[labeled])
        self.classes_, labels = np.unique(targets[labeled], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y needs two classes besides -1, and has {len(self.classes_)} class.")

        store, pool = self._learn_features(rows, params)
        self._softmax = learner_for(store, pool, labeled, labels, params).train(params.seed).softmax
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        features = self._features(X)
        return self._softmax.probabilities(features)

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
