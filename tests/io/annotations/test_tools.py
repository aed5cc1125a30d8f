"""Exports in the forms that Label Studio's converter, Datumaro and LabelMe give them."""

import csv
import json
from io import StringIO

import numpy as np
import pytest
from PIL import Image

from selftaught.core.errors import UserError

A, B, C = (f"train_images/0000{number}.png" for number in range(3))
TESTED = "test_images/00001.png"
BOX = [7, 14, 7, 7]
REGION = {"x": 25, "y": 50, "width": 25, "height": 25}
SIZE = {"original_width": 28, "original_height": 28}
# BOX, painted, as Label Studio's own encoder packs it.
RLE = list(
    bytes.fromhex(
        "00000c40391bff063b00c37ff94c030dffe5300c37ff94c030dffe5300c37ff94c030dffe5300c37ffc0d1c000"
    )
)


def studio(form, *annotations):
    """Each is an image, and its values by their control's name. Without values, nobody saw it."""
    if form == "full":
        tasks = {}
        for number, (name, controls) in enumerate(annotations, 1):
            results = [
                {"from_name": control, "value": value, **SIZE}
                for control, values in (controls or {}).items()
                for value in values
            ]
            done = [{"id": number, "result": results}] * (controls is not None)
            tasks.setdefault(name, []).extend(done)
        return {"a.json": [{"data": {"image": n}, "annotations": a} for n, a in tasks.items()]}

    def shortened(values):
        found = [v["choices"][0] if len(v.get("choices", ())) == 1 else v | SIZE for v in values]
        return found[0] if len(found) == 1 and "choices" in values[0] else found

    rows = [
        {"image": name, "annotation_id": None if controls is None else number, "lead_time": None}
        | {control: shortened(values) for control, values in (controls or {}).items()}
        for number, (name, controls) in enumerate(annotations, 1)
    ]
    if form == "min":
        return {"a.json": rows}
    writer = csv.DictWriter(text := StringIO(), sorted({key for row in rows for key in row}))
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in row.items()}
        )
    return text.getvalue()


def chosen(*names):
    return {"choice": [{"choices": list(names)}]}


every_form = pytest.mark.parametrize("form", ["full", "min", "csv"])


@every_form
@pytest.mark.parametrize(
    ("controls", "first"),
    [
        (
            {
                "label": [REGION | {"rectanglelabels": ["dent"]}],
                "severity": [REGION | {"choices": ["low"]}],
            },
            ["dent", ["dent", *BOX]],
        ),
        (chosen("dent") | {"box": [REGION]}, ["dent", ["", *BOX]]),
        ({"box": [REGION], "kind": [REGION | {"labels": ["dent"]}]}, ["dent", ["dent", *BOX]]),
        ({"box": [REGION], "kind": [REGION | {"choices": ["dent"]}]}, None),
        ({"tag": [{"rle": RLE, "brushlabels": ["dent"]}]}, ["dent", ["dent", *BOX]]),
        (
            {
                "tag": [
                    {"x": 50, "y": 50, "radiusX": 25, "radiusY": 12.5, "rotation": 90}
                    | {"ellipselabels": ["dent"]}
                ]
            },
            ["dent", ["dent", 10.5, 7, 7, 14]],
        ),
        (chosen("a, b"), ["a, b"]),
    ],
)
def test_label_studios_regions(read, form, controls, first):
    found = read(studio(form, (A, controls), (B, None)))
    assert list(found) == [A]
    assert found[A] == first if first else (found[A][0], found[A][1][1:]) == ("dent", BOX)


@every_form
def test_only_the_branches_that_end_alike_get_longer_names(read, form):
    paths = ["dent", "small"], ["rust", "small"], ["rust", "flaking"]
    given = [(name, {"t": [{"taxonomy": [p]}]}) for name, p in zip((A, B, C), paths, strict=True)]
    assert read(studio(form, *given)) == {A: ["dent - small"], B: ["rust - small"], C: ["flaking"]}


def test_a_class_typed_into_a_column_of_boxes_counts(read):
    text = studio("csv", (A, {"label": [REGION | {"rectanglelabels": ["dent"]}]}))
    assert read(f"{text}x2,{B},rust,")[B] == ["rust"]


def test_hugging_faces_boxes_are_not_taken_for_label_studios(read):
    record = {"file_name": A, "objects": {"bbox": [BOX], "labels": ["dent"]}}
    assert read({"a.jsonl": json.dumps(record)}) == {A: ["dent", ["dent", *BOX]]}


