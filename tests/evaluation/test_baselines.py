from dataclasses import replace

import pytest

from selftaught.evaluation.baselines import _cached_results
from selftaught.evaluation.label_efficiency import TrainTestFeatures
from selftaught.evaluation.metrics import balanced_accuracy
from selftaught.method.softmax import SoftmaxTrainer
from selftaught.method.svm import svm_cost
from tests.helpers import clusters


def test_a_baseline_is_fitted_again_just_when_something_has_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (X, y), trainer = clusters([20, 10], apart=1), SoftmaxTrainer(2, 1e-4, 20)
    sides = TrainTestFeatures(X[::2], y[::2], X[1::2], y[1::2])
    first = _cached_results(sides, trainer, 0)
    assert first[1] == sides.curve(trainer, 0)

    monkeypatch.setattr(TrainTestFeatures, "predictions", lambda *_: 1 / 0)
    assert _cached_results(sides, trainer, 0) == first
    changes = {"train": -sides.train, "test": -sides.test, "measure": balanced_accuracy}
    changes |= {"train_labels": 1 - sides.train_labels, "test_labels": 1 - sides.test_labels}
    others = [(replace(sides, **{name: new}), trainer, 0) for name, new in changes.items()]
    others += [
        (sides, replace(trainer, cost=svm_cost), 0),
        (sides, replace(trainer, max_iter=9), 0),
    ]
    for arguments in [*others, (sides, trainer, 1)]:
        with pytest.raises(ZeroDivisionError):
            _cached_results(*arguments)
