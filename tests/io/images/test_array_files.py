"""IDX, .npy and .npz."""

import gzip
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from selftaught.core.errors import UserError
from selftaught.io.class_names import label_texts
from selftaught.io.images.idx import read_idx
from tests.helpers import collect, idx_bytes, read, save_idx

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


@pytest.fixture
def digits(mnist):
    return mnist[0][:30], mnist[1][:30]


def assert_reads_as(source, images, labels):
    found_images, found_labels = read(source)
    assert np.array_equal(found_images, images)
    assert found_labels == [str(label) for label in labels]


@given(arrays(np.uint8, array_shapes(max_dims=4)), st.sampled_from(["x", "x.gz"]))
def test_idx_round_trip(tmp_path_factory, array, name):
    save_idx(path := tmp_path_factory.getbasetemp() / name, array)
    assert np.array_equal(read_idx(path).read(), array)


@given(st.integers(0, 39), st.booleans())
def test_an_idx_file_cut_anywhere_is_refused(tmp_path_factory, length, zipped):
    content, path = idx_bytes(np.ones((2, 3, 4), np.uint8))[:length], tmp_path_factory.getbasetemp()
    (path / "cut").write_bytes(gzip.compress(content) if zipped else content)
    with pytest.raises(UserError, match=r"cut: .* again"):
        read_idx(path / "cut").read()


@pytest.mark.parametrize("pattern", ["train-{}-idx{}-ubyte.gz", "TRAIN-{}.idx{}-ubyte"])
def test_idx_spellings(tmp_path, digits, pattern):
    save_idx(tmp_path / pattern.format("images", 3), digits[0])
    save_idx(tmp_path / pattern.format("labels", 1), digits[1])
    assert_reads_as(tmp_path, *digits)
    assert_reads_as(tmp_path / pattern.format("images", 3), *digits)


def test_emnist_is_turned_upright(tmp_path, digits):
    save_idx(tmp_path / f"emnist-digits-{IMAGES}", digits[0].swapaxes(1, 2))
    save_idx(tmp_path / f"emnist-digits-{LABELS}", digits[1])
    assert_reads_as(tmp_path, *digits)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content[:4] + struct.pack(">I", 2**31) + content[8:], "claims shape"),
        (lambda content: content + b"\0", "more data"),
        (lambda content: gzip.compress(content)[:-20], "damaged or truncated"),
        (lambda content: b"<html>Not found</html>", "IDX header"),
        (lambda content: idx_bytes(np.ones((29, 28, 28), np.uint8)), "30 labels"),
    ],
)
def test_bad_idx_files_are_named(tmp_path, digits, change, message):
    (tmp_path / IMAGES).write_bytes(change(idx_bytes(digits[0])))
    save_idx(tmp_path / LABELS, digits[1])
    with pytest.raises(UserError, match=message) as error:
        read(tmp_path)
    assert IMAGES in str(error.value)


@pytest.mark.parametrize(
    "store",
    [
        np.asarray,
        np.asfortranarray,
        lambda x: x / 255,
        lambda x: x.astype(">f4"),
        lambda x: x.astype(int).reshape(-1, 784),
        lambda x: x[:, None],
        lambda x: x.astype(np.uint16) * 257,
        lambda x: x[..., None].repeat(3, axis=3),
    ],
)
def test_numpy_layouts(tmp_path, digits, store):
    np.savez_compressed(tmp_path / "a.npz", images=store(digits[0]), labels=digits[1] * 1.0)
    assert_reads_as(tmp_path / "a.npz", *digits)
    np.save(tmp_path / "X.npy", store(digits[0]))
    np.save(tmp_path / "y.npy", np.eye(10)[digits[1]])
    assert_reads_as(tmp_path / "X.npy", *digits)


