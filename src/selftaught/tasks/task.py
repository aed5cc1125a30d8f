"""What every task offers to the stages, the page, the commands and the estimators."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.core.errors import short_list
from selftaught.core.params import Params
from selftaught.dataset.sets import LabeledSet, Pool
from selftaught.evaluation.baselines import Baselines
from selftaught.evaluation.evaluation import Evaluation
from selftaught.evaluation.summary import Figures, Summary
from selftaught.features.store import FeatureStore
from selftaught.tasks.answer import Answer
from selftaught.tasks.predictor import Predictor
from selftaught.tasks.training_data import Effort, FeatureData, Fitted, TrainingData

BATCH_SIZES = 12, 48  # the fewest and the most images that the page offers at once


class Predictions(NamedTuple):
    predictor: Predictor
    answers: Sequence[Answer]
    truth: LabeledSet  # whose classes start with those that the predictor was taught


class LabelIssue(NamedTuple):
    place: int  # among the training and then the test images
    guesses: Sequence[str]  # the likelier classes
    reason: str = "the other labels contradict it"
    heat: Floats | None = None  # a map that shows why, as `Predictor.heat` gives it


def worst_first(amounts: Floats, guesses: Sequence[Sequence[str]]) -> list[LabelIssue]:
    """Those above 0."""
    places = np.argsort(-amounts, kind="stable")[: np.sum(amounts > 0)].tolist()
    return [LabelIssue(place, guesses[place]) for place in places]


class Task(ABC):
    validated: ClassVar[tuple[str, ...]]  # the figures that are also given as cv_NAME
    name: ClassVar[str]  # of its folder, which also holds its module for the page

    # Learning

    def prepared(self, store: FeatureStore, pool: Pool, params: Params) -> FeatureStore:
        """With the features that it needs beyond the usual ones. No label may matter here."""
        return store

    def data(self, feature_data: FeatureData, train: LabeledSet) -> TrainingData:
        return TrainingData(feature_data, train, feature_data.store)

    @abstractmethod
    def missing_labels(self, train: LabeledSet, params: Params) -> str:
        """The labels without which there can be no model, if any. It ends "A model ..."."""

    @abstractmethod
    def fit(self, data: TrainingData, effort: Effort) -> Fitted: ...

    # Judging

    @abstractmethod
    def evaluate(self, trial: Predictions) -> Evaluation: ...

    @abstractmethod
    def compare(
        self, data: TrainingData, test: LabeledSet, untrained: FeatureStore, headline: str
    ) -> Baselines:
        """What simpler models make of the lesson."""

    def promises(self, predictor: Predictor, params: Params) -> dict[str, float]:
        """The figures that need no test image."""
        return {}

    @abstractmethod
    def summary(self, figures: Figures) -> Summary: ...

    @abstractmethod
    def purpose(self, predictor: Predictor) -> str:
        """What the model does, for a person who will never run it."""

    # Helping to label

    @abstractmethod
    def margins(
        self, data: TrainingData, features: Floats, *, alone: bool = False
    ) -> Floats | None:
        """For each row and class, how far it is past being the answer: a first opinion, quick
        enough for a whole pile. `alone` keeps unlabeled images out of it."""

    @abstractmethod
    def label_issues(self, data: TrainingData, test: LabeledSet) -> list[LabelIssue]:
        """The labels that the others contradict, the worst first."""

    def is_unfinished(self, labeled: LabeledSet) -> Array:
        """(images,): which of them lack something that it needs beyond their labels."""
        return np.zeros(len(labeled), bool)

    def initial_detail(self, marks: Callable[[], Mapping[str, list[Floats]]], usual: int) -> int:
        """The `detail` for a new project. `marks` reads each class's boxes on some images."""
        return usual

    def detail(self, training: Callable[[], tuple[LabeledSet, Array]], present: int) -> int:
        """The `detail` that the labels call for.

        `training` reads the training set and its images' heights and widths, which takes a while.
        """
        return present

    def batch_size(self, classes: int) -> int:
        """How many images the page offers at once: enough to show each class."""
        return int(np.clip(classes, *BATCH_SIZES))

    def arranged(self, guesses: Sequence[str]) -> list[int]:
        """The order in which the page shows a batch of images with these guesses."""
        return sorted(range(len(guesses)), key=guesses.__getitem__)

    def first_view(self, train: LabeledSet) -> str:
        """Of the page."""
        return "label"

    def advice(self, train: LabeledSet) -> tuple[str, str] | None:
        """What to label next and in which view, where the guesses' changes cannot tell that."""
        return None


def needs(what: str, train: LabeledSet) -> str:
    names = train.classes.tolist()
    return (
        f"needs {what}, and there are {f'only those of {short_list(names)}' if names else 'none'}"
    )
