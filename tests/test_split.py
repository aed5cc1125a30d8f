import numpy as np
import pytest

from selftaught.core.errors import UserError
from selftaught.data.split import split_images
from tests.helpers import collect

EXERCISE = {
    "labeled_classes": [0, 1, 2, 3, 4],
    "unlabeled_classes": [5, 6, 7, 8, 9],
    "method": "file_order",
    "test_fraction": 0.5,
    "labels_per_class": None,
    "seed": 0,
}


@pytest.fixture
def split(tmp_path, mnist):
    images, labels = mnist

    def run(rows=slice(500), unlabeled=None, **changes):
        arrays = {"x_train": images[rows], "y_train": labels[rows]}
        np.savez(tmp_path / "data.npz", **arrays, x_test=images[-100:], y_test=labels[-100:])
        if unlabeled:
            np.save(tmp_path / "more.npy", images[unlabeled])
        stored, catalog, _ = collect(tmp_path / "data.npz", unlabeled and tmp_path / "more.npy")
        return split_images(stored, catalog, **EXERCISE | changes)

    return run


@pytest.mark.parametrize("method", ["file_order", "stratified", "provided"])
def test_test_images_are_nowhere_else_even_when_classes_overlap(split, method):
    sides = split(method=method, unlabeled_classes=None, labels_per_class=3)
    assert len(sides.test) > 0
    assert not set(sides.test.rows) & {*sides.train.rows, *sides.unlabeled.rows}
    assert np.bincount(sides.train.labels).tolist() == [3] * 5
    assert set(sides.unlabeled.rows) == set(range(500)) - set(sides.test.rows)


def test_the_seed_draws_the_labels(split):
    first, again, other = (split(labels_per_class=3, seed=s).train.rows.tolist() for s in (0, 0, 1))
    assert first == again != other


def test_added_images_leave_the_old_on_their_side(split):
    before = split(slice(100, 1000), method="stratified").test.rows + 100
    after = split(slice(1000), method="stratified").test.rows
    changed_sides = set(before) ^ set(after[after >= 100])
    assert len(changed_sides) < 0.02 * 900


def test_copies_of_test_images_are_reported_and_dropped(split, capsys):
    sides = split(
        [*range(200), -1], unlabeled=[300, 301, -2], method="provided", labeled_classes=None
    )
    warnings = capsys.readouterr().err
    assert len(sides.unlabeled.rows) == 2
    assert "also test images" in warnings
    assert "x_train[200]" in warnings


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labeled_classes": [0, 11]}, "labeled_classes: the source has no class 11"),
        ({"labeled_classes": [3]}, "labeled_classes: needs two"),
        ({"unlabeled_classes": []}, "unlabeled_classes: leaves no"),
        ({"labels_per_class": 400}, "labels_per_class: is 400"),
        ({"test_fraction": 0.0001}, "test set empty"),
        ({"test_fraction": 0.999}, "no training image"),
    ],
)
def test_impossible_splits_name_the_key(split, changes, message):
    with pytest.raises(UserError, match=message):
        split(**changes)
