import gzip
import os
import re
import struct
from pathlib import Path

import numpy as np
import pytest

from selftaught.autoencoder.objective import Objective
from selftaught.autoencoder.training import Settings
from selftaught.collection.collect import Collector
from selftaught.labels.resolve import Resolver
from selftaught.labels.table import parse_table
from selftaught.project.params import Params
from selftaught.readers.source import open_source
from selftaught.workflow.split import split_images

QUICK = {"hidden_size": 25, "warmup_steps": 60, "max_iter": 10}
PILE = {"labeled_classes": None, "unlabeled_classes": None, "split_method": "by_content"}


def idx_bytes(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def save_idx(path, array):
    content = idx_bytes(np.asarray(array, np.uint8))
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def collect(source, unlabeled=None, size=None, color=False, **options):
    """What the first stage stores: the images, and their collector."""
    sources = [open_source(source, with_labels=True, exclude=options.pop("exclude", ()))]
    sources += [open_source(unlabeled, with_labels=False)] if unlabeled else []
    collector = Collector(sources, size, color, **options)
    return np.concatenate(list(collector.blocks())), collector


def read(source, **options):
    """Images in file order, and their labels as text, which is empty where there is none."""
    images, collector = collect(source, **options)
    catalog = collector.catalog()
    return images[catalog.rows].squeeze(), np.append(catalog.classes, "")[catalog.labels].tolist()


def split(collector, table="", memory=None, **params):
    """What the second stage makes of them, with `table` as the text of data/labels.csv."""
    resolver = Resolver(collector.catalog(), collector.ids)
    rows = parse_table(Path("labels.csv"), table).rows(resolver.catalog.classes.tolist())
    return split_images(resolver, rows, memory or {}, Params(**params))


def stages_run(project, *command, **options):
    output = project.run("dvc", *(command or ["repro"]), **options).stdout
    return tuple(re.findall(r"Running stage '(\w+)'", output))


def training_settings(rho=0.1, beta=3.0, linear=False, **changes):
    defaults = QUICK | {"tolerance": 1e-3, "seed": 0}
    return Settings(Objective(rho, beta, 3e-3, linear), **defaults | changes)


def missing(what):
    """Skip a test that needs something from outside, but never in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def assert_refused(result, *words):
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    assert all(word in result.stderr for word in words), result.stderr
