"""Train the classifier on the features, cross-validate it, and write the model file."""

from dataclasses import replace

from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.errors import UserError
from selftaught.core.storage import load_arrays, save_arrays
from selftaught.dataset.sets import LabeledSet
from selftaught.inference.model import save_model
from selftaught.inference.training import trained_model
from selftaught.pipeline.examining import load_material
from selftaught.pipeline.stage import run_stage, stored_images
from selftaught.pixels.digit import has_dark_background
from selftaught.pixels.packing import as_squares
from selftaught.pixels.view import View
from selftaught.tasks import task_for


def main(params: Params) -> None:
    task, train = task_for(params), LabeledSet(**load_arrays(paths.TRAIN))
    if lack := task.lacking(train, params):
        raise UserError(
            f"The features are ready, but a model {lack}.\n"
            f"Run `selftaught label`, or add rows of file,label to {paths.LABELS}. "
            "Then run `dvc repro` again."
        )
    # Prepared as digits, images that are not like MNIST's would be cropped and inverted.
    sample = as_squares(stored_images(train.rows).sample(100, params.seed).read())
    prepare = params.prepare if has_dark_background(sample.mean(axis=3)).all() else "none"
    view = replace(View.from_arrays(load_arrays(paths.VIEW)), prepare=prepare)

    model, fitted = trained_model(task, task.lesson(load_material(params), train), view)
    save_model(paths.MODEL, model)
    save_arrays(paths.HELD_OUT, {"places": fitted.held_out, "probabilities": fitted.probabilities})
    for note in fitted.notes:
        print(note)


if __name__ == "__main__":
    run_stage(main)
