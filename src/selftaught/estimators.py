"""scikit-learn estimators over the same library. They need the `sklearn` extra.

Their parameters are those of params.yaml, with `random_state` for `seed`. X has one image a row,
from 0 to 1 or from 0 to 255. A backbone, patches, `deskew` and `invariance` need `image_shape` =
(height, width, channels), unless the images are square and grey.
"""

# scikit-learn has no types, and the arguments' classes are made when this runs.
# mypy: disable-error-code="misc, valid-type"

import os
from collections.abc import Sequence
from dataclasses import field, make_dataclass, replace
from math import isqrt, prod
from pathlib import Path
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

from selftaught.core.arrays import Array, Floats
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.params import CLASSIFIER_KEYS, FEATURE_KEYS, Params, checked_params
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.features.autoencoder_inputs import fit_inputs, training_settings
from selftaught.features.fitting import fit_features
from selftaught.features.near_duplicates import NearDuplicates
from selftaught.features.store import FeatureStore, StoredImages
from selftaught.inference.model import save_model
from selftaught.inference.training import trained_model
from selftaught.io.images.pixel_values import BYTES, UNIT, PixelRange, extremes, fitting_range
from selftaught.io.images.view import View
from selftaught.method.autoencoder_training import train
from selftaught.tasks import task_for
from selftaught.tasks.answer import Answer
from selftaught.tasks.predictor import EncodedImages
from selftaught.tasks.training_data import FeatureData

__all__ = ["SelfTaughtClassifier", "SparseAutoencoder"]

_FLOATS = (np.float64, np.float32)


def _with_arguments(keys: Sequence[str]) -> Any:
    """Return a base class whose arguments are these parameters, with their defaults."""
    defaults = {key: Params.model_fields[key].default for key in keys}
    defaults |= {"image_shape": None, "random_state": Params().seed}
    fields = [(key, Any, field(default=value)) for key, value in defaults.items()]
    return make_dataclass("Arguments", fields, repr=False, eq=False, kw_only=True)


