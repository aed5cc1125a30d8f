"""Outlines from five masks, or from strokes on ten images, beside a random forest on the same
filter responses and labels. Each figure is the mean of three draws of the training images."""

import csv
from functools import cache
from time import process_time

import numpy as np
from PIL import Image
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier

from selftaught.features.backbone.dinov2 import quantized
from selftaught.features.backbone.network import Backbone
from selftaught.features.backbone.token_grid import MARGIN, unit_vectors
from selftaught.features.backbone.weights import DEFAULT, load_weights
from selftaught.features.tiling import TiledPicture, grid_at
from selftaught.tasks.segmentation.examples import UNKNOWN, example_of
from selftaught.tasks.segmentation.filters import filter_responses
from selftaught.tasks.segmentation.fitting import STEPS
from selftaught.tasks.segmentation.learning import fit_segmenter
from selftaught.tasks.segmentation.pieces import pieces_of
from selftaught.tasks.segmentation.segmenter import interpolated, patch_maps
from selftaught.tasks.segmentation.truth import cores_of
from selftaught.tasks.training_data import Effort

POOL, TESTED, DRAWS = 18, 20, 3
DETAIL = 1024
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

    def _example(self, name, has_strokes=False):
        mask, picture = self.mask(name), self.picture(name)
        labels = mask.clip(max=self.classes).astype(np.int16)
        if has_strokes:
            labels = strokes(labels, np.random.default_rng(self.train.index(name)))
        for number, span in enumerate(ndimage.find_objects(mask) if self.is_numbered else (), 1):
            if span:
                labels[span] += cores_of(mask[span] == number, 0 * mask[span])
        count, is_heeded = 1 + self.classes + self.is_numbered, np.ones(mask.shape, bool)
        return example_of(picture.all_tokens(), picture.pixels, labels, is_heeded, count, 0)

    def fits(self, count, has_strokes):
        """Each draw's segmenter and forest."""
        for draw in range(DRAWS):
            rng = np.random.default_rng(draw)
            examples = [self.example(n, has_strokes) for n in rng.permutation(self.train)[:count]]
            steps = STEPS[Effort.THOROUGH]
            segmenter = fit_segmenter(examples, np.arange(count), self.classes, steps, draw)
            X, _, y, weights = zip(*(each.pixels for each in examples), strict=True)
            X, y, weights = map(np.concatenate, (X, y, weights))
            rows = np.flatnonzero(y != UNKNOWN)
            if not has_strokes:
                rows = rng.choice(rows, FOREST_PIXELS, p=weights / weights.sum())
            yield segmenter, RandomForestClassifier(TREES, random_state=0).fit(X[rows], y[rows])


def area_figures(images, count, has_strokes):
    """The IoU and the area error of each method, from a weighted sample of each image's pixels."""
    figures = []
    for segmenter, forest in images.fits(count, has_strokes):
        areas = []  # by image, method, kind of area, and class
        for name in images.test:
            example = images.example(name)
            responses, places, truth, weights = example.pixels
            shares = interpolated(patch_maps(unit_vectors(example.tokens), segmenter.W), *places)
            logits = segmenter.network(np.hstack([responses, shares])) + segmenter.bias
            areas.append([])
            for found in (forest.predict(responses), logits.argmax(axis=1)):
                kinds = truth, found, found * (found == truth)
                areas[-1].append([np.bincount(k, weights, 1 + images.classes)[1:] for k in kinds])
        true, found, both = np.moveaxis(areas, 2, 0)
        iou = (both.sum(axis=0) / (true + found - both).sum(axis=0)).mean(axis=1)
        figures.append([iou, abs(found - true).sum(axis=(0, 2)) / true.sum(axis=(0, 2))])
    return [f"{100 * iou:.0f}; {100 * error:.0f}" for iou, error in np.mean(figures, axis=0).T]


def f1_figures(images):
    """Each method's F1 of single things, at an IoU of a half. Both split them by their cores."""
    figures = []
    for segmenter, forest in images.fits(5, False):
        tallies = np.zeros((2, 2))
        for name in images.test:
            mask, picture = images.mask(name), images.picture(name)
            responses = filter_responses(picture.pixels).reshape(-1, mask.size).T
            labels = forest.predict(responses).reshape(mask.shape)
            maps = (labels.clip(max=1), labels == 2), segmenter(picture, picture.pixels)[:2]
            for tally, own in zip(tallies, maps, strict=True):
                found = pieces_of(*own).numbers
                both = np.zeros((int(mask.max()) + 1, found.max() + 1))
                np.add.at(both, (mask, found), 1)
                union = both.sum(axis=0) + both.sum(axis=1, keepdims=True) - both
                right = np.sum(both[1:, 1:] > union[1:, 1:] / 2)
                tally += 2 * right, len(np.unique(mask)) - 1 + found.max()
        figures.append(tallies[:, 0] / tallies[:, 1])
    return [f"{100 * f1:.0f}" for f1 in np.mean(figures, axis=0)]


def speeds(images):
    """Each method's CPU seconds for a new picture of 2,000 × 1,500, at its full size."""
    segmenter, forest = next(images.fits(5, False))
    pixels = np.tile(images.picture(images.test[0]).pixels, (5, 5, 1))[:1500, :2000]
    start = process_time()
    part = filter_responses(pixels[:150])  # a tenth
    forest.predict(part.reshape(len(part), -1).T)
    middle = process_time()
    segmenter(TiledPicture(images.backbone, pixels, grid_at(pixels.shape, images.patch)), pixels)
    return f"{10 * (middle - start):.1f}", f"{process_time() - middle:.1f}"


def main(scratch, things):
    settings = {"margin": np.array(MARGIN), "first_tap": np.array(0.5)}
    backbone = Backbone(quantized(load_weights(DEFAULT)) | settings, scratch)

    def row(*cells):
        print(f"| {' | '.join(cells)} |", flush=True)

    row("IoU; area error, %", "The forest", "selftaught")
    print("|---|---|---|")
    for name, classes in ("cracks", 1), ("weeds", 2):
        images = Set(things / name, backbone, classes)
        row(f"{name}, strokes on ten images", *area_figures(images, 10, True))
        row(f"{name}, five masks", *area_figures(images, 5, False))
    nuclei = Set(things / "glowing", backbone, 1, is_numbered=True)
    row("glowing, five masks: F1 of single nuclei", *f1_figures(nuclei))
    row("CPU seconds for 2,000 × 1,500 pixels of weeds", *speeds(images))
