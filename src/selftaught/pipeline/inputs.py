"""From unlabeled images to the autoencoder's inputs."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from selftaught.backbone.dinov2 import quantized
from selftaught.backbone.network import Backbone
from selftaught.backbone.tokens import MARGIN
from selftaught.backbone.weights import load_weights
from selftaught.compute.blocks import Rows
from selftaught.config.params import Params
from selftaught.features.inputs import Inputs
from selftaught.features.interface import FeatureSource
from selftaught.features.pixel_sources import Patches, WholeImages
from selftaught.features.preprocessing import fit_preprocessing
from selftaught.features.tokens import Tokens


def new_source(params: Params, cache: Path | None) -> FeatureSource:
    if not params.backbone:
        return Patches(params.patch_size) if params.patch_size else WholeImages()
    arrays = quantized(load_weights(params.backbone)) | {"margin": np.array(MARGIN)}
    if params.several_labels and params.detail:  # halfway, a token best tells small shapes apart
        arrays["first_tap"] = np.array(0.5)
    return Tokens.of(Backbone(arrays, cache))


def fit_inputs(images: Rows, tiles: Rows, params: Params, cache: Path | None = None) -> Inputs:
    """`tiles` are the same images, with each large one cut up at its own scale."""
    source = new_source(params, cache)
    inputs = Inputs(*source.draw(images, tiles, params.patch_count, params.seed))
    preprocessing = fit_preprocessing(
        inputs.rows, params.preprocessing, params.retained_variance, params.whitening_epsilon
    )
    return replace(inputs, preprocessing=preprocessing)
