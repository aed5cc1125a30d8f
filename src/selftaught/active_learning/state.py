"""The state of active learning under one version of the labels: a quick classifier, its guesses,
the next batch, label issues and outliers."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from selftaught.active_learning import query_strategy
from selftaught.active_learning.pile import Pile
from selftaught.active_learning.share import WHOLE, Share
from selftaught.core.arrays import Array, Floats, Integers, duplicate_indices
from selftaught.core.blocks import Rows, gather
from selftaught.dataset.catalog import find_conflicting_duplicates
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
    """An image to show, with the model's guess and the reason why it was chosen."""

    entry: int
    guess: str = ""
    reason: str = ""
    is_label_issue: bool = False
    found: Sequence[Found] = ()  # the guess's classes, with their positions in the picture's pixels
    heat: Floats | None = None  # a map that shows why its label looks wrong
    cause: str = ""  # of a guess that rejects it


class LabellingState:
    """A pile with its labels. What is costly is computed on first use, and then kept.

    `has_label` (rows,) marks the labeled images. `is_open` (pile,) marks those that may be offered:
    they have no label, are not on the test side, and are in the user's share. `Pile` explains
    entries, rows and indices."""

    def __init__(
        self, pile: Pile, split: Split, listed: Collection[str] = (), share: Share = WHOLE
    ) -> None:
        """`listed` are the page's classes, which may have no label yet."""
        self.pile = pile
        self.split = split
        self.labels = split.labels
        self.classes = {*listed, *self.labels.classes.tolist()} - {NONE}
        self.task = pile.task
        self.train, self.test = split.labeled_sets()
        # A label outside labeled_classes or the budget counts only if the user gave it.
        self.has_label = np.zeros(len(pile.store.images.ids), bool)
        given = [entry for row, entry in (*self.labels.matched, *self.labels.marks) if row.label]
        self.labeled = np.union1d(np.union1d(split.train, split.test), np.array(given, int))
        self.has_label[pile.catalog.rows[self.labeled]] = True
        self._is_own = share.has(pile.store.images.ids)  # by row
        is_taken = self.has_label | ~self._is_own
        is_taken[pile.catalog.rows[split.on_test_side]] = True
        self.is_open = ~is_taken[pile.rows]

    def label_of(self, entry: int) -> str:
        """Return an entry's classes as one text, or "" if it has no label that counts."""
        row = self.pile.catalog.rows[entry]
        if self.labels.labels[entry] == NO_LABEL or not self.has_label[row]:
            return ""
        return ", ".join(sorted(self.labels.tags_of(entry).present)) or NONE

    @cached_property
    def unfinished(self) -> Integers:
        """The labeled entries in which nobody has looked for some class, one for each row."""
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
        """The unfinished entries that are in the training set."""
        entries = np.intersect1d(self.unfinished, self.split.train)
        return np.asarray(entries[self._is_own[self.pile.catalog.rows[entries]]])

    @cached_property
    def obstacle(self) -> str:
        """A sentence on which labels a model still lacks, or "" if one can be trained."""
        missing = self.task.missing_labels(self.train, self.pile.params)
        return f"A model {missing}." if missing else ""

    @cached_property
    def _by_class(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {name: [] for name in self.labels.classes.tolist()}
        for entry in self.labeled.tolist():
            for name in self.labels.tags_of(entry).present:
                found[name].append(entry)
        return found

    def counts(self) -> dict[str, int]:
        """Return the number of labeled entries in each class that has any."""
        return {name: len(entries) for name, entries in self._by_class.items() if entries}

    def labeled_as(self, name: str) -> Integers:
        """Return the entries that are labeled with this class."""
        return np.array(self._by_class.get(name, []), int)

    @cached_property
    def data(self) -> TrainingData:
        """The training data that these labels give."""
        return self.task.data(self.pile.feature_data, self.train)

    @cached_property
    def features(self) -> Floats:
        """The pile's features (pile, features), as the model sees them."""
        store = self.data.store
        return self.pile.features if store is self.pile.store else store.of(self.pile.rows)

    @cached_property
    def predictor(self) -> Predictor | None:
        """A quick fit of the project's own model, or None while there is an obstacle."""
        return None if self.obstacle else self.task.fit(self.data, Effort.QUICK).predictor

    @cached_property
    def margins(self) -> Floats | None:
        """The classifier's margins (pile, classes), or None while there is an obstacle."""
        return None if self.obstacle else self.task.margins(self.data, self.features)

    def suggestions(self, indices: Integers) -> list[Suggestion]:
        """Return the images at these indices of the pile, each with the model's guess."""
        return self.guessed(self.pile.entries(indices))

    def guessed(self, entries: Integers) -> list[Suggestion]:
        """Return these entries, each with the model's guess if there is a model."""
        catalog = self.pile.catalog
        predictor = self.predictor if len(entries) else None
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
        """Return the next unlabeled images to label, leaving out those whose ids are `skipped`."""
        # Self-training is sure of its own guesses, so uncertainty comes from the labels alone.
        pile = self.pile
        margins = None if self.obstacle else self.task.margins(self.data, self.features, alone=True)
        chosen = query_strategy.next_batch(
            query_strategy.Candidates(pile.features, pile.points),
            self.is_open_without(skipped),
            pile.candidates(self.train.rows),
            self.train.labels,
            margins,
            count,
            pile.params.seed,
        )
        items = self.suggestions(np.array(list(chosen), int))
        return [item._replace(reason=why) for item, why in zip(items, chosen.values(), strict=True)]

    def clusters(self, count: int, seed: int) -> list[Integers]:
        """Return clusters of similar unlabeled images, as indices of the pile."""
        indices = Rows(np.flatnonzero(self.is_open)).sample(query_strategy.MOST_POINTS, seed).read()
        found = (
            query_strategy.clusters(self.pile.points[indices], count, seed) if len(indices) else []
        )
        return [indices[members] for members in found]

    def guessed_as(self, name: str) -> Integers:
        """Return the indices of the unlabeled images guessed as this class, the surest first."""
        if self.margins is None or name not in self.train.classes:
            return np.empty(0, int)
        own = self.margins[:, self.train.classes.tolist().index(name)]
        indices = np.flatnonzero(self.is_open & (own >= 0))
        return indices[np.argsort(-own[indices], kind="stable")]

    def spot_check(self) -> Integers:
        """Return the test-side entries that wait for a label, in an order that only the seed
        decides.

        Unfinished ones lead. A second image of a group tells little, so it comes after the first of
        every other group."""
        split, rows = self.split, self.pile.catalog.rows
        is_waiting = ~self.has_label[rows] & (self.labels.labels == NO_LABEL)
        is_waiting[self.unfinished] = True
        is_waiting &= self._is_own[rows]
        entries = np.flatnonzero(split.on_test_side & is_waiting & (split.requested_sets != TRAIN))
        entries = entries[np.unique(rows[entries], return_index=True)[1]]
        is_leaking = np.isin(split.groups[entries], self.train.groups)
        entries = entries[~is_leaking]
        draws = hash_uniform(split.ids[entries], split.rules.seed + 1)
        entries = entries[np.argsort(draws, kind="stable")]
        groups = np.append(self.test.groups, split.groups[entries])
        turns = np.zeros(len(groups), int)
        for members in duplicate_indices(groups):
            turns[members] = range(len(members))
        turns = np.where(np.isin(entries, self.unfinished), -1, turns[len(self.test) :])
        return entries[np.argsort(turns, kind="stable")]

    @property
    def disputes(self) -> list[Suggestion]:
        """The images on which people disagree, each with their answers."""
        return [
            Suggestion(entry, reason=f"people disagree: {' or '.join(answers)}")
            for entry, answers in self.labels.disputes.items()
        ]

    @cached_property
    def conflicting_duplicates(self) -> list[Suggestion]:
        """The copies of a picture that are labeled with different classes."""
        found = []
        for copies in find_conflicting_duplicates(self.pile.catalog, self.labels):
            names = self.labels.classes[self.labels.labels[copies]].tolist()
            for entry, name in zip(copies, names, strict=True):
                other = next(other for other in names if other != name)
                reason = "the same picture is under two classes"
                found.append(Suggestion(entry, other, reason, True, [Found(other, 0)]))
        return found

    @cached_property
    def label_issues(self) -> list[Suggestion]:
        """The labels that the classifier contradicts, the worst first, less those already
        checked."""
        if self.obstacle:
            return []
        entries, ids = np.append(self.split.train, self.split.test).tolist(), self.split.ids
        settled = {ids[item.entry] for item in self.conflicting_duplicates}
        settled |= {ids[entry] for row, entry in self.labels.matched if row.checked}

        def item(issue: LabelIssue) -> Suggestion:
            index, guesses, reason, heat = issue
            if index >= len(self.train):  # shown the guess, a person would agree with it too often
                reason = "a test label that needs a second look"
                return Suggestion(entries[index], "", reason, True, heat=heat)
            found = [Found(name, 0) for name in guesses]
            return Suggestion(entries[index], ", ".join(guesses), reason, True, found, heat)

        issues = self.task.label_issues(self.data, self.test)
        return [item(issue) for issue in issues if ids[entries[issue.image_index]] not in settled]

    @cached_property
    def outliers(self) -> Integers:
        """The indices of the unlabeled images that are out of distribution, the farthest first."""
        pile = self.pile
        ood_detector = fit_ood_detector(TrainingData(pile.feature_data, self.train, pile.store))
        blocks = Rows(pile.features).blocks(4096)
        distances = gather((ood_detector.distances(b.read()) for b in blocks), len(pile.rows))
        order = np.argsort(-distances, kind="stable")
        return order[(distances[order] > ood_detector.limit) & self.is_open[order]]

    def is_open_without(self, skipped: Collection[int]) -> Array:
        """Return the mask `is_open` (pile,), less the images whose ids are `skipped`."""
        ids = self.pile.store.images.ids[self.pile.rows]
        return np.asarray(self.is_open & ~np.isin(ids, np.array(list(skipped), np.uint64)))
