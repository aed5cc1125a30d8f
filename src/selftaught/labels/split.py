"""Dividing the images into training labels, test labels and the pool to learn features from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selftaught.collection.catalog import NO_LABEL, Catalog
from selftaught.core.arrays import Array, Integers
from selftaught.core.errors import UserError, listing
from selftaught.labels.resolve import FREE, TEST, TRAIN, Labels, under_two_classes
from selftaught.labels.sets import LabeledSet, Pool
from selftaught.labels.sides import Method, drawn_from_labels, lottery, shuffled
from selftaught.readers.labels import class_name

ClassList = Sequence[int | str] | None  # None means every class


@dataclass(frozen=True)
class Rules:
    """The parameters of the same names."""

    labeled_classes: ClassList
    unlabeled_classes: ClassList
    split_method: Method
    test_fraction: float
    labels_per_class: int | None
    keep_file_order: bool
    seed: int


class Split:
    """`train` and `test` are entries. `ids` are the entries' ids."""

    def __init__(self, catalog: Catalog, ids: Array, labels: Labels, rules: Rules) -> None:
        self.catalog, self.ids, self.labels, self.rules = catalog, ids, labels, rules
        self.notes: list[str] = []
        self.classes = _places(labels, rules.labeled_classes, "labeled_classes")
        if rules.labeled_classes is not None and len(self.classes) < 2:
            raise UserError(
                "labeled_classes: needs two classes or more. List more, or set it to null."
            )
        self.is_labeled = np.isin(labels.labels, self.classes)
        self.is_unused = np.zeros(len(ids), bool)
        if rules.split_method in ("file_order", "stratified"):  # they ignore a source's test set
            self.is_unused = catalog.is_test & (catalog.labels != NO_LABEL) & (labels.sets == FREE)
        self.is_labeled &= ~self.is_unused

        # Asking to train on a label leaves its image's side alone, and with it the features.
        self.on_test_side = np.zeros(len(ids), bool)
        if rules.test_fraction:
            self.on_test_side = self._test_side() | (labels.sets == TEST)
        is_test = self.is_labeled & self.on_test_side & (labels.sets != TRAIN)
        is_test &= ~self._stand_ins(is_test)
        self.test = self._ordered(np.flatnonzero(is_test))
        self.train = self._ordered(self._within_budget(np.flatnonzero(self.is_labeled & ~is_test)))

    def labeled_sets(self) -> tuple[LabeledSet, LabeledSet]:
        """For training and for testing."""
        labels = self.labels.labels
        trained = np.unique(labels[self.train])
        classes = np.concatenate([trained, np.setdiff1d(labels[self.test], trained)])
        places = np.zeros(len(self.labels.classes), int)
        places[classes] = range(len(classes))

        def labeled_set(entries: Integers, shown: Integers) -> LabeledSet:
            names = [name.encode(errors="backslashreplace") for name in self.catalog.names(entries)]
            rows, texts = self.catalog.rows[entries], self.labels.classes[shown].tolist()
            return LabeledSet(
                rows, places[labels[entries]], np.array(texts, str), np.array(names, bytes)
            )

        return labeled_set(self.train, trained), labeled_set(self.test, classes)

    def pool(self) -> Pool:
        catalog, labels, rules = self.catalog, self.labels.labels, self.rules
        prints = catalog.prints[catalog.rows]
        is_copy = np.isin(prints, prints[self.on_test_side]) & ~self.on_test_side
        is_free = ~(self.on_test_side | self.is_unused | is_copy)
        in_source = np.arange(len(labels)) < catalog.source_count

        is_unlabeled = ~in_source
        if in_source.all() or rules.split_method == "by_content":
            wanted = _places(self.labels, rules.unlabeled_classes, "unlabeled_classes")
            is_unlabeled |= np.isin(labels, [NO_LABEL, *wanted])
        if not (is_unlabeled & is_free).any():
            raise UserError(
                "unlabeled_classes: leaves no unlabeled image outside the test set. Set it to "
                "null, lower test_fraction, or give an unlabeled_source of other images."
            )
        if copies := np.sum(
            is_copy & is_unlabeled & ~np.isin(catalog.rows, catalog.rows[self.on_test_side])
        ):
            self.notes.append(
                f"{copies:,} unlabeled images are copies of test images, and are left out."
            )

        is_foreign = ~self.is_labeled & (labels != NO_LABEL)
        rows = self._rows(is_unlabeled & is_free)
        return Pool(
            rows,
            self._patch_rows(rows),
            training_side=self._rows((is_unlabeled | ~is_foreign) & is_free),
            foreign=self._rows(is_unlabeled & is_foreign & is_free),
            test_side=np.unique(catalog.rows[self.on_test_side & ~is_foreign]),
        )

    def remarks(self) -> list[str]:
        """What makes the test less telling than it seems."""
        catalog, labels, notes = self.catalog, self.labels, list(self.notes)
        train_prints, test_prints = (
            catalog.prints[catalog.rows[e]] for e in (self.train, self.test)
        )
        if len(twice := self.train[np.isin(train_prints, test_prints)]):
            notes.append(
                f"{len(twice):,} training images are also test images, which flatters the "
                f"accuracy: {listing(catalog.names(twice[:4]), 3)}"
            )
        lines = {entry: f" (line {row.line})" for row, entry in labels.matched}
        for group in under_two_classes(catalog, labels)[:5]:
            places = zip(catalog.names(group), group, strict=True)
            told = (
                f"{n} is {labels.classes[labels.labels[e]]}{lines.get(e, '')}" for n, e in places
            )
            notes.append(f"The same picture is under two classes: {listing(told, 3)}.")
        trained, tested = (np.unique(labels.labels[side]) for side in (self.train, self.test))
        if self.rules.test_fraction and len(untested := np.setdiff1d(trained, tested)):
            notes.append(
                f"No test image of {listing(labels.classes[untested])}: the accuracy says nothing "
                "about them. Label more of their images."
            )
        if len(untrained := np.setdiff1d(tested, trained)):
            notes.append(
                f"No training label of {listing(labels.classes[untrained])}: their test images "
                "all count as mistakes."
            )
        return notes

    def _test_side(self) -> Array:
        rules, labels = self.rules, self.labels
        if rules.split_method == "by_content":
            return np.asarray(lottery(self.ids, rules.seed) < rules.test_fraction)
        if rules.split_method == "provided":
            if not (self.catalog.is_test.any() or np.any(labels.sets == TEST)):
                raise UserError(
                    "split_method: is provided, but the source has no test set of its own. "
                    "Use by_content."
                )
            return self.catalog.is_test
        labeled = np.flatnonzero(self.is_labeled & (labels.sets == FREE))
        test = drawn_from_labels(
            rules.split_method, labeled, labels.labels, self.ids, rules.test_fraction, rules.seed
        )
        return np.isin(np.arange(len(self.ids)), test)

    def _stand_ins(self, is_test: Array) -> Array:
        """The test-side labels of classes that would otherwise have no training label."""
        labels = self.labels
        lacking = np.setdiff1d(self.classes, labels.labels[self.is_labeled & ~is_test])
        movable = is_test & np.isin(labels.labels, lacking) & (labels.sets == FREE)
        if self.rules.split_method == "file_order" and movable.any():
            raise UserError(
                f"The split leaves class {listing(labels.classes[lacking])} no training image. Set "
                "split_method to by_content, lower test_fraction, or shorten labeled_classes."
            )
        return np.asarray(movable & (self.rules.split_method == "by_content"))

    def _within_budget(self, entries: Integers) -> Integers:
        if not (count := self.rules.labels_per_class):
            return entries
        order, kept = shuffled(entries, self.ids, self.rules.seed), [entries[:0]]
        for label in np.unique(self.labels.labels[entries]):
            group = order[self.labels.labels[order] == label]
            if len(group) < count:
                raise UserError(
                    f"labels_per_class: is {count:,}, but class {self.labels.classes[label]} has "
                    f"{len(group):,} training images. Lower it, or set it to null."
                )
            kept.append(group[-count:])  # from the end that is far from the test images
        return np.sort(np.concatenate(kept))

    @property
    def _keeps_file_order(self) -> bool:
        return self.rules.keep_file_order and self.rules.split_method != "by_content"

    def _ordered(self, entries: Integers) -> Integers:
        if self._keeps_file_order:
            return entries
        return entries[np.argsort(self.catalog.rows[entries], kind="stable")]

    def _rows(self, chosen: Array) -> Integers:
        rows = self.catalog.rows[chosen]
        return rows if self._keeps_file_order else np.unique(rows)

    def _patch_rows(self, rows: Integers) -> Integers:
        owners = self.catalog.tile_owners  # in order
        if not len(owners):
            return rows
        first, counts = (
            owners.searchsorted(rows),
            np.bincount(owners, minlength=rows.max() + 1)[rows],
        )
        starts = np.where(counts, len(self.catalog.prints) + first, rows)
        counts = counts.clip(min=1)
        return np.asarray(
            np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        )


def _places(labels: Labels, wanted: ClassList, key: str) -> Integers:
    known = labels.classes.tolist()
    names = known if wanted is None else [class_name(str(name)) for name in wanted]
    if missing := [name for name in names if name not in known]:
        padded = [name for name in known if name.isdecimal() and str(int(name)) in missing]
        remedy = f"Put names such as '{padded[0]}' in quotes" if padded else "List some of those"
        raise UserError(
            f"{key}: the source has no class {listing(missing)}. "
            f"It has {listing(known) or 'none'}. {remedy}, or set it to null for all."
        )
    return np.flatnonzero(np.isin(labels.classes, names))
