"""The accuracy of the presets `edges`, `patches` and `handwriting`."""

from itertools import chain, product

from benchmarks.contest import DRAWS, HEADER, SEEDS, Run, preset_row
from benchmarks.measure import table
from benchmarks.project import Project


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
        for count, draw in product((1, 10), range(seed, draws, SEEDS)):
            scores[count, draw] = contest.spread(run.draw(count, draw))
    for count in (1, 10):
        yield preset_row("`handwriting`", count, [scores[count, draw] for draw in range(draws)])


def main(scratch, quick=False):
    table(
        HEADER, chain(handwriting_rows(scratch, SEEDS if quick else DRAWS), exercise_rows(scratch))
    )
