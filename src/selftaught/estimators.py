"""scikit-learn estimators over the same library. They need the `sklearn` extra.

Their parameters are those of params.yaml, with `random_state` for `seed`. X is one of two things:

- Pictures: a folder, a list of paths or images, or an array (n, height, width) or
  (n, height, width, channels). They go to `selftaught.fit`, and a parameter that is "auto" gets its
  choice.
- A matrix with one image a row, from 0 to 1 or from 0 to 255. It may also be what an earlier step
  made, so it goes through the same steps as it is, in memory. "auto" is params.yaml's default. A
  backbone, patches, `deskew` and `invariance` need `image_shape` = (height, width, channels),
  unless the images are square and grey.
"""

# scikit-learn has no types, and the arguments' classes are made when this runs.
# mypy: disable-error-code="misc, valid-type"

import os
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import field, make_dataclass, replace
from io import StringIO
from math import isqrt, prod
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from selftaught import api
from selftaught.core.arrays import Array, Floats
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.params import CLASSIFIER_KEYS, FEATURE_KEYS, Params, checked_params
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.features.autoencoder_inputs import fit_inputs, training_settings
from selftaught.features.fitting import fit_features
from selftaught.features.near_duplicates import NearDuplicates
from selftaught.features.store import FeatureStore, StoredImages
from selftaught.inference.model import save_model
from selftaught.inference.python_inputs import Images, is_path, viewed_blocks
from selftaught.inference.training import trained_model
from selftaught.io.class_names import class_name
from selftaught.io.images.pixel_values import BYTES, UNIT, PixelRange, extremes, fitting_range
from selftaught.io.images.view import View
from selftaught.method.autoencoder_training import train
from selftaught.tasks import task_for
from selftaught.tasks.answer import Answer
from selftaught.tasks.predictor import EncodedImages
from selftaught.tasks.training_data import FeatureData

__all__ = ["SelfTaughtClassifier", "SparseAutoencoder"]

AUTO = "auto"
ALL_FOR_TRAINING = {"split_method": "by_content", "test_fraction": 0, "normal_class": None}
_FLOATS = (np.float64, np.float32)


def _with_arguments(keys: Sequence[str]) -> Any:
    """Return a base class whose arguments are these parameters."""
    defaults: dict[str, object] = dict.fromkeys(keys, AUTO)
    defaults |= {"image_shape": None, "random_state": Params().seed}
    fields = [(key, Any, field(default=value)) for key, value in defaults.items()]
    return make_dataclass("Arguments", fields, repr=False, eq=False, kw_only=True)


