"""Balanced accuracy on real sets: the settings that `init` chooses against the peer's."""

from collections import defaultdict
from copy import copy
from dataclasses import replace

import numpy as np

from benchmarks.measure import table
from benchmarks.real_sets import real_sets
from selftaught.evaluation.baselines import baselines
from selftaught.evaluation.label_efficiency import TrainTestFeatures
from selftaught.features.token_source import SHARES

COUNTS, DRAWS = (1, 5, 20, None), 5
PEER, OURS = "The peer", "Ours, with invariance too"


def methods(run, quick):
    """Each gives the score from the labels at some places. If `quick`, the peer gets our int8
    class tokens, which spares PyTorch and moves its scores by half a point at most."""

    def on_labels_alone(features):
        task = TrainTestFeatures(
            features(run.train.rows), run.train.labels, features(run.test.rows), None
        )
        return lambda places: run.score(task.predictions(run.trainer, places))

    def class_tokens(side):
        """Ours, back on the peer's scale."""
        balance, width = run.store.encoder.embedding, run.store.encoder.source.class_token_width
        tokens = run.store.of(side.rows)[:, :width] / (SHARES[0] ** 0.5 * balance.scale)
        return tokens + balance.mean[:width]

    in_int8 = [class_tokens(side) for side in (run.train, run.test)]
    without_invariance = copy(run)
    without_invariance.store = replace(run.store, nuisance=None)
    beside = baselines(run.store, run.untrained_store)
    return {
        PEER: lambda places: run.peer_score(places, in_int8 if quick else None),
        "The class token, our classifier": on_labels_alone(beside["backbone"]),
        "With an untrained autoencoder": on_labels_alone(beside["untrained"]),
        "With the trained one": on_labels_alone(run.store.of),
        "With self-training": without_invariance.our_score,
        OURS: run.our_score,
    }


def over_draws(run, score):
    draws = [[run.random_labels(n, draw) for draw in range(DRAWS if n else 1)] for n in COUNTS]
    return np.array([np.mean(list(map(score, each))) for each in draws])


def main(scratch, sets, kept, quick):
    runs, scores = real_sets(sets, kept), defaultdict(list)
    for run in runs:
        for name, score in methods(run, quick).items():
            scores[name].append(over_draws(run, score))
    if not quick:
        on_pixels = real_sets(sets, kept, "--backbone", "none")
        scores["Ours with `--backbone none`"] = [
            over_draws(run, run.our_score) for run in on_pixels
        ]
    header = [str(count or "all") for count in COUNTS]
    means = {name: np.mean(each, axis=0) for name, each in scores.items()}
    means["Our lead"] = means[OURS] - means[PEER]
    table(
        ("Labels a class", *header), ([n, *(f"{x:.1f}" for x in row)] for n, row in means.items())
    )
    pairs = zip(runs, scores[PEER], scores[OURS], strict=True)
    table(
        ("The peer → ours", *header),
        (
            [run.name, *(f"{a:.1f} → {b:.1f}" for a, b in zip(*two, strict=True))]
            for run, *two in pairs
        ),
    )
