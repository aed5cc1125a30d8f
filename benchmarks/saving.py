"""From a click on the page to its acknowledged save, with few marks and with many."""

import numpy as np

from benchmarks.measure import table, timed
from selftaught.core import paths
from tests.support.drawn import save_folders
from tests.support.project import Project, ask_page, labelling_page

IMAGES, CLICKS = 1000, 40
QUICK = {"hidden_size": 25, "warmup_steps": 20, "max_iter": 0, "patch_count": 2000}


def main(scratch):
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(IMAGES, 32, 32), dtype=np.uint8)
    pile = save_folders(scratch / "pile", images, [""] * IMAGES)
    rows = []
    for count in (10_000, 100_000):
        given = "--source", pile, "--several-labels", "--backbone", "none"
        project = Project.create(scratch / str(count), *given, **QUICK)
        marks = (f"{n % IMAGES:05}.png,cell,{n // IMAGES / 4},5,0,0\n" for n in range(count))
        (project / paths.MARKS).write_text("file,label,x,y,width,height\n" + "".join(marks))
        project.run("dvc", "repro", "extract_features")
        with labelling_page(project) as (address, _):
            rows.append((f"{count:,}", *_clicks(project, address)))
    table(("Marks", "Median, ms", "Slowest, ms", "Bytes logged a click"), rows)


def _clicks(project, address):
    ask_page(address, "summary")
    view = ask_page(address, "browse", at="", by="name", value="00007")
    key = view["grids"][0][0]["id"]
    old, size, seconds = (
        view["values"]["marks"][key],
        (project / paths.LABEL_LOG).stat().st_size,
        [],
    )
    for click in range(CLICKS):
        new = old | {"marks": [*old["marks"], ["cell", click / 2, 9, 0, 0]]}
        change = {"sheet": "marks", "key": key, "old": old, "new": new}
        took, answer = timed(ask_page, address, "save", id=str(click), changes=[change])
        if not answer["made"]:
            raise RuntimeError(f"The click was not saved: {answer['refused']}")
        old = new
        seconds.append(took)
    logged = ((project / paths.LABEL_LOG).stat().st_size - size) / CLICKS
    return f"{1000 * np.median(seconds):.0f}", f"{1000 * max(seconds):.0f}", f"{logged:.0f}"
