"""What a new label costs beside a cold run, on 10,000 pictures with features from pixels."""

from benchmarks.measure import table, usage
from selftaught.core import paths
from tests.support.drawn import idx_arrays, save_folders
from tests.support.project import Project

IMAGES, LABELS = 10_000, 200


def main(scratch):
    images, labels = (part[:IMAGES] for part in idx_arrays())
    rows = [f"{number:05}.png,{label}\n" for number, label in enumerate(labels)]
    pile = save_folders(scratch / "pile", images, [""] * IMAGES)
    project, times = Project.create(scratch / "project", "--source", pile), []
    for count in (LABELS, LABELS + 10):
        (project / paths.LABELS).write_text("".join(["file,label\n", *rows[:count]]))
        times.append(usage(project, "dvc", "repro").seconds)
    cells = (*(f"{time:.1f}" for time in times), f"1/{times[0] / times[1]:.1f}")
    table(("A cold run, s", "After new labels", "Ratio"), [cells])
