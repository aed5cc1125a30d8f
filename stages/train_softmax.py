"""Train the classifier on the features, cross-validate it, and write the model file."""

from dataclasses import replace

from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.core.errors import UserError
from selftaught.core.storage import load_arrays, save_arrays
from selftaught.dataset.sets import LabeledSet
from selftaught.inference.model import Model, save_model
from selftaught.pipeline.classifier import features_for, fit_familiarity
from selftaught.pipeline.inspection import inspection_classes
from selftaught.pipeline.outputs import load_look_alikes, load_pool, load_source, load_store
from selftaught.pipeline.stage import run_stage, stored_images
from selftaught.pipeline.training import lacking, train_head
from selftaught.pixels.digit import has_dark_background
from selftaught.pixels.packing import as_squares
from selftaught.pixels.view import View


def main(params: Params) -> None:
    train = LabeledSet(**load_arrays(paths.TRAIN))
    if lack := lacking(train, params):
        raise UserError(
            f"The features are ready, but a model {lack}.\n"
            f"Run `selftaught label`, or add rows of file,label to {paths.LABELS}. "
            "Then run `dvc repro` again."
        )
    store, pool = features_for(load_store(load_source(), paths.LEARNED), train), load_pool()
    trained = train_head(store, pool, train, load_look_alikes(store, pool), params)

    # Prepared as digits, images that are not like MNIST's would be cropped and inverted.
    sample = as_squares(stored_images(train.rows).sample(100, params.seed).read())
    prepare = params.prepare if has_dark_background(sample.mean(axis=3)).all() else "none"
    view = replace(View.from_arrays(load_arrays(paths.VIEW)), prepare=prepare)
    model = Model(train.classes, view, store.encoder, trained.head, trained.mapper)
    if params.normal is None:
        model = replace(model, familiarity=fit_familiarity(store, pool, train.rows, params))
    else:  # oddness does that job
        model = replace(model, classes=inspection_classes(train))
    save_model(paths.MODEL, replace(model, labels_digest=train.digest(store.images.ids)))
    save_arrays(
        paths.HELD_OUT, {"places": trained.held_out, "probabilities": trained.probabilities}
    )


if __name__ == "__main__":
    run_stage(main)
