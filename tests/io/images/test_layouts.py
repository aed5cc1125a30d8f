"""What the names of folders say about sides and classes."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from selftaught.core.errors import UserError
from selftaught.io.images.folder_layout import read_layout
from selftaught.io.images.mask_detection import find_masks

SIDES = [
    ("train", "test"),
    ("training_set", "test_set"),
    ("Train Data", "Test Data"),
    ("seg_train", "seg_test"),
    ("TrainSet", "testset"),
    ("asl_train", "asl_test"),
    ("training", "evaluation"),
]
CLASSES = ["cat", "bullet train", "test tube", "0", "7", "+", "größer", "photos of dogs"]


def layout(*folders):
    parts = {folder: tuple(filter(None, folder.split("/"))) for folder in folders}
    roles = read_layout(Path("source"), list(parts.values()))
    return [roles[path].label + "!" * roles[path].is_test for path in parts.values()]


@given(
    sides=st.sampled_from(SIDES),
    classes=st.lists(st.sampled_from(CLASSES), min_size=2, unique=True),
    wrapper=st.sampled_from(["", "archive", "pets/pets", "images"]),
    pattern=st.sampled_from(["{0}/{1}", "{0}/{0}/{1}", "{0}/{1}/images", "{0}/images/{1}"]),
    pile=st.sampled_from(["unlabeled", "Unsorted/2024", "unlabelled_images"]),
)
def test_however_it_is_nested_it_reads_the_same(sides, classes, wrapper, pattern, pile):
    folders = [f"{wrapper}/{pattern.format(side, name)}" for side in sides for name in classes]
    expected = [*classes, *(f"{name}!" for name in classes), ""]
    assert layout(*folders, f"{wrapper}/{pile}") == expected


@given(st.lists(st.sampled_from([*CLASSES, "train", "photos"]), min_size=2, unique=True))
def test_plain_class_folders_beside_a_pile(classes):
    assert layout(*classes, "") == [*classes, ""]


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("a/train a/test b/train b/testing", ["a", "a!", "b", "b!"]),
        ("a/train_set a/test_set b/train_set b/test_set", ["a", "a!", "b", "b!"]),
        ("train/a train/b dev/a dev/b", ["a", "b", "a", "b"]),
        ("train/a/images train/b/images val/images", ["a", "b", ""]),
        ("train_images test_images", ["", "!"]),
        ("train test/a test/b", ["", "a!", "b!"]),
        ("train/a train/b test/test", ["a", "b", "!"]),
        ("train/train train/bus test/train test/bus", ["train", "bus", "train!", "bus!"]),
        ("a b test/a test/b", ["a", "b", "a!", "b!"]),
        ("valid invalid", ["valid", "invalid"]),
        ("images", [""]),
        ("cats", ["cats"]),
        ("cats/2023 cats/2024 /", ["cats", "cats", ""]),
        ("pets/pets/a pets/pets/b", ["a", "b"]),
        ("anna/hat anna/shoes bernd/hat bernd/shoes anna", ["hat", "shoes", "hat", "shoes", ""]),
        ("week1/hat week1/shoes week2/hat week2/bag", ["hat", "shoes", "hat", "bag"]),
        ("week1/al/a week1/al/b week2/bo/a week2/al/a week2/bo/b", ["a", "b", "a", "a", "b"]),
        ("train/al/a train/al/b test/bo/a test/bo/b", ["a", "b", "a!", "b!"]),
        ("al/train/a al/test/b bo/train/b bo/test/a", ["a", "b!", "b", "a!"]),
        ("hat/week1 hat/week2 bag/week1 bag/week2", ["hat", "hat", "bag", "bag"]),
        ("dog/pug dog/husky cat/manx cat/sphynx", ["dog", "dog", "cat", "cat"]),
    ],
)
def test_usual_layouts(folders, expected):
    assert layout(*folders.split()) == expected


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("train/a train/b test/a extra/a", "extra beside test, train is ambiguous"),
        ("good/x good/y bad/x bad/y", "could be bad, good, or the folders within them: x, y"),
        ("hat/top hat/side bag/top bag/side", "--class-folders"),
        ("anna/hat anna/shoes bernd/hat", "--class-folders"),
        ("train/a train/b test/unknown", "none of the training classes"),
    ],
)
def test_unclear_layouts_get_a_message(folders, message):
    with pytest.raises(UserError, match=message):
        layout(*folders.split())


def test_a_folder_called_test_is_no_class():
    assert "test" not in layout("ship", "frog", "test")


def test_a_class_below_a_folder_of_guesses_is_no_label():
    folders = [("cat",), ("pred", "cat"), ("unlabeled", "cat"), ("week2", "cat")]
    roles = read_layout(Path(), folders, ["cat"])
    assert [roles[folder].label for folder in folders] == ["cat", "", "", "cat"]


@pytest.mark.parametrize("name", ["a0mask.png", "a0.jpg.mask.png", "a0_m.png", "a0_anno.bmp"])
def test_a_flat_picture_that_is_named_after_another_is_its_mask(tmp_path, name):
    noise = np.random.default_rng(0).integers(256, size=(20, 20), dtype=np.uint8)
    Image.fromarray(noise).save(tmp_path / "a0.jpg")
    for picture, count in ((noise > 128, 1), (noise, 0)):
        Image.fromarray(picture).save(tmp_path / name)
        assert len(find_masks(tmp_path, [("a0.jpg",), (name,)])) == count
