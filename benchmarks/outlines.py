"""Outlines from five masks, or from strokes on ten images, beside a random forest on the same
filter responses and labels. Each figure is the mean of three draws of the training images."""

import csv
import shutil
import sys
from contextlib import redirect_stdout
from functools import cache
from math import prod
from time import process_time

import numpy as np
from PIL import Image
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier

import selftaught
from selftaught.core.blocks import Rows
from selftaught.core.params import Params
from selftaught.features.autoencoder_inputs import new_source, training_settings
from selftaught.features.backbone.token_grid import restored, rounded, unit_vectors
from selftaught.features.backbone.weights import DEFAULT
from selftaught.features.tiling import TiledPicture, grid_at
from selftaught.features.token_source import DEVIATION
from selftaught.method.autoencoder import hidden_layer
from selftaught.method.autoencoder_training import train
from selftaught.pipeline.presets import TOKEN_FEATURES
from selftaught.pipeline.settings import OWN_DATA
from selftaught.tasks.segmentation.examples import UNKNOWN, example_of
from selftaught.tasks.segmentation.filters import response_tiles
from selftaught.tasks.segmentation.fitting import STEPS
from selftaught.tasks.segmentation.learning import fit_segmenter
from selftaught.tasks.segmentation.pieces import pieces_of
from selftaught.tasks.segmentation.segmenter import interpolated, patch_maps
from selftaught.tasks.segmentation.truth import cores_of
from selftaught.tasks.training_data import Effort

POOL, TESTED, DRAWS = 18, 20, 3
DETAIL, WIDTH = 1024, 384  # patches of a picture, and values of a token
FOREST_PIXELS, TREES = 15_000, 50


