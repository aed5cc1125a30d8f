"""What the autoencoder learned: its filters, and its reconstructions."""

from math import ceil, sqrt
from pathlib import Path

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array, Floats
from selftaught.core.blocks import Rows
from selftaught.core.storage import atomic_path
from selftaught.dataset.sets import Pool
from selftaught.evaluation.plots.backbone_units import plot_token_reconstruction, plot_units
from selftaught.evaluation.plots.figures import figure, mosaic, show_mosaic
from selftaught.features.autoencoder_inputs import AutoencoderInputs
from selftaught.features.patches import keep_pattern
from selftaught.features.store import FeatureStore
from selftaught.features.token_source import TokenSource
from selftaught.method.autoencoder import decode, encode
from selftaught.method.autoencoder_weights import Weights

MAX_FILTERS = 1024
PICTURE_WIDTH = 900


def plot_autoencoder(
    folder: Path,
    weights: Weights,
    inputs: AutoencoderInputs,
    store: FeatureStore,
    pool: Pool,
    classifier: Floats | None,
    classes: Array,
) -> None:
    """Draw filters.png and reconstructions.png. `classifier` is the weights (classes, features) of
    the model's linear head, if it has one."""
    filters, reconstructions = folder / "filters.png", folder / "reconstructions.png"
    if isinstance(inputs.source, TokenSource):
        rows = Rows(pool.training_side).sample(5000, seed=0).read()
        plot_units(filters, inputs.source, store, rows, classifier, classes)
        plot_token_reconstruction(reconstructions, weights, inputs)
    else:
        plot_filters(filters, weights, inputs)
        plot_reconstructions(reconstructions, weights, inputs)


def as_greys(W: Floats) -> Floats:
    """Map weights (units, inputs) to greys. Each row fills [0, 1] around ½, but a dead unit stays
    grey rather than showing its noise."""
    peaks = np.abs(W).max(axis=1, keepdims=True)
    greys: Floats = 0.5 + W / (2 * peaks.clip(min=peaks.max() / 10 + 1e-30))
    return greys


def plot_filters(path: Path, weights: Weights, inputs: AutoencoderInputs) -> None:
    """Draw each row of W1, as the weights that the unit gives to pixels. Grey is zero."""
    W, _ = inputs.preprocessing.fold(weights.W1[:MAX_FILTERS], weights.b1[:MAX_FILTERS])
    shape = inputs.samples.array.shape[1:]
    if not inputs.source.is_whole:
        # Normalising comes first, and this part of it is its own transpose.
        W = W.copy()
        keep_pattern(W.reshape(len(W), -1, shape[2]).transpose(1, 2, 0), shape[2])
    columns = ceil(sqrt(2 * len(W))) if len(W) > 100 else ceil(sqrt(len(W)))
    grid = mosaic(as_greys(W).reshape(-1, *shape), columns)
    picture = Image.fromarray((255 * grid).round().astype(np.uint8))
    zoom = max(1, round(PICTURE_WIDTH / picture.width))
    picture = picture.resize(
        (picture.width * zoom, picture.height * zoom), Image.Resampling.NEAREST
    )
    with atomic_path(path) as partial:
        picture.save(partial, "PNG")


def plot_reconstructions(path: Path, weights: Weights, inputs: AutoencoderInputs) -> None:
    """Draw a few inputs above their reconstructions."""
    X = inputs.rows.sample(12, seed=0).read()
    X_hat = decode(weights, encode(weights, X), inputs.need_linear_decoder)
    both: Floats = inputs.preprocessing.invert(np.vstack([X, X_hat]))
    if not inputs.source.is_whole:
        both = 0.5 + both / 5  # they are in standard deviations
    with figure(path, 9, 2) as axes:
        show_mosaic(axes, both.reshape(-1, *inputs.samples.array.shape[1:]), len(X))
        axes.set_yticks([0.5, 1.5], ["input", "reconstruction"])
