"""The state of a pile whose images may have several labels."""

from collections import Counter
from functools import cached_property

import numpy as np

from selftaught.advice.state import State
from selftaught.core.arrays import Floats, Integers
from selftaught.heads.each_class import EachClass, Ridges
from selftaught.heads.finder import Finder
from selftaught.heads.head import Head
from selftaught.heads.learner import Trained
from selftaught.heads.ridge import SHARPNESS
from selftaught.inference.model import Model
from selftaught.labels.rows import NONE
from selftaught.pipeline.tagging import train_each_class

CONTRADICTED = 0.75  # how far from a label, on a scale from 0 to 1, the other labels must put it


class TaggedState(State):
    learner = None

    def label_of(self, entry: int) -> str:
        present = ", ".join(sorted(self.labels.tags_of(entry).present))
        return super().label_of(entry) and (present or NONE)

    def counts(self) -> dict[str, int]:
        tags = map(self.labels.tags_of, self.labeled.tolist())
        counts = Counter(name for each in tags for name in each.present)
        return {name: counts[name] for name in self.labels.classes.tolist() if counts[name]}

    def labeled_as(self, name: str) -> Integers:
        return self.labeled[[name in self.labels.tags_of(e).present for e in self.labeled.tolist()]]

    @cached_property
    def head(self) -> Head | None:
        return None if self.obstacle else self._plain.head

    @cached_property
    def model(self) -> Model | None:
        if self.obstacle:
            return None
        return self._model(self._trained(self.found) if self.found else self._plain)

    def guessed_as(self, name: str) -> Integers:
        if self.scores is None or name not in self.train.classes:
            return np.empty(0, int)
        column = self.train.classes.tolist().index(name)
        places = np.flatnonzero(self.is_open & (self._leads[:, column] >= 0))
        return places[np.argsort(-self._leads[places, column], kind="stable")]

    @cached_property
    def ridges(self) -> Ridges:
        X, decay = self.store.of(self.train.rows), self.pile.params.softmax_weight_decay
        return Ridges(X, self.train.states, decay)

    @cached_property
    def _plain(self) -> Trained:
        return self._trained(None)

    def _trained(self, found: tuple[Finder, Floats] | None) -> Trained:
        return train_each_class(self.ridges, self.train.groups, found)

    @cached_property
    def _leads(self) -> Floats:
        """Of each class over its threshold."""
        assert isinstance(self.head, EachClass)
        return np.asarray(self.scores - np.log(self.head.thresholds / (1 - self.head.thresholds)))

    def _doubting_scores(self) -> Floats | None:
        """Two columns that are as far apart as the closest call."""
        return np.abs(self._leads).min(axis=1)[:, None] * [1, 0] if self.head else None

    def _doubts(self) -> tuple[Floats, list[list[str]]]:
        train, test, classes = self.train, self.test, self.train.classes
        scores = self.ridges.left_out(train.groups)
        if test:
            scores = np.vstack([scores, self.ridges.head.scores(self.store.of(test.rows))])
        states = np.vstack([train.states, test.states[:, : len(classes)]])
        having = np.sum(train.states == 1, axis=0)
        shares = scores / SHARPNESS + having / np.sum(train.states >= 0, axis=0)
        # A rare class is seldom guessed at all, so its few labels would all be doubted.
        usual = np.sum(shares[: len(train)] * (train.states == 1), axis=0) / having
        excess = np.where(states == 1, (1 - CONTRADICTED) * usual - shares, shares - CONTRADICTED)
        excess[(states < 0) | (having < 2)] = -1
        mended = (states == 1) ^ (excess > 0)
        return excess.max(axis=1), [classes[row].tolist() or [NONE] for row in mended]
