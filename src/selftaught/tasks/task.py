"""What every task offers to the stages, the page, the commands and the estimators."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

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
    """A predictor's answers for some labeled images."""

    predictor: Predictor
    answers: Sequence[Answer]
    truth: LabeledSet  # whose classes start with those that the predictor was taught


class LabelIssue(NamedTuple):
    """A label that is probably wrong."""

    image_index: int  # among the training and then the test images
    guesses: Sequence[str]  # the likelier classes
    reason: str = "the other labels contradict it"
    heat: Floats | None = None  # a map that shows why, as `Answer.heat_map` gives it


class OperatingPoint(NamedTuple):
    """What one choice of `false_alarms` would do, as far as the training side tells."""

    rate: float
    rejected: int  # of the unlabeled images
    missed: int  # of the labeled defects, if their anomaly scores alone decided
    defects: int


def worst_first(amounts: Floats, guesses: Sequence[Sequence[str]]) -> list[LabelIssue]:
    """Return a label issue for each image whose amount is above 0, the highest first."""
    indices = np.argsort(-amounts, kind="stable")[: np.sum(amounts > 0)].tolist()
    return [LabelIssue(index, guesses[index]) for index in indices]


class Task(ABC):
    """One kind of problem: how to fit it, evaluate it, and help to label for it."""

    validated: ClassVar[tuple[str, ...]]  # the figures that are also given as cv_NAME
    name: ClassVar[str]  # of its folder, which also holds its module for the page

    # Learning

    def prepared(self, store: FeatureStore, pool: Pool, params: Params) -> FeatureStore:
        """Return the store with any features that this task adds. No label may matter here."""
        return store

    def data(self, feature_data: FeatureData, train: LabeledSet) -> TrainingData:
        """Return the training data for these labels."""
        return TrainingData(feature_data, train, feature_data.store)

    @abstractmethod
    def missing_labels(self, train: LabeledSet, params: Params) -> str:
        """Return which labels are lacking for a model, if any, as the end of "A model ..."."""

    @abstractmethod
    def fit(self, data: TrainingData, effort: Effort) -> Fitted:
        """Fit a predictor, and cross-validate it."""

    # Evaluating

    @abstractmethod
    def evaluate(self, predictions: Predictions) -> Evaluation:
        """Compare the predictions with the truth."""

    @abstractmethod
    def compare(
        self, data: TrainingData, test: LabeledSet, untrained: FeatureStore, headline: str
    ) -> Baselines:
        """Train and test the baselines on the same data."""

    def promises(self, predictor: Predictor, params: Params) -> dict[str, float]:
        """Return the figures that need no test image."""
        return {}

    @abstractmethod
    def summary(self, figures: Figures) -> Summary:
        """Put an evaluation's figures into words."""

    @abstractmethod
    def purpose(self, predictor: Predictor) -> str:
        """Return what the model does, for a person who will never run it."""

    # Helping to label

    @abstractmethod
    def margins(
        self, data: TrainingData, features: Floats, *, alone: bool = False
    ) -> Floats | None:
        """Return by how much (images, classes) each class is past being the answer, for active
        learning. It is quick enough for a whole pile. `alone` keeps unlabeled images out of it."""

    @abstractmethod
    def label_issues(self, data: TrainingData, test: LabeledSet) -> list[LabelIssue]:
        """Return the labels that the others contradict, the worst first."""

    def operating_points(
        self, data: TrainingData, unlabeled: Sequence[Answer], labeled: Sequence[Answer]
    ) -> list[OperatingPoint]:
        """Return the thresholds to choose from, if the task has such a choice. The answers are the
        trained model's, for the unlabeled images and for those of `data.train`."""
        return []

    def outlines(self, answer: Answer, own: LabeledSet, params: Params) -> list[list[Any]]:
        """Return an answer's outlines as marks for the page, corrected by those of its image, which
        is the only one in `own`. A mark is [label, x, y, width, height, shape]."""
        return []

    def is_unfinished(self, labeled: LabeledSet) -> Array:
        """Return which images lack something that the task needs beyond their labels."""
        return np.zeros(len(labeled), bool)

    def batch_size(self, classes: int) -> int:
        """Return how many images the page offers at once: enough to show each class."""
        return int(np.clip(classes, *BATCH_SIZES))

    def arranged(self, guesses: Sequence[str]) -> list[int]:
        """Return the order in which the page shows a batch of images with these guesses."""
        return sorted(range(len(guesses)), key=guesses.__getitem__)

    def first_view(self, train: LabeledSet) -> str:
        """Return the view in which the page opens."""
        return "label"

    def advice(self, train: LabeledSet) -> tuple[str, str] | None:
        """Return what to label next and in which view, if the guesses' changes cannot tell that."""
        return None


def needs(what: str, train: LabeledSet) -> str:
    """Return the text for `Task.missing_labels`, with the classes that there are."""
    names = train.classes.tolist()
    present = f"only those of {short_list(names)}" if names else "none"
    return f"needs {what}, and there are {present}"
