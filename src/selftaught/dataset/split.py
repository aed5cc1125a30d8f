"""The train/test split: training labels, test labels, and the pool to learn features from.

It guards against leakage: a group stays on one side, and no duplicate of a training image is
tested.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.core.errors import UserError, itemised, short_list
from selftaught.dataset.catalog import Catalog, find_conflicting_duplicates
from selftaught.dataset.groups import NO_GROUP
from selftaught.dataset.label_assignment import FREE, TEST, TRAIN, Labels
from selftaught.dataset.row_matching import Matched
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.dataset.targets import marks_of, outlines_of, states_of, unfinished_of
from selftaught.dataset.test_assignment import Method, drawn_from_labels, hash_uniform, shuffled
from selftaught.io.class_names import class_name
from selftaught.io.images.listing import NO_LABEL

ClassList = Sequence[int | str] | None  # None means every class
FEWEST_GROUPS = 10  # that a figure must come from, to be the one that people go by
# The groups that a new draw leaves for testing if it can: a few more than a figure needs.
MIN_TEST_GROUPS = 12


@dataclass(frozen=True)
class SplitRules:
    """The parameters of the same names in params.yaml."""

    labeled_classes: ClassList
    unlabeled_classes: ClassList
    split_method: Method
    test_fraction: float
    labels_per_class: int | None
    seed: int
    uses_marks_alone: bool = False


class Split:
    """The division of a catalog's entries. `train` and `test` are the labeled entries of each set.

    `ids` (entries,) are the entries' ids, and `named` (entries,) their groups, or NO_GROUP. An
    entry's *side* is drawn whether it has a label or not. Its *set* is what its label is used for.
    """

    def __init__(
        self, catalog: Catalog, ids: Array, labels: Labels, named: Array, rules: SplitRules
    ) -> None:
        self.catalog = catalog
        self.ids = ids
        self.labels = labels
        self.rules = rules
        self.is_grouped = named != NO_GROUP
        self.groups = np.where(self.is_grouped, named, ids) if self.is_grouped.any() else ids
        self.notes: list[str] = []
        self.grouped: Matched = []  # the rows that name groups
        self.classes = _class_indices(labels, rules.labeled_classes, "labeled_classes")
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
        is_conflicting = self._in_conflicting_groups()
        # The `set` column, as far as it can be honoured.
        self.requested_sets = np.where(is_conflicting, FREE, labels.sets)
        if rules.test_fraction:
            is_drawn = self._test_side()
            self.on_test_side = is_drawn | self._with_their_groups(self.requested_sets == TEST)
        if is_conflicting.any():
            self._assign_conflicting(is_conflicting)
        # One of a picture's two classes is wrong, and nothing says which.
        self.conflicting_duplicates = find_conflicting_duplicates(catalog, labels)
        is_usable = self.is_labeled.copy()
        is_usable[list(chain(*self.conflicting_duplicates))] = False
        is_test = is_usable & self.on_test_side & (self.requested_sets != TRAIN)
        is_test &= ~self._needed_for_training(is_test)
        is_test &= ~self._too_few_to_test(is_test)
        self.train = self._ordered(self._within_budget(np.flatnonzero(is_usable & ~is_test)))
        is_test[labels.unfinished()] = False  # they could show no class to be found wrongly
        self.test = self._ordered(self._without_leaks(np.flatnonzero(is_test)))

    def labeled_sets(self) -> tuple[LabeledSet, LabeledSet]:
        """Return the training set and the test set."""
        trained, tested = self._classes_in(self.train), self._classes_in(self.test)
        classes = np.concatenate([trained, np.setdiff1d(tested, trained)])
        return self._labeled_set(self.train, trained), self._labeled_set(self.test, classes)

    def alone(self, entry: int) -> LabeledSet:
        """Return the set of just this entry, whichever side it is on."""
        entries = np.array([entry])
        return self._labeled_set(entries, self._classes_in(entries))

    def _labeled_set(self, entries: Integers, classes: Integers) -> LabeledSet:
        new_index = np.full(len(self.labels.classes) + 1, len(classes))  # which means no class
        new_index[classes] = range(len(classes))
        checked = np.array([entry for row, entry in self.labels.matched if row.checked], int)
        names = [name.encode(errors="backslashreplace") for name in self.catalog.names(entries)]
        texts = self.labels.classes[classes].tolist()
        return LabeledSet(
            self.catalog.rows[entries],
            new_index[self.labels.labels[entries]],
            np.array(texts, str),
            np.array(names, bytes),
            self.groups[entries],
            states_of(self.labels, entries, texts),
            marks_of(self.catalog, self.labels, entries, texts),
            self.catalog.rows[np.intersect1d(entries, checked)],
            unfinished_of(self.catalog, self.labels, entries),
            *outlines_of(self.catalog, self.labels, entries, texts),
        )

    def _classes_in(self, entries: Integers) -> Integers:
        if self.labels.tags is None:
            return np.unique(self.labels.labels[entries])
        present = {
            name for entry in entries.tolist() for name in self.labels.tags_of(entry).present
        }
        return np.flatnonzero(np.isin(self.labels.classes, list(present)))

    def note_moves(self, earlier_ids: Mapping[int, int | None]) -> None:
        """Add a note on the images that a new id has moved to the other side.

        An image that was edited, or is now read correctly, draws its side anew. `earlier_ids` is by
        entry.
        """
        changed = {
            entry: id
            for entry, id in earlier_ids.items()
            if id is not None and id != int(self.ids[entry])
        }
        entries = np.array(list(changed), int)
        old_ids = np.array(list(changed.values()), np.uint64)
        was_test = hash_uniform(old_ids, self.rules.seed) < self.rules.test_fraction
        has_moved = (was_test != self.on_test_side[entries]) & ~self.is_grouped[entries]
        moved = entries[has_moved & (self.labels.sets[entries] == FREE)]
        if len(moved) and self.rules.split_method == "by_content":
            self.notes.append(
                f"{len(moved):,} images have a new id, which moved them between the training and "
                f"the test set: {short_list(self.catalog.names(moved), 3)}"
            )

    def sets(self) -> Array:
        """Return TRAIN or TEST for each entry, also for those that this run leaves out."""
        asked = self.requested_sets
        is_test = (self.on_test_side | self.is_unused) & (asked == FREE)
        is_test[self.train] = False
        return np.where(is_test | (asked == TEST), TEST, TRAIN)

    def pool(self) -> Pool:
        """Return the images that features may be learned from, with nothing of the test side."""
        catalog, labels, rules = self.catalog, self.labels.labels, self.rules
        hashes = catalog.prints[catalog.rows]
        is_duplicate = np.isin(hashes, hashes[self.on_test_side]) & ~self.on_test_side
        in_source = np.arange(len(labels)) < catalog.source_count
        # Where a source's own test set divides a group, the test images give way instead.
        is_in_test_group = self._with_their_groups(self.on_test_side & ~self._is_divided)
        is_free = ~(self.on_test_side | self.is_unused | is_duplicate | is_in_test_group)

        is_unlabeled = ~in_source
        if in_source.all() or rules.split_method == "by_content":
            wanted = _class_indices(self.labels, rules.unlabeled_classes, "unlabeled_classes")
            is_unlabeled |= np.isin(labels, [NO_LABEL, *wanted])
        if not (is_unlabeled & is_free).any():
            raise UserError(
                "unlabeled_classes: leaves no unlabeled image outside the test set. Set it to "
                "null, lower test_fraction, or give an unlabeled_source of other images."
            )
        shares_a_test_row = np.isin(catalog.rows, catalog.rows[self.on_test_side])
        duplicates = np.sum(is_duplicate & is_unlabeled & ~shares_a_test_row)
        if duplicates:
            self.notes.append(
                f"{duplicates:,} unlabeled images are copies of test images, and are left out."
            )

        is_foreign = ~self.is_labeled & (labels != NO_LABEL)
        rows = self._rows(is_unlabeled & is_free)
        return Pool(
            rows,
            self._patch_rows(rows),
            training_side=self._rows((is_unlabeled | ~is_foreign) & is_free),
            foreign=self._rows(is_unlabeled & is_foreign & is_free),
            test_side=np.unique(catalog.rows[self.on_test_side & ~is_foreign]),
            groups=self._by_row(self.groups),
            grouped=self._by_row(self.is_grouped),
        )

    def remarks(self) -> list[str]:
        """Return messages about whatever makes the test less telling than it seems."""
        catalog, labels = self.catalog, self.labels
        notes = list(self.notes)
        lines = {entry: f" (line {row.line})" for row, entry in labels.matched}
        for entries in self.conflicting_duplicates[:5]:
            conflicts = [
                f"{name} is {labels.classes[labels.labels[entry]]}{lines.get(entry, '')}"
                for name, entry in zip(catalog.names(entries), entries, strict=True)
            ]
            notes.append(
                "The same picture is under two classes, so neither is used: "
                f"{short_list(conflicts, 3)}."
            )
        if labels.disputes:
            answers = zip(
                catalog.names(list(labels.disputes)), labels.disputes.values(), strict=True
            )
            heading = "People disagree on these, so they are left out. Decide under Review:"
            notes.append(itemised(heading, [f"{n}: {' or '.join(a)}" for n, a in answers], 5))
        trained, tested = map(self._classes_in, (self.train, self.test))
        untested = np.setdiff1d(trained, tested)
        is_deferred = self.rules.uses_marks_alone and not len(self.test)
        if self.rules.test_fraction and len(untested) and not is_deferred:
            notes.append(
                f"No test image of {short_list(labels.classes[untested])}: the accuracy says "
                "nothing about them. Label more of their images."
            )
        untrained = np.setdiff1d(tested, trained)
        if len(untrained):
            notes.append(
                f"No training label of {short_list(labels.classes[untrained])}: the model cannot "
                "give their test images that name."
            )
        return notes

    def _test_side(self) -> Array:
        """Return whether `split_method` puts each entry on the test side."""
        rules, labels = self.rules, self.labels
        if rules.split_method == "by_content":
            return np.asarray(hash_uniform(self.groups, rules.seed) < rules.test_fraction)
        if rules.split_method == "provided":
            if not (self.catalog.is_test.any() or np.any(labels.sets == TEST)):
                raise UserError(
                    "split_method: is provided, but the source has no test set of its own. "
                    "Use by_content."
                )
            return self.catalog.is_test
        labeled = np.flatnonzero(self.is_labeled & (labels.sets == FREE))
        is_first = ~self.is_grouped[labeled]  # one image draws for its whole group
        is_first[np.unique(self.groups[labeled], return_index=True)[1]] = True
        test = drawn_from_labels(
            rules.split_method,
            labeled[is_first],
            labels.labels,
            self.groups,
            rules.test_fraction,
            rules.seed,
        )
        return self._with_their_groups(np.isin(np.arange(len(self.ids)), test))

    def _in_conflicting_groups(self) -> Array:
        """Return whether each entry is in a group whose rows ask for both sets.

        That happens when they were labeled before the groups were named. No side can have its way,
        so they draw like any other group.
        """
        if self.rules.split_method != "by_content" or not self.rules.test_fraction:
            return np.zeros(len(self.ids), bool)
        train, test = (self._with_their_groups(self.labels.sets == side) for side in (TRAIN, TEST))
        return np.asarray(train & test)

    def _assign_conflicting(self, is_conflicting: Array) -> None:
        """Move up to half of the conflicting groups to the test side, if it has too few groups.

        No class has a say, and the page's new rows agree with the sides: labels move nothing.
        """
        conflicting = np.unique(self.groups[is_conflicting])
        is_for_training = self._with_their_groups(self.requested_sets == TRAIN)
        others = len(np.unique(self.groups[self.on_test_side & ~is_conflicting & ~is_for_training]))
        count = np.clip(MIN_TEST_GROUPS - others, 0, len(conflicting) // 2)
        first = conflicting[np.argsort(hash_uniform(conflicting, self.rules.seed))[:count]]
        self.on_test_side |= np.isin(self.groups, first)
        tested = len(np.unique(self.groups[is_conflicting & self.on_test_side]))
        self.notes.append(
            f"{len(conflicting):,} groups had images in both sets. Each now stays whole, with "
            f"all its labels: {tested:,} were drawn for testing, and the rest for training."
        )

    def _with_their_groups(self, is_chosen: Array) -> Array:
        """Extend a mask over the entries to every member of a chosen entry's group."""
        if not self.is_grouped.any():
            return is_chosen
        return np.asarray(
            is_chosen | np.isin(self.groups, self.groups[is_chosen & self.is_grouped])
        )

    @cached_property
    def _is_divided(self) -> Array:
        """A mask of the entries that share a group with one of the source's training images."""
        in_source = np.arange(len(self.ids)) < self.catalog.source_count
        return self._with_their_groups(in_source & ~self.on_test_side & ~self.is_unused)

    def _without_leaks(self, test: Integers) -> Integers:
        """Return the test entries that are no duplicate of a training image, nor in its group.

        The model would know those already, so testing on them is leakage.
        """
        hashes = self.catalog.prints[self.catalog.rows]
        labels = self.labels
        leaks = np.isin(hashes[test], hashes[self.train]) | self._is_divided[test]
        leaks |= np.isin(self.groups[test], self.groups[self.train])
        untested = np.setdiff1d(labels.labels[test], labels.labels[test[~leaks]])
        if len(untested) and self.rules.split_method != "by_content":
            raise UserError(
                f"Every test image of {short_list(labels.classes[untested], 5)} is a copy of a "
                "training image, or shares a group with one. Set split_method to by_content in "
                "params.yaml, which splits afresh and keeps each group whole."
            )
        if leaks.any():
            self.notes.append(
                f"{leaks.sum():,} test images are left out of the test figures, as copies of "
                "training images or in a group with one: "
                f"{short_list(self.catalog.names(test[leaks][:4]), 3)}"
            )
        return test[~leaks]

    def _by_row(self, values: Array) -> Array:
        """Turn a value for each entry into one for each row, or into none if no group is named."""
        if not self.is_grouped.any():
            return np.zeros(0, values.dtype)
        by_row = np.zeros(len(self.catalog.prints), values.dtype)
        by_row[self.catalog.rows] = values
        return by_row

    def _needed_for_training(self, is_test: Array) -> Array:
        """Return a mask of the test-side labels whose class would have no training label."""
        labels = self.labels
        lacking = np.setdiff1d(self.classes, labels.labels[self.is_labeled & ~is_test])
        movable = is_test & np.isin(labels.labels, lacking) & (self.requested_sets == FREE)
        if self.rules.split_method == "file_order" and movable.any():
            raise UserError(
                f"The split leaves class {short_list(labels.classes[lacking])} no training image. "
                "Set split_method to by_content, lower test_fraction, or shorten labeled_classes."
            )
        return np.asarray(movable & (self.rules.split_method == "by_content"))

    def _too_few_to_test(self, is_test: Array) -> Array:
        """Return a mask of the drawn test labels that teach instead, where only marks teach. Each
        picture is much work, and a few of them could give no figure."""
        is_finished = is_test.copy()
        is_finished[self.labels.unfinished()] = False
        is_few = len(np.unique(self.groups[is_finished])) < FEWEST_GROUPS
        if not (self.rules.uses_marks_alone and self.rules.split_method == "by_content" and is_few):
            return np.zeros_like(is_test)
        is_asked_for = self._with_their_groups(self.requested_sets == TEST)
        return np.asarray(is_test & ~is_asked_for)

    def _within_budget(self, entries: Integers) -> Integers:
        """Return `labels_per_class` of the entries of each class, or all if that is not set."""
        count = self.rules.labels_per_class
        if not count:
            return entries
        order = shuffled(entries, self.ids, self.rules.seed)
        kept = [entries[:0]]
        for label in np.unique(self.labels.labels[entries]):
            members = order[self.labels.labels[order] == label]
            if len(members) < count:
                raise UserError(
                    f"labels_per_class: is {count:,}, but class {self.labels.classes[label]} has "
                    f"{len(members):,} training images. Lower it, or set it to null."
                )
            kept.append(members[-count:])  # from the end that is far from the test images
        return np.sort(np.concatenate(kept))

    def _ordered(self, entries: Integers) -> Integers:
        return entries[np.argsort(self.catalog.rows[entries], kind="stable")]

    def _rows(self, chosen: Array) -> Integers:
        return np.unique(self.catalog.rows[chosen])

    def _patch_rows(self, rows: Integers) -> Integers:
        """Return the rows to draw patches from: each row's tiles, or itself if it has none."""
        owners = self.catalog.tile_owners  # in order
        if not len(owners):
            return rows
        first_tiles = len(self.catalog.prints) + owners.searchsorted(rows)
        tile_counts = np.bincount(owners, minlength=rows.max() + 1)[rows]
        starts = np.where(tile_counts, first_tiles, rows)
        counts = tile_counts.clip(min=1)
        # All the ranges from a start to start + count, joined.
        offsets = counts.cumsum() - counts
        return np.asarray(np.repeat(starts - offsets, counts) + np.arange(counts.sum()))


def _class_indices(labels: Labels, wanted: ClassList, key: str) -> Integers:
    """Return the indices of the `wanted` classes, which the parameter `key` lists."""
    known = labels.classes.tolist()
    names = known if wanted is None else [class_name(str(name)) for name in wanted]
    if missing := [name for name in names if name not in known]:
        padded = [name for name in known if name.isdecimal() and str(int(name)) in missing]
        remedy = f"Put names such as '{padded[0]}' in quotes" if padded else "List some of those"
        raise UserError(
            f"{key}: the source has no class {short_list(missing)}. "
            f"It has {short_list(known) or 'none'}. {remedy}, or set it to null for all."
        )
    return np.flatnonzero(np.isin(labels.classes, names))
