"""How soon a change of camera or lamp is told, and how often an unchanged stream raises it.

The streams are drawn, with replacement, from images that the model has never seen.
"""

import csv
import shutil

import numpy as np

from benchmarks.measure import table
from benchmarks.real_sets import RealSet
from benchmarks.tabled_sets import TabledSet
from selftaught.core import paths
from selftaught.core.blocks import Rows
from selftaught.inference.answers import Viewed
from selftaught.inference.model import open_model
from selftaught.io.images.decoding import decode
from selftaught.io.images.packing import repacked, unpack
from selftaught.io.images.stack import Picture

STREAMS, LENGTH, BEFORE, RUN = 100, 1000, 50, 50
MOST_IMAGES = 100  # of each other camera


def main(scratch, things, parts, kept):
    office = things / "office"
    with (office / "truth.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    for row in (row for row in rows if row["set"] == "amazon"):
        (folder := kept / "amazon-images/amazon" / row["label"]).mkdir(parents=True, exist_ok=True)
        shutil.copy(office / "images" / row["file"], folder)
    model, images, labels = _trained(RealSet(folder.parent, kept))
    changes = {}
    for camera in ("webcam", "dslr"):
        files = np.array([office / "images" / row["file"] for row in rows if row["set"] == camera])
        pictures = [Picture(str(path)) for path in Rows(files).sample(MOST_IMAGES, 0).read()]
        changes[camera] = np.concatenate([batch.images for batch in decode(pictures, model.view)])
    found = list(_rows("office", model, images, labels, changes))

    run = TabledSet(parts / "juice", kept, "--normal", "good")
    model, images, labels = _trained(run)
    good = images[run.test.classes[labels] == "good"]
    changes = {f"lamp at {share:.0%}": _dimmed(good, share) for share in (0.6, 0.95)}
    found += _rows("juice", model, good, np.zeros(len(good), int), changes)
    header = "Set", "Stream", f"Told, of {STREAMS}", "After: median", "Nine in ten"
    table(header, found)


def _trained(run):
    run.project.stages("train_softmax", "train_softmax")
    model = open_model(run.project / paths.MODEL, run.project / "data/cache")
    model.encoder.source.backbone.adds_to_cache = True
    return model, run.store.images.pixels[run.test.rows].read(), run.test.labels


def _dimmed(images, share):
    return np.stack([repacked(image, (unpack(image) * share).round()) for image in images])


def _rows(name, model, images, labels, changes):
    def signs_of(viewed):
        block = Viewed(Rows(viewed), [(1, 1)] * len(viewed))
        return np.vstack([each.signs for each in model.answer_batches([block])])

    def told_after(signs, start=0):
        words = model.drift_detector(lambda _: None).see(signs, [""] * len(signs))[start:]
        return next((count for count, word in enumerate(words, 1) if word), np.inf)

    def in_runs():
        classes = rng.choice(np.unique(labels), LENGTH // RUN)
        return np.vstack([rng.choice(usual[labels == label], RUN) for label in classes])

    usual, rng = signs_of(images), np.random.default_rng(0)
    unchanged = {"unchanged": lambda: rng.choice(usual, LENGTH)}
    unchanged |= {f"unchanged, {RUN} of a class in a row": in_runs} if labels.any() else {}
    for title, draw in unchanged.items():
        yield name, title, sum(told_after(draw()) < np.inf for _ in range(STREAMS)), "", ""
    for title, viewed in changes.items():
        signs = signs_of(viewed)
        streams = (
            np.vstack([rng.choice(usual, BEFORE), rng.choice(signs, LENGTH)])
            for _ in range(STREAMS)
        )
        delays = np.array([told_after(stream, BEFORE) for stream in streams])
        quantiles = np.quantile(delays, (0.5, 0.9), method="higher")
        told = np.sum(delays < np.inf)
        yield name, title, told, *(f"{q:.0f}" if q < np.inf else "" for q in quantiles)
