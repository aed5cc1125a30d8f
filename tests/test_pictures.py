"""Picture files and folders of them."""

import numpy as np
import pytest
from PIL import Image

from benchmarks.drawn import save_folders
from selftaught.core.errors import UserError
from selftaught.data.catalog import SHRUNK, TILE, WHOLE
from selftaught.images.pictures import ORIENTATION, read_picture
from tests.helpers import collect, read

RAMP = np.add.outer(np.arange(12) * 8, np.arange(16) * 10).astype(np.uint8)
GREY = Image.fromarray(RAMP)


@pytest.fixture
def folder(tmp_path, mnist):
    return save_folders(tmp_path / "digits", mnist[0][:60], mnist[1][:60])


def test_png_folders_read_back_as_the_same_images(folder, mnist):
    for clutter in (".DS_Store", "0/Thumbs.db", "0/._00001.png", "notes.txt"):
        (folder / clutter).write_text("clutter")
    images, labels = read(folder)
    order = np.argsort(mnist[1][:60], kind="stable")
    assert np.array_equal(images, mnist[0][order])
    assert labels == [str(label) for label in mnist[1][order]]


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("a.PNG", GREY.convert("P")),
        ("a.png", Image.fromarray(RAMP.astype(np.uint16) * 257)),
        ("a.png", Image.fromarray(np.dstack([0 * RAMP, 255 - RAMP]))),  # black ink, transparent
        ("a.TIF", Image.fromarray(RAMP.astype(np.uint16) * 257)),
        ("a.tiff", Image.fromarray(RAMP / np.float32(255))),
        ("a.bmp", GREY.convert("RGB")),
        ("a.JPeG", GREY.convert("CMYK")),
        ("a.webp", GREY.convert("RGBA")),
    ],
)
def test_every_kind_comes_out_as_it_looks(tmp_path, name, picture):
    picture.save(tmp_path / name, quality=98) if "P" in name[2:] else picture.save(tmp_path / name)
    assert np.abs(read_picture(tmp_path / name).mean(axis=2) - RAMP).mean() < 2


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_exif_rotation_is_applied(tmp_path, name):
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    GREY.rotate(90, expand=True).save(tmp_path / name, exif=exif)
    assert np.abs(read_picture(tmp_path / name).mean(axis=2) - RAMP).mean() < 2


def test_train_and_test_folders_and_any_class_names(tmp_path):
    names = ["$x^$", "=cat", "größer 10"]
    for side in ("Train", "test"):
        save_folders(tmp_path / side, [RAMP] * 3, names)
    _, catalog, _ = collect(tmp_path)
    assert catalog.classes.tolist() == names
    assert catalog.is_test.tolist() == [False] * 3 + [True] * 3


def test_mixed_sizes_need_image_size(folder):
    GREY.save(folder / "3/wide.png")
    assert collect(folder, size=10, color=True)[0].shape == (61, 10, 10, 3)
    with pytest.raises(UserError, match=r"image_size.*wide\.png"):
        collect(folder)


def test_an_unreadable_file_stops_the_run_only_if_labeled(folder, tmp_path):
    other = save_folders(tmp_path / "other", [RAMP], ["deep/er"])
    (other / "broken.jpg").write_text("not a picture")
    images, _, skipped = collect(folder, other)
    assert len(images) == 61
    assert ["broken.jpg" in message for message in skipped] == [True]

    (folder / "1/cut.png").write_bytes((folder / "5/00000.png").read_bytes()[:100])
    with pytest.raises(UserError, match=r"cut\.png: cannot be read"):
        collect(folder)


def test_large_unlabeled_images_are_tiled_at_their_own_scale(folder, tmp_path):
    large = np.random.default_rng(0).integers(256, size=(56, 60), dtype=np.uint8)
    other = save_folders(tmp_path / "other", [large, large[:28, :28]], "ab")
    images, catalog, _ = collect(folder, other)
    assert sorted(catalog.roles) == [WHOLE, SHRUNK, *[TILE] * 4]
    assert np.array_equal(images[60:][catalog.roles == TILE][-1, ..., 0], large[28:, 28:56])


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_picture_past_the_limit_is_refused(tmp_path):
    Image.new("1", (11_000, 11_000)).save(tmp_path / "huge.png")
    with pytest.raises(UserError, match="120,000,000 pixels"):
        read_picture(tmp_path / "huge.png")
