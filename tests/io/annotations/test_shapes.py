"""Outlines as text, and reading them from other tools."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools import mask as coco_mask

from selftaught.cli.labels import WRITERS
from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.io.annotations import shapes
from selftaught.io.annotations.label_rows import mark_rows, mark_table
from selftaught.io.annotations.matching import match_documents
from selftaught.io.annotations.reading import read_document
from selftaught.io.annotations.statements import Document, ExportedImage, ImportOptions, Statement
from selftaught.io.images.listing import listing_of
from selftaught.io.images.source import open_source
from selftaught.project.labels.three_way import merged

SIZE = 40, 50
CORNERS = [[5, 10], [25, 10], [25, 20], [15, 20], [15, 30], [5, 30]]
L = np.zeros(SIZE, bool)
L[10:20, 5:25] = L[10:30, 5:15] = True
HEADER = "file,label,x,y,width,height,shape\n"


def drawn(outlines, size):
    mask = np.zeros(size, bool)
    for box, text in outlines:
        assert shapes.is_shape(text)
        window, is_inside = shapes.rasterised(text, np.array(box, float), size)
        mask[window] |= is_inside
    return mask


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)))
def test_a_mask_comes_back_exactly(mask):
    assert (drawn(shapes.of_mask(mask), mask.shape) == mask).all()


def test_a_long_mask_comes_in_parts_that_fit_a_cell():
    mask = np.random.default_rng(0).random((250, 250)) < 0.6
    parts = list(shapes.of_mask(mask))
    assert len(parts) > 1 and max(len(text) for _, text in parts) <= shapes.LONGEST
    assert (drawn(parts, mask.shape) == mask).all()


def test_a_shape_turns():
    for _, text in (*shapes.of_mask(L), shapes.of_polygons([CORNERS])):
        turned = drawn([((0, 0, 20, 20), shapes.transposed(text, False, True))], (20, 20))
        assert (turned == np.rot90(L[10:30, 5:25], -1)).all()


def coco(segmentation):
    images = [{"id": 1, "file_name": "a.png", "width": 50, "height": 40}]
    annotations = [{"image_id": 1, "category_id": 1, "segmentation": segmentation}]
    content = {"images": images, "annotations": annotations}
    return json.dumps(content | {"categories": [{"id": 1, "name": "0"}]})


RUNS = coco_mask.encode(np.asfortranarray(L))
IN_PERCENT = {"points": (np.array(CORNERS) * (2, 2.5)).tolist(), "polygonlabels": ["0"]}
CVAT = '<annotations><image name="a.png" width="50" height="40">{}</image></annotations>'
POINTS = ";".join(f"{x},{y}" for x, y in CORNERS)
FILES = [
    ("coco.json", coco([np.ravel(CORNERS).tolist()])),
    ("runs.json", coco(RUNS | {"counts": RUNS["counts"].decode()})),
    ("a.json", json.dumps({"shapes": [{"label": "0", "points": CORNERS}]})),
    ("cvat.xml", CVAT.format(f'<polygon label="0" points="{POINTS}"/>')),
    (
        "rle.xml",
        CVAT.format(f'<mask label="0" left="5" top="10" width="20" rle="0,210{",10" * 19}"/>'),
    ),
    ("a.txt", "0 " + " ".join(map(str, np.ravel(np.divide(CORNERS, SIZE[::-1]))))),
    (
        "studio.json",
        json.dumps(
            [{"data": {"image": "a.png"}, "annotations": [{"result": [{"value": IN_PERCENT}]}]}]
        ),
    ),
]


def imported(home, path, outlines=True):
    (home / "images").mkdir(exist_ok=True)
    Image.new("RGB", SIZE[::-1]).save(home / "images/a.png")
    listing = listing_of([open_source(home / "images", with_labels=False)])
    options = ImportOptions(several_labels=True)
    documents = [(path, read_document(path, listing, options, outlines))]
    found = match_documents(documents, listing, options).in_pixels(listing, np.array([SIZE]))
    return found.labels_of(0), found.marks_of(0, found.labels_of(0))


@pytest.mark.parametrize(("name", "text"), FILES, ids=[name for name, _ in FILES])
def test_each_format_gives_the_same_pixels(name, text, tmp_path):
    (folder := tmp_path / "labels").mkdir()
    (folder / name).write_text(text)
    labels, marks = imported(tmp_path, folder if name == "a.txt" else folder / name)
    assert labels == ["0"] and (drawn([mark[1:] for mark in marks], SIZE) == L).all()


STROKES = (
    ("leaf", (3, 4, 9, 2), "stroke 900 0 0 9000 10000"),
    ("_none", (9, 9, 1, 1), "stroke 5 0 0"),
)
OUTLINES = [
    ("leaf", *next(shapes.of_mask(L))),
    ("rim", *next(shapes.of_mask(~L))),  # whose runs go on from row to row, and to the very end
    ("leaf", *shapes.of_polygons([[[30.25, 3], [48, 7.5], [33, 21]]])),
    ("leaf", (20, 12, 0, 0), ""),
]


@pytest.mark.parametrize("format", [name for name in WRITERS if name != "metadata.csv"])
@pytest.mark.parametrize(
    ("labels", "marks"), [(["leaf", "rim"], OUTLINES), (["_none"], []), ([], [])]
)
def test_an_export_gives_every_shape_back(format, labels, marks, tmp_path):
    names = [name for name in labels if name != "_none"]
    image = ExportedImage("a.png", SIZE, names, marks, strokes=STROKES, is_labeled=bool(labels))
    out = tmp_path / {"csv": "a.csv", "metadata.jsonl": format}.get(format, "a.json")
    out.write_text(WRITERS[format]([image], True, False))
    found_labels, found = imported(tmp_path, out)
    assert (found_labels, sorted(found)) == (labels, sorted([*marks, *STROKES]))
    if format != "label-studio" and marks:  # a project that does not outline gets the boxes
        assert imported(tmp_path, out, False)[1] == [(name, box, "") for name, box, _ in marks]


def test_what_names_no_class_gets_the_only_one(tmp_path):
    (folder := tmp_path / "masks_test").mkdir()
    Image.fromarray(L).save(folder / "a.png")
    assert imported(tmp_path, folder)[0] == ["thing"]
    for classes, expected in (["leaf"], "leaf"), (["leaf", "rim"], "thing"):
        document = Document([Statement("", "a.png", "thing")])
        document.name_unnamed(classes)
        assert document.statements[0].label == expected


def test_coco_reads_an_exported_mask():
    image = ExportedImage("a.png", SIZE, ["leaf", "rim"], OUTLINES[:2])
    annotations = json.loads(WRITERS["coco"]([image], True, False))["annotations"]
    for annotation, mask in zip(annotations, (L, ~L), strict=True):
        runs = coco_mask.frPyObjects(annotation["segmentation"], *SIZE)
        assert runs == coco_mask.encode(np.asfortranarray(mask))
        assert annotation["area"] == mask.sum()


@pytest.mark.parametrize(
    ("mask", "expected"),
    [(255 * L, ["thing"]), (L + 2 * L[::-1, ::-1], ["1", "2"]), (0 * L, ["_none"])],
)
def test_masks_need_no_names(mask, expected, tmp_path):
    (tmp_path / "masks").mkdir()
    Image.fromarray(mask.astype(np.uint8)).save(tmp_path / "masks/a.png")
    labels, marks = imported(tmp_path, tmp_path / "masks")
    assert labels == expected and (drawn([mark[1:] for mark in marks], SIZE) == (mask > 0)).all()


@pytest.mark.parametrize("text", ["mask 3 1 3", "mask 0 0", "polygon 1 2 3", "stroke 5", "=1+1"])
def test_a_damaged_shape_is_refused(text):
    with pytest.raises(UserError, match="line 2 has a damaged shape"):
        mark_rows(mark_table(Path("marks.csv"), f"{HEADER}a.png,leaf,0,0,3,3,{text}\n"))


def test_an_import_tells_a_damaged_shape_from_a_word(tmp_path):
    (table := tmp_path / "given.csv").write_text(f"{HEADER}a.png,leaf,0,0,3,3,round\n")
    assert imported(tmp_path, table)[1] == [("leaf", (0, 0, 3, 3), "")]
    table.write_text(f"{HEADER}a.png,leaf,0,0,3,3,mask 3 1 3\n")
    with pytest.raises(UserError, match="line 2 has a damaged shape"):
        imported(tmp_path, table)


def test_two_outlines_in_one_box_are_a_dispute():
    ours, theirs = (f"{HEADER}a.png,leaf,0,0,2,2,mask 2 {runs}\n" for runs in ("1 3", "0 3 1"))
    text = merged(paths.MARKS, HEADER, ours, theirs, keeps_disputes=True)
    rows = mark_rows(mark_table(paths.MARKS, text))
    assert [(row.shape, row.disputed) for row in rows] == [
        ("mask 2 1 3", "1"),
        ("mask 2 0 3 1", "2"),
    ]
