"""Inspection on real parts: from good ones alone, from a pile, and from a few labels."""

from dataclasses import replace

import numpy as np
from PIL import Image
from scipy.ndimage import binary_dilation

from benchmarks.measure import table
from benchmarks.tabled_sets import tabled_sets
from selftaught.compute.blocks import Rows
from selftaught.compute.statistics import auroc
from selftaught.pixels.packing import CELL
from selftaught.tasks.inspection.task import TASK
from selftaught.tasks.task import Trial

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


def oddness(answers):
    return np.array([answer.oddness for answer in answers])


def peaks_on_defects(run, answers):
    """The share of the maps whose peak is within one patch of the mask."""
    hits = []
    for answer, file in zip(answers, run.files(run.test), strict=True):
        path, (found,) = run.folder / "masks" / f"{file.stem}.png", answer.found
        if path.exists() and (mask := np.asarray(Image.open(path).convert("L")) > 127).any():
            scale = len(mask) / answer.size[0]
            near = binary_dilation(mask, iterations=int(CELL * scale))
            hits.append(near[int(found.y * scale), int(found.x * mask.shape[1] / answer.size[1])])
    return np.mean(hits) if hits else None


def named(run, count, draw):
    """Balanced accuracy of the whole model, with the rest of the training side as its pile."""
    labels = run.train.labels
    places = [run.drawn(np.flatnonzero(labels == label), count, draw) for label in set(labels)]
    trial = Trial(*run.trained(run.train.part(np.sort(np.concatenate(places)))), run.test)
    return TASK.judge(trial).figures["balanced_accuracy"]


def more_like_this(run):
    """Of a defect's first ten from other groups, the share in its class."""
    train, parts = run.train, run.store.encoder.named(run.store.of(run.train.rows))
    X = np.hstack([parts["whole"], parts["spot"]])
    asked = np.flatnonzero(is_bad(run, train))
    cosines = np.where(train.groups[asked, None] == train.groups, -np.inf, X[asked] @ X.T)
    return np.mean(train.labels[np.argsort(-cosines)[:, :10]] == train.labels[asked, None])


def figures(run, draws):
    bad, (_, answers) = is_bad(run, run.test), from_good_parts(run)
    alarms = np.array([answer.label != run.params.normal for answer in answers])[~bad]
    hits, whole = peaks_on_defects(run, answers), auroc(oddness(answers), bad)
    in_pile = auroc(run.store.encoder.spotter.oddness_in(run.store.of(run.test.rows)), bad)
    run.test = some_tested(run, GOOD_TESTED, None)
    few = [
        auroc(oddness(from_good_parts(run, FEW_GOOD, d)[1]), is_bad(run, run.test))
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
