"""Train the classifier on the features, cross-validate it, and write the model file."""

import numpy as np

from selftaught.classifier.learner import Learner
from selftaught.classifier.softmax import SoftmaxTrainer
from selftaught.core.errors import warn
from selftaught.core.storage import load_arrays, save_arrays
from selftaught.data.sets import LabeledSet
from selftaught.features.encoder import Encoder
from selftaught.images.digit import has_dark_background
from selftaught.images.view import View
from selftaught.model import Model, save_model
from selftaught.project import paths
from selftaught.project.params import Params
from selftaught.project.stage import run_stage, stored_images


def main(params: Params) -> None:
    train = LabeledSet(**load_arrays(paths.TRAIN))
    features = np.asarray(np.load(paths.FEATURES, mmap_mode="r"))
    trainer = SoftmaxTrainer(
        len(train.classes), params.softmax_weight_decay, params.softmax_max_iter
    )
    learner = Learner(features, train.labels, trainer, params.seed)

    sample = stored_images(train.rows).sample(100, params.seed).read()
    if params.prepare == "digit" and not has_dark_background(sample.mean(axis=3)).all():
        warn("prepare: is digit, but these images are not like MNIST's. Set it to none.")
    height, width, channels = sample.shape[1:]
    view = View(height, width, channels, params.prepare, tuple(train.source_size))
    encoder = Encoder.from_arrays(load_arrays(paths.ENCODER))
    save_model(paths.MODEL, Model(train.classes, view, encoder, learner.fit()))

    places, probabilities = learner.cross_validate()
    save_arrays(paths.HELD_OUT, {"places": places, "probabilities": probabilities})


if __name__ == "__main__":
    run_stage(main)
