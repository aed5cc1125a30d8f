"""The labelling page on piles of shifted digits: the median time, and the longest."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import table, timed
from selftaught.core import paths
from selftaught.pipeline.presets import RIDGE
from tests.support.drawn import idx_arrays, save_shifted
from tests.support.project import Project, ask_page, labelling_page, saving

LABELS, ROUNDS = 500, 5
# 1,408 features and ridge with self-training, as with the backbone, but quick to come by.
FEATURES = RIDGE | {"patch_size": None, "preprocessing": "none", "landmarks": 0}
FEATURES |= {"hidden_size": 1408, "warmup_steps": 10, "max_iter": 0, "unlabeled_classes": None}


def page_times(scratch, count):
    images, labels = (part[:10_000] for part in idx_arrays())
    save_shifted(source := scratch / f"{count}.npy", images, count // len(images))
    project = Project.create(scratch / str(count), "--source", source, **FEATURES)
    rows = (f"{source.name}[{number}],{labels[number]}\n" for number in range(LABELS))
    (project / paths.LABELS).write_text("".join(["file,label\n", *rows]))
    project.run("dvc", "repro", "extract_features")
    return f"{count:,}", *labelling_times(project)


def labelling_times(project):
    with labelling_page(project) as (address, process):
        ask = partial(ask_page, address)
        saves, batches, (cards,) = [], [], ask("label", at="first")["grids"]
        for turn in range(ROUNDS):
            saves += [timed(ask, "save", **saving(card, card["guess"]))[0] for card in cards]
            waits = timed(ask, "summary")[0], timed(ask, "label", at=str(turn))
            batches, (cards,) = [*batches, waits[0] + waits[1][0]], waits[1][1]["grids"]
        for view in ("groups", "review", "accuracy"):
            ask(view, at="")
        peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
    save = f"{1000 * np.median(saves):.0f} ({1000 * max(saves):.0f})"
    return (
        save,
        f"{np.median(batches):.2f} ({max(batches):.2f})",
        f"{peak / 1000:.0f}",
    )


def main(scratch):
    header = "Images", "Saving a label, ms", "The next batch, s", "Peak MB"
    table(header, (page_times(scratch, count) for count in (10_000, 100_000)))
