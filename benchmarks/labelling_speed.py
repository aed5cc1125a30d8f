"""The labelling page on piles of shifted digits: the median time, and the longest."""

import json
import re
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np

from benchmarks.drawn import idx_arrays, save_shifted
from benchmarks.measure import table, timed
from benchmarks.project import Project, labelling_page
from selftaught.cli.presets import RIDGE
from selftaught.project import paths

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

    with labelling_page(project) as (address, process):

        def ask(name, **body):
            url, headers = (
                address.replace("/?", f"/api/{name}?"),
                {"Content-Type": "application/json"},
            )
            with urlopen(Request(url, json.dumps(body).encode(), headers)) as response:
                return json.load(response)

        saves, batches, cards = [], [], ask("batch")["cards"]
        for _ in range(ROUNDS):
            saves += [timed(ask, "mark", marks={c["id"]: [c["guess"], "train"]})[0] for c in cards]
            seconds, (_, answer) = timed(lambda: (ask("summary"), ask("batch")))
            batches, cards = [*batches, seconds], answer["cards"]
        for view in ("groups", "review", "check"):
            ask(view)
        peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
    save = f"{1000 * np.median(saves):.0f} ({1000 * max(saves):.0f})"
    return (
        f"{count:,}",
        save,
        f"{np.median(batches):.2f} ({max(batches):.2f})",
        f"{peak / 1000:.0f}",
    )


def main(scratch):
    header = "Images", "Saving a label, ms", "The next batch, s", "Peak MB"
    table(header, (page_times(scratch, count) for count in (10_000, 100_000)))
