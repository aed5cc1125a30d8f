"""Train the classifier on the features of the labeled images. heads/softmax.py has its J."""

import numpy as np

from selftaught.config import paths
from selftaught.config.params import Params
from selftaught.inference.model import save_model
from selftaught.inference.training import trained_model
from selftaught.pipeline.classifier import load_training_set, model_view, report_fit
from selftaught.pipeline.examining import load_material
from selftaught.pipeline.stage import run_stage
from selftaught.tasks import task_for


def main(params: Params) -> None:
    task = task_for(params)  # in the exercise, one label an image
    train = load_training_set(task, params)
    lesson = task.lesson(load_material(params), train)  # the features A, and the labels T
    # P = softmax(A Wᵀ + b), at the W and b that minimise J = −Σ T ∘ log P / m + λ/2 ‖W‖²
    model, fitted = trained_model(
        task, lesson, model_view(train, params), np.load(paths.TRAINING_KEYS)
    )
    save_model(paths.MODEL, model)

    report_fit(fitted)  # its cross-validation


if __name__ == "__main__":
    run_stage(main)
