"""Clicks, numbered masks and hand counts, as counting tools write them."""

import numpy as np
import pytest
from PIL import Image

from selftaught.core.errors import UserError
from selftaught.io.annotations.matching import match_documents
from selftaught.io.annotations.reading import read_document
from selftaught.io.annotations.statements import ImportOptions
from selftaught.io.images.listing import listing_of
from selftaught.io.images.source import open_source

CLICKS = [("cell", (3, 9, 0, 0)), ("cell", (40, 5, 0, 0))]
UNNAMED = [("thing", box) for _, box in CLICKS]


@pytest.fixture
def imported(tmp_path):
    """From files, as text or pixels, to what they say of the picture a.png."""
    (source := tmp_path / "source").mkdir()
    for name in "ab":
        pixels = np.random.default_rng(ord(name)).integers(256, size=(48, 64), dtype=np.uint8)
        Image.fromarray(pixels).save(source / f"{name}.png")

    def run(files):
        for name, content in files.items():
            (path := tmp_path / name).parent.mkdir(exist_ok=True)
            path.write_text(content) if isinstance(content, str) else Image.fromarray(content).save(
                path
            )
        path = tmp_path / name.split("/")[0]
        listing = listing_of([open_source(source, with_labels=True)])
        options = ImportOptions(several_labels=True)
        found = match_documents([(path, read_document(path, listing, options))], listing, options)
        run.statements, run.labels = found.by_entry[0], found.labels_of(0)
        return [mark[:2] for mark in found.marks_of(0, run.labels)]

    return run


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("survey id,image,class,x,y\ns,a.png,cell,3,9\ns,a.png,cell,40,5", CLICKS),
        ("file,label,confidence,x,y,unfamiliar\na,cell,1,3,9,false\na,cell,1,40,5,false", CLICKS),
        (" ,Label,Area,Mean,X,Y\n1,a.png,0,7,3,9\n2,a.png:0005-0040,0,8,40,5", UNNAMED),
        ("file;x;y\na.png;3,0;9\na.png;40;5", UNNAMED),
    ],
)
def test_x_and_y_alone_are_a_click(imported, text, marks):
    assert imported({"clicks.csv": text}) == marks


def test_a_y_without_an_x_is_still_a_label(imported):
    assert (imported({"t.csv": "file,y\na.png,3\nb.png,4"}), imported.labels) == ([], ["3"])


def cell_counter(slices):
    markers = "".join(
        f"<Marker><MarkerX>{x}</MarkerX><MarkerY>{y}</MarkerY><MarkerZ>{z}</MarkerZ></Marker>"
        for (_, (x, y, _, _)), z in zip(CLICKS, slices, strict=True)
    )
    return (
        "<CellCounter_Marker_File><Image_Properties><Image_Filename>a window</Image_Filename>"
        f"</Image_Properties><Marker_Data><Marker_Type><Type>1</Type><Name>cell</Name>{markers}"
        "</Marker_Type><Marker_Type><Type>2</Type></Marker_Type></Marker_Data>"
        "</CellCounter_Marker_File>"
    )


def test_cell_counter(imported):
    assert imported({"markers/CellCounter_a.xml": cell_counter([1, 1])}) == CLICKS
    with pytest.raises(UserError, match="several slices"):
        imported({"markers/CellCounter_a.xml": cell_counter([1, 2])})


def test_napari_gives_rows_before_columns(imported):
    text = "index,axis-0,axis-1\n0,8.5,2.5\n1,4.5,39.5"
    assert imported({"cell/a.csv": text}) == CLICKS
    assert imported({"cell/a.csv": "axis-1,axis-0\n2.5,8.5\n39.5,4.5"}) == CLICKS
    with pytest.raises(UserError, match="line 4 lacks a number"):
        imported({"cell/a.csv": text + "\nTotal,13,42"})
    with pytest.raises(UserError, match="no layer of points"):
        imported({"cell/a.csv": "index,shape-type,vertex-index,axis-0,axis-1\n0,path,0,1,1"})


def test_single_pixels_are_clicks(imported):
    mask = np.zeros((48, 64), np.uint8)
    mask[[9, 5], [3, 40]] = 255
    assert sorted(imported({"cell/a.png": mask})) == CLICKS


@pytest.mark.parametrize("first", [1, 250, 1000])
def test_each_number_is_a_thing_even_where_they_touch(imported, first):
    mask = np.zeros((48, 64), np.uint16)
    mask[4:16, 8:56] = first + np.arange(12).repeat(4)
    marks = imported({"cell/a.png": mask})
    assert marks == [("cell", (8 + 4 * n, 4, 4, 12)) for n in range(12)]


def test_values_that_recur_are_classes_and_need_names(imported):
    mask = np.zeros((48, 64), np.uint8)
    mask[4:8, 8:56] = mask[20:24, 8:56] = 1 + np.arange(12).repeat(4)
    with pytest.raises(UserError, match="seem to be classes"):
        imported({"cell/a.png": mask})


@pytest.mark.parametrize(
    "options", [{"with_labels": True}, {"with_labels": False, "with_masks": True}]
)
def test_cellpose_masks_are_no_pictures(imported, tmp_path, options):
    mask = np.arange(192, dtype=np.uint16).reshape(12, 16).repeat(4, 0).repeat(4, 1)
    assert len(imported({"source/a_cp_masks.png": mask})) == 191
    assert len(open_source(tmp_path / "source", **options).entries) == 2


def test_a_crowd_is_no_mark_and_leaves_its_class_unknown(imported):
    text = """{"images": [{"id": 1, "file_name": "a.png"}],
      "categories": [{"id": 1, "name": "cell"}],
      "annotations": [{"image_id": 1, "category_id": 1, "bbox": [3, 9, 2, 2], "iscrowd": "0"},
                      {"image_id": 1, "category_id": 1, "bbox": [9, 9, 30, 30], "iscrowd": 1}]}"""
    assert imported({"coco.json": text}) == [("cell", (3, 9, 2, 2))]
    assert {statement.unknown for statement in imported.statements} == {("cell",)}


def test_a_relation_names_no_class(imported):
    text = """[{"data": {"image": "a.png"}, "annotations": [{"result": [
      {"id": "p", "value": {"x": 1, "y": 2, "keypointlabels": ["cell"]}},
      {"type": "relation", "from_id": "p", "to_id": "p", "labels": ["touches"]}]}]}]"""
    assert (len(imported({"tasks.json": text})), imported.labels) == (1, ["cell"])


def test_hand_counts(imported):
    imported({"counts.csv": "file,label,count\na.png,cell,12\na.png,dust,0"})
    assert [statement.hand_count for statement in imported.statements] == [
        ("cell", 12),
        ("dust", 0),
    ]
    assert imported.labels == ["cell"]
    with pytest.raises(UserError, match=r"line 2 has the count 1\.234"):
        imported({"counts.csv": "file,label,count\na.png,cell,1.234"})
