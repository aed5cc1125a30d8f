import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from selftaught.core.errors import UserError
from selftaught.io.images.pixel_table import read_table
from tests.helpers import read

HEADER = "label,a,b,c,d\n"


@given(
    separator=st.sampled_from([",", ";", "\t", ", "]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    title=st.sampled_from(["", "My digits\n\n"]),
    heading=st.sampled_from([None, "label", "Class"]),
    label_at=st.sampled_from([0, 784]),
    as_shares=st.booleans(),
)
def test_however_it_is_saved_it_reads_the_same(
    tmp_path_factory, mnist, separator, newline, encoding, title, heading, label_at, as_shares
):
    images, labels = mnist[0][:8], [*map(str, mnist[1][:7]), ""]
    pixels = images.reshape(8, -1)
    rows = [[f"{v / 255:.4f}" if as_shares else str(v) for v in row] for row in pixels]
    if separator == ";":
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    lines = [([f"pixel{i}" for i in range(784)], heading)] if heading else []
    lines += zip(rows, labels, strict=True)
    text = newline.join(separator.join([*r[:label_at], y, *r[label_at:]]) for r, y in lines)
    path = tmp_path_factory.getbasetemp() / "digits.csv"
    path.write_text(title + text, encoding, newline="")

    found_images, found_labels = read(path)

    assert np.array_equal(found_images, images)
    assert found_labels == labels


def test_numbered_pixel_columns_may_come_in_any_order(tmp_path):
    (tmp_path / "sorted.csv").write_text("p10,p11,p8,p9\n30,40,10,20\n")
    assert next(read_table(tmp_path / "sorted.csv").blocks())[0].ravel().tolist() == [
        10,
        20,
        30,
        40,
    ]


def test_a_table_without_labels_is_unlabeled(tmp_path):
    (tmp_path / "test.csv").write_text("id,a,b,c,d\n7,0,10,20,255\n")
    stack = read_table(tmp_path / "test.csv")
    assert stack.labels.tolist() == [""]
    assert next(stack.blocks())[0].ravel().tolist() == [0, 10, 20, 255]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "x,0,0,0,255\ny,0,0,255", "line 3 has 4 values"),
        (HEADER + "x,0,0,0,255\ny,0,oops,0,255", "line 3 has 'oops'"),
        (HEADER + "x,0,0,0,255\ny,0,,0,255", "line 3 has ''"),
        ("label,a,b,c\nx,0,0,255", "3 pixel columns"),
        ("1,0,200,0,2\n2,200,0,0,1", "first column or the last"),
        (HEADER, "no rows"),
        ("label,writer,a,b,c,d\nx,left,0,0,0,255", "column 'writer' holds text"),
    ],
)
def test_doubtful_tables_name_the_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("name", "summary"), [("Total", np.sum), ("", np.sum), ("Mittel", np.mean)]
)
def test_a_row_of_totals_is_no_image(tmp_path, name, summary):
    pixels = np.random.default_rng(0).integers(2, size=(12, 4))
    rows = [*zip("xy" * 6, pixels, strict=True), (name, summary(pixels, axis=0))]
    (tmp_path / "a.csv").write_text(
        HEADER + "".join(f"{y},{','.join(map(str, x))}\n" for y, x in rows)
    )
    images, labels = read(tmp_path / "a.csv")
    assert (images.reshape(12, 4).tolist(), labels) == ((255 * pixels).tolist(), [*"xy" * 6])
