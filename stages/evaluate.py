"""Classify the test images, and count how many are right."""

import numpy as np

from selftaught.config.params import Params
from selftaught.pipeline.examining import Examination
from selftaught.pipeline.reporting import report_results
from selftaught.pipeline.stage import run_stage


def main(params: Params) -> None:
    examination, figures = Examination.load(params), {}
    if examination.tested:
        # Each test image's likeliest class, by softmax(A Wᵀ + b), and its label.
        predicted, truth = examination.tested.compared()
        figures["accuracy"] = float(np.mean(predicted == truth))

    report_results(examination, figures)  # with intervals, baselines and pictures


if __name__ == "__main__":
    run_stage(main)
