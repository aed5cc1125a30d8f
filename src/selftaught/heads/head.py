"""What a classifier must offer. To add a kind, implement these, and name it in `kinds.py`.

Cross-validation, calibration, the page and the model file know nothing else of it.
"""

from typing import Protocol

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.features.local import Local


class Head(Protocol):
    """From features, a row an image, to a column for each class."""

    def scores(self, X: Floats) -> Floats:
        """The highest is the answer."""

    def probabilities(self, X: Floats) -> Floats: ...

    def arrays(self) -> dict[str, Array]:
        """For the model file, with the name of its kind."""


class Tempered(Head, Protocol):
    def times(self, factor: float) -> "Tempered":
        """With its scores multiplied, which changes its confidence and none of its answers."""


class Trainer(Protocol):
    """Learns from labeled rows alone."""

    @property
    def classes(self) -> int: ...

    def fit(self, X: Floats, labels: Integers) -> Tempered: ...


class Teacher(Protocol):
    """Learns from the labels of some `places` in its features, and from all the other rows too."""

    def fit(self, places: Integers, labels: Integers) -> Tempered: ...


def answers(head: Head, X: Floats) -> Integers:
    labels: Integers = head.scores(X).argmax(axis=1)
    return labels


class Mapper(Protocol):
    """Looks at each place of an image. Its maps' `levels` follow the features into the head."""

    def maps(self, local: Local, image: Array) -> Floats:
        """(maps, rows, columns)."""

    def levels(self, maps: Floats) -> Floats:
        """One for each map."""

    def arrays(self) -> dict[str, Array]: ...