@every_form
def test_an_image_left_empty_differs_from_one_that_nobody_saw(read, form):
    found = read(studio(form, (A, chosen("dent", "rust")), (B, {}), (C, None)))
    assert found == {A: ["dent", "rust"], B: ["_none"]}


@every_form
@pytest.mark.parametrize("several", [None, True])
def test_people_who_disagree_give_no_label_and_those_who_agree_one_mark(read, form, several):
    def boxed(name, x=25):
        return {"label": [REGION | {"x": x, "rectanglelabels": [name]}]}

    given = (A, boxed("dent")), (A, boxed("rust")), (B, boxed("dent", 30)), (B, boxed("dent"))
    with pytest.raises(UserError, match="dent or rust"):
        read(studio(form, *given), several_labels=several)
    found = read(studio(form, *given), several_labels=several, skip_unmatched=True)
    assert found == {B: ["dent", ["dent", *BOX]]}


@pytest.mark.parametrize(
    "name",
    [
        "images/76b3e6e9__00001.png",
        "76b3e6e9__0a1b2c3d-00001",
        "https://example.org/train_images/00001.png?Signature=x%2F2",
        "https://example.org/train_images/00001.png?Signature=x/00002.png",
        "00001.png?token=a/2#b/0",
        "https://example.org/2?file=00001.png&key=a/0",
    ],
)
def test_a_name_is_found_in_an_address_or_behind_a_prefix(read, name):
    assert read(f"image,label\n{name},dent") == {B: ["dent"]}


NAMES, LINE = "names: [dent, rust]\n", "1 .375 .625 .25 .25"


@pytest.mark.parametrize(
    ("line", "more"),
    [
        (f"{LINE} .9", ""),
        ("1 .25 .5 .5 .5 .5 .75 .3 .6", ""),
        ("1 .25 .5 .5 .5 .5 .75 .93", ""),
        (f"{LINE} .3 .6 .4 .7", "kpt_shape: [2, 2]"),
        (f"{LINE} .3 .6 .8 .4 .7 .9 .93", "kpt_shape: [2, 3]"),
        (f"{LINE} .3 .6 1 0 0 0", ""),
    ],
)
def test_yolos_outlines_and_poses(read, line, more):
    assert read({"parts.yaml": NAMES + more, "00000.txt": line}) == {A: ["rust", ["rust", *BOX]]}


def test_yolo_asks_what_it_cannot_tell(read):
    with pytest.raises(UserError, match="kpt_shape"):
        read({"a.yaml": NAMES, "00000.txt": f"{LINE} .3 .6 .4 .7"})
    with pytest.raises(UserError, match="different names"):
        read({"b.yaml": "names: [rust, dent]", "00000.txt": LINE})


def test_each_folders_own_list_names_its_classes(read):
    files = {"a/classes.txt": "dent\nrust", "b/classes.txt": "rust\ndent"}
    found = read(files | {"a/00000.txt": LINE, "b/00001.txt": LINE})
    assert (found[A][0], found[B][0]) == ("rust", "dent")


def test_an_unfinished_export_asks(read):
    files = {"a.names": "dent\nrust", "00000.txt": f"{LINE}\n0 .5 .5 .1 .1", "00001.txt": ""}
    with pytest.raises(UserError, match=r"1 images are listed.*--na"):
        read(files)
    assert read(files, na="missing")[B] == [] and read(files, na="class")[B] == ["_none"]


VOC = "<annotation><object><name>dent</name></object></annotation>"


@pytest.mark.parametrize(
    "files",
    [
        {
            "obj.names": "dent\nrust",
            "Validation.txt": "data/obj_Validation_data/00000.png",
            "obj_Validation_data/00000.txt": LINE,
            "obj_Test_data/00001.txt": LINE,
        },
        {
            "parts.yaml": f"{NAMES}train: images/a\ntest: /elsewhere/parts/images/b",
            "labels/a/00000.txt": LINE,
            "labels/b/00001.txt": LINE,
        },
        {
            "parts.yaml": f"{NAMES}test: [kept.txt]",
            "kept.txt": "./images/00001.jpg",
            "00000.txt": LINE,
            "00001.txt": LINE,
        },
        {"ImageSets/Main/Test.txt": "00001", "A/00000.xml": VOC, "A/00001.xml": VOC},
    ],
)
def test_a_folders_test_set_is_kept(read, files):
    """Both sides have a picture 00001."""
    found = read(files)
    assert found.keys() == {A, TESTED} and found[TESTED] and read.tested == [TESTED]


