"""Count error and F1 from a few clicked images, beside two peers. It needs scikit-image."""

from dataclasses import replace
from itertools import starmap

import numpy as np
from PIL import Image

from benchmarks import counting_peers
from benchmarks.contest import Run
from benchmarks.measure import table
from benchmarks.real_sets import kept_project
from benchmarks.tabled_sets import TabledSet
from selftaught.core.storage import save_csv
from selftaught.evaluation.detection import matches, middles, reach_of
from selftaught.tasks import task_for
from selftaught.tasks.detection_tally import marks_by_image
from selftaught.tasks.predictor import stored_answers
from selftaught.tasks.training_data import Effort, TrainingData

CLICKED, DRAWS, OVERLOOKED = (5, 20), 3, 0.1
BOX = "x", "y", "width", "height"
HEADER = "", "Clicked images", "Always the mean", "Ours", "Ours, a tenth overlooked"
HEADER += ("Random forest", "Blobs")


class ClickedSet(TabledSet):
    """On the training side, each box has become a click anywhere in its middle third."""

    def __init__(self, folder, kept):
        self.folder, self.name, rng = folder, folder.name, np.random.default_rng(0)
        tested = {row["file"] for row in self.rows_of("truth.csv") if row["set"] == "test"}

        def mark(row):
            box = np.array([float(row[name]) for name in BOX])
            click = box[:2] + rng.uniform(1 / 3, 2 / 3, 2) * box[2:]
            return row["file"], row["label"], *(box if row["file"] in tested else (*click, 0, 0))

        kept.mkdir(parents=True, exist_ok=True)
        marks = kept / f"{self.name}-clicks.csv"
        save_csv(marks, ("file", "label", *BOX), map(mark, self.rows_of("boxes.csv")))
        given = "--source", folder / "images", "--labels", folder / "truth.csv", "--labels", marks
        self.project = kept_project(kept, f"counted-{self.name}", *given, "--count")
        Run.__init__(self, self.project, seed=0)
        self.plain = self.feature_data()

    def marks(self, side, label):
        """For each image, in its pixels."""
        sizes = (Image.open(file).size * 2 for file in self.files(side))
        return [own * size for own, size in zip(marks_by_image(side, label), sizes, strict=True)]

    def found(self, train, feature_data):
        """For each class, each test image's points."""
        predictor = (
            task_for(self.params)
            .fit(TrainingData(feature_data, train, feature_data.store), Effort.THOROUGH)
            .predictor
        )
        sizes = [Image.open(file).size[::-1] for file in self.files(self.test)]
        answers = stored_answers(predictor, feature_data.store, self.test.rows, sizes)
        return [
            [
                np.reshape([f[2:] for f in a.found if f.label == name], (-1, 2)) + 0.5
                for a in answers
            ]
            for name in train.classes
        ]


def scores(found, marks, counts=None):
    """The count error and F1, in per cent. A place must lie near the middle of its box."""
    reach, true = reach_of(marks, np.inf), np.array(list(map(len, marks)))
    clicks = (np.pad(middles(own), [(0, 0), (0, 2)]) for own in marks)
    right = sum(np.sum(matches(*pair, reach) >= 0) for pair in zip(found, clicks, strict=True))
    said = np.array(list(map(len, found)))
    error = np.abs((said if counts is None else counts) - true).sum() / true.sum()
    return 100 * error, 200 * right / (said.sum() + true.sum())


def drawn_scores(run, count, draw):
    """For each class, those of each column."""
    train = run.train.subset(run.drawn(np.arange(len(run.train)), count, draw))
    is_seen = np.random.default_rng(draw).random(len(train.marks)) >= OVERLOOKED
    careless = replace(train, marks=train.marks[is_seen])
    has = [list(map(len, marks_by_image(careless, n))) for n in range(len(train.classes))]
    careless = replace(careless, states=(np.array(has).T > 0).astype(np.int8))
    files = run.files(train), run.files(run.test)
    tried = (train, run.plain), (careless, run.plain)
    for label, ours in enumerate(zip(*starmap(run.found, tried), strict=True)):
        clicks, marks = list(map(middles, run.marks(train, label))), run.marks(run.test, label)
        nowhere, mean = [np.empty((0, 2))] * len(marks), np.mean(list(map(len, clicks)))
        yield [
            scores(nowhere, marks, mean),
            *(scores(found, marks) for found in ours),
            scores(nowhere, marks, counting_peers.forest_counts(*files, clicks, draw)),
            scores(counting_peers.blobs(*files, clicks), marks),
        ]


def main(scratch, things, kept, quick):
    def rows():
        for folder in sorted(path.parent for path in things.glob("*/boxes.csv")):
            run = ClickedSet(folder, kept)
            for count in CLICKED:
                draws = [list(drawn_scores(run, count, n)) for n in range(1 if quick else DRAWS)]
                for name, own in zip(run.train.classes, np.mean(draws, axis=0), strict=True):
                    cells = (f"{error:.0f}" + f"; {f1:.0f}" * bool(f1) for error, f1 in own)
                    yield f"{run.name}: {name}", count, *cells

    print("\nCount error; F1, in per cent.")
    table(HEADER, rows())
