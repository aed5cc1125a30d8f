"""What the autoencoder is trained on and how: samples of the unlabeled images, their preprocessing,
and the training settings."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.core.blocks import LOCAL, Rows, Workers
from selftaught.core.params import Params
from selftaught.features.backbone.dinov2 import quantized
from selftaught.features.backbone.network import Backbone, training_provider
from selftaught.features.backbone.token_grid import MARGIN
from selftaught.features.backbone.weights import load_weights
from selftaught.features.pixel_sources import PatchSource, WholeImageSource
from selftaught.features.sources import FeatureSource
from selftaught.features.token_source import TokenSource
from selftaught.method.autoencoder import Objective
from selftaught.method.autoencoder_training import TrainingSettings
from selftaught.method.preprocessing import Preprocessing, fit_preprocessing


@dataclass(frozen=True)
class AutoencoderInputs:
    """The samples that a source drew (images, pixel patches or tokens), and their preprocessing."""

    source: FeatureSource
    samples: Rows
    preprocessing: Preprocessing = field(default_factory=Preprocessing)

    @property
    def rows(self) -> Rows:
        """The preprocessed inputs X (samples, inputs), computed as they are read."""
        return self.samples.through(partial(_compose, self.preprocessing, self.source.flatten))

    @property
    def need_linear_decoder(self) -> bool:
        """True if the inputs leave [0, 1], which a sigmoid decoder cannot reach."""
        return not self.source.is_whole or self.preprocessing.mean is not None

    def arrays(self) -> dict[str, Array]:
        """Return the arrays to store. The source and whole images are stored once, elsewhere."""
        pieces = {} if self.source.is_whole else {"samples": self.samples.read()}
        return self.preprocessing.arrays() | pieces

    @classmethod
    def from_arrays(
        cls, arrays: dict[str, Array], source: FeatureSource, images: Rows
    ) -> "AutoencoderInputs":
        """Restore what `arrays` stored. `images` are the samples of a source of whole images."""
        samples = images if source.is_whole else Rows(arrays["samples"])
        return cls(source, samples, Preprocessing.from_arrays(arrays))


def _compose(
    preprocessing: Preprocessing, flatten: Callable[[Array], Floats], samples: Array
) -> Floats:
    return preprocessing(flatten(samples))


def new_source(params: Params, cache: Path | None) -> FeatureSource:
    """Return the unfitted feature source that the parameters ask for."""
    if not params.backbone:
        return PatchSource(params.patch_size) if params.patch_size else WholeImageSource()
    margin = 0 if params.outline else MARGIN  # its filters see across the seams
    arrays = quantized(load_weights(params.backbone)) | {"margin": np.array(margin)}
    if params.several_labels and params.detail:  # halfway, a token best tells small shapes apart
        arrays["first_tap"] = np.array(0.5)
    if params.max_tokens:
        arrays["max_tokens"] = np.array(params.max_tokens)
    return TokenSource.of(Backbone(arrays, cache, training_provider()))


def fit_inputs(
    images: Rows, tiles: Rows, params: Params, cache: Path | None = None, workers: Workers = LOCAL
) -> AutoencoderInputs:
    """Draw the autoencoder's inputs from the unlabeled images, and fit their preprocessing.

    `tiles` are the same images, with each large one cut up at its own scale.
    """
    source = new_source(params, cache)
    drawn = source.draw(images, tiles, params.patch_count, params.seed, workers)
    inputs = AutoencoderInputs(*drawn)
    preprocessing = fit_preprocessing(
        inputs.rows, params.preprocessing, params.retained_variance, params.whitening_epsilon
    )
    return replace(inputs, preprocessing=preprocessing)


def training_settings(
    params: Params, linear_decoder: bool, objective: type[Objective] = Objective
) -> TrainingSettings:
    """Return how to train the autoencoder. Each constant of the objective is the parameter of its
    name."""
    values = dict(params, linear_decoder=linear_decoder)
    return TrainingSettings(
        objective(**{field.name: values[field.name] for field in fields(objective)}),
        hidden_size=params.hidden_size,
        warmup_steps=params.warmup_steps,
        max_iter=params.max_iter,
        tolerance=params.tolerance,
        seed=params.seed,
    )
