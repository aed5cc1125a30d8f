"""The figures of a model that gives an image several labels. Unknown states never count."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selftaught.compute.statistics import class_weights
from selftaught.core.arrays import Array, Floats, Integers, sigmoid
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.contest import Contest
from selftaught.evaluation.scores import Mistake, with_interval
from selftaught.heads.each_class import Ridges
from selftaught.heads.repeats import MOST_OF_A_CLASS, SMALLEST_DROP
from selftaught.labels.rows import NONE

HEADLINE = "mean_average_precision"


def precisions_at(scores: Floats, states: Array) -> Floats:
    """For each image that has a class, the share that do among all that score as high."""
    known, having = np.sort(scores[states >= 0]), np.sort(own := scores[states == 1])
    return np.asarray(
        (len(having) - having.searchsorted(own)) / (len(known) - known.searchsorted(own))
    )


def mean_average_precision(scores: Floats, states: Array) -> float:
    means = [precisions_at(s, c).mean() for s, c in zip(scores.T, states.T, strict=True) if 1 in c]
    return float(np.mean(means)) if means else 0.0


@dataclass(frozen=True)
class Tagged:
    truth: LabeledSet
    probabilities: Floats  # for each of its classes
    thresholds: Floats

    @classmethod
    def of(cls, truth: LabeledSet, probabilities: Floats, thresholds: Floats) -> "Tagged":
        """A class that the model lacks is never found."""
        missing = 0, len(truth.classes) - len(thresholds)
        return cls(
            truth,
            np.pad(probabilities, [(0, 0), missing]),
            np.pad(thresholds, missing, constant_values=1),
        )

    @cached_property
    def said(self) -> Array:
        return self.probabilities >= self.thresholds

    @property
    def is_wrong(self) -> Array:
        return np.asarray((self.truth.states >= 0) & (self.said != (self.truth.states == 1)))

    def metrics(self) -> dict[str, float]:
        """Each class counts equally. `accuracy` is the share of images with every class right."""
        states, groups = self.truth.states, self.truth.groups
        found = with_interval("accuracy", self.is_wrong.sum(axis=1) == 0, groups)
        found |= {"n_test": len(states), "n_test_groups": len(np.unique(groups))}
        having, said = np.nonzero(states.T == 1), np.nonzero((self.said & (states >= 0)).T)
        precisions = np.concatenate(list(map(precisions_at, self.probabilities.T, states.T)))
        for name, (classes, images), values in (
            (HEADLINE, having, precisions),
            ("recall", having, self.said.T[having]),
            ("precision", said, states.T[said] == 1),
        ):
            if len(images):
                found |= with_interval(name, values, groups[images], class_weights(classes))
        chance = mean_average_precision(0 * self.probabilities, states)
        return found | {f"chance_{HEADLINE}": chance}

    def by_class(self) -> Iterator[dict[str, object]]:
        """The rows of recall.csv."""
        groups = self.truth.groups
        for name, states, said, shares, threshold in zip(
            self.truth.classes.tolist(),
            self.truth.states.T,
            self.said.T,
            self.probabilities.T,
            self.thresholds.tolist(),
            strict=True,
        ):
            if (has := states == 1).any():
                row = with_interval("recall", said[has], groups[has])
                if (is_said := said & (states >= 0)).any():
                    row |= with_interval("precision", has[is_said], groups[is_said])
                row |= {
                    "average_precision": float(precisions_at(shares, states).mean()),
                    "threshold": threshold,
                }
                yield {"class": name, "images": int(has.sum())} | {
                    k: round(v, 4) for k, v in row.items()
                }

    def by_image(self) -> Iterator[tuple[str, str, str, str]]:
        """File, label, confidence and true label, for each class that was found or is true."""
        for name, states, said, shares in zip(
            self.truth.names, self.truth.states, self.said, self.probabilities, strict=True
        ):
            for place in np.flatnonzero(said | (states == 1)):
                label = self.truth.classes[place]
                truth = {1: label, 0: NONE, -1: ""}[states[place]]
                yield name.decode(), label if said[place] else NONE, f"{shares[place]:.4f}", truth
            if not (said.any() or 1 in states):
                yield name.decode(), NONE, f"{np.prod(1 - shares):.4f}", NONE

    def worst(self, count: int) -> list[Mistake]:
        """Each image's most confident one."""
        sureness = self.is_wrong * np.where(self.said, self.probabilities, 1 - self.probabilities)
        images = np.argsort(-sureness.max(axis=1), kind="stable")[
            : min(count, sureness.any(axis=1).sum())
        ]

        def mistake(image: int) -> Mistake:
            names = (name := self.truth.classes[place := sureness[image].argmax()]), f"no {name}"
            truth, said = names[::-1] if self.said[image, place] else names
            return Mistake(
                self.truth.rows[image],
                self.truth.names[image].decode(),
                truth,
                said,
                sureness[image, place],
            )

        return list(map(mistake, images))

    def for_new_things(
        self, ridges: Ridges, X: Floats, look_alikes: Sequence[Integers]
    ) -> "Tagged":
        """Without the labels of each image's look-alikes, if that lowers the figures by more than
        chance. The `ridges` stand in for the model, which loses what they lose."""
        sizes = np.sum(ridges.states == 1, axis=0)
        removed = [
            found
            if np.all(np.sum(ridges.states[found] == 1, axis=0) <= MOST_OF_A_CLASS * sizes + 1)
            else found[:0]
            for found in look_alikes
        ]
        plain, shares = (
            ridges.head.scores(X),
            self.probabilities[:, : len(sizes)].clip(1e-6, 1 - 1e-6),
        )
        odds, centred = np.log(shares / (1 - shares)), plain - plain.mean(axis=0)
        slopes = np.sum(centred * odds, axis=0) / (np.sum(centred**2, axis=0) + 1e-9)
        lowered = sigmoid(odds + slopes.clip(min=0) * (ridges.without(X, removed) - plain))
        wary = Tagged.of(self.truth, lowered, self.thresholds[: len(sizes)])
        before, after = (
            mean_average_precision(t.probabilities, self.truth.states) for t in (self, wary)
        )
        return (
            wary
            if before - after >= SMALLEST_DROP and self.contest(wary).direction == "worse"
            else self
        )

    def contest(self, newer: "Tagged") -> Contest:
        groups = self.truth.groups.repeat(len(self.thresholds))
        return Contest.of(~self.is_wrong.ravel(), ~newer.is_wrong.ravel(), groups)