class _Learner(BaseEstimator):
    """What both estimators share: checking parameters, rows as images, and learning features."""

    def _checked_params(self, **given: object) -> Params:
        values = {
            key: np.asarray(value).item() if isinstance(value, np.generic) else value
            for key, value in self.get_params().items()
        }
        del values["image_shape"]
        seed = values.pop("random_state")
        if not isinstance(seed, int):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        return checked_params(
            values | given | {"seed": seed, "labeled_classes": None, "unlabeled_classes": None},
            type(self).__name__,
        )

    def _learn_features(self, X: Floats, params: Params) -> tuple[FeatureStore, Pool]:
        """Train the autoencoder on X (images, values), and return the features and their pool."""
        self._shape = self._image_shape(X.shape[1])
        self._range = _range_of(X)
        self._has_pixels = X.min() >= 0
        pixels = self._images(X)
        rows = np.arange(len(X))
        inputs = fit_inputs(pixels, pixels, params)
        linear = inputs.need_linear_decoder or X.min() < self._range[0] or X.max() > self._range[1]
        result = train(inputs.rows, training_settings(params, bool(linear)))

        pool = Pool(rows, rows, rows, foreign=rows[:0], test_side=rows[:0])
        images = StoredImages(pixels, rows.astype(np.uint64))
        store = fit_features(images, pool, inputs, result.weights, params)
        self._encoder = store.encoder
        self.components_ = store.encoder.W
        self.objective_ = result.cost.J
        self.n_iter_ = len(result.curve)
        return store, pool

    def _image_shape(self, values: int) -> tuple[int, ...]:
        if self.image_shape is None and not any(
            (self.backbone, self.patch_size, self.deskew, self.invariance)
        ):
            return values, 1, 1
        return self._picture_shape(values)

    def _picture_shape(self, values: int) -> tuple[int, ...]:
        given = self.image_shape or (isqrt(values), isqrt(values))
        shape = (*given, 1)[:3]  # one channel, unless it is given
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

    def _images_and_features(self, X: ArrayLike) -> tuple[Rows, Floats]:
        """Return X's images, scaled as in `fit`, and their features (images, features)."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=_FLOATS, reset=False)
        # Rows on another scale than `fit` saw would be all black or all white.
        given_range = _range_of(rows)
        _, white = self._range
        has_fractions = given_range == UNIT and np.any(rows % 1)
        if (white >= 255 and has_fractions) or (given_range[1] >= 255 and rows.max() > 50 * white):
            raise ValueError(
                f"X runs from {rows.min():g} to {rows.max():g}, but the images given to fit ran "
                f"from {self._range[0]:g} to {white:g}. Scale both alike."
            )
        images = self._images(rows, rows.dtype.type)
        return images, self._encoder.features(images).astype(rows.dtype, copy=False)


def _range_of(X: Floats) -> PixelRange:
    """Return X's black and white. Negative values come from an earlier step, and pass unscaled."""
    return UNIT if X.min() < 0 else fitting_range(*extremes(X[:: 1 + X.size // 2**22]))


_Features = _with_arguments(FEATURE_KEYS)
_Classifier = _with_arguments(FEATURE_KEYS + CLASSIFIER_KEYS)


class SparseAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Learner, _Features):
    """Learns features from images. `components_` holds the filters, and `objective_` J."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn features from X (images, values). y is ignored."""
        rows = validate_data(self, X, dtype=_FLOATS, ensure_min_features=2)
        self._learn_features(rows, self._checked_params())
        self._n_features_out = self._encoder(self._images(rows[:1]).read()).shape[1]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Return the features (images, features) of X (images, values)."""
        return self._images_and_features(X)[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class SelfTaughtClassifier(ClassifierMixin, _Learner, _Classifier):
    """Learns features from all of X, and a classifier from the rows whose label is not −1.

    For several labels an image, y has a column for each class: 1, 0, or −1 for unknown.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to X (images, values) and y (images,), or (images, classes) for several labels."""
        is_multilabel = np.asarray(y).shape[1:] > (1,)
        params = self._checked_params(several_labels=is_multilabel)
        rows, targets = validate_data(
            self, X, y, dtype=_FLOATS, ensure_min_features=2, multi_output=is_multilabel
        )
        train = _multilabel_set(targets) if is_multilabel else _single_label_set(targets)
        store, pool = self._learn_features(rows, params)
        task = task_for(params)
        self.classes_ = train.classes
        near_duplicates = NearDuplicates(
            store.encoder.source, store.images.pixels, pool.rows, pool.rows[:0], np.empty(0)
        )
        train = replace(train, classes=train.classes.astype(str))
        data = task.data(FeatureData(store, pool, near_duplicates, params), train)
        self._model, _ = trained_model(task, data, View(0, 0, 0))
        self._encoder = self._model.encoder
        self._is_multilabel = is_multilabel
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probabilities (images, classes), in the order of `classes_`."""
        return np.array([answer.probabilities for answer in self._answers(X)])

    def predict(self, X: ArrayLike) -> Array:
        """Return each image's class (images,), or for several labels 0 or 1 (images, classes)."""
        found = ([each.label for each in answer.found] for answer in self._answers(X))
        is_found = np.array([np.isin(self._model.classes, labels) for labels in found])
        return (
            is_found.astype(int) if self._is_multilabel else self.classes_[is_found.argmax(axis=1)]
        )

    def _answers(self, X: ArrayLike) -> list[Answer]:
        images, features = self._images_and_features(X)
        predictor = self._model.predictor
        step = 1 if predictor.needs_patches else len(images)
        parts = (slice(start, start + step) for start in range(0, len(images), step))
        blocks = (
            EncodedImages(self._encoder, features[part], images[part], [(1, 1)] * step)
            for part in parts
        )
        return [answer for block in LOCAL.map(predictor.answers, blocks) for answer in block]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the classifier as a model file, for `load_model` and the commands."""
        check_is_fitted(self)
        if not self._has_pixels:
            raise ValueError(
                "X had negative values, so it was not pixels, which a model file takes."
            )
        height, width, channels = self._picture_shape(self.n_features_in_)
        deep = None if self._range in (UNIT, BYTES) else self._range
        view = View(height, width, channels, source_size=(height, width), pixel_range=deep)
        save_model(Path(path), replace(self._model, view=view, labels_digest=""))


def _single_label_set(targets: Array) -> LabeledSet:
    rows = np.flatnonzero(~np.isin(targets.astype(str), ("-1", "-1.0")))
    check_classification_targets(targets[rows])
    classes, labels = np.unique(targets[rows], return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y needs two classes besides -1, and has {len(classes)} class.")
    return LabeledSet(rows, labels, classes, names=rows, groups=rows)


def _multilabel_set(states: Array) -> LabeledSet:
    if not (np.isin(states, (-1, 0, 1)).all() and 0 in states and 1 in states):
        raise ValueError("With a column for each class, y must hold 1, 0, and -1 for unknown.")
    rows = np.flatnonzero((states != -1).any(axis=1))
    classes = np.arange(states.shape[1])
    return LabeledSet(rows, np.zeros_like(rows), classes, rows, rows, states[rows].astype(np.int8))