class _Learner(BaseEstimator):
    """What both estimators share: checking parameters, rows as images, and learning features."""

    def _parameters(self) -> dict[str, Any]:
        """Return the parameters that are set, by their names in params.yaml."""
        values = {
            key: np.asarray(value).item() if isinstance(value, np.generic) else value
            for key, value in self.get_params().items()
            if not (isinstance(value, str) and value == AUTO)
        }
        del values["image_shape"]
        seed = values.pop("random_state")
        if not isinstance(seed, int):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        return values | {"seed": seed}

    def _checked_params(self, **given: object) -> Params:
        every_class = {"labeled_classes": None, "unlabeled_classes": None}
        return checked_params(self._parameters() | given | every_class, type(self).__name__)

    def _fit_pictures(self, fit: Callable[..., Any], *data: Any, **given: object) -> Any:
        """Call one of `api`'s functions quietly, keeping no image back for a test."""
        self._has_pictures = True
        with redirect_stdout(StringIO()):
            return fit(*data, **ALL_FOR_TRAINING, **self._parameters(), **given)

    def _learn_features(self, X: Floats, params: Params) -> tuple[FeatureStore, Pool]:
        """Train the autoencoder on X (images, values), and return the features and their pool."""
        self._has_pictures = False
        self._shape = self._image_shape(X.shape[1], params)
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

    def _image_shape(self, values: int, params: Params) -> tuple[int, ...]:
        if self.image_shape is None and not any(
            (params.backbone, params.patch_size, params.deskew, params.invariance)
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


def _are_pictures(X: Any) -> bool:
    """Return whether X holds paths, pictures or arrays of them, rather than rows of numbers."""
    if is_path(X) or len(getattr(X, "shape", ())) > 2:
        return True
    is_list = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    first: Any = next(iter(X), None) if is_list else None
    return is_path(first) or isinstance(first, Image.Image | bytes) or np.ndim(first) > 1


def _range_of(X: Floats) -> PixelRange:
    """Return X's black and white. Negative values come from an earlier step, and pass unscaled."""
    return UNIT if X.min() < 0 else fitting_range(*extremes(X[:: 1 + X.size // 2**22]))


_Features = _with_arguments(FEATURE_KEYS)
_Classifier = _with_arguments(FEATURE_KEYS + CLASSIFIER_KEYS)


class SparseAutoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Learner, _Features):
    """Learns features from images. `components_` holds the filters, and `objective_` J."""

    def fit(self, X: ArrayLike | Images, y: object = None) -> Self:
        """Learn features from X, which is pictures or a matrix (images, values). y is ignored."""
        if _are_pictures(X):
            self._view, self._encoder, metrics = self._fit_pictures(api.fit_encoder, X)
            self.components_ = self._encoder.W
            self.objective_ = metrics["objective"]
            blank = self._view(np.zeros((1, 1, 1, 1), np.uint8))
            self._n_features_out = self._encoder(blank).shape[1]
            return self
        rows = validate_data(self, X, dtype=_FLOATS, ensure_min_features=2)
        self._learn_features(rows, self._checked_params())
        self._n_features_out = self._encoder(self._images(rows[:1]).read()).shape[1]
        return self

    def transform(self, X: Any) -> Floats:
        """Return the features (images, features) of X, which has the form that `fit` was given."""
        check_is_fitted(self)
        if self._has_pictures:
            blocks = (block for block, _ in viewed_blocks(X, self._view))
            return np.concatenate(list(LOCAL.map(self._encoder, blocks)))
        return self._images_and_features(X)[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class SelfTaughtClassifier(ClassifierMixin, _Learner, _Classifier):
    """Learns features from all of X, and a classifier from the rows whose label is not −1.

    For several labels an image, y has a column for each class: 1, 0, or −1 for unknown.
    """

    def fit(self, X: ArrayLike | Images, y: ArrayLike) -> Self:
        """Fit to X, which is pictures or a matrix (images, values), and to y (images,), or
        (images, classes) for several labels."""
        is_multilabel = np.asarray(y).shape[1:] > (1,)
        self._is_multilabel = is_multilabel
        if _are_pictures(X):
            return self._fit_model(X, np.asarray(y))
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
        return self

    def _fit_model(self, pictures: Any, y: Array) -> Self:
        labels = y
        if self._is_multilabel:
            self.classes_ = _multilabel_set(y).classes
        else:
            train = _single_label_set(y.ravel())
            self.classes_ = train.classes
            labels = np.full(len(y), None)
            labels[train.rows] = y.ravel()[train.rows].astype(str)
        self._model = self._fit_pictures(
            api.fit, pictures, labels, several_labels=self._is_multilabel
        )
        self.components_ = self._model.encoder.W
        self.objective_ = self._model.figures["objective"]
        return self

    def _columns(self) -> list[int]:
        """Return the index in `classes_` of each of the model's classes."""
        if not self._has_pictures:
            return list(range(len(self.classes_)))
        names = [class_name(name.strip()) for name in self.classes_.astype(str).tolist()]
        return [names.index(name) for name in self._model.classes.tolist()]

    def predict_proba(self, X: ArrayLike | Images) -> Floats:
        """Return the probabilities (images, classes), in the order of `classes_`."""
        own = np.array([answer.probabilities for answer in self._answers(X)])
        probabilities = np.zeros((len(own), len(self.classes_)), own.dtype)
        probabilities[:, self._columns()] = own
        return probabilities

    def predict(self, X: ArrayLike | Images) -> Array:
        """Return each image's class (images,), or for several labels 0 or 1 (images, classes)."""
        found = [[each.label for each in answer.found] for answer in self._answers(X)]
        is_found = np.zeros((len(found), len(self.classes_)), bool)
        is_found[:, self._columns()] = [np.isin(self._model.classes, labels) for labels in found]
        return (
            is_found.astype(int) if self._is_multilabel else self.classes_[is_found.argmax(axis=1)]
        )

    def _answers(self, X: Any) -> list[Answer]:
        check_is_fitted(self)
        if self._has_pictures:
            return self._model.details(X)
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
        if self._has_pictures:
            return self._model.save(path)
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
