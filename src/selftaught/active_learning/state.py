"""The pile under one version of the labels: the classifier that they give, and what it thinks."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from selftaught.active_learning import query_strategy as choosing
from selftaught.active_learning.pile import Pile
from selftaught.core.arrays import Array, Floats, Integers, duplicate_indices
from selftaught.core.blocks import Rows, gather
from selftaught.dataset.catalog import under_two_classes
from selftaught.dataset.label_assignment import TRAIN
from selftaught.dataset.split import Split
from selftaught.dataset.test_assignment import hash_uniform
from selftaught.inference.training import fit_ood_detector
from selftaught.io.annotations.label_rows import NONE
from selftaught.io.images.listing import NO_LABEL
from selftaught.tasks.answer import Answer, Found
from selftaught.tasks.predictor import Predictor, stored_answers
from selftaught.tasks.task import LabelIssue
from selftaught.tasks.training_data import Effort, TrainingData


class Suggestion(NamedTuple):
    """An image to show."""

    entry: int
    guess: str = ""
    reason: str = ""
    is_doubted: bool = False
    found: Sequence[Found] = ()  # the guess's classes, with their places in the picture's pixels
    heat: Floats | None = None  # a map that shows why it is doubted
    cause: str = ""  # of a guess that rejects it


class LabellingState:
    def __init__(self, pile: Pile, split: Split, listed: Collection[str] = ()) -> None:
        """`listed` are the page's classes, which may have no label yet."""
        self.pile, self.split, self.labels = pile, split, split.labels
        self.classes = {*listed, *self.labels.classes.tolist()} - {NONE}
        self.task, (self.train, self.test) = pile.task, split.labeled_sets()
        # A label outside labeled_classes or the budget counts only if the user gave it.
        self.has_label = np.zeros(len(pile.store.images.ids), bool)
        given = [entry for row, entry in (*self.labels.matched, *self.labels.marks) if row.label]
        self.labeled = np.union1d(np.union1d(split.train, split.test), np.array(given, int))
        self.has_label[pile.catalog.rows[self.labeled]] = True
        is_taken = self.has_label.copy()
        is_taken[pile.catalog.rows[split.on_test_side]] = True
        self.is_open = ~is_taken[pile.rows]

    def label_of(self, entry: int) -> str:
        if (
            self.labels.labels[entry] == NO_LABEL
            or not self.has_label[self.pile.catalog.rows[entry]]
        ):
            return ""
        return ", ".join(sorted(self.labels.tags_of(entry).present)) or NONE

    @cached_property
    def unfinished(self) -> Integers:
        """Labeled entries in which nobody has looked for some class."""
        found = [
            entry
            for entry, (present, unknown) in (self.labels.tags or {}).items()
            if (self.classes if unknown is None else unknown & self.classes) - present
        ]
        for side, own in (self.train, self.split.train), (self.test, self.split.test):
            found += own[self.task.is_unfinished(side)].tolist()
        entries = np.union1d(found, self.labels.unfinished()).astype(int)
        return entries[np.unique(self.pile.catalog.rows[entries], return_index=True)[1]]

    @property
    def to_finish(self) -> Integers:
        """Those of them that are trained on."""
        return np.intersect1d(self.unfinished, self.split.train)

    @cached_property
    def obstacle(self) -> str:
        """What keeps a model from being trained, if anything."""
        return (
            f"A model {lack}."
            if (lack := self.task.missing_labels(self.train, self.pile.params))
            else ""
        )

    @cached_property
    def _by_class(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {name: [] for name in self.labels.classes.tolist()}
        for entry in self.labeled.tolist():
            for name in self.labels.tags_of(entry).present:
                found[name].append(entry)
        return found

    def counts(self) -> dict[str, int]:
        return {name: len(entries) for name, entries in self._by_class.items() if entries}

    def labeled_as(self, name: str) -> Integers:
        return np.array(self._by_class.get(name, []), int)

    @cached_property
    def data(self) -> TrainingData:
        return self.task.data(self.pile.feature_data, self.train)

    @cached_property
    def features(self) -> Floats:
        """The pile's, as the model sees them."""
        store = self.data.store
        return self.pile.features if store is self.pile.store else store.of(self.pile.rows)

    @cached_property
    def predictor(self) -> Predictor | None:
        """The project's own model, made in a hurry."""
        return None if self.obstacle else self.task.fit(self.data, Effort.QUICK).predictor

    @cached_property
    def margins(self) -> Floats | None:
        """For each place in the pile and each class."""
        return None if self.obstacle else self.task.margins(self.data, self.features)

    def items(self, places: Integers) -> list[Suggestion]:
        return self.guessed(self.pile.entries(places))

    def guessed(self, entries: Integers) -> list[Suggestion]:
        catalog, predictor = self.pile.catalog, len(entries) > 0 and self.predictor
        if not predictor:
            return list(map(Suggestion, entries.tolist()))

        def item(entry: int, answer: Answer) -> Suggestion:
            rings = set(answer.rings)
            found = [each if each in rings else Found(*each[:2]) for each in answer.found]
            guess = ", ".join(dict.fromkeys(each.label for each in found))
            return Suggestion(entry, guess, found=found, cause=answer.reason or "")

        sizes = catalog.sizes[catalog.files_of(entries)].tolist()
        answers = stored_answers(predictor, self.data.store, catalog.rows[entries], sizes)
        return list(map(item, entries.tolist(), answers))

    def batch(self, count: int, skipped: Collection[int] = ()) -> list[Suggestion]:
        """Of unlabeled images. `skipped` holds ids."""
        # Self-training is sure of its own guesses, so its doubts come from the labels alone.
        pile = self.pile
        margins = None if self.obstacle else self.task.margins(self.data, self.features, alone=True)
        whole, known = choosing.Candidates(pile.features, pile.points), pile.seen(self.train.rows)
        chosen = choosing.next_batch(
            whole, self.open(skipped), known, self.train.labels, margins, count, pile.params.seed
        )
        items = self.items(np.array(list(chosen), int))
        return [item._replace(reason=why) for item, why in zip(items, chosen.values(), strict=True)]

    def groups(self, count: int, seed: int) -> list[Integers]:
        """Of similar unlabeled images, as places."""
        places = Rows(np.flatnonzero(self.is_open)).sample(choosing.MOST_POINTS, seed).read()
        found = choosing.groups(self.pile.points[places], count, seed) if len(places) else []
        return [places[group] for group in found]

    def guessed_as(self, name: str) -> Integers:
        """The places of unlabeled images, the surest first."""
        if self.margins is None or name not in self.train.classes:
            return np.empty(0, int)
        own = self.margins[:, self.train.classes.tolist().index(name)]
        places = np.flatnonzero(self.is_open & (own >= 0))
        return places[np.argsort(-own[places], kind="stable")]

    def spot_check(self) -> Integers:
        """Unlabeled test-side entries, in an order that only the seed decides. A second image of
        a group tells little, so it comes after the first of every other. Unfinished ones lead."""
        split, rows = self.split, self.pile.catalog.rows
        is_waiting = ~self.has_label[rows] & (self.labels.labels == NO_LABEL)
        is_waiting[self.unfinished] = True
        entries = np.flatnonzero(split.on_test_side & is_waiting & (split.asked != TRAIN))
        entries = entries[np.unique(rows[entries], return_index=True)[1]]
        is_leaking = np.isin(split.groups[entries], self.train.groups)
        entries = entries[~is_leaking]
        entries = entries[
            np.argsort(hash_uniform(split.ids[entries], split.rules.seed + 1), kind="stable")
        ]
        groups = np.append(self.test.groups, split.groups[entries])
        turns = np.zeros(len(groups), int)
        for members in duplicate_indices(groups):
            turns[members] = range(len(members))
        turns = np.where(np.isin(entries, self.unfinished), -1, turns[len(self.test) :])
        return entries[np.argsort(turns, kind="stable")]

    @cached_property
    def twins(self) -> list[Suggestion]:
        """The same picture under two classes."""
        found = []
        for group in under_two_classes(self.pile.catalog, self.labels):
            names = self.labels.classes[self.labels.labels[group]].tolist()
            for entry, name in zip(group, names, strict=True):
                other = next(other for other in names if other != name)
                reason = "the same picture is under two classes"
                found.append(Suggestion(entry, other, reason, True, [Found(other, 0)]))
        return found

    @cached_property
    def contradicted(self) -> list[Suggestion]:
        """The worst first."""
        if self.obstacle:
            return []
        entries, ids = np.append(self.split.train, self.split.test).tolist(), self.split.ids
        settled = {ids[item.entry] for item in self.twins}
        settled |= {ids[entry] for row, entry in self.labels.matched if row.checked}

        def item(doubt: LabelIssue) -> Suggestion:
            place, guesses, reason, heat = doubt
            if place >= len(self.train):  # shown the guess, a person would agree with it too often
                return Suggestion(entries[place], "", "a test label that needs a second look", True)
            found = [Found(name, 0) for name in guesses]
            return Suggestion(entries[place], ", ".join(guesses), reason, True, found, heat)

        label_issues = self.task.label_issues(self.data, self.test)
        return [item(doubt) for doubt in label_issues if ids[entries[doubt.place]] not in settled]

    @cached_property
    def strangest(self) -> Integers:
        """The places of the unlabeled images that are unlike the rest, the strangest first."""
        pile = self.pile
        ood_detector = fit_ood_detector(TrainingData(pile.feature_data, self.train, pile.store))
        blocks = Rows(pile.features).blocks(4096)
        distances = gather((ood_detector.distances(b.read()) for b in blocks), len(pile.rows))
        order = np.argsort(-distances, kind="stable")
        return order[(distances[order] > ood_detector.limit) & self.is_open[order]]

    def open(self, skipped: Collection[int]) -> Array:
        """As `is_open`, without the images of these ids."""
        ids = self.pile.store.images.ids[self.pile.rows]
        return np.asarray(self.is_open & ~np.isin(ids, np.array(list(skipped), np.uint64)))
