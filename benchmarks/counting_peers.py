"""Two usual ways to count from clicks. Each sees the pictures at most SIDE pixels across."""

from functools import cache
from itertools import product

import numpy as np
from PIL import Image
from skimage import feature, filters
from sklearn.ensemble import RandomForestRegressor

from selftaught.evaluation.detection import matches, reach_of

SIDE = 160
SAMPLED, TREES = 20_000, 10  # pixels. ilastik's counting has as many trees
SPREAD = 2.5  # of a click's density, as in ilastik
CHANNELS = np.array([[1, 1, 1], [1, -1, 0], [0, 1, -1], [1, 0, -1]]) / [[3], [1], [1], [1]]
SIGMAS = 1.5, 2.5, 4, 6, 10, 16  # the middle of each range of blobs


@cache
def small(file):
    """Its pixels, and by how much it was shrunk."""
    picture = Image.open(file).convert("RGB")
    width = picture.width
    picture.thumbnail((SIDE, SIDE))
    return np.asarray(picture) / 255, width / picture.width


@cache
def responses(file):
    """Smoothed colours, edges and the Hessian's eigenvalues, at five scales."""
    found = feature.multiscale_basic_features(
        small(file)[0], sigma_max=8, channel_axis=2, workers=1
    )
    return found.reshape(-1, found.shape[2]).astype(np.float32)


def forest_counts(train, test, clicks, seed):
    """ilastik's recipe: a random forest from filter responses to a density, which is summed."""

    def density(file, points):
        pixels, factor = small(file)
        dots = np.zeros(pixels.shape[:2])
        np.add.at(
            dots,
            tuple(np.minimum(points[:, ::-1] // factor, np.subtract(dots.shape, 1)).astype(int).T),
            1,
        )
        return filters.gaussian(dots, SPREAD, mode="reflect").ravel()

    X, y = np.vstack(list(map(responses, train))), np.concatenate(list(map(density, train, clicks)))
    some = np.random.default_rng(seed).permutation(len(X))[:SAMPLED]
    forest = RandomForestRegressor(TREES, max_features="sqrt", random_state=seed)
    forest.fit(X[some], 1000 * y[some])
    return np.array([forest.predict(responses(file)).sum() / 1000 for file in test])


@cache
def candidates(file, channel, sign, sigma):
    """The x, y and strength of `blob_dog`'s blobs, the strongest first."""
    pixels, factor = small(file)
    grey, low = sign * pixels @ CHANNELS[channel], sigma / 1.3
    found = feature.blob_dog(grey, low, sigma, threshold=0.003, overlap=1)
    contrast = filters.gaussian(grey, low) - filters.gaussian(grey, 1.6 * low)
    strength = contrast[tuple(found[:, :2].astype(int).T)]
    return np.column_stack([(found[:, 1::-1] + 0.5) * factor, strength])[np.argsort(-strength)]


def blobs(train, test, clicks):
    """With the colour, sign and size that match the clicks best, and as many blobs as clicks."""
    marks, total = [np.pad(own, [(0, 0), (0, 2)]) for own in clicks], sum(map(len, clicks))
    reach = reach_of(marks, SIDE * small(train[0])[1])

    def tried(setting):
        found = [candidates(file, *setting) for file in train]
        least = -np.sort(-np.concatenate([*(own[:, 2] for own in found), [0] * (total + 1)]))[total]
        pairs = zip(found, marks, strict=True)
        right = sum(np.sum(matches(f[f[:, 2] > least], own, reach) >= 0) for f, own in pairs)
        return right, least, setting

    _, least, setting = max(map(tried, product(range(len(CHANNELS)), (1, -1), SIGMAS)))
    return [own[own[:, 2] > least, :2] for own in (candidates(file, *setting) for file in test)]
