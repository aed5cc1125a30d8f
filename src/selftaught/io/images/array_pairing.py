"""Which labels go with which images, judging by the arrays' names."""

import re
from collections.abc import Mapping

import numpy as np

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError, short_list, warn
from selftaught.io.class_names import label_texts
from selftaught.io.images.pixel_values import is_square
from selftaught.io.images.stack import Stack, StoredArray

LABEL_WORDS = {"y", "label", "labels", "target", "targets"}
IMAGE_WORDS = {"x", "image", "images", "img", "imgs", "data"}
TEST_WORDS = {"test", "testing", "t10k", "evaluation", "eval", "holdout"}
TRAINING_WORDS = {"train", "training", "val", "valid", "validation", "dev"}


def words(name: str) -> list[str]:
    """Split a name into lower-case words: x_train, X-Train and trainX all give x and train."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.findall(r"[^\W_]+", re.sub(r"\b([xy])(train|test)\b", r"\1 \2", spaced))


def names_a_test_set(name: str) -> bool:
    """Return whether a name has a word for testing, and none for training."""
    found = set(words(name))
    return bool(found & TEST_WORDS) and not found & TRAINING_WORDS


def subject(name: str) -> frozenset[str]:
    """Return the words that the names of some images and of their labels have in common."""
    return frozenset(words(name)) - LABEL_WORDS - IMAGE_WORDS


def pair_up(arrays: Mapping[str, StoredArray], with_labels: bool) -> list[Stack]:
    """Return a stack for each array of images, with the labels that are named like it."""
    named_labels = [name for name in arrays if LABEL_WORDS & set(words(name))]
    columns = [name for name, array in arrays.items() if array.shape[1:] in ((), (1,))]
    labels = [name for name in named_labels if name in columns or len(arrays[name].shape) == 2]
    images = [name for name in arrays if name not in labels and name not in columns]
    if not labels and not columns:
        for name in images:
            _refuse_ambiguous_shape(arrays[name])
    if not with_labels:
        return [Stack(arrays[name], None, names_a_test_set(name)) for name in images]

    image_counts = {arrays[name].shape[0] for name in images}
    labels = labels or [name for name in columns if arrays[name].shape[0] in image_counts]
    partners = {subject(name): name for name in labels}
    if len(images) == len(labels) == 1 and (
        names_a_test_set(images[0]) == names_a_test_set(labels[0])
    ):
        partners = {subject(images[0]): labels[0]}
    used = {partners.get(subject(name)) for name in images}
    if unpaired := [arrays[name].name for name in labels if name not in used]:
        raise UserError(
            f"{short_list(unpaired)}: no images go with these labels. "
            "Name the pairs alike, as x_train and y_train or train-images and train-labels."
        )

    stacks = []
    for name in images:
        partner = partners.get(subject(name))
        if labels and not partner and "unlab" not in name.lower():
            warn(f"{arrays[name].name}: has no labels beside it, so its images are unlabeled.")
        texts = _read_labels(arrays[partner], arrays[name]) if partner else None
        stacks.append(Stack(arrays[name], texts, names_a_test_set(name)))
    return stacks


def _refuse_ambiguous_shape(array: StoredArray) -> None:
    if len(array.shape) == 2 and array.shape[0] == array.shape[1] and is_square(array.shape[1]):
        raise UserError(
            f"{array.name}: shape {array.shape} is ambiguous: one image, or one in each row? "
            "Save it with shape (n, height, width)."
        )


def _read_labels(labels: StoredArray, images: StoredArray) -> Array:
    """Return the class name of each image (n,), from a column of labels or one-hot rows."""
    if labels.shape[0] != images.shape[0]:
        raise UserError(
            f"{labels.name}: has {labels.shape[0]:,} labels, but {images.name} has "
            f"{images.shape[0]:,} images. Use files that belong together."
        )
    values = labels.read()
    if values.ndim == 1 or values.shape[1] == 1:
        return label_texts(values.ravel())
    if values.shape[1] == 8 and "idx2" in labels.name.lower():  # QMNIST: the digit, then its writer
        return label_texts(values[:, 0])
    if not (np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all()):
        raise UserError(f"{labels.name}: has several values an image. Save one label for each.")
    return label_texts(values.argmax(axis=1))
