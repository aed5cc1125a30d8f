"""Count error at other fields and magnifications, and how often a picture is unfamiliar."""

import csv
import shutil
import warnings

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.measure import table
from selftaught import load_model
from selftaught.core.storage import save_csv
from tests.support.project import Project

CLICKED, SIDE = 5, 4  # pictures that teach, and test pictures along the mosaic
# The mosaic's magnification, and the pieces along it.
VIEWS = {
    "Plain": (1, 4),
    "¼ field": (1, 8),
    "4× field": (1, 2),
    "16× field": (1, 1),
    "½ magnification": (0.5, 2),
    "0.7×": (0.7, 2),
    "1.4×": (1.4, 6),
    "2×": (2, 8),
    "Finer camera": (2, 4),
}
BLUR = 1 / 150  # σ, as a share of a picture's side


def scenes(folder, side):
    """The pictures' files, each with a label and a middle for each thing."""
    with open(folder / "truth.csv") as truth, open(folder / "boxes.csv") as boxes:
        found = {row["file"]: [] for row in csv.DictReader(truth) if row["set"] == side}
        for row in csv.DictReader(boxes):
            x, y, width, height = (float(row[name]) for name in ("x", "y", "width", "height"))
            found.get(row["file"], []).append((row["label"], x + width / 2, y + height / 2))
    return [(folder / "images" / file, things) for file, things in found.items()]


def spread(items, count):
    return [items[index * len(items) // count] for index in range(min(count, len(items)))]


def trained(clicked, folder):
    (source := folder / "source").mkdir(parents=True)
    for file, _ in clicked:
        shutil.copy(file, source)
    rows = ((file.name, *thing) for file, things in clicked for thing in things)
    save_csv(folder / "clicks.csv", ("file", "label", "x", "y"), rows)
    given = "--source", source, "--labels", folder / "clicks.csv", "--count"
    project = Project.create(folder / "project", *given)
    project.run("dvc", "repro")
    return load_model(project / "data/models/model.npz")


def count_error(model, tested, magnification, pieces):
    """Lay the pictures side by side, resize that, and cut it into pieces. Each find counts for the
    picture that it lies on, so that every view is judged on the same things."""
    pictures = [Image.open(file).convert("RGB") for file, _ in tested]
    width, height = pictures[0].size
    mosaic = Image.new("RGB", (SIDE * width, SIDE * height))
    for picture, (row, column) in zip(pictures, np.ndindex(SIDE, SIDE), strict=True):
        mosaic.paste(picture.resize((width, height)), (column * width, row * height))
    across, down = (round(magnification * length / pieces) for length in mosaic.size)
    mosaic = mosaic.resize((pieces * across, pieces * down), Image.Resampling.BICUBIC)
    corners = [(column * across, row * down) for row, column in np.ndindex(pieces, pieces)]
    answers = model.details([mosaic.crop((x, y, x + across, y + down)) for x, y in corners])

    classes = model.classes.tolist()
    errors = np.array([[-sum(t[0] == name for t in own) for name in classes] for _, own in tested])
    total = -errors.sum()
    for (left, top), answer in zip(corners, answers, strict=True):
        for label, _, x, y in answer.found:
            row, column = SIDE * (top + y) // mosaic.height, SIDE * (left + x) // mosaic.width
            errors[SIDE * row + column, classes.index(label)] += 1
    return 100 * np.abs(errors).sum() / total


def flagged(model, pictures):
    return f"{sum(answer.unfamiliar for answer in model.details(pictures))} of {len(pictures)}"


def main(scratch, things, quick):
    folders = [things / name for name in ("fat", "pears", "blood")]
    errors, flags = [], []
    for folder in folders[:1] if quick else folders:
        model = trained(spread(scenes(folder, "train"), CLICKED), scratch / folder.name)
        tested = scenes(folder, "test")
        plain = [Image.open(file).convert("RGB") for file, _ in spread(tested, 40)]
        blurred = [each.filter(ImageFilter.GaussianBlur(BLUR * each.width)) for each in plain[:20]]
        others = (spread(scenes(other, "test"), 10) for other in folders if other != folder)
        stray = [file for own in others for file, _ in own]
        with warnings.catch_warnings(action="ignore"):  # of each rescaled picture
            own = (count_error(model, spread(tested, SIDE**2), *view) for view in VIEWS.values())
            errors.append((folder.name, *(f"{error:.0f}" for error in own)))
            flags.append((folder.name, *(flagged(model, each) for each in (plain, blurred, stray))))
    print("\nCount error, in per cent.")
    table(("", *VIEWS), errors)
    print("\nPictures that are unfamiliar.")
    table(("", "Ordinary", "Blurred", "From the other sets"), flags)
