"""From features, labels and marks to the classifier."""

from dataclasses import replace

import numpy as np

from selftaught.core.arrays import Floats, Integers
from selftaught.core.blocks import Rows
from selftaught.dataset.sets import LabeledSet
from selftaught.evaluation.statistics import class_weights
from selftaught.features.brightness import Brightness
from selftaught.features.pixel_sources import PatchSource
from selftaught.features.store import FeatureStore
from selftaught.method.ridge import INVERSE_TEMPERATURE, RidgeTrainer, linear_probe
from selftaught.method.softmax import Softmax, one_hot, softmax_rows
from selftaught.tasks.classification.calibration import fit_inverse_temperature
from selftaught.tasks.classification.cross_validation import CrossValidated
from selftaught.tasks.classification.localiser import Localiser
from selftaught.tasks.classification.localiser_fitting import cross_validated_localiser
from selftaught.tasks.classification.repeated_shots import are_repeats
from selftaught.tasks.classification.single_label import classifier_fitter
from selftaught.tasks.multiclass.predictor import MulticlassPredictor
from selftaught.tasks.training_data import Effort, Fitted, TrainingData

BRIGHTNESS_LABELS, CLEARLY_LOWER = 600, 0.8
WEIGHTS, OFFSETS = (0.25, 0.5, 1, 2, 4), np.linspace(-4, 4, 9)  # of the localiser's log-odds


def fit(data: TrainingData, effort: Effort) -> Fitted:
    """Fit and cross-validate the classifier, with a localiser if there are marks."""
    train, seed = data.train, data.params.seed
    fitter = classifier_fitter(data, effort)
    if effort is Effort.THOROUGH:
        probe = data.repeats.in_training
        head = None
        trained = fitter.train(seed, probe if are_repeats(probe) else None)
    else:  # only marks need the folds, and then the labels alone fill them
        head = fitter.fit()
        if len(train.marks):
            trained = replace(fitter, semi_supervised=None).train(seed)
        else:
            trained = CrossValidated(head, np.empty(0, int), np.empty(0))
    localiser = None
    if len(train.marks):
        localiser, levels = cross_validated_localiser(data, effort)
        trained = with_marks(trained, train.labels, localiser, levels, otherwise=head)
    predictor = MulticlassPredictor(train.classes, trained.head, localiser)
    return Fitted(predictor, trained.held_out, trained.probabilities)


def with_marks(
    trained: CrossValidated,
    labels: Integers,
    localiser: Localiser,
    left_out: Floats,
    otherwise: Softmax | None = None,
) -> CrossValidated:
    """Extend the head with the localiser's levels, of which `left_out` (images, classes) are the
    cross-validated ones.

    They get a weight only if the left-out labels show clearly that they help. If not, the localiser
    only shows where, and `otherwise` may replace the head.
    """
    head = trained.head
    levels, truth = left_out[trained.held_out], labels[trained.held_out]
    scores = np.log(trained.probabilities + 1e-9)
    is_known = ~np.isnan(levels)

    def blended(weight: float, offset: float) -> Floats:
        return np.asarray(scores + weight * np.where(is_known, levels + offset, 0))

    def losses(choice: tuple[float, float]) -> Floats:
        """Return Brier scores, which one very wrong answer cannot dominate."""
        logits = blended(*choice)
        shares = softmax_rows(fit_inverse_temperature(logits, truth) * logits)
        return np.asarray(np.square(shares - one_hot(truth, shares.shape[1])).sum(axis=1))

    weight = offset = 0.0
    if len(truth) > 1:
        best = min(((w, o) for w in WEIGHTS for o in OFFSETS), key=lambda c: losses(c).sum())
        gains = losses((0, 0)) - losses(best)
        if gains.mean() > 2 * gains.std() / len(gains) ** 0.5:
            weight, offset = best
    factor = 1.0
    if weight:
        factor = fit_inverse_temperature(blended(weight, offset), truth)
    elif otherwise:
        head = otherwise
    level_weights = weight * localiser.has_learned
    W = np.hstack([head.W, np.diag(level_weights)], dtype=np.float32)
    b = (head.b + level_weights * offset).astype(np.float32)
    probabilities = softmax_rows(factor * blended(weight, offset))
    return replace(trained, head=Softmax(W, b).times(factor), probabilities=probabilities)


def features_for(store: FeatureStore, train: LabeledSet) -> FeatureStore:
    """Return the store, with brightness features if it has patch features and they predict left-out
    labels clearly better so."""
    if not (isinstance(store.encoder.source, PatchSource) and len(train.classes) > 1):
        return store
    some = train.subset(Rows(np.arange(len(train))).sample(BRIGHTNESS_LABELS, 0).read())
    bright = store.with_brightness(Brightness.fit(store.images.pixels[some.rows].read()))

    def error(candidate: FeatureStore) -> float:
        solution, _ = linear_probe(
            candidate.of(some.rows), some.labels, RidgeTrainer(len(train.classes), 3e-4)
        )
        misses = solution.leave_out_scores(some.groups) / INVERSE_TEMPERATURE - solution.targets
        return float(class_weights(some.labels) @ np.square(misses).sum(axis=1))

    return bright if error(bright) < CLEARLY_LOWER * error(store) else store
