"""How a classifier's answers for the test images will hold for new things."""

from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Array, Integers
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.contest import Contest
from selftaught.evaluation.judgement import MOST_PAIRS
from selftaught.evaluation.scores import accuracies, accuracy, balanced_accuracy
from selftaught.features.things import clustered
from selftaught.heads.repeats import CHANCE, Opinions, RepeatFinder, are_repeats, has_dropped


@dataclass(frozen=True)
class Outlook:
    test: LabeledSet
    by_file: Integers  # the classifier's answers
    places: Integers  # the test images that the figures come from: all, or a sample
    answers: Integers  # for those, without the help of other shots of the same thing
    groups: Array  # of those: as given, or joined by their look-alikes
    pairs: Integers  # rows of test images beside their look-alikes, if those flatter the accuracy

    @classmethod
    def of(cls, said: Integers, test: LabeledSet, finder: RepeatFinder | None) -> "Outlook":
        plain = cls(test, said, np.arange(len(test)), said, test.groups, np.empty((0, 2), int))
        if not finder:
            return plain
        opinions = finder.in_test(test)
        places, corrected = opinions.places, opinions.corrected(said[opinions.places])
        if not has_dropped(opinions.truth, said[places], corrected):
            return plain
        rows = test.rows[places]
        groups = clustered(test.groups[places], dict(enumerate(finder.look_alikes(rows, rows))))
        if not _is_beyond_chance(opinions, groups, finder):
            return plain

        decided = np.flatnonzero(opinions.plain != opinions.wary)
        shown = decided[np.unique(groups[decided], return_index=True)[1]][:MOST_PAIRS]
        pairs = [(rows[i], finder.train.rows[opinions.look_alikes[i][0]]) for i in shown]
        return cls(test, said, places, corrected, groups, np.array(pairs))

    @property
    def truth(self) -> Integers:
        return self.test.labels[self.places]

    def metrics(self) -> dict[str, float]:
        truth = self.test.labels
        return accuracies(self.answers, self.truth, self.groups) | {
            "accuracy_by_file": accuracy(self.by_file, truth),
            "balanced_accuracy_by_file": balanced_accuracy(self.by_file, truth),
            "majority_accuracy": float(np.bincount(truth).max() / len(truth)),
            "n_test": len(truth),
            "n_test_classes": len(np.unique(truth)),
            "n_test_groups": len(np.unique(self.groups)),
        }


def _is_beyond_chance(tested: Opinions, groups: Array, finder: RepeatFinder) -> bool:
    """Shots of one thing have one vote. A few test images seldom prove it alone, so the training
    images add theirs, unless far more of them have look-alikes, as when things were kept apart."""
    contest = Contest.of(tested.plain == tested.truth, tested.wary == tested.truth, groups)
    if contest.lost > contest.gained and contest.chance / 2 < CHANCE:
        return True
    trained = finder.in_training
    return tested.share_alike >= trained.share_alike / 3 and are_repeats(tested, trained)
