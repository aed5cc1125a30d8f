"""From unlabeled images to the autoencoder's inputs."""

from dataclasses import replace
from pathlib import Path

from selftaught.core.blocks import Rows
from selftaught.features.inputs import Inputs
from selftaught.features.preprocessing import fit_preprocessing
from selftaught.features.sources import new_source
from selftaught.project.params import Params


def fit_inputs(images: Rows, tiles: Rows, params: Params, cache: Path | None = None) -> Inputs:
    """`tiles` are the same images, with each large one cut up at its own scale."""
    source = new_source(params.backbone, params.patch_size, cache)
    inputs = Inputs(*source.draw(images, tiles, params.patch_count, params.seed))
    preprocessing = fit_preprocessing(
        inputs.rows, params.preprocessing, params.retained_variance, params.whitening_epsilon
    )
    return replace(inputs, preprocessing=preprocessing)