def strokes(mask, rng, count=4, length=50):
    """`count` stretches of each value's middle lines, of up to `length` pixels."""
    painted = np.full(mask.shape, UNKNOWN, np.int16)
    for value in np.unique(mask):
        depth = ndimage.distance_transform_edt(np.pad(mask == value, 1))[1:-1, 1:-1]
        ridge = np.argwhere((depth > 0) & (ndimage.laplace(depth) < -0.7))
        for _ in range(count if len(ridge) else 0):
            gaps = np.abs(ridge - ridge[rng.integers(len(ridge))]).max(axis=1)
            near = np.argsort(gaps, kind="stable")[:length]
            painted[*ridge[near[gaps[near] <= length // 2]].T] = value
    return painted


def clicks_on(mask):
    """A map with each numbered thing's number on its deepest pixel."""
    clicks = np.zeros(mask.shape, int)
    for number, span in enumerate(ndimage.find_objects(mask), 1):
        if span:
            depth = ndimage.distance_transform_edt(np.pad(mask[span] == number, 1))[1:-1, 1:-1]
            clicks[span][np.unravel_index(depth.argmax(), depth.shape)] = number
    return clicks


class Set:
    """One set's first pictures of each side, at the scale that a fit would choose."""

    def __init__(self, folder, backbone, classes, is_numbered=False):
        with open(folder / "truth.csv") as table:
            sides = {row["file"]: row["set"] for row in csv.DictReader(table)}
        self.train = sorted(name for name in sides if sides[name] == "train")[:POOL]
        self.test = sorted(name for name in sides if sides[name] == "test")[:TESTED]
        self.folder, self.backbone = folder, backbone
        self.classes, self.is_numbered = classes, is_numbered
        self.patch = (np.median([self.mask(name).size for name in self.train]) / DETAIL) ** 0.5
        self.example = cache(self._example)

    def mask(self, name):
        return np.asarray(Image.open(self.folder / "masks" / f"{name[:-4]}.png"))

    def picture(self, name):
        pixels = np.asarray(Image.open(self.folder / "images" / name).convert("RGB"))
        return TiledPicture(self.backbone, pixels, grid_at(pixels.shape, self.patch))

    def _example(self, name, given="masks"):
        """`given` names the labels: masks, strokes or numbered masks, and perhaps clicks."""
        mask, picture = self.mask(name), self.picture(name)
        labels = mask.clip(max=self.classes).astype(np.int16)
        clicks = clicks_on(mask) if "clicks" in given else np.zeros(mask.shape, int)
        if "strokes" in given:
            labels = strokes(labels, np.random.default_rng(self.train.index(name)))
            labels += self.is_numbered & (labels > 0)
        elif "numbered" in given:
            for number, span in enumerate(ndimage.find_objects(mask), 1):
                if span:
                    labels[span] += cores_of(mask[span] == number, clicks[span])
        elif self.is_numbered:
            labels += cores_of(mask > 0, clicks)
        count, is_heeded = 1 + self.classes + self.is_numbered, np.ones(mask.shape, bool)
        example = example_of(picture.all_tokens(), picture.pixels, labels, is_heeded, count, 0)
        return example._replace(clicks=(np.argwhere(clicks) + 0.5) / mask.shape)

    def draws(self, count, given):
        for draw in range(DRAWS):
            names = np.random.default_rng(draw).permutation(self.train)[:count]
            yield [self.example(name, given) for name in names]

    def segmenter(self, examples, seed):
        groups, steps = np.arange(len(examples)), STEPS[Effort.THOROUGH]
        return fit_segmenter(examples, groups, self.classes, steps, seed)

    def units(self):
        """A function that adds the autoencoder's units to an example's tokens, with the weight of
        one tap. They are trained on the training side's patches, as for sorting."""
        tokens = np.vstack([self.example(name).tokens.reshape(-1, 2, WIDTH) for name in self.train])
        values = restored(tokens).reshape(len(tokens), -1)
        mean, scale = values.mean(axis=0), DEVIATION / (values.std(axis=0) + 1e-3)
        params = Params(**TOKEN_FEATURES | {"hidden_size": WIDTH})
        weights = train(Rows((values - mean) * scale), training_settings(params, True)).weights

        def added(example):
            shape = example.tokens.shape
            X = (restored(example.tokens).reshape(prod(shape[:2]), -1) - mean) * scale
            units = rounded(hidden_layer(X, weights.W1, weights.b1)).reshape(*shape[:2], 1, WIDTH)
            return example._replace(tokens=np.concatenate([example.tokens, units], axis=2))

        return added


def forest_for(examples, seed):
    X, _, y, weights = zip(*(each.pixels for each in examples), strict=True)
    X, y, weights = map(np.concatenate, (X, y, weights))
    rows = np.flatnonzero(y != UNKNOWN)
    if examples[0].is_complete:
        rows = np.random.default_rng(seed).choice(rows, FOREST_PIXELS, p=weights / weights.sum())
    return RandomForestClassifier(TREES, random_state=0).fit(X[rows], y[rows])


def sampled_classes(segmenter, example):
    responses, places, *_ = example.pixels
    shares = interpolated(patch_maps(unit_vectors(example.tokens), segmenter.W), places)
    return segmenter.probabilities(segmenter.network(np.hstack([responses, shares])).T).argmax(0)


def forest_labels(forest, pixels):
    labels = np.empty(pixels.shape[:2], int)
    for tile, responses in response_tiles(pixels):
        found = forest.predict(responses.reshape(len(responses), -1).T)
        labels[tile] = found.reshape(responses.shape[1:])
    return labels


def area_figures(images, count, given, with_units):
    """The IoU and the area error of each method, from a weighted sample of each image's pixels."""
    figures = []
    for seed, examples in enumerate(images.draws(count, given)):
        forest, plain = forest_for(examples, seed), images.segmenter(examples, seed)
        wider = images.segmenter(list(map(with_units, examples)), seed)
        areas = []  # by image, method, kind of area, and class
        for example in map(images.example, images.test):
            responses, _, truth, weights = example.pixels
            ours = sampled_classes(plain, example), sampled_classes(wider, with_units(example))
            areas.append([])
            for found in (forest.predict(responses), *ours):
                kinds = truth, found, found * (found == truth)
                areas[-1].append([np.bincount(k, weights, 1 + images.classes)[1:] for k in kinds])
        true, found, both = np.moveaxis(areas, 2, 0)
        iou = (both.sum(axis=0) / (true + found - both).sum(axis=0)).mean(axis=1)
        figures.append([iou, abs(found - true).sum(axis=(0, 2)) / true.sum(axis=(0, 2))])
    return [f"{100 * iou:.0f}; {100 * error:.0f}" for iou, error in np.mean(figures, axis=0).T]


def f1_of(images, classified):
    """The F1 of single things, at an IoU of a half. `classified` gives a picture's classes and
    cores."""
    right = total = 0
    for name in images.test:
        mask, found = images.mask(name), pieces_of(*classified(images.picture(name))).numbers
        both = np.zeros((int(mask.max()) + 1, found.max() + 1))
        np.add.at(both, (mask, found), 1)
        union = both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both
        right += np.sum(both[1:, 1:] > union[1:, 1:] / 2)
        total += len(np.unique(mask)) - 1 + found.max()
    return 2 * right / total


def f1_figure(images, given, by_forest=False):
    def f1(seed, examples):
        if not by_forest:
            segmenter = images.segmenter(examples, seed)
            return f1_of(images, lambda picture: segmenter(picture, picture.pixels)[:2])
        forest = forest_for(examples, seed)

        def classified(picture):
            labels = forest_labels(forest, picture.pixels)
            is_core = labels == 2  # a forest's are noisy, so only the larger ones count
            return labels.clip(max=1), pieces_of(is_core.astype(int), labels < 0).numbers > 0

        return f1_of(images, classified)

    return f"{100 * np.mean([f1(*draw) for draw in enumerate(images.draws(5, given))]):.0f}"


def speeds(images, scratch):
    """Each method's CPU seconds for a new picture of 2,000 × 1,500, at the training pictures'
    magnification. Ours are for the whole of `predict`, with the pieces and their measurements."""
    for name in images.train[:5]:
        for kind, file in ("images", name), ("masks", f"{name[:-4]}.png"):
            (scratch / kind).mkdir(exist_ok=True)
            shutil.copy(images.folder / kind / file, scratch / kind)
    with redirect_stdout(sys.stderr):
        selftaught.fit(scratch / "images", scratch / "masks", outline=True).save(scratch / "a.npz")
    model, forest = (
        selftaught.load_model(scratch / "a.npz"),
        forest_for(next(images.draws(5, "masks")), 0),
    )
    pictures = [images.picture(name).pixels for name in images.test]
    model.details(pictures[:1])  # which builds the backbone's graph
    field = np.vstack([np.hstack(pictures[n : n + 4]) for n in range(0, 16, 4)])[:1500, :2000]
    start = process_time()
    forest_labels(forest, field)
    middle = process_time()
    (answer,) = model.details([field])
    if answer.magnification != 1:
        raise RuntimeError("The field was rescaled, so the times do not compare.")
    return f"{middle - start:.1f}", f"{process_time() - middle:.1f}"


def main(scratch, things):
    source = new_source(Params(**OWN_DATA, backbone=DEFAULT, outline=True, detail=DETAIL), scratch)

    def row(*cells):
        print(f"| {' | '.join(cells)} |", flush=True)

    row("IoU; area error, %", "The forest", "selftaught", "With the autoencoder's units")
    print("|---|---|---|---|")
    for name, classes in ("cracks", 1), ("weeds", 2):
        images = Set(things / name, source.backbone, classes)
        with_units = images.units()
        row(f"{name}, strokes on ten images", *area_figures(images, 10, "strokes", with_units))
        row(f"{name}, five masks", *area_figures(images, 5, "masks", with_units))
    row("CPU seconds for 2,000 × 1,500 pixels of weeds", *speeds(images, scratch), "")

    print()
    row("F1 of single nuclei in glowing, from five images with", "The forest", "selftaught")
    print("|---|---|---|")
    nuclei = Set(things / "glowing", source.backbone, 1, is_numbered=True)
    row("numbered masks", *(f1_figure(nuclei, "numbered", each) for each in (True, False)))
    for given in "masks and clicks", "masks", "strokes and clicks", "strokes":
        row(given, "", f1_figure(nuclei, given))
