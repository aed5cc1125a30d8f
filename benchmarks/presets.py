"""The accuracy of the presets `edges`, `patches` and `handwriting`, and of more landmarks."""

from itertools import chain, product

from benchmarks.contest import DRAWS, HEADER, SEEDS, Run, preset_row
from benchmarks.measure import table
from tests.support.drawn import MNIST, fashion_folder
from tests.support.project import Project

MANY_LABELS = {"landmarks": 4000, "softmax_weight_decay": 1e-6, "softmax_max_iter": 60}


def exercise_rows(scratch):
    for preset in ("edges", "patches"):
        project, every, ten = Project.create(scratch / preset, "--preset", preset), [], {}
        for seed in range(SEEDS):
            run = Run(project, seed)
            contest = run.learned()
            every.append(contest.plain())
            ten |= {d: contest.plain(run.draw(10, d)) for d in range(seed, DRAWS, SEEDS)}
        yield preset_row(f"`{preset}`", None, every)
        yield preset_row(f"`{preset}`", 10, [ten[draw] for draw in range(DRAWS)])


def handwriting_rows(scratch, draws):
    project, scores = Project.create(scratch / "handwriting", "--preset", "handwriting"), {}
    for seed in range(SEEDS):
        run = Run(project, seed)
        contest = run.learned()
        scores[None, seed] = contest.plain()
        for count, draw in product((1, 10, 100), range(seed, draws, SEEDS)):
            scores[count, draw] = contest.spread(run.draw(count, draw))
    for count in (1, 10, 100, None):
        each = [scores[count, draw] for draw in range(draws if count else SEEDS)]
        yield preset_row("`handwriting`", count, each)


def many_label_rows(scratch):
    for name, source in (("MNIST", MNIST), ("Fashion-MNIST", fashion_folder())):
        settings = MANY_LABELS | {"source": str(source)}
        project = Project.create(scratch / name, "--preset", "few-labels", **settings)
        scores = [Run(project, seed).learned().plain() for seed in range(SEEDS)]
        yield preset_row(f"`few-labels` with 4,000 landmarks, {name}", None, scores)


def main(scratch, quick=False):
    handwriting = handwriting_rows(scratch, SEEDS if quick else DRAWS)
    table(HEADER, chain(handwriting, exercise_rows(scratch), many_label_rows(scratch)))
