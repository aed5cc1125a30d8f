"""Naming a defect: by its spot as a whole, and by its oddest places one at a time."""

from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.heads.calibration import sharpness
from selftaught.heads.ridge import RidgeTrainer
from selftaught.heads.softmax import Softmax
from selftaught.tasks.inspection.predictor import NEVER, likest

TAUGHT_BY_DEFECT, TAUGHT_BY_GOOD = 3, 8  # of an image's oddest places


class Labeled(NamedTuple):
    labels: Integers
    groups: Array
    normal: int


class Names(NamedTuple):
    of_places: Softmax  # each class's lead over the normal one
    of_image: Softmax  # from the features, and then the levels of those leads
    left_out: Floats  # its scores for the scanned images


def fit_names(
    X: Floats, known: Labeled, scanned: Integers, oddest: Floats, count: int, weight_decay: float
) -> Names:
    """For `count` classes, of which the last may have no label. `oddest` are the places of the
    `scanned` rows."""
    labels, groups, normal = known
    trainer, (_, places, depth) = RidgeTrainer(count, weight_decay), oddest.shape
    by_spot = trainer.solve(X, labels)

    taught = np.where(labels[scanned] == normal, TAUGHT_BY_GOOD, TAUGHT_BY_DEFECT)
    trust = (np.arange(places) < taught[:, None]).ravel().astype(float)
    by_place = trainer.solve(oddest.reshape(-1, depth), labels[scanned].repeat(places), trust)

    def scores(of_spots: Floats, of_places: Floats) -> Floats:
        leads = (of_places - of_places[:, [normal]]).reshape(len(scanned), places, count)
        return np.asarray(of_spots[scanned] + likest(leads.swapaxes(1, 2)))

    left_out = scores(by_spot.left_out(groups), by_place.left_out(groups[scanned].repeat(places)))
    fitted = scores(by_spot.head.scores(X), by_place.head.scores(by_place.X))
    things = np.array([len(set(groups[labels == label])) for label in range(count)])
    has_witness, absent = things[labels[scanned]] > 1, np.float32(NEVER) * (things == 0)
    factor = max(1, sharpness(left_out[has_witness][:, things > 0], labels[scanned][has_witness]))

    place, spot = by_place.head, by_spot.head
    W = factor * np.hstack([spot.W, np.eye(count, dtype=np.float32)])
    return Names(
        Softmax(place.W - place.W[normal], place.b - place.b[normal]),
        Softmax(W, factor * spot.b - absent),
        factor * np.where(has_witness[:, None], left_out, fitted) - absent,
    )