def test_keras_layout_has_its_own_test_set(tmp_path, digits):
    x, y = digits
    np.savez(tmp_path / "mnist.npz", x_test=x[20:], x_train=x[:20], y_train=y[:20], y_test=y[20:])
    assert_reads_as(tmp_path / "mnist.npz", x, y)
    assert (
        collect(tmp_path / "mnist.npz")[1].catalog().is_test.tolist() == [False] * 20 + [True] * 10
    )


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.array([{}, {}]), "pickled"),
        (np.full((2, 5, 5), np.nan), "NaN"),
        (np.zeros((2, 30)), "ambiguous"),
    ],
)
def test_doubtful_arrays_are_refused(tmp_path, images, message):
    np.savez(tmp_path / "a.npz", x=images, y=[0, 1])
    with pytest.raises(UserError, match=message):
        read(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "store",
    [
        lambda x: x.astype(np.uint16) * 4,
        lambda x: x * np.float32(16),
        lambda x: x / 127.5 - 1,
        lambda x: x.astype(np.int16) * 16 - 2048,
        lambda x: x.astype(np.int32) * 16 + 28_672,
        lambda x: np.where(np.arange(x.size).reshape(x.shape) == 5, 900, x / 255),  # a hot pixel
    ],
)
def test_deep_arrays_get_a_range_that_suits_them(tmp_path, digits, store):
    np.savez(tmp_path / "a.npz", x=store(digits[0]), y=digits[1])
    assert np.abs(read(tmp_path / "a.npz")[0].astype(int) - digits[0]).mean() < 1


def test_bytes_that_are_only_0_and_1_are_black_and_white(tmp_path, digits):
    np.savez(tmp_path / "a.npz", x=(digits[0] > 100).astype(np.uint8), y=digits[1])
    assert_reads_as(tmp_path / "a.npz", 255 * (digits[0] > 100), digits[1])


def test_a_fourth_channel_is_transparency_only_if_it_masks(tmp_path, digits):
    noise = np.random.default_rng(0).integers(1, 200, (30, 28, 28), np.uint8)
    np.savez(tmp_path / "bands.npz", x=np.stack([digits[0]] * 3 + [noise], 3), y=digits[1])
    assert_reads_as(tmp_path / "bands.npz", *digits)
    np.savez(tmp_path / "ink.npz", x=np.stack([0 * noise] * 3 + [digits[0]], 3), y=digits[1])
    assert_reads_as(tmp_path / "ink.npz", 255 - digits[0], digits[1])


def test_labels_in_another_encoding_stay_apart():
    assert len(set(label_texts(np.array([b"ray\xe9", b"ray\xe8"])))) == 2


def test_kmnist_pairs_of_archives(tmp_path, digits):
    for side, rows in (("train", slice(20)), ("test", slice(20, 30))):
        np.savez(tmp_path / f"kmnist-{side}-imgs.npz", digits[0][rows])
        np.savez(tmp_path / f"kmnist-{side}-labels.npz", digits[1][rows])
    (tmp_path / "kmnist_classmap.csv").write_text("index,codepoint,char\n0,U+304A,お\n", "utf-8")
    assert_reads_as(tmp_path, *digits)
    assert collect(tmp_path)[1].catalog().is_test.sum() == 10
    assert_reads_as(tmp_path / "kmnist-train-imgs.npz", digits[0][:20], digits[1][:20])


def test_qmnist_labels_have_eight_columns(tmp_path, digits):
    save_idx(tmp_path / "qmnist-train-images-idx3-ubyte", digits[0])
    table = np.column_stack([digits[1], np.full((30, 7), 321)]).astype(">i4")
    header = struct.pack(">HBBII", 0, 0x0C, 2, 30, 8)
    (tmp_path / "qmnist-train-labels-idx2-int").write_bytes(header + table.tobytes())
    assert_reads_as(tmp_path, *digits)


@pytest.mark.parametrize(
    ("stored", "labels"),
    [
        (["1", "1,000", "1.000"], ["1", "1,000", "1.000"]),
        (["1.000", "2.000"], ["1", "2"]),
        (["nan", "roti", "NA", ""], ["nan", "roti", "", ""]),
        (["1.0", "nan", "2.0"], ["1", "", "2"]),
        ([-1, 1, np.nan], ["-1", "1", ""]),
        ([-1, 0, 1], ["", "0", "1"]),
        (["raye\u0301", "ray\xe9"], ["ray\xe9"] * 2),
    ],
)
def test_what_labels_mean(stored, labels):
    assert label_texts(np.array(stored)).tolist() == labels
