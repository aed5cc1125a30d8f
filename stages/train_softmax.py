"""Train the classifier on the features, cross-validate it, and write the model file."""

from dataclasses import replace

from selftaught.core.errors import UserError, listing, warn
from selftaught.core.storage import load_arrays, save_arrays
from selftaught.images.digit import has_dark_background
from selftaught.images.view import View
from selftaught.labels.sets import LabeledSet
from selftaught.model import Model, save_model
from selftaught.project import paths
from selftaught.project.outputs import load_pool, load_source, load_store
from selftaught.project.params import Params
from selftaught.project.stage import run_stage, stored_images
from selftaught.workflow.classifier import fit_familiarity, learner_for


def main(params: Params) -> None:
    train = LabeledSet(**load_arrays(paths.TRAIN))
    if len(train.classes) < 2:
        raise UserError(
            "The features are ready, but a classifier needs labels of two classes or more, and "
            f"there are {f'only those of {listing(train.classes)}' if train else 'none'}.\n"
            f"Run `selftaught label`, or add rows of file,label to {paths.LABELS}. "
            "Then run `dvc repro` again."
        )
    store, pool = load_store(load_source(), paths.LEARNED), load_pool()
    trained = learner_for(store, pool, train.rows, train.labels, params).train(params.seed)

    sample = stored_images(train.rows).sample(100, params.seed)
    if params.prepare == "digit" and not has_dark_background(sample.read().mean(axis=3)).all():
        warn("prepare: is digit, but these images are not like MNIST's. Set it to none.")
    view = replace(View.from_arrays(load_arrays(paths.VIEW)), prepare=params.prepare)
    familiarity = fit_familiarity(store, pool, params)
    save_model(paths.MODEL, Model(train.classes, view, store.encoder, trained.softmax, familiarity))
    save_arrays(
        paths.HELD_OUT, {"places": trained.held_out, "probabilities": trained.probabilities}
    )


if __name__ == "__main__":
    run_stage(main)
