"""What a classifier must offer. To add a kind, write a `Trainer`, and name it in `kinds.py`.

Each gives a weight for every class and feature, so the model file, the export, cross-validation
and the page need know nothing of it.
"""

from typing import Protocol

from selftaught.core.arrays import Floats, Integers
from selftaught.heads.softmax import Softmax


class Trainer(Protocol):
    """Learns from labeled rows alone."""

    @property
    def classes(self) -> int: ...

    def fit(self, X: Floats, labels: Integers) -> Softmax: ...


class Teacher(Protocol):
    """Learns from the labels of some `places` in its features, and from all the other rows too."""

    def fit(self, places: Integers, labels: Integers) -> Softmax: ...


def answers(head: Softmax, X: Floats) -> Integers:
    labels: Integers = head.scores(X).argmax(axis=1)
    return labels
