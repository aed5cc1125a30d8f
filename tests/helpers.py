import csv
import gzip
import io
import os
import re
import shutil
import struct
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from selftaught.cli.main import main
from selftaught.core.arrays import unit_length
from selftaught.core.params import Params
from selftaught.dataset.catalog import Collection
from selftaught.dataset.collector import Collector
from selftaught.dataset.groups import group_rows, group_table
from selftaught.dataset.sources import open_sources, view_for
from selftaught.dataset.user_rows import UserRows, split_images
from selftaught.io.annotations.label_rows import label_rows, label_table
from selftaught.method.autoencoder import Objective
from selftaught.method.autoencoder_training import TrainingSettings
from tests.support.project import ROOT, Project

QUICK = {"hidden_size": 25, "warmup_steps": 60, "max_iter": 10}
SMALL_TOKENS = {"detail": 144, "hidden_size": 32, "warmup_steps": 30, "patch_count": 3000}
PILE = {"labeled_classes": None, "unlabeled_classes": None, "split_method": "by_content"}

posix_only = pytest.mark.skipif(os.name != "posix", reason="Windows has nothing like it")
needs_sh = pytest.mark.skipif(not shutil.which("sh"), reason="its commands are written for sh")


def idx_bytes(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def save_idx(path, array):
    content = idx_bytes(np.asarray(array, np.uint8))
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def collect(source, unlabeled=None, size=None, color=False, **options):
    """What the first stage stores: the images, and their collector."""
    cache, given = (
        options.pop("cache", None),
        {"unlabeled_source": str(unlabeled)} if unlabeled else {},
    )
    params = Params(source=str(source), image_size=size, color=color, **given, **options)
    collector = Collector(open_sources(params), view_for(params), cache)
    return np.concatenate(list(collector.blocks())), collector


def read(source, **options):
    """Images in file order, and their labels as text, which is empty where there is none."""
    images, collector = collect(source, **options)
    catalog = collector.catalog()
    return images[catalog.rows].squeeze(), np.append(catalog.classes, "")[catalog.labels].tolist()


def split(collector, table="", groups="", **params):
    """What the second stage makes of them, with `table` as the text of data/labels.csv."""
    collection = Collection(collector.catalog(), collector.ids)
    rows = label_rows(label_table(Path("labels.csv"), table), collection.catalog.classes.tolist())
    return split_images(
        collection, UserRows(rows, group_rows(group_table(Path(), groups))), Params(**params)
    )


def stages_run(project, *command, **options):
    output = project.run("dvc", *(command or ["repro"]), **options).stdout
    return tuple(re.findall(r"Running stage '(\w+)'", output))


def training_settings(rho=0.1, beta=3.0, linear=False, **changes):
    defaults = QUICK | {"tolerance": 1e-3, "seed": 0}
    return TrainingSettings(Objective(rho, beta, 3e-3, linear), **defaults | changes)


def missing(what):
    """Skip a test that needs something from outside, but never in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def assert_refused(result, *words):
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    assert all(word in result.stderr for word in words), result.stderr


def search_path(first):
    """A value for PYTHONPATH."""
    return os.pathsep.join([str(first), str(ROOT / "src")])


def copy_of_repository(folder):
    """The working tree, committed to a repository of its own."""
    listed = Project(ROOT).run("git", "ls-files", "-z", "-co", "--exclude-standard").stdout
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    for command in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        Project(folder).run("git", *command)
    return Project(folder)


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def clusters(sizes, apart=6, width=40, seed=0):
    """Points of unit length, and their classes."""
    labels = np.repeat(range(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(labels), width))
    points = noise + apart * np.eye(width)[labels]
    return unit_length(points - points.mean(axis=0)).astype(np.float32), labels


def run_command(*arguments):
    """In this process, which spares the imports. Raises SystemExit with the error."""
    with patch.object(sys, "argv", ["selftaught", *map(str, arguments)]):
        main()


def with_comment(jpeg):
    """As a photo manager leaves it, with every pixel as it was."""
    return jpeg[:2] + b"\xff\xfe\x00\x0afive *s!" + jpeg[2:]
