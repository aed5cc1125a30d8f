"""Picture files and folders of them."""

import os
import time

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from selftaught.core.errors import UserError
from selftaught.io.images import picture_cache
from selftaught.io.images.picture_files import ORIENTATION, read_picture
from selftaught.io.images.source import open_source
from selftaught.io.images.view import View
from tests.helpers import collect, read, split
from tests.support.drawn import save_folders

RAMP = np.add.outer(np.arange(12) * 8, np.arange(16) * 10).astype(np.uint8)
GREY = Image.fromarray(RAMP)
COLOUR = np.dstack([RAMP, RAMP[::-1], RAMP[:, ::-1]])
DEEP = np.uint16(257)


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
    assert np.abs(read_picture(tmp_path / name).bytes().mean(axis=2) - RAMP).mean() < 2


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_exif_rotation_is_applied(tmp_path, name):
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    GREY.rotate(90, expand=True).save(tmp_path / name, exif=exif)
    assert np.abs(read_picture(tmp_path / name).bytes().mean(axis=2) - RAMP).mean() < 2


def test_train_and_test_folders_and_any_class_names(tmp_path):
    names = ["$x^$", "=cat", "größer 10"]
    for side in ("Train", "test"):
        save_folders(tmp_path / side, [RAMP] * 3, names)
    catalog = collect(tmp_path)[1].catalog()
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
    images, collector = collect(folder, other)
    assert len(images) == 61
    assert ["broken.jpg" in message for message in collector.skipped] == [True]

    (folder / "1/cut.png").write_bytes((folder / "5/00000.png").read_bytes()[:100])
    (folder / "2/empty.jpg").write_bytes(b"")
    with pytest.raises(
        UserError, match=r"(?s)cut\.png: cannot be read.*empty\.jpg: cannot be read"
    ):
        collect(folder)


def test_large_unlabeled_images_are_tiled_at_their_own_scale(folder, tmp_path):
    large = np.random.default_rng(0).integers(256, size=(56, 60), dtype=np.uint8)
    other = save_folders(tmp_path / "other", [large, large[:28, :28]], "ab")
    images, collector = collect(folder, other)
    pool, small = split(collector, split_method="stratified").pool(), collector.catalog().rows[-1]
    assert (len(images), sorted(pool.patch_rows)) == (66, [small, 62, 63, 64, 65])
    assert np.array_equal(images[-1, ..., 0], large[28:, 28:56])


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_picture_past_the_limit_is_refused(tmp_path):
    Image.new("1", (11_000, 11_000)).save(tmp_path / "huge.png")
    with pytest.raises(UserError, match="120,000,000 pixels"):
        read_picture(tmp_path / "huge.png")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_pillows(tmp_path, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    GREY.save(tmp_path / "a.png", exif=exif)
    tifffile.imwrite(tmp_path / "a.tif", RAMP * DEEP, extratags=[(ORIENTATION, 3, 1, orientation)])
    expected = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "a.png")))
    for name in ("a.png", "a.tif"):
        assert np.array_equal(read_picture(tmp_path / name).bytes()[..., 0], expected)


def test_odd_exif_costs_no_picture(tmp_path):
    GREY.save(tmp_path / "a.jpg", exif=b"Exif\0\0MM\0*\xff\xff\xff\xffnonsense")
    assert read_picture(tmp_path / "a.jpg").size == RAMP.shape


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (COLOUR * DEEP, {}),
        (COLOUR * DEEP, {"compression": "lzw"}),
        (COLOUR / 255, {}),
        (COLOUR.transpose(2, 0, 1), {"planarconfig": "separate"}),
        (COLOUR.transpose(2, 0, 1) * DEEP, {"planarconfig": "separate"}),
        (np.dstack([COLOUR, RAMP]), {}),  # infrared, which tifffile marks as transparency
        (np.dstack([COLOUR, RAMP]) * DEEP, {"extrasamples": [0]}),
        (np.dstack([COLOUR, 255 + 0 * RAMP]) * DEEP, {}),
    ],
)
def test_colour_tiffs(tmp_path, values, options):
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", **options)
    assert np.array_equal(read_picture(tmp_path / "a.tif", page=1).bytes(), COLOUR)


