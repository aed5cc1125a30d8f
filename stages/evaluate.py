"""Classify the test images, and count how many are right. evaluation/metrics.py has the formula."""

from selftaught.core.params import Params
from selftaught.pipeline.evaluating import TrainedRun
from selftaught.project.stages.reporting import report_results
from selftaught.project.stages.running import run_stage


def main(params: Params) -> None:
    run = TrainedRun.load(params)  # the trained model, and the test images
    # Each image's likeliest class, by softmax(A Wᵀ + b), against its label.
    figures = run.figures()  # the accuracy, with its interval

    report_results(run, figures)  # with baselines and pictures


if __name__ == "__main__":
    run_stage(main)
