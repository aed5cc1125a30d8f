import gzip
import struct

import numpy as np

from selftaught.autoencoder.objective import Objective
from selftaught.autoencoder.training import Settings
from selftaught.data.collect import Collector
from selftaught.readers.source import open_source

QUICK = {"hidden_size": 25, "warmup_steps": 60, "max_iter": 10}


def idx_bytes(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def save_idx(path, array):
    content = idx_bytes(np.asarray(array, np.uint8))
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def collect(source, unlabeled=None, size=None, color=False):
    """What the first stage stores: the images, their catalog and the skipped files."""
    others = open_source(unlabeled, with_labels=False) if unlabeled else []
    collector = Collector(open_source(source, with_labels=True), others, size, color)
    return np.concatenate(list(collector.blocks())), collector.catalog(), collector.skipped


def read(source, **options):
    """Images and their labels as text, which is empty where there is none."""
    images, catalog, _ = collect(source, **options)
    return images.squeeze(), np.append(catalog.classes, "")[catalog.labels].tolist()


def training_settings(rho=0.1, beta=3.0, linear=False, **changes):
    defaults = QUICK | {"tolerance": 1e-3, "seed": 0}
    return Settings(Objective(rho, beta, 3e-3, linear), **defaults | changes)


def assert_refused(result, *words):
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    assert all(word in result.stderr for word in words), result.stderr
