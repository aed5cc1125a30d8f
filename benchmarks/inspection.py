"""Inspection on real parts: from good ones alone, and from a few labels."""

from dataclasses import replace

import numpy as np
from PIL import Image
from scipy.ndimage import binary_dilation

from benchmarks.measure import table
from benchmarks.tabled_sets import tabled_sets
from selftaught.core.blocks import Rows
from selftaught.evaluation.statistics import auroc
from selftaught.io.images.packing import PATCH_SIDE
from selftaught.tasks.anomaly.task import TASK
from selftaught.tasks.task import Predictions

FEW_GOOD, COUNTS, DRAWS = 25, (1, 5, 20), 3
TESTED = 50  # good and bad test images, in the runs from few labels
LEARNED_FROM = {"juice": 100}  # good parts. The other sets give all that they have


def is_bad(run, side):
    return side.classes[side.labels] != run.params.normal


def from_good_parts(run, count=None, draw=0):
    """Nothing else is in the pile."""
    places = run.drawn(np.flatnonzero(~is_bad(run, run.train)), count, draw)
    classes = np.array([run.params.normal])
    train = replace(run.train.subset(places), labels=0 * places, classes=classes)
    return run.trained(train, pile=train.rows)


def some_tested(run, good, bad):
    """At most so many good and bad test images."""
    flags = is_bad(run, run.test)
    sides = (np.flatnonzero(~flags), good), (np.flatnonzero(flags), bad or len(flags))
    return run.test.subset(np.union1d(*(Rows(own).sample(count, 0).read() for own, count in sides)))


def oddness(answers):
    return np.array([answer.oddness for answer in answers])


def peaks_on_defects(run, answers):
    """The share of the maps whose peak is within one patch of the mask."""
    hits = []
    for answer, file in zip(answers, run.files(run.test), strict=True):
        path, (found,) = run.folder / "masks" / f"{file.stem}.png", answer.found
        if path.exists() and (mask := np.asarray(Image.open(path).convert("L")) > 127).any():
            scale = len(mask) / answer.size[0]
            near = binary_dilation(mask, iterations=int(PATCH_SIDE * scale))
            hits.append(near[int(found.y * scale), int(found.x * mask.shape[1] / answer.size[1])])
    return np.mean(hits) if hits else None


def named(run, count, draw):
    """Balanced accuracy of the whole model, with the rest of the training side as its pile."""
    labels = run.train.labels
    places = [run.drawn(np.flatnonzero(labels == label), count, draw) for label in set(labels)]
    trial = Predictions(*run.trained(run.train.subset(np.sort(np.concatenate(places)))), run.test)
    return TASK.evaluate(trial).figures["balanced_accuracy"]


def percent(shares):
    return f"{100 * np.mean(shares):.1f}"


def from_good(run):
    """The table's row, and whether each good test part was rejected."""
    bad, (_, answers) = is_bad(run, run.test), from_good_parts(run, LEARNED_FROM.get(run.name))
    is_rejected = np.array([answer.label != run.params.normal for answer in answers])
    levels, hits = oddness(answers), peaks_on_defects(run, answers)
    at_five = levels[bad] <= np.quantile(levels[~bad], 0.95)
    row = [run.name, percent(auroc(levels, bad)), percent(~is_rejected[bad]), percent(at_five)]
    row += [f"{is_rejected[~bad].sum()} of {np.sum(~bad)}", percent(hits) if hits else ""]
    return row, is_rejected[~bad]


def from_few(run, draws):
    """As `anomaly_peer --quick` does, and with a few labels of each defect."""
    run.test = some_tested(run, TESTED, TESTED)
    row = [percent(auroc(oddness(from_good_parts(run, FEW_GOOD)[1]), is_bad(run, run.test)))]
    if not (draws and is_bad(run, run.train).any()):
        return [*row, ""]
    scores = ([named(run, count, draw) for draw in range(draws)] for count in COUNTS)
    return [*row, " / ".join(map(percent, scores))]


def main(scratch, parts, kept, quick):
    header = "", "AUROC", "Missed", "Missed at 5% false alarms", "False alarms", "Peak on defect"
    header += f"AUROC from {FEW_GOOD} good parts", f"Balanced accuracy at {COUNTS}"
    columns = len(header) - quick
    rows, alarms = [], []
    for run in tabled_sets(parts, kept, "--normal", "good"):
        row, own = from_good(run)
        rows.append(row + from_few(run, 0 if quick else DRAWS))
        alarms += own.tolist()
    table(header[:columns], (row[:columns] for row in rows))
    print(f"\nFalse alarms, pooled: {percent(alarms)}% of {len(alarms):,} good test images")
