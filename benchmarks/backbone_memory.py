"""Each stage's memory on 20,000 colour pictures of 224 pixels. Needs 14 GB of disk.

The backbone is the real one cut down to its first block: its tokens have their true size, and
come in minutes.
"""

import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image

from benchmarks.measure import stage_usage, table
from selftaught.core import paths
from selftaught.features.backbone.weights import CONFIG, DEFAULT, TENSORS, load_weights
from tests.support.drawn import SOURCES
from tests.support.project import Project

IMAGES, LABELS = 20_000, 500


def save_first_block(scratch):
    load_weights(DEFAULT)
    config = json.loads(Path(hf_hub_download(DEFAULT, CONFIG, local_files_only=True)).read_text())
    (scratch / CONFIG).write_text(json.dumps(config | {"num_hidden_layers": 1}))
    (scratch / TENSORS).symlink_to(hf_hub_download(DEFAULT, TENSORS, local_files_only=True))


def main(scratch):
    save_first_block(scratch)
    (scratch / "pile").mkdir()
    photos, rng = (
        [Image.open(path) for path in sorted(SOURCES.glob("photos/*.png"))],
        np.random.default_rng(0),
    )
    for number in range(IMAGES):
        photo = photos[number % len(photos)]
        corners = rng.integers(np.array(photo.size) - 224, size=(3, 2)).tolist()
        bands = [photo.crop((x, y, x + 224, y + 224)) for x, y in corners]
        Image.merge("RGB", bands).save(scratch / f"pile/{number}.jpg")
    project = Project.create(
        scratch / "project", "--source", scratch / "pile", "--backbone", scratch
    )
    rows = (f"{number}.jpg,{number % len(photos)}\n" for number in range(LABELS))
    (project / paths.LABELS).write_text("".join(["file,label\n", *rows]))
    used = stage_usage(project).items()
    table(("Stage", "Peak MB"), ((name, f"{max(u.resident_mb, u.own_mb):.0f}") for name, u in used))
