"""Inspection and counting through every interface, on a usual pile of drawn pictures and on ten
times as many. The backbone is the real one, and no new picture is in its cache."""

import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

from benchmarks.measure import table, timed
from selftaught import load_model
from selftaught.core import paths
from selftaught.core.storage import save_csv
from tests.support.beads import tray
from tests.support.project import Project, ask_page, labelling_page
from tests.support.washers import washer

SIZES, SIDE, CLIENTS = (20, 200), 448, 4
CLICKED = 4  # one picture in so many


class Washers:
    options = "--normal", "good"

    def draw(self, folder, count, first):
        for seed in range(first, first + count):
            is_bad = first > 0 and seed % 5 == 0
            (own := folder / ("bad" if is_bad else "good")).mkdir(parents=True, exist_ok=True)
            washer(seed, ["hole"] * is_bad)[0].resize((SIDE, SIDE)).save(own / f"{seed}.png")
        return ()

    def relabel(self, project):
        save_csv(project / paths.LABELS, ("file", "label"), [("good/0.png", "stain")])


class Beads:
    options = ("--count",)

    def draw(self, folder, count, first):
        folder.mkdir()
        rows = []
        for seed in range(first, first + count):
            picture, marks = tray(seed, {"amber": 10 + seed % 20, "blue": seed % 7})
            picture.save(folder / f"{seed}.png")
            if first or seed % CLICKED == 0:
                rows += [(f"{seed}.png", name, x * SIDE, y * SIDE, 0, 0) for name, x, y in marks]
        marks = folder.with_suffix(".csv")
        save_csv(marks, ("file", "label", "x", "y", "width", "height"), rows)
        return "--labels", marks

    def relabel(self, project):
        *kept, _ = (project / paths.MARKS).read_text().splitlines(keepends=True)
        (project / paths.MARKS).write_text("".join(kept))
        project.run("selftaught", "labels", "forget")  # the row was meant to go


def served(project, files, clients):
    with project.start("selftaught", "serve", "--port", 0, "--record", "record.csv") as server:
        try:
            address = server.stdout.readline().split()[3].rstrip(".")
            with ThreadPoolExecutor(clients) as pool:
                answers = pool.map(lambda file: urlopen(address, file.read_bytes()).read(), files)
                return timed(list, answers)[0]
        finally:
            server.terminate()


def watched(project, files, folder):
    """From the first of a burst of frames to the row of the last."""
    (camera := folder / "camera").mkdir()
    record = folder / "watched" / "record.csv"
    command = "selftaught", "sort", camera, "--into", record.parent, "--watch"
    with project.start(*command, output=subprocess.DEVNULL, XDG_STATE_HOME=str(folder)) as watch:

        def wait_for(rows):
            while not record.exists() or len(record.read_bytes().splitlines()) <= rows:
                if watch.poll() is not None:
                    raise RuntimeError(f"{command} ended.")
                time.sleep(0.02)

        try:
            wait_for(0)
            return timed(lambda: ([shutil.copy(f, camera) for f in files], wait_for(len(files))))[0]
        finally:
            watch.terminate()


def seconds(kind, folder, count):
    folder.mkdir()
    pile, new, project = folder / "pile", folder / "new", Project(folder / "project")
    labels, new_labels = kind.draw(pile, count, 0), kind.draw(new, count, count)
    files, model = sorted(new.rglob("*.png")), project / paths.MODEL

    def command(*words):
        return timed(project.run, *words)[0]

    yield "`init`", timed(Project.create, project.root, "--source", pile, *labels, *kind.options)[0]
    yield "A cold `dvc repro`", command("dvc", "repro")
    kind.relabel(project)
    yield "After a label change", command("dvc", "repro")
    yield "`report`", command("selftaught", "report")
    with labelling_page(project) as (address, _):
        yield "The page's first batch", timed(ask_page, address, "label", at="first")[0]
        yield "Its next", timed(ask_page, address, "label", at="next")[0]
    yield "`predict`", command("selftaught", "predict", new)
    yield "`predict --maps`", command("selftaught", "predict", new, "--maps", folder / "maps")
    yield "`test`", command("selftaught", "test", new, *new_labels)
    yield "Python, a list", timed(lambda: load_model(model).predict(files))[0]
    yield "Python, one by one", timed(lambda: list(map(load_model(model).predict, zip(files))))[0]
    yield "`serve`, one client", served(project, files, 1)
    yield f"`serve`, {CLIENTS} clients", served(project, files, CLIENTS)
    if isinstance(kind, Washers):
        yield "`sort`", command("selftaught", "sort", new, "--into", folder / "sorted")
        yield "`sort --watch`", watched(project, files, folder)


def main(scratch, quick):
    columns = {
        f"{name}, {count}": dict(seconds(kind, scratch / f"{name}{count}", count))
        for name, kind in (("Inspection", Washers()), ("Counting", Beads()))
        for count in SIZES[: 1 if quick else None]
    }
    steps = next(iter(columns.values()))
    cells = ([f"{c[step]:.1f}" if step in c else "" for c in columns.values()] for step in steps)
    table(("Seconds", *columns), ((step, *row) for step, row in zip(steps, cells, strict=True)))
