"""A run claims nothing that its test cannot support."""

import json
import subprocess

import numpy as np
import pytest

from selftaught.core import paths
from selftaught.core.storage import csv_lines
from selftaught.evaluation.metrics import coverage_at_precision
from selftaught.evaluation.single_label import SingleLabelEvaluation
from selftaught.evaluation.summary import Summary
from selftaught.project import history
from selftaught.tasks.answer import Answer, Found
from selftaught.tasks.counting.evaluation import CountEvaluation
from selftaught.tasks.counting.task import TASK as COUNTING
from selftaught.tasks.detection_tally import DetectionTally
from selftaught.tasks.leakage import LeakageEstimate
from selftaught.tasks.multiclass.task import TASK as ONE_LABEL
from selftaught.tasks.multilabel.evaluation import MultilabelEvaluation
from selftaught.tasks.multilabel.task import TASK as SEVERAL_LABELS
from tests.training import labeled


@pytest.mark.parametrize(
    ("count", "shots", "share"), [(24, 1, 0), (72, 1, 0), (73, 1, 1), (200, 5, 0), (400, 5, 1)]
)
def test_a_promise_needs_the_lower_end_of_its_interval(count, shots, share):
    """Of 73 right answers, Wilson's interval starts at 73 / (73 + 1.96²) = 95%."""
    groups, confidence = np.arange(count) // shots, np.linspace(0.9, 1, count)
    assert coverage_at_precision(confidence, np.ones(count, bool), groups, 0.95)[0] == share


def test_the_trivial_baseline_is_given_once_in_the_measure_that_leads():
    truth = labeled([["a"]] * 35 + [[name] for name in "bcdefghi" * 8])
    summary = ONE_LABEL.summary(
        LeakageEstimate(SingleLabelEvaluation(truth, np.eye(9)[truth.labels])).figures
    )
    assert "11% balanced accuracy" in summary.trivial and "35%" not in " ".join(summary.cautions)


@pytest.mark.parametrize(
    ("pixels", "unknown", "is_told"), [(0.9, "", False), (1, "", True), (1, "Not known", False)]
)
def test_a_baseline_does_better_only_beyond_a_known_interval(pixels, unknown, is_told):
    figures = {"accuracy": 0.8, "accuracy_by_file": 0.8, "accuracy_high": 0.92}
    summary = Summary(figures | {"raw_pixel_accuracy": pixels}, "accuracy", unknown)
    assert any("raw pixels" in caution for caution in summary.cautions) == is_told


def counted(extra):
    truth = labeled([["a"]] * 20, [[("a", 0.5, 0.5)] * 3] * 20, several=True)
    answer = Answer([Found("a", 0.9, 50, 50)] * (3 + extra), "", 0, np.ones(1), size=(100, 100))
    return COUNTING, CountEvaluation.of(DetectionTally(truth, [answer] * 20), np.ones(1))


def multilabel(extra):
    """Its first class is always wrong, so no image is ever exactly right."""
    truth = labeled([["a", "b"], ["c"]] * 10, several=True)
    is_wrong = np.array([True, extra > 1, False])
    return SEVERAL_LABELS, MultilabelEvaluation.of(
        truth, 0.9 * (truth.states != is_wrong), np.full(3, 0.5)
    )


@pytest.mark.parametrize("evaluated", [counted, multilabel])
@pytest.mark.parametrize(("then", "now"), [(1, 2), (2, 1), (1, 1)])
def test_a_worse_model_is_told_in_every_task(evaluated, then, now, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (task, earlier), (_, later) = evaluated(then), evaluated(now)
    paths.METRICS.mkdir()
    paths.EVALUATION.write_text(json.dumps(task.summary(earlier.figures).headline))
    header, rows = earlier.by_image()
    paths.PREDICTIONS.parent.mkdir(parents=True)
    paths.PREDICTIONS.write_text("".join(csv_lines([header, *rows])))
    commit = "-c user.name=a -c user.email=a@localhost commit -m Run"
    for command in "init", "add .", commit:
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    history.warn_if_worse(later, task.summary(later.figures))
    assert ("worse than the last" in capsys.readouterr().err) == (now > then)
