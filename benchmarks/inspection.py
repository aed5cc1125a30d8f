"""Inspection on real parts: from good ones alone, from a pile, and from a few labels."""

from dataclasses import replace

import numpy as np
from PIL import Image
from scipy.ndimage import binary_dilation

from benchmarks.measure import table
from benchmarks.tabled_sets import tabled_sets
from selftaught.compute.blocks import Rows
from selftaught.evaluation.inspection import auroc
from selftaught.evaluation.scores import balanced_accuracy
from selftaught.heads.head import answers
from selftaught.inference.answer import peak
from selftaught.pipeline.inspection import as_inspected

FEW_GOOD, COUNTS, DRAWS = 4, (1, 5, 20), 3
GOOD_TESTED = 50  # in the runs that are repeated over draws


def is_bad(run, side):
    return side.classes[side.labels] != run.params.normal


def from_good_parts(run, count=None, draw=0):
    """Nothing else is in the pile."""
    places = run.drawn(np.flatnonzero(~is_bad(run, run.train)), count, draw)
    classes = np.array([run.params.normal])
    train = replace(run.train.part(places), labels=0 * places, classes=classes)
    return run.trained(train, pile=train.rows)


def some_tested(run, good, bad):
    """At most so many good and bad test images."""
    flags = is_bad(run, run.test)
    sides = (np.flatnonzero(~flags), good), (np.flatnonzero(flags), bad or len(flags))
    return run.test.part(np.union1d(*(Rows(own).sample(count, 0).read() for own, count in sides)))


def peaks_on_defects(run, mapper):
    """The share of the maps whose peak is within one patch of the mask."""
    hits = []
    for row, file in zip(run.test.rows, run.files(run.test), strict=True):
        path, image = run.folder / "masks" / f"{file.stem}.png", run.store.images.pixels.array[row]
        if path.exists() and (mask := np.asarray(Image.open(path).convert("L")) > 127).any():
            heights = mapper.maps(run.store.encoder.local(image), image)[0]
            x, y = peak(heights, mask.shape)
            hits.append(binary_dilation(mask, iterations=len(mask) // len(heights))[y, x])
    return np.mean(hits) if hits else None


def named(run, count, draw):
    """Balanced accuracy of the whole model, with the rest of the training side as its pile."""
    labels = run.train.labels
    places = [run.drawn(np.flatnonzero(labels == label), count, draw) for label in set(labels)]
    trained, X = run.trained(train := run.train.part(np.sort(np.concatenate(places))))
    return balanced_accuracy(answers(trained.head, X), as_inspected(train, run.test)[1].labels)


def more_like_this(run):
    """Of a defect's first ten from other groups, the share in its class."""
    train, X = run.train, run.store.of(run.train.rows)[:, :-1]
    asked = np.flatnonzero(is_bad(run, train))
    cosines = np.where(train.groups[asked, None] == train.groups, -np.inf, X[asked] @ X.T)
    return np.mean(train.labels[np.argsort(-cosines)[:, :10]] == train.labels[asked, None])


def figures(run, draws):
    bad, (trained, X) = is_bad(run, run.test), from_good_parts(run)
    alarms = answers(trained.head, X)[~bad] != trained.head.normal
    hits, whole, in_pile = (
        peaks_on_defects(run, trained.mapper),
        auroc(X[:, -1], bad),
        run.store.of(run.test.rows)[:, -1],
    )
    in_pile = auroc(in_pile, bad)
    run.test = some_tested(run, GOOD_TESTED, None)
    few = [
        auroc(from_good_parts(run, FEW_GOOD, d)[1][:, -1], is_bad(run, run.test))
        for d in range(draws)
    ]
    row = [run.name, f"{100 * whole:.1f}", f"{100 * np.mean(few):.1f}"]
    row += [f"{alarms.sum()} of {len(alarms)}", f"{hits:.2f}" if hits else ""]
    if not is_bad(run, run.train).any():
        return [*row, "", "", ""]
    scores = (np.mean([named(run, count, draw) for draw in range(draws)]) for count in COUNTS)
    by_count = " / ".join(f"{100 * score:.0f}" for score in scores)
    return [*row, f"{100 * in_pile:.1f}", by_count, f"{more_like_this(run):.2f}"]


def main(scratch, parts, kept, quick):
    header = "", "AUROC, all good parts", f"{FEW_GOOD} good parts", "False alarms", "Peak on defect"
    header += "AUROC in a pile", f"Balanced accuracy at {COUNTS}", "More like this"
    runs = tabled_sets(parts, kept, "--normal", "good")
    table(header, (figures(run, 1 if quick else DRAWS) for run in runs))
