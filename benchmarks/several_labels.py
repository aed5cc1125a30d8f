"""Mean average precision with several labels an image, from labels alone and with clicks."""

from dataclasses import replace

import numpy as np
from PIL import Image

from benchmarks.measure import table
from benchmarks.tabled_sets import tabled_sets
from selftaught.tasks.multilabel.evaluation import mean_average_precision

LABELED, CLICKED, DRAWS = (30, 100, None), (10, 30), 3


def clicked(run, train, overlooked, draw):
    """Anywhere in the middle half of each box. A class whose every box is overlooked is absent."""
    rng, classes, marks = np.random.default_rng(draw), train.classes.tolist(), []
    files = {file.name: (place, file) for place, file in enumerate(run.files(train))}
    states = np.zeros_like(train.states)
    for row in run.rows_of("boxes.csv"):
        if row["file"] in files and rng.random() >= overlooked:
            (place, file), label = files[row["file"]], classes.index(row["label"])
            x, y, width, height = (float(row[name]) for name in ("x", "y", "width", "height"))
            click = (x, y) + rng.uniform(0.25, 0.75, 2) * (width, height)
            marks.append((train.rows[place], label, *click / Image.open(file).size, 0, 0))
            states[place, label] = 1
    return replace(train, states=states, marks=np.array(sorted(marks)))


def score(run, count, draws, overlooked=None):
    def once(draw):
        train = run.train.subset(run.drawn(np.arange(len(run.train)), count, draw))
        _, answers = run.trained(
            train if overlooked is None else clicked(run, train, overlooked, draw)
        )
        return mean_average_precision(np.array([a.probabilities for a in answers]), run.test.states)

    return f"{100 * np.mean(list(map(once, range(draws if count else 1)))):.1f}"


def main(scratch, tagged, kept, quick):
    def rows(draws):
        for run in tabled_sets(tagged, kept, "--several-labels"):
            yield run.name, LABELED, " / ".join(score(run, count, draws) for count in LABELED)
            for share in (0, 0.2) if (run.folder / "boxes.csv").exists() else ():
                scores = " / ".join(score(run, count, draws, share) for count in CLICKED)
                yield f"{run.name}, clicks with {share:.0%} overlooked", CLICKED, scores

    table(("", "Labeled images", "Mean average precision"), rows(1 if quick else DRAWS))
