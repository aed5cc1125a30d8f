"""From a new mark to the page's next guesses, on many drawn washers.

They use the backbone's first block alone, as `backbone_memory` does.
"""

import numpy as np

from benchmarks.backbone_memory import save_first_block
from benchmarks.measure import table, timed
from selftaught.core import paths
from tests.support.project import Project, ask_page, labelling_page
from tests.support.washers import save_washers

IMAGES, MARKED, ROUNDS = 10_000, 200, 8
DEFECTS = "hole", "scratch", "stain"


def main(scratch):
    save_first_block(scratch)
    places = save_washers(scratch / "pile", [[DEFECTS[seed % 3]] for seed in range(IMAGES)])
    given = "--source", scratch / "pile", "--several-labels", "--backbone", scratch
    project = Project.create(scratch / "project", *given, test_fraction=0)
    project.run("dvc", "repro", "extract_features")
    rows = ["file,label,x,y,width,height"]
    rows += [
        f"{file},{name},{x},{y},0,0" for file in places for name, (x, y) in places[file].items()
    ]

    def wait(address, count):
        (project / paths.MARKS).write_text("\n".join([*rows[: 1 + count], ""]))
        seconds, view = timed(ask_page, address, "label", at=str(count))
        if not any(card["found"] for card in view["grids"][0]):
            raise RuntimeError("The page has learned nothing from the marks.")
        return seconds

    with labelling_page(project) as (address, _):
        first, *others = (wait(address, MARKED + turn) for turn in range(1 + ROUNDS))
    cells = (f"{seconds:.2f}" for seconds in (first, np.median(others), max(others)))
    table(("The first guesses, s", "After a mark", "At most"), [cells])
