"""What a model takes from the earlier stages besides features, and what its fit hands on."""

from dataclasses import replace

from selftaught.core import paths
from selftaught.core.params import Params
from selftaught.core.storage import save_arrays
from selftaught.dataset.sets import LabeledSet
from selftaught.io.images.digit import has_dark_background
from selftaught.io.images.packing import as_squares
from selftaught.io.images.view import View
from selftaught.pipeline.outputs import Outputs
from selftaught.tasks.training_data import Fitted


def model_view(outputs: Outputs, train: LabeledSet, params: Params) -> View:
    """Return how the model will see new images.

    They are prepared as digits only if the training images are like MNIST's. Others would be
    cropped and inverted.
    """
    sample = as_squares(outputs.load_pixels(train.rows).sample(100, params.seed).read())
    prepare = params.prepare if has_dark_background(sample.mean(axis=3)).all() else "none"
    return replace(View.from_arrays(outputs.load_arrays(paths.VIEW)), prepare=prepare)


def report_fit(outputs: Outputs, fitted: Fitted) -> None:
    """Store a fit's cross-validation, and print its notes."""
    held_out = {"places": fitted.held_out, "probabilities": fitted.probabilities}
    save_arrays(outputs / paths.HELD_OUT, held_out)
    for note in fitted.notes:
        print(note)