def test_labelme_and_a_skeleton(read):
    circle = {"label": "dent", "shape_type": "circle", "points": [[10.5, 17.5], [10.5, 14]]}
    files = {
        "00000.json": {"shapes": [circle], "imagePath": "renamed.png"},
        "other.json": {"shapes": [], "flags": {"rust": True, "oil": False}, "imagePath": f"../{B}"},
    }
    assert read(files) == {A: ["dent", ["dent", *BOX]], B: ["rust"]}
    parts = "".join(
        f'<points label="end" points="{position}" outside="{hidden}"/>'
        for position, hidden in (("7,14", 0), ("14,21", 0), ("0,0", 1))
    )
    image = f'<image name="{A}" width="28" height="28"><skeleton label="arm" points="">{parts}'
    found = read({"a.xml": f"<annotations>{image}</skeleton></image></annotations>"})
    assert found == {A: ["arm", ["arm", *BOX]]}


LABELMAP = "# label:color_rgb:parts:actions\nbackground:0,0,0::\nrust:0,128,0::\ndent:128,0,0::"


@pytest.mark.parametrize(
    ("mode", "files"),
    [
        ("L", {"class_names.txt": "_background_\ndent\nrust"}),
        ("P", {"class_names.txt": "_background_\ndent\nrust"}),
        ("L", {"classes.txt": "dent\nrust"}),
        ("P", {"labelmap.txt": LABELMAP}),
        ("RGB", {"labelmap.txt": "background:::\ndent:::\nrust:::"}),
        ("RGB", {"labelmap.txt": LABELMAP}),
        ("L", {}),
        ("RGB", {}),
    ],
)
def test_a_masks_values_are_classes(read, mode, files):
    for folder, name, value in (("Class", 0, 1), ("Class", 1, 2), ("Object", 1, 1)):
        values = np.zeros((28, 28), np.uint8)
        values[14:21, 7:14] = value
        mask = Image.fromarray(values)
        if mode != "L":
            mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
        (home := read.folder / f"Segmentation{folder}").mkdir(parents=True, exist_ok=True)
        mask.convert(mode).save(home / f"0000{name}.png")
    if files:
        found = read(files | {"ImageSets/Segmentation/Test.txt": "00001"})
        assert found == {A: ["dent", ["dent", *BOX]], TESTED: ["rust", ["rust", *BOX]]}
        assert read.tested == [TESTED]
    else:
        with pytest.raises(UserError, match=r"class_names\.txt"):
            read({})


@pytest.mark.parametrize(("names", "label"), [("background\ndent", "dent"), ("a\nb", "rust")])
def test_a_list_names_a_black_and_white_mask_only_if_it_has_one_class(read, names, label):
    (read.folder / "rust").mkdir(parents=True)
    values = np.pad(np.full((7, 7), 255, np.uint8), ((14, 7), (7, 14)))
    Image.fromarray(values).save(read.folder / "rust/00000.png")
    assert read({"class_names.txt": names, "README.txt": ""}) == {A: [label, [label, *BOX]]}


def test_each_of_a_masks_many_pieces_is_a_mark(read):
    (read.folder / "cell").mkdir(parents=True)
    Image.fromarray(np.tile(np.uint8([[255, 0], [0, 0]]), (14, 14))).save(
        read.folder / "cell/00000.png"
    )
    assert len(read({"class_names.txt": "background\ncell"})[A]) == 1 + 14 * 14
    Image.fromarray(np.tile(np.uint8([[255, 0], [0, 0]]), (140, 140))).save(
        read.folder / "cell/00000.png"
    )
    with pytest.raises(UserError, match=r"00000\.png: a mask has 19,600 pieces"):
        read({})


@pytest.mark.parametrize(
    ("titles", "cells"),
    [
        ("bbox", '"[7.0, 14.0, 7.0, 7.0]"'),
        ("xyxy", "7 14 14 21"),
        ("bbox_cxcywh", ".375 .625 .25 .25"),
        ("x1,y1,x2,y2", "7,14,14,21"),
        ("bbox_x,bbox_y,bbox_width,bbox_height", "7,14,7,7"),
    ],
)
def test_a_tables_box_is_read(read, titles, cells):
    found = read(f"file,label,{titles}\n{A},dent,{cells}\n{B},good,")
    assert found == {A: ["dent", ["dent", *BOX]], B: ["good"]}


@pytest.mark.parametrize(("cell", "message"), [("7 14 14 21", "xyxy"), ("1 2 3", "line 2")])
def test_an_unclear_box_stops(read, cell, message):
    with pytest.raises(UserError, match=message):
        read(f"file,label,bbox\n{A},dent,{cell}")
