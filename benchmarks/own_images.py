"""Pictures instead of arrays: photographed digits, and reading many files."""

import csv

import numpy as np

from benchmarks.measure import table, timed
from tests.support.drawn import (
    idx_arrays,
    photograph_digit,
    save_folders,
)
from tests.support.project import Project, stage_command

DIGITS = 2000
PILLOW_LOOP = """
import sys, pathlib, numpy, PIL.Image
files = sorted(pathlib.Path(sys.argv[1]).rglob("*.png"))
numpy.stack([numpy.asarray(PIL.Image.open(file)) for file in files])
"""


def photographed_digits(scratch, project):
    images, labels = (part[:DIGITS] for part in idx_arrays(side="t10k"))
    np.save(scratch / "originals.npy", images)
    (scratch / "photos").mkdir()
    rng = np.random.default_rng(0)
    for number, image in enumerate(images):
        photograph_digit(image, rng).save(scratch / "photos" / f"{number:04}.jpg")
    for name in ("originals.npy", "photos"):
        rows = csv.DictReader(
            project.run("selftaught", "predict", scratch / name).stdout.split("\n")
        )
        yield name, f"{100 * np.mean([int(row['label']) for row in rows] == labels):.2f}"


def main(scratch):
    project = Project.create(scratch / "digits", "--preset", "few-labels")
    project.stages(last="train_softmax")
    table((f"{DIGITS:,} test digits", "Accuracy"), photographed_digits(scratch, project))

    pictures = save_folders(scratch / "pictures", *idx_arrays())
    project.set(source=str(pictures))
    commands = {
        "`fetch_mnist` on 60,000 PNG files": stage_command("fetch_mnist"),
        "The same again, from its cache": stage_command("fetch_mnist"),
        "A Pillow loop over them": ("python", "-c", PILLOW_LOOP, pictures),
        "`predict` on one photograph": ("selftaught", "predict", scratch / "photos/0000.jpg"),
    }
    times = (f"{timed(project.run, *command)[0]:.2f}" for command in commands.values())
    table(("As a process", "Seconds"), zip(commands, times, strict=True))
