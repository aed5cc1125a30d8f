"""Which images to label next."""

from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Array, Floats, Integers
from selftaught.core.blocks import Rows
from selftaught.method.neighbours import k_means, nearest

MOST_POINTS, MOST_KNOWN = 5000, 300  # so that a batch comes within a second
SHORTLIST = 8  # images that are considered for each one that is chosen

TYPICAL = "typical of a group that has no label"
TORN = "the classifier is torn"
UNLIKE = "unlike the labeled images"


class Candidates(NamedTuple):
    """Some images, in full and in a few components."""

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
    """Places in the `pile`, each with its reason.

    The `known` images have the `labels`. `leads` are the task's for the whole pile, if any.
    """
    is_open, chosen, points = is_open.copy(), dict[int, str](), pile.points
    count, seed = min(count, int(is_open.sum())), seed + len(labels)

    def take(places: Integers, reason: str) -> None:
        chosen.update(dict.fromkeys(places[: count - len(chosen)].tolist(), reason))
        is_open[list(chosen)] = False

    def take_best(places: Integers, ranks: Floats, wanted: int, reason: str) -> None:
        """Of those with the lowest ranks, but not many of a kind."""
        if wanted:
            shortlist = places[np.argsort(ranks, kind="stable")[: SHORTLIST * wanted]]
            take(shortlist[[group[0] for group in groups(points[shortlist], wanted, seed)]], reason)

    def sample() -> Integers:
        return Rows(np.flatnonzero(is_open)).sample(MOST_POINTS, seed).read()

    # Where one class is most of the pile, every typical image belongs to it.
    is_lopsided = len(labels) >= 5 and np.bincount(labels).max() > len(labels) / 2
    if margins is not None and len(labels) >= 1.5 * max(5, margins.shape[1]):
        wanted = count // 2 if is_lopsided else count - count // 6
        take_best(np.flatnonzero(is_open), np.abs(margins[is_open]).min(axis=1), wanted, TORN)
    if is_lopsided and len(chosen) < count:
        places, others = sample(), Rows(known.features).sample(4 * MOST_KNOWN, seed).read()
        distances = nearest(pile.features[places], others, 1)[0][:, 0]
        take_best(places, -distances, count - len(chosen), UNLIKE)
    if (
        len(chosen) < count
    ):  # with a cluster for each label and each place left, enough have no label
        places = sample()
        covered = (
            Rows(np.vstack([known.points, points[list(chosen)]])).sample(MOST_KNOWN, seed).read()
        )
        found = groups(points[places], len(covered) + count - len(chosen), seed, covered)
        take(places[[group[0] for group in found]], TYPICAL)
    take(np.random.default_rng(seed).permutation(np.flatnonzero(is_open)), "drawn at random")
    return chosen


def groups(points: Floats, count: int, seed: int, known: Floats | None = None) -> list[Integers]:
    """Clusters, the largest first, each with its members from the middle outward.
    Those that hold one of the `known` points are left out."""
    centres, members = k_means(points, count, seed)
    squares = np.square(points - centres[members]).sum(axis=1)
    sizes = np.bincount(members, minlength=len(centres))
    found = np.split(np.lexsort((squares, members)), sizes.cumsum()[:-1])
    if known is not None and len(known):
        sizes[nearest(known, centres, 1)[1]] = 0
    return [found[cluster] for cluster in np.argsort(-sizes, kind="stable") if sizes[cluster]]
