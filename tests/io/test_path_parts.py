"""The rule that chooses among pictures of one name, for masks and for files of labels."""

import pytest

from selftaught.io.path_parts import sharing_most_folders, split_path


@pytest.mark.parametrize(
    ("own", "candidates", "expected"),
    [
        ("ground_truth/crack", ["test/good", "test/crack", "train/good"], ["test/crack"]),
        ("labels/Train", ["images/val", "images/train"], ["images/train"]),
        ("cat/masks", ["cat/old", "cat"], ["cat"]),
        ("labels", ["dog", "cat"], ["dog", "cat"]),
    ],
)
def test_the_picture_that_shares_most_folders_wins(own, candidates, expected):
    folders = {path: split_path(path) for path in candidates}
    assert sharing_most_folders(split_path(own), folders) == expected
