"""The accuracy of the presets `edges` and `patches`."""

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


def main(scratch):
    table(HEADER, exercise_rows(scratch))