@pytest.mark.parametrize(
    "options",
    [
        *({"compression": name} for name in ("jpeg2000", "jpegxl", "lerc", "webp")),
        {"bigtiff": True, "byteorder": ">"},
    ],
)
def test_tiffs_that_pillow_calls_damaged(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", COLOUR, photometric="rgb", **options)
    assert np.abs(read_picture(tmp_path / "a.tif").bytes() - COLOUR.astype(int)).mean() < 3


def test_premultiplied_alpha_is_not_darkened_twice(tmp_path):
    alpha = np.where(RAMP > 30, 255, 0) - 128 * (RAMP > 200)
    for name, kind, colour in (("a", 1, COLOUR * alpha[..., None] / 255), ("b", 2, COLOUR)):
        values = (np.dstack([colour, alpha]) * 257).astype(np.uint16)
        tifffile.imwrite(tmp_path / f"{name}.tif", values, photometric="rgb", extrasamples=[kind])
    assert np.ptp(read(tmp_path, color=True)[0], axis=0).max() <= 2


def test_twelve_bits_in_a_ppm_keep_their_levels(tmp_path):
    header = b"P6 %d %d 65535\n" % RAMP.shape[::-1]
    (tmp_path / "a.ppm").write_bytes(header + (COLOUR * np.uint16(16)).astype(">u2").tobytes())
    assert np.abs(read(tmp_path, color=True)[0] - COLOUR.astype(int)).max() <= 1


def test_a_raw_file_is_passed_over_beside_its_jpeg_and_otherwise_explained(tmp_path):
    GREY.save(tmp_path / "a.jpg")
    GREY.save(tmp_path / "a.NEF", "tiff")
    assert len(open_source(tmp_path, with_labels=True)) == 1
    with pytest.raises(UserError, match="Export it as JPEG"):
        read_picture(tmp_path / "a.NEF")


@pytest.mark.parametrize("values", [255 - RAMP, (255 - RAMP) * DEEP])
def test_white_is_zero(tmp_path, values):
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="miniswhite")
    assert np.array_equal(read_picture(tmp_path / "a.tif").bytes()[..., 0], RAMP)


def test_ten_bits_of_colour_in_a_png(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(COLOUR * np.uint16(4)))
    assert np.abs(read(tmp_path, color=True)[0] - COLOUR.astype(int)).max() <= 1


