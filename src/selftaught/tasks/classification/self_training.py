"""Self-training: adopting the surest guesses as weak labels, unless that does more than mend."""

from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Floats, Integers
from selftaught.core.blocks import Rows
from selftaught.method.ridge import RidgeTrainer
from selftaught.method.softmax import Softmax, margins, predict_labels

ADOPTED = (0.25, 0.5, 0.75)  # in each round, the share of a class's guesses
TRUST = 0.1  # of a guess, where a label has 1
UNEVEN = 0.25  # the largest class's share of the labels, beyond an even one
MOST_IMAGES = 2500  # more would only be slower


@dataclass(frozen=True)
class SelfTrainer:
    """Trains a ridge classifier on a few labels, and on pseudo-labels for other `features`."""

    features: Floats
    trainer: RidgeTrainer
    seed: int

    def fit(self, indices: Integers, labels: Integers) -> Softmax:
        labeled = self.features[indices]
        others = np.setdiff1d(np.arange(len(self.features)), indices)
        pile = Rows(self.features, others).sample(MOST_IMAGES, self.seed).read()
        # It evens the classes out. Where the labels show that one prevails, that ruins them.
        excess = np.bincount(labels).max() / len(labels) - 1 / self.trainer.classes
        if len(pile) < len(indices) or excess > UNEVEN:
            return self.trainer.fit(labeled, labels)

        solution = self.trainer.solve(labeled, labels)
        plain = solution.head
        left_out = solution.leave_out_scores()
        softmax = plain
        for share in ADOPTED:
            adopted, guesses = _surest(softmax.scores(pile), share)
            trust = np.append(np.ones(len(labels)), np.full(len(adopted), TRUST))
            X = np.vstack([labeled, pile[adopted]])
            softmax = self.trainer.fit(X, np.append(labels, guesses), trust)

        # It cannot mend more guesses than were wrong. If it changes more, it has followed something
        # other than the classes, as it does when one class is most of the pile.
        wrong = (np.sum(left_out.argmax(axis=1) != labels) + 1) / (len(labels) + 2)
        changed = np.mean(predict_labels(softmax, pile) != predict_labels(plain, pile))
        return softmax if changed <= wrong else plain


def _surest(scores: Floats, share: float) -> tuple[Integers, Integers]:
    """The rows of the surest `share` of each class's guesses, and those guesses."""
    scores = scores - scores.mean(axis=0)  # a class whose few labels are odd still gets guesses
    guesses = scores.argmax(axis=1)
    order = np.argsort(-margins(scores), kind="stable")
    groups = (order[guesses[order] == label] for label in range(scores.shape[1]))
    adopted = np.concatenate([group[: int(share * len(group))] for group in groups])
    return adopted, guesses[adopted]
