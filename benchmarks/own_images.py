"""Images that are not MNIST's, with the settings that `init --backbone none` chooses."""

import csv

import numpy as np

from benchmarks.drawn import (
    idx_arrays,
    photograph_digit,
    save_folders,
    save_parts,
    save_textures,
)
from benchmarks.measure import best_times, table, usage
from benchmarks.project import Project, stage_command

DIGITS = 2000
PILLOW_LOOP = """
import sys, pathlib, numpy, PIL.Image
files = sorted(pathlib.Path(sys.argv[1]).rglob("*.png"))
numpy.stack([numpy.asarray(PIL.Image.open(file)) for file in files])
"""


def first_run(name, data):
    sources = "--source", data / "labeled", "--unlabeled", data / "unlabeled"
    project = Project.create(data.with_name(f"{data.name}-project"), *sources, "--backbone", "none")
    used, metrics = usage(project, "dvc", "repro"), project.metrics()
    scores = (f"{100 * metrics[key]:.1f}" for key in ("accuracy", "raw_pixel_accuracy"))
    counts = (metrics[key] for key in ("n_unlabeled", "n_train", "n_test"))
    return name, *counts, *scores, f"{used.seconds:.0f}", f"{max(used[1:]):.0f}"


def tasks(scratch):
    for seed in range(3):
        save_textures(scratch / f"textures{seed}", seed)
        yield first_run(f"Textures, draw {seed}", scratch / f"textures{seed}")
    parts = scratch / "parts"
    save_parts(parts / "unlabeled", 2000, seed=0, sorted_by_class=False)
    save_parts(parts / "labeled/train", 60, seed=1, sorted_by_class=True)
    save_parts(parts / "labeled/test", 200, seed=2, sorted_by_class=True)
    yield first_run("Parts, 640×480", parts)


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
    header = "Task", "Unlabeled", "Labels", "Test", "Accuracy", "Raw pixels", "Seconds", "MB"
    table(header, tasks(scratch))

    project = Project.create(scratch / "digits", "--preset", "few-labels")
    project.stages(last="train_softmax")
    table((f"{DIGITS:,} test digits", "Accuracy"), photographed_digits(scratch, project))

    pictures = save_folders(scratch / "pictures", *idx_arrays())
    project.set(source=str(pictures))
    commands = {
        "`fetch_mnist` on 60,000 PNG files": stage_command("fetch_mnist"),
        "A Pillow loop over them": ("python", "-c", PILLOW_LOOP, pictures),
        "`predict` on one photograph": ("selftaught", "predict", scratch / "photos/0000.jpg"),
    }
    runs = (lambda command=command: project.run(*command) for command in commands.values())
    times = (f"{time:.2f}" for time in best_times(*runs, repeats=3))
    table(("As a process", "Seconds"), zip(commands, times, strict=True))
