"""The pile under one version of the labels: the classifier that they give, and what it thinks."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from selftaught.advice import choosing
from selftaught.advice.pile import Pile
from selftaught.advice.suspects import doubts
from selftaught.compute.blocks import Rows, gather
from selftaught.core.arrays import Array, Floats, Integers, sharing
from selftaught.dataset.catalog import under_two_classes
from selftaught.dataset.sides import lottery
from selftaught.dataset.split import Split
from selftaught.features.store import FeatureStore
from selftaught.formats.listing import NO_LABEL
from selftaught.heads.finder import Finder
from selftaught.heads.head import Head
from selftaught.heads.learner import Learner, Trained
from selftaught.heads.softmax import Softmax, margins
from selftaught.inference.answer import Found
from selftaught.inference.model import Model
from selftaught.labels.assignment import TRAIN
from selftaught.pipeline.classifier import features_for, fit_familiarity, learner_for
from selftaught.pipeline.marks import QUICK, Marked, with_marks
from selftaught.pipeline.training import lacking
from selftaught.pixels.view import View


class Item(NamedTuple):
    """An image to show."""

    entry: int
    guess: str = ""
    reason: str = ""
    is_doubted: bool = False
    found: Sequence[Found] = ()  # the guess's classes, with their places in the picture's pixels


class State:
    def __init__(self, pile: Pile, split: Split) -> None:
        self.pile, self.split, self.labels = pile, split, split.labels
        self.train, self.test = split.labeled_sets()
        # A label outside labeled_classes or the budget counts only if the user gave it.
        self.has_label = np.zeros(len(pile.store.images.ids), bool)
        given = [entry for row, entry in (*self.labels.matched, *self.labels.marks) if row.label]
        self.labeled = np.union1d(np.union1d(split.train, split.test), np.array(given, int))
        self.has_label[pile.catalog.rows[self.labeled]] = True
        is_taken = self.has_label.copy()
        is_taken[pile.catalog.rows[split.on_test_side]] = True
        self.is_open = ~is_taken[pile.rows]

    def label_of(self, entry: int) -> str:
        place = self.labels.labels[entry]
        is_shown = place != NO_LABEL and self.has_label[self.pile.catalog.rows[entry]]
        return str(self.labels.classes[place]) if is_shown else ""

    @property
    def obstacle(self) -> str:
        """What keeps a model from being trained, if anything."""
        return f"A model {lack}." if (lack := lacking(self.train, self.pile.params)) else ""

    def counts(self) -> dict[str, int]:
        sizes = np.bincount(self.labels.labels[self.labeled], minlength=len(self.labels.classes))
        return {
            name: n
            for name, n in zip(self.labels.classes.tolist(), sizes.tolist(), strict=True)
            if n
        }

    @cached_property
    def store(self) -> FeatureStore:
        """The pile's, as the classifier sees it."""
        return features_for(self.pile.store, self.train)

    @cached_property
    def features(self) -> Floats:
        return (
            self.pile.features if self.store is self.pile.store else self.store.of(self.pile.rows)
        )

    @cached_property
    def learner(self) -> Learner | None:
        """The project's own, but without label spreading, which takes too long to wait for."""
        if len(self.train.classes) < 2:
            return None
        pile, params = self.pile, self.pile.params
        spreads = params.spread_labels and params.classifier == "ridge"
        quick = params.model_copy(update={"spread_labels": spreads})
        return learner_for(self.store, pile.pool, self.train, quick)

    @cached_property
    def head(self) -> Head | None:
        return self.learner.fit() if self.learner else None

    @cached_property
    def scores(self) -> Floats | None:
        """For each place in the pile."""
        return self.head.scores(self.features) if self.head else None

    @cached_property
    def found(self) -> tuple[Finder, Floats] | None:
        """What the marks teach, as `Marked.fit` gives it."""
        pile, train = self.pile, self.train
        if not len(train.marks) or pile.params.normal is not None:
            return None
        return Marked(self.store, train, pile.usual, pile.params.seed, QUICK).fit(train.groups)

    @cached_property
    def model(self) -> Model | None:
        """It also looks for what was marked, which takes too long for the whole pile."""
        if not (self.learner and isinstance(self.head, Softmax)):
            return None
        trained = Trained(self.head, np.empty(0, int), np.empty(0))
        if self.found:
            plain = replace(self.learner, teacher=None).train(self.pile.params.seed)
            trained = with_marks(plain, self.train.labels, *self.found, otherwise=self.head)
        return self._model(trained)

    def _model(self, trained: Trained) -> Model:
        view = View(0, 0, 0)  # it is given stored images only
        return Model(self.train.classes, view, self.store.encoder, trained.head, trained.mapper)

    def items(self, places: Integers, reason: str = "") -> list[Item]:
        entries, catalog = self.pile.entries(places), self.pile.catalog
        if not (self.model and len(places)):
            return [Item(entry, "", reason) for entry in entries.tolist()]
        images = self.store.images.pixels[self.pile.rows[places]].read() if self.found else None
        X, maps = self.model.with_levels(self.features[places], images)
        answers = self.model.answers_from(
            X, maps, catalog.sizes[catalog.files_of(entries)].tolist()
        )
        return [
            Item(
                entry, ", ".join(found.label for found in answer.found), reason, found=answer.found
            )
            for entry, answer in zip(entries.tolist(), answers, strict=True)
        ]

    def batch(self, count: int, skipped: Collection[int] = ()) -> list[Item]:
        """`skipped` holds ids."""
        pile, scores = self.pile, self._doubting_scores()
        whole, known = choosing.Seen(pile.features, pile.points), pile.seen(self.train.rows)
        chosen = choosing.next_batch(
            whole, self._open(skipped), known, self.train.labels, scores, count, pile.params.seed
        )
        items = self.items(np.array(list(chosen), int))
        return [item._replace(reason=why) for item, why in zip(items, chosen.values(), strict=True)]

    def _doubting_scores(self) -> Floats | None:
        """Self-training is sure of its own guesses, so these come from the labels alone."""
        if not ((learner := self.learner) and learner.teacher):
            return self.scores
        plain = learner.trainer.fit(learner.features[learner.places], learner.labels)
        return plain.scores(self.features)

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
        """Unlabeled test-side entries, in an order that only the seed decides. A second image of
        a group tells little, so it comes after the first of every other."""
        split, rows = self.split, self.pile.catalog.rows
        is_waiting = ~self.has_label[rows] & (self.labels.labels == NO_LABEL)
        is_waiting[self.labels.unfinished()] = True
        entries = np.flatnonzero(split.on_test_side & is_waiting & (self.labels.sets != TRAIN))
        entries = entries[np.unique(rows[entries], return_index=True)[1]]
        is_leaking = np.isin(split.groups[entries], self.train.groups)
        entries = entries[~is_leaking]
        entries = entries[
            np.argsort(lottery(split.ids[entries], split.rules.seed + 1), kind="stable")
        ]
        groups = np.append(self.test.groups, split.groups[entries])
        turns = np.zeros(len(groups), int)
        for members in sharing(groups):
            turns[members] = range(len(members))
        return entries[np.argsort(turns[len(self.test) :], kind="stable")]

    @cached_property
    def twins(self) -> list[Item]:
        """The same picture under two classes."""
        found = []
        for group in under_two_classes(self.pile.catalog, self.labels):
            names = self.labels.classes[self.labels.labels[group]].tolist()
            for entry, name in zip(group, names, strict=True):
                other = next(other for other in names if other != name)
                reason = "the same picture is under two classes"
                found.append(Item(entry, other, reason, True, [Found(other, 0)]))
        return found

    @cached_property
    def contradicted(self) -> list[Item]:
        """The worst first."""
        if not self.head:
            return []
        doubt, guesses = self._doubts()
        entries, ids = np.append(self.split.train, self.split.test), self.split.ids
        settled = {ids[item.entry] for item in self.twins}
        settled |= {ids[entry] for row, entry in self.labels.matched if row.checked}

        def item(i: int) -> Item:
            if i >= len(
                self.train
            ):  # shown the guess, a person would agree with the model too often
                return Item(int(entries[i]), "", "a test label that needs a second look", True)
            reason, found = (
                "the other labels contradict it",
                [Found(name, 0) for name in guesses[i]],
            )
            return Item(int(entries[i]), ", ".join(guesses[i]), reason, True, found)

        doubted = np.argsort(-doubt, kind="stable")[: np.sum(doubt > 0)]
        return [item(i) for i in doubted if ids[entries[i]] not in settled]

    def _doubts(self) -> tuple[Floats, list[list[str]]]:
        """For the training and then the test images: above 0 if doubted, and the likelier
        classes."""
        train, test = (self.store.of(side.rows) for side in (self.train, self.test))
        labels = np.append(self.train.labels, self.test.labels)
        doubt, guesses = doubts(train, test, labels, self.train.groups)
        return doubt, self.test.classes[guesses[:, None]].tolist()

    def labeled_as(self, name: str) -> Integers:
        return self.labeled.compress(
            (self.labels.classes == name)[self.labels.labels[self.labeled]]
        )

    @cached_property
    def strangest(self) -> Integers:
        """The places of the unlabeled images that are unlike the rest, the strangest first."""
        pile = self.pile
        familiarity = fit_familiarity(pile.store, pile.pool, self.train.rows, pile.params)
        blocks = Rows(pile.features).blocks(4096)
        distances = gather((familiarity.distances(b.read()) for b in blocks), len(pile.rows))
        order = np.argsort(-distances, kind="stable")
        return order[(distances[order] > familiarity.limit) & self.is_open[order]]

    def _open(self, skipped: Collection[int]) -> Array:
        ids = self.pile.store.images.ids[self.pile.rows]
        return np.asarray(self.is_open & ~np.isin(ids, np.array(list(skipped), np.uint64)))
