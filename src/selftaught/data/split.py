"""Dividing the stored images into training, test and unlabeled rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from selftaught.core.arrays import Array, Bytes, Integers
from selftaught.core.blocks import Rows, gather
from selftaught.core.errors import UserError, listing, warn
from selftaught.core.hashing import digest, digests
from selftaught.data.catalog import NO_LABEL, SHRUNK, TILE, Catalog
from selftaught.data.sets import LabeledSet, UnlabeledSet

ClassList = Sequence[int | str] | None  # None means every class


@dataclass(frozen=True)
class Split:
    train: LabeledSet
    test: LabeledSet
    unlabeled: UnlabeledSet


def split_images(
    images: Bytes,
    catalog: Catalog,
    *,
    labeled_classes: ClassList,
    unlabeled_classes: ClassList,
    method: Literal["file_order", "stratified", "provided"],
    test_fraction: float,
    labels_per_class: int | None,
    seed: int,
) -> Split:
    classes = _places(catalog, labeled_classes, "labeled_classes")
    if len(classes) < 2:
        raise UserError("labeled_classes: needs two classes or more. List more, or set it to null.")
    labeled = np.flatnonzero(np.isin(catalog.labels, classes))
    if method != "provided":
        labeled = labeled[~catalog.is_test[labeled]]

    by_class = _shuffled_by_class(catalog, labeled, classes, seed)
    test = _test_rows(catalog, labeled, by_class, method, test_fraction)
    kept = [
        _keep_labels(rows[~np.isin(rows, test)], labels_per_class, catalog.classes[place])
        for place, rows in zip(classes, by_class, strict=True)
    ]
    train = np.sort(np.concatenate(kept))

    test_prints = _fingerprints(images, test)
    if twice := np.isin(_fingerprints(images, train), test_prints).nonzero()[0].tolist():
        warn(
            f"{len(twice):,} training images are also test images, which flatters the accuracy: "
            f"{listing(np.char.decode(catalog.names_of(train[twice]), 'utf-8'), 3)}"
        )

    def labeled_set(rows: Integers) -> LabeledSet:
        labels = np.searchsorted(classes, catalog.labels[rows])
        names = catalog.names_of(rows)
        return LabeledSet(rows, labels, catalog.classes[classes], names, catalog.source_size)

    held_out = catalog.is_test & (catalog.labels != NO_LABEL)
    held_out[labeled], held_out[test] = False, True
    unlabeled = _unlabeled_set(images, catalog, unlabeled_classes, held_out, test_prints)
    return Split(labeled_set(train), labeled_set(test), unlabeled)


def _places(catalog: Catalog, wanted: ClassList, key: str) -> Integers:
    known = catalog.classes.tolist()
    names = known if wanted is None else [str(name) for name in wanted]
    if missing := [name for name in names if name not in known]:
        raise UserError(
            f"{key}: the source has no class {listing(missing)}. It has {listing(known)}. "
            "List some of those, or set it to null for all."
        )
    return np.flatnonzero(np.isin(catalog.classes, names))


def _shuffled_by_class(
    catalog: Catalog, rows: Integers, classes: Integers, seed: int
) -> list[Integers]:
    """Ordered by a seeded hash of their content, so that new images leave the order of the old."""
    salt = np.uint64(digest(np.array(seed, np.int64)))
    rows = rows[np.argsort(digests(catalog.keys[rows] ^ salt), kind="stable")]
    labels = catalog.labels[rows]
    return [rows[labels == place] for place in classes]


def _test_rows(
    catalog: Catalog, labeled: Integers, by_class: list[Integers], method: str, fraction: float
) -> Integers:
    if fraction == 0:
        return labeled[:0]
    if method == "provided":
        test = labeled[catalog.is_test[labeled]]
        if not len(test):
            raise UserError(
                "split_method: is provided, but the source has no labeled test set of its own. "
                "Use stratified."
            )
        return test
    if method == "file_order":
        test = labeled[len(labeled) - round(fraction * len(labeled)) :]
    else:  # every class keeps a training image
        parts = [rows[: min(round(fraction * len(rows)), len(rows) - 1)] for rows in by_class]
        test = np.sort(np.concatenate(parts))
    if not len(test):
        raise UserError(
            f"test_fraction: {fraction} of {len(labeled):,} images leaves the test set empty. "
            "Raise it, or set it to 0 to train on every label."
        )
    return test


def _keep_labels(rows: Integers, count: int | None, name: str) -> Integers:
    if not len(rows):
        raise UserError(
            f"The split leaves class {name} no training image. Set split_method to stratified, "
            "lower test_fraction, or leave the class out of labeled_classes."
        )
    if count and count > len(rows):
        raise UserError(
            f"labels_per_class: is {count:,}, but class {name} has {len(rows):,} training images. "
            "Lower it, or set it to null."
        )
    return rows[-count:] if count else rows  # from the end that is far from the test images


def _unlabeled_set(
    images: Bytes, catalog: Catalog, classes: ClassList, held_out: Array, test_prints: Array
) -> UnlabeledSet:
    if len(catalog.roles):
        rows = len(catalog.labels) + np.flatnonzero(catalog.roles != TILE)
        patch_rows = len(catalog.labels) + np.flatnonzero(catalog.roles != SHRUNK)
    else:
        wanted = [NO_LABEL, *_places(catalog, classes, "unlabeled_classes")]
        rows = patch_rows = np.flatnonzero(np.isin(catalog.labels, wanted) & ~held_out)

    candidates = np.union1d(rows, patch_rows)
    copies = candidates[np.isin(_fingerprints(images, candidates), test_prints)]
    if len(copies):
        warn(f"{len(copies):,} unlabeled images are copies of test images, and are left out.")
    rows, patch_rows = (side[~np.isin(side, copies)] for side in (rows, patch_rows))
    if not len(rows):
        raise UserError(
            "unlabeled_classes: leaves no unlabeled image outside the test set. "
            "Set it to null, or give an unlabeled_source of other images."
        )
    return UnlabeledSet(rows, patch_rows)


def _fingerprints(images: Bytes, rows: Integers) -> Array:
    return gather((digests(block.read()) for block in Rows(images, rows).blocks()), len(rows))
