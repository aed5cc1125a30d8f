"""Inspection in the untidy situations of a real line, made from the real parts."""

import csv
from io import BytesIO

import numpy as np
from PIL import Image, ImageEnhance

from benchmarks.measure import table
from benchmarks.real_sets import kept_project
from selftaught.core import paths
from selftaught.inference.model import open_model

SMALL = {"detail": 256, "hidden_size": 64, "warmup_steps": 60, "patch_count": 5000}


def pictures(folder, side, is_good=True):
    """With the kinds of defect in turn."""
    with (folder / "truth.csv").open(newline="") as file:
        rows = [r for r in csv.DictReader(file) if r["set"] == side]
    rows = [row for row in rows if (row["label"] == "good") == is_good]
    turns = [[r["label"] for r in rows[:n]].count(row["label"]) for n, row in enumerate(rows)]
    return [Image.open(folder / "images" / rows[n]["file"]) for n in np.argsort(turns, stable=True)]


def recoloured(picture, turn):
    hue, *rest = picture.convert("HSV").split()
    return Image.merge("HSV", (hue.point(lambda h: (h + turn) % 256), *rest)).convert("RGB")


def harmless(picture, way):
    """Compressed, halved, darker or brighter."""
    if way % 4 == 0:
        picture.save(file := BytesIO(), "jpeg", quality=60)
        return Image.open(file)
    if way % 4 == 1:
        return picture.reduce(2)
    return ImageEnhance.Brightness(picture).enhance(0.8 if way % 4 == 2 else 1.15)


def situations(parts):
    """For each: the folders to learn from, and the good and the bad parts that come later."""
    bottles, juice, rough = (
        pictures(parts / n, "train") for n in ("bottles", "juice", "commutators")
    )
    broken, new = pictures(parts / "bottles", "test", False), bottles[-20:]
    yield "Three bad parts among 38 good", {"good": bottles[:35] + broken[:3]}, new, broken[-30:]
    pile = bottles[20:45] + broken[:15]
    yield (
        "15 good labels, and a pile with 15 bad in 40",
        {"good": bottles[:15], "": pile},
        new,
        broken[-27:],
    )
    yield "Two products", {"good": bottles[:45] + rough[:15]}, new + rough[-10:], broken[:30]
    wrong = [recoloured(picture, turn) for picture in juice[-10:] for turn in (75, 140)]
    yield "The wrong colour", {"good": juice[:45]}, juice[-20:], wrong
    changed = list(map(harmless, juice[-20:], range(20)))
    yield "Other sizes, compression and exposure", {"good": juice[:45]}, changed, []
    returned = {"good": bottles[:30], "broken": broken[:15]}
    yield "15 returned parts", returned, bottles[-60:], broken[-30:]
    yield "The same, without them", {"good": bottles[:30]}, bottles[-60:], broken[-30:]


def main(scratch, parts, kept):
    def row(number, situation):
        title, folders, good, bad = situation
        for label, own in folders.items():
            folder = scratch / str(number) / (f"train/{label}" if label else "unlabeled")
            folder.mkdir(parents=True)
            for place, picture in enumerate(own):
                picture.save(folder / f"{label}{place}.png", compress_level=1)
        given = "--source", scratch / str(number), "--normal", "good"
        project = kept_project(kept, f"situation-{scratch.name}-{number}", *given)
        project.set(**SMALL, split_method="by_content", test_fraction=0).stages(
            last="train_softmax"
        )
        model = open_model(project / paths.MODEL, kept / "cache")
        passed, passed_bad = (np.sum(model.predict(side) == "good") for side in (good, bad))
        return (
            title,
            f"{passed_bad} of {len(bad)}" * bool(bad),
            f"{len(good) - passed} of {len(good)}",
        )

    rows = (row(*each) for each in enumerate(situations(parts)))
    table(("", "Bad parts passed", "Good parts rejected"), rows)
