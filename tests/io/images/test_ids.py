"""A picture's id follows its pixels, and not the metadata that a photo manager writes."""

from hashlib import sha256
from io import BytesIO

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from selftaught.io.images.coded_content import coded_content
from selftaught.io.images.picture_files import ORIENTATION, read_picture
from tests.helpers import with_comment

pillow_heif.register_heif_opener()
FORMATS = "JPEG", "HEIF", "AVIF", "JPEG2000"


def saved(kind, seed=0, orientation=None, **options):
    coarse = np.random.default_rng(seed).integers(256, size=(6, 8, 3), dtype=np.uint8)
    if orientation:
        (exif := Image.Exif()).update({ORIENTATION: orientation, 0x010E: "A description"})
        options["exif"] = exif.tobytes()
    Image.fromarray(coarse).resize((96, 64)).save(content := BytesIO(), kind, **options)
    return content.getvalue()


def id_of(content):
    return read_picture(BytesIO(content)).id()


@pytest.mark.parametrize("kind", FORMATS[:3])
def test_metadata_changes_no_id_but_pixels_and_turns_do(kind):
    plain, described = saved(kind), saved(kind, orientation=1, xmp=b"<x>five stars</x>", dpi=(9, 9))
    assert plain != described and id_of(plain) == id_of(described)
    turned = saved(kind, orientation=6), saved(kind, orientation=3)
    assert len(set(map(id_of, [plain, saved(kind, seed=1), *turned]))) == 4


def test_a_box_in_jpeg_2000_changes_no_id():
    start, _, rest = (plain := saved("JPEG2000")).partition(b"jp2c")
    noted = start[:-4] + b"\0\0\0\x0cxml <x/>" + start[-4:] + b"jp2c" + rest
    assert id_of(noted) == id_of(plain) != id_of(saved("JPEG2000", seed=1))


@pytest.mark.parametrize("progressive", [False, True])
def test_a_plain_jpeg_keeps_the_id_of_its_whole_file(progressive):
    plain = saved("JPEG", progressive=progressive)
    former = int.from_bytes(sha256(plain).digest()[:8], "little")
    assert id_of(plain) == id_of(with_comment(plain) + b"a trailer") == former


@given(st.sampled_from(FORMATS), st.integers(0, 400), st.binary(max_size=6), st.integers(20, 900))
def test_a_damaged_header_never_raises(kind, start, damage, end):
    content = saved(kind)
    assert coded_content((content[:start] + damage + content[start + len(damage) :])[:end])
