"""Training on features whose nuisance is muted, as strongly as the labels bear it out."""

from collections.abc import Callable
from functools import cache

from selftaught.core.arrays import Floats, Integers
from selftaught.features.invariance import GENTLE, STRONG, Nuisance
from selftaught.method.ridge import RidgeTrainer
from selftaught.method.softmax import Softmax

STRENGTHS = 0, GENTLE, STRONG
MOST_LABELS = 500  # more of them show by themselves what does not matter
WEIGHT_DECAY = 3e-4  # of the ridge regressions that compare the strengths
Fit = Callable[[Integers, Integers], Softmax]  # from some rows' indices and their labels


class InvariantTrainer:
    """Chooses a strength anew in every fit, so that cross-validation pays for the choice.

    `fit_on` returns the way to train on any version of the `features` (images, features).
    """

    def __init__(
        self, features: Floats, nuisance: Nuisance, classes: int, fit_on: Callable[[Floats], Fit]
    ) -> None:
        self.features, self.nuisance = features, nuisance
        self._ridge = RidgeTrainer(classes, WEIGHT_DECAY)
        self._fit_at = cache(lambda strength: fit_on(nuisance.muted(features, strength)))

    def fit(self, indices: Integers, labels: Integers) -> Softmax:
        """Return a classifier of the plain features: the muting is folded into its weights."""
        strength = self.strength_for(indices, labels)
        head = self._fit_at(strength)(indices, labels)
        return Softmax(self.nuisance.muted(head.W, strength), head.b)

    def strength_for(self, indices: Integers, labels: Integers) -> float:
        """Return the strength under which the labels are likeliest.

        Where the classes differ by just what was changed in the copies, such as size, that is 0.
        """

        def log_evidence(strength: float) -> float:
            X = self.nuisance.muted(self.features[indices], strength)
            return self._ridge.solve(X, labels).log_evidence()

        return max(STRENGTHS, key=log_evidence) if len(labels) <= MOST_LABELS else 0
