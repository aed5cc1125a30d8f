"""Inspection's time and memory on many drawn washers, and on a few huge ones.

The many use the backbone's first block alone, as `backbone_memory` does.
"""

from benchmarks.backbone_memory import save_first_block
from benchmarks.labelling_speed import labelling_times
from benchmarks.measure import stage_usage, table
from selftaught.core import paths
from selftaught.core.params import load_params
from tests.support.project import STAGES, Project
from tests.support.washers import washer

MANY, LABELED = 10_000, 500
HUGE, HUGE_SIZE = 24, (4000, 3000)


def washers_project(home, count, size, *options):
    """Every twelfth has a hole."""
    (home / "pile").mkdir(parents=True)
    rows = ["file,label"]
    for seed in range(count):
        defects = ["hole"] * (seed % 12 == 0)
        washer(seed, defects)[0].resize(size).save(home / f"pile/{seed}.jpg")
        rows += [f"{seed}.jpg,{defects[0] if defects else 'good'}"] * (seed < LABELED)
    given = "--source", home / "pile", "--normal", "good", *options
    project = Project.create(home / "project", *given)
    (project / paths.LABELS).write_text("\n".join(rows))
    return project


def main(scratch):
    save_first_block(scratch)
    many = washers_project(scratch / "many", MANY, (224, 224), "--backbone", scratch)
    projects = {MANY: many, HUGE: washers_project(scratch / "huge", HUGE, HUGE_SIZE)}

    def row(count, project):
        used = stage_usage(project).values()
        cells = (f"{u.seconds:.0f} s, {max(u.resident_mb, u.own_mb):.0f} MB" for u in used)
        return f"{count:,}", load_params(project / paths.PARAMS).detail, *cells

    table(("Images", "`detail`", *STAGES), (row(*each) for each in projects.items()))
    table(("Saving a label, ms", "The next batch, s", "Peak MB"), [labelling_times(many)])