@pytest.mark.parametrize(
    ("store", "expected"),
    [
        (lambda x: x * np.uint16(4), (0, 1023)),
        (lambda x: x * np.float32(16), (0, 4095)),
        (lambda x: x.astype(np.float32), (0, 255)),
        (lambda x: x.astype(np.int16) * 8 - 1024, (-1024, 896)),
        (lambda x: x * DEEP, (0, 65535)),
    ],
)
def test_one_range_serves_the_whole_set(tmp_path, capsys, store, expected):
    images = [RAMP, RAMP // 2, RAMP // 200]  # the last would pass for 0–1 on its own
    for number, image in enumerate(map(store, images)):
        image[0, 0] = 32_000  # a hot pixel
        tifffile.imwrite(tmp_path / f"{number}.tif", image)
    assert collect(tmp_path)[1].view.pixel_range == expected
    assert f"{expected[1]} is white" in capsys.readouterr().out
    scaled = np.interp(store(np.array(images)), expected, (0, 255))
    assert np.abs(read(tmp_path)[0] - scaled)[:, 1:].max() <= 1


def test_the_range_can_be_set_and_changes_no_id(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RAMP * np.uint16(4))
    (_, chosen), (images, given) = collect(tmp_path), collect(tmp_path, pixel_range=[0, 510])
    assert np.array_equal(images[0, ..., 0], (RAMP * 2.0).clip(max=255))
    assert given.ids == chosen.ids
    assert View.from_arrays({k: np.array(v) for k, v in given.view.arrays().items()}) == given.view


def test_pictures_of_only_0_and_1_are_black_and_white(tmp_path):
    Image.fromarray((RAMP > 99).astype(np.uint8)).save(tmp_path / "a.png")
    assert np.array_equal(read(tmp_path)[0], 255 * (RAMP > 99))


def test_several_pages_need_a_choice_and_a_thumbnail_is_no_page(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for page in (RAMP, RAMP[::4, ::4], 255 - RAMP):
            file.write(page)
    with pytest.raises(UserError, match="has 2 pages"):
        read(tmp_path)
    assert np.array_equal(read(tmp_path, pages=2)[0], 255 - RAMP)
    assert np.array_equal(read(tmp_path, pages="all")[0], [RAMP, 255 - RAMP])


def test_pictures_are_known_by_their_content_and_the_rest_is_listed(tmp_path, capsys):
    kinds = {"bare": "PNG", "x.jpg?w=640": "JPEG", "a.jp2": "JPEG2000", "a.pgm": "PPM"}
    kinds |= {
        "a.tga": "TGA",
        "a.avif": "AVIF",
        "gif.jpg": "GIF",
        os.fsdecode(b"caf\xe9.png"): "PNG",
    }
    for name, kind in kinds.items():
        GREY.save(tmp_path / name, kind)
    (tmp_path / "notes.docx").write_text("no picture")
    (tmp_path / "gone.png").symlink_to("nowhere")
    images, _ = read(tmp_path)
    assert len(images) == len(kinds)
    assert np.abs(images - RAMP.astype(int)).mean(axis=(1, 2)).max() < 2
    assert "2 left out, as holding no image: gone.png, notes.docx" in capsys.readouterr().err


def test_heic():
    """ramp.heic is RAMP, enlarged four times and saved by pillow-heif."""
    picture = read_picture(os.path.join(os.path.dirname(__file__), "../../data/ramp.heic"))
    assert np.abs(picture.bytes()[2::4, 2::4].mean(axis=2) - RAMP).mean() < 2


def test_a_jpegs_real_size_is_recorded(tmp_path):
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    GREY.resize((640, 480)).save(tmp_path / "a.jpg", exif=exif)
    assert collect(tmp_path, size=16)[1].view.source_size == (640, 480)


@pytest.mark.parametrize("mask", ["{}_mask.png", "GT-{}.png", "masks/{}.png", "{}.png"])
def test_masks_are_passed_over_and_counted(tmp_path, capsys, mask):
    (tmp_path / "masks").mkdir()
    for name in "abc":
        GREY.save(tmp_path / f"{name}.jpg")
        GREY.point(lambda value: 255 * (value > 200)).save(tmp_path / mask.format(name))
    assert len(open_source(tmp_path, with_labels=True)) == 3
    assert "3 masks are passed over" in capsys.readouterr().err


def test_large_pictures_are_decoded_once_and_a_move_changes_no_byte(tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(256, size=(20, 40, 40), dtype=np.uint8)
    folder, decoded = save_folders(tmp_path / "images", noise, "ab" * 10), []

    def run():
        decoded.clear()
        return collect(folder, size=28, cache=tmp_path / "cache")[0].tobytes()

    spy = lambda path, *rest: decoded.append(path) or read_picture(path, *rest)  # noqa: E731
    monkeypatch.setattr(picture_cache, "read_picture", spy)
    first = run()
    (folder / "a/00000.png").rename(folder / "b/renamed.png")
    assert (run(), decoded) == (first, [])
    GREY.save(folder / "small.png")
    for _ in range(2):  # in the cache it would take more room than its file
        assert (len(run()), decoded) == (21 * 784, [str(folder / "small.png")])


def test_only_one_huge_picture_is_decoded_at_a_time(tmp_path, monkeypatch):
    """The decoding processes are forked, so they have these patches too."""
    noise = np.random.default_rng(0).integers(256, size=(40, 64, 64), dtype=np.uint8)
    folder, busy = save_folders(tmp_path / "images", noise, "ab" * 20), tmp_path / "busy"

    def alone(*arguments):
        busy.mkdir()
        time.sleep(0.005)
        busy.rmdir()
        return read_picture(*arguments)

    monkeypatch.setattr(picture_cache, "read_picture", alone)
    monkeypatch.setattr("selftaught.io.images.picture_files.HUGE_PIXELS", 4000)
    assert len(collect(folder, size=28)[0]) == 40


def test_blank_images_are_called_blank(tmp_path):
    with pytest.raises(UserError, match="every image is blank"):
        collect(save_folders(tmp_path, [0 * RAMP] * 4, "abab"))


def test_a_digit_off_centre_is_centred_and_others_are_left_alone(mnist):
    digits, view = mnist[0][:2000, ..., None], View(28, 28, 1, "digit")
    assert np.array_equal(view(digits), digits)
    inside = digits[~digits[:, :, -4:].any(axis=(1, 2, 3))]
    assert np.mean((view(np.roll(inside, 4, axis=2)) == inside).all(axis=(1, 2, 3))) > 0.99
