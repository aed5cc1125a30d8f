"""Train the classifier on the features of the labeled images."""

import numpy as np

from selftaught.core import paths
from selftaught.core.params import Params
from selftaught.inference.model import save_model
from selftaught.inference.training import trained_model
from selftaught.method.softmax import softmax_cost
from selftaught.pipeline.classifier import model_view, report_fit
from selftaught.pipeline.outputs import outputs
from selftaught.project.stages.classifier import load_training_set
from selftaught.project.stages.running import run_stage
from selftaught.tasks import task_for


def main(params: Params) -> None:
    task = task_for(params)  # in the exercise, one label an image
    train = load_training_set(task, params)

    # softmax_cost returns J = −Σ T ∘ log P / m + λ/2 ‖W‖² and its gradient, where
    # P = softmax(A Wᵀ + b), A are the features and T the labels. L-BFGS minimises it.
    data = task.data(outputs.load_feature_data(params, softmax_cost), train)
    view = model_view(outputs, train, params)
    model, fitted = trained_model(task, data, view, np.load(paths.TRAINING_KEYS))
    save_model(paths.MODEL, model)

    report_fit(outputs, fitted)  # its cross-validation


if __name__ == "__main__":
    run_stage(main)
