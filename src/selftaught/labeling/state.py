"""The pile under one version of the labels: the classifier that they give, and what it thinks."""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np

from selftaught.classifier.learner import Learner
from selftaught.classifier.softmax import Softmax, margins
from selftaught.collection.catalog import NO_LABEL
from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.blocks import Rows
from selftaught.labeling import choosing
from selftaught.labeling.pile import Pile
from selftaught.labeling.suspects import doubts
from selftaught.labels.resolve import under_two_classes
from selftaught.labels.sides import lottery
from selftaught.labels.split import Split
from selftaught.workflow.classifier import learner_for


class Item(NamedTuple):
    """An image to show."""

    entry: int
    guess: str = ""
    reason: str = ""


class State:
    def __init__(self, pile: Pile, split: Split) -> None:
        self.pile, self.split, self.labels = pile, split, split.labels
        self.train, self.test = split.labeled_sets()
        # A label outside labeled_classes or the budget counts only if the user gave it.
        self.has_label = np.zeros(len(pile.store.images.ids), bool)
        given = [entry for row, entry in self.labels.matched if row.label]
        self.labeled = np.union1d(np.union1d(split.train, split.test), np.array(given, int))
        self.has_label[pile.catalog.rows[self.labeled]] = True
        is_taken = self.has_label.copy()
        is_taken[pile.catalog.rows[split.on_test_side]] = True
        self.is_open = ~is_taken[pile.rows]

    def label_of(self, entry: int) -> str:
        place = self.labels.labels[entry]
        is_shown = place != NO_LABEL and self.has_label[self.pile.catalog.rows[entry]]
        return str(self.labels.classes[place]) if is_shown else ""

    def counts(self) -> dict[str, int]:
        sizes = np.bincount(self.labels.labels[self.labeled], minlength=len(self.labels.classes))
        return {
            name: n
            for name, n in zip(self.labels.classes.tolist(), sizes.tolist(), strict=True)
            if n
        }

    @cached_property
    def learner(self) -> Learner | None:
        """The project's own, but without label spreading, which takes too long to wait for."""
        if len(self.train.classes) < 2:
            return None
        pile, params = self.pile, self.pile.params
        spreads = params.spread_labels and params.classifier == "ridge"
        quick = params.model_copy(update={"spread_labels": spreads})
        return learner_for(pile.store, pile.pool, self.train.rows, self.train.labels, quick)

    @cached_property
    def softmax(self) -> Softmax | None:
        return self.learner.fit() if self.learner else None

    @cached_property
    def scores(self) -> Floats | None:
        """For each place in the pile."""
        return self.softmax.scores(self.pile.features) if self.softmax else None

    def items(self, places: Integers, reason: str = "") -> list[Item]:
        entries = self.pile.entry_of[self.pile.rows[places]].tolist()
        if self.scores is None:
            return [Item(entry, "", reason) for entry in entries]
        guesses = self.train.classes[self.scores[places].argmax(axis=1)].tolist()
        return [Item(entry, guess, reason) for entry, guess in zip(entries, guesses, strict=True)]

    def batch(self, count: int, skipped: Collection[int] = ()) -> list[Item]:
        """`skipped` holds ids."""
        pile, learner = self.pile, self.learner
        # Self-training is sure of its own guesses, so the doubts are those of the labels alone.
        scores = self.scores
        if learner and learner.teacher:
            plain = learner.trainer.fit(learner.features[learner.places], learner.labels)
            scores = plain.scores(pile.features)
        whole, known = choosing.Seen(pile.features, pile.points), pile.seen(self.train.rows)
        chosen = choosing.next_batch(
            whole, self._open(skipped), known, self.train.labels, scores, count, pile.params.seed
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
        if self.scores is None:
            return np.empty(0, int)
        places = np.flatnonzero(
            self.is_open & (self.train.classes == name)[self.scores.argmax(axis=1)]
        )
        return places[np.argsort(-margins(self.scores[places]), kind="stable")]

    def spot_check(self) -> Integers:
        """Unlabeled test-side entries, in an order that only the seed decides."""
        split, rows = self.split, self.pile.catalog.rows
        entries = np.flatnonzero(
            split.on_test_side & ~self.has_label[rows] & (self.labels.labels == NO_LABEL)
        )
        entries = entries[np.unique(rows[entries], return_index=True)[1]]
        return entries[np.argsort(lottery(split.ids[entries], split.rules.seed + 1), kind="stable")]

    @cached_property
    def twins(self) -> list[Item]:
        """The same picture under two classes."""
        found = []
        for group in under_two_classes(self.pile.catalog, self.labels):
            names = self.labels.classes[self.labels.labels[group]].tolist()
            for entry, name in zip(group, names, strict=True):
                other = next(other for other in names if other != name)
                found.append(Item(entry, other, "the same picture is under two classes"))
        return found

    @cached_property
    def contradicted(self) -> list[Item]:
        """The worst first."""
        if not self.learner:
            return []
        train, test = (self.pile.store.of(side.rows) for side in (self.train, self.test))
        doubt, guesses = doubts(train, test, np.append(self.train.labels, self.test.labels))
        entries, twins = (
            np.append(self.split.train, self.split.test),
            {item.entry for item in self.twins},
        )
        return [
            Item(
                int(entries[i]),
                str(self.test.classes[guesses[i]]),
                "the other labels contradict it",
            )
            for i in np.argsort(-doubt, kind="stable")[: np.sum(doubt > 0)]
            if entries[i] not in twins
        ]

    def _open(self, skipped: Collection[int]) -> Array:
        ids = self.pile.store.images.ids[self.pile.rows]
        return np.asarray(self.is_open & ~np.isin(ids, np.array(list(skipped), np.uint64)))
