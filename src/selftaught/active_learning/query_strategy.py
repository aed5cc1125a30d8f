"""The query strategy of active learning: which images to label next.

A batch mixes three rules. Uncertainty sampling takes the smallest margins. Where one class
dominates the labels, diversity sampling takes the images farthest from all labeled ones. The rest
are typical members of k-means clusters that have no label yet."""

from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.blocks import Rows
from selftaught.method.neighbours import k_means, nearest

MOST_POINTS, MOST_KNOWN = 5000, 300  # so that a batch comes within a second
SHORTLIST = 8  # images that are considered for each one that is chosen

TYPICAL = "typical of a group that has no label"
UNCERTAIN = "the classifier is torn"
UNLIKE = "unlike the labeled images"


class Candidates(NamedTuple):
    """Some images, as features (images, features) and as unit points (images, components)."""

    features: Floats
    points: Floats


def next_batch(
    pile: Candidates,
    is_open: Array,
    known: Candidates,
    labels: Integers,
    margins: Floats | None,
    count: int,
    seed: int,
) -> dict[int, str]:
    """Choose up to `count` images, and return their indices in the `pile`, each with its reason.

    `is_open` (pile,) marks those that may be chosen. The `known` images have the `labels` (known,).
    `margins` (pile, classes) are the classifier's, if there is one yet.
    """
    is_open = is_open.copy()
    count = min(count, int(is_open.sum()))
    seed += len(labels)
    chosen: dict[int, str] = {}

    def take(indices: Integers, reason: str) -> None:
        room = count - len(chosen)
        chosen.update(dict.fromkeys(indices[:room].tolist(), reason))
        is_open[list(chosen)] = False

    def take_best(indices: Integers, ranks: Floats, wanted: int, reason: str) -> None:
        """Cluster the images with the lowest ranks, and take one from each cluster."""
        if wanted:
            shortlist = indices[np.argsort(ranks, kind="stable")[: SHORTLIST * wanted]]
            found = clusters(pile.points[shortlist], wanted, seed)
            take(shortlist[[members[0] for members in found]], reason)

    def sample_open() -> Integers:
        return Rows(np.flatnonzero(is_open)).sample(MOST_POINTS, seed).read()

    # Where one class is most of the pile, every typical image belongs to it.
    is_imbalanced = len(labels) >= 5 and np.bincount(labels).max() > len(labels) / 2
    if margins is not None and len(labels) >= 1.5 * max(5, margins.shape[1]):
        wanted = count // 2 if is_imbalanced else count - count // 6
        smallest_margins = np.abs(margins[is_open]).min(axis=1)
        take_best(np.flatnonzero(is_open), smallest_margins, wanted, UNCERTAIN)
    if is_imbalanced and len(chosen) < count:
        indices = sample_open()
        labeled = Rows(known.features).sample(4 * MOST_KNOWN, seed).read()
        distances = nearest(pile.features[indices], labeled, 1)[0][:, 0]
        take_best(indices, -distances, count - len(chosen), UNLIKE)
    if len(chosen) < count:
        indices = sample_open()
        covered = np.vstack([known.points, pile.points[list(chosen)]])
        covered = Rows(covered).sample(MOST_KNOWN, seed).read()
        # With a cluster for each covered image and each one still wanted, enough have no label.
        n_clusters = len(covered) + count - len(chosen)
        found = clusters(pile.points[indices], n_clusters, seed, covered)
        take(indices[[members[0] for members in found]], TYPICAL)
    take(np.random.default_rng(seed).permutation(np.flatnonzero(is_open)), "drawn at random")
    return chosen


def clusters(points: Floats, count: int, seed: int, known: Floats | None = None) -> list[Integers]:
    """Cluster `points` (images, components) by k-means, and return each cluster's indices.

    The largest comes first, and its members run from the centre outward. A cluster that holds one
    of the `known` points is left out."""
    centres, assignments = k_means(points, count, seed)
    squared_distances = np.square(points - centres[assignments]).sum(axis=1)
    sizes = np.bincount(assignments, minlength=len(centres))
    found = np.split(np.lexsort((squared_distances, assignments)), sizes.cumsum()[:-1])
    if known is not None and len(known):
        sizes[nearest(known, centres, 1)[1]] = 0
    return [found[cluster] for cluster in np.argsort(-sizes, kind="stable") if sizes[cluster]]
