"""Classify the test images, and count how many are right. evaluation/metrics.py has the formula."""

from selftaught.config.params import Params
from selftaught.pipeline.examining import Examination
from selftaught.pipeline.reporting import report_results
from selftaught.pipeline.stage import run_stage


def main(params: Params) -> None:
    examination = Examination.load(params)  # the trained model, and the test images
    # Each image's likeliest class, by softmax(A Wᵀ + b), against its label.
    figures = examination.figures()  # the accuracy, with its interval

    report_results(examination, figures)  # with baselines and pictures


if __name__ == "__main__":
    run_stage(main)
