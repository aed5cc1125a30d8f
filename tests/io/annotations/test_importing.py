"""Other tools' labels, written as those tools document them, and the way back."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from selftaught.cli.labels import WRITERS
from selftaught.cli.main import FORMATS
from selftaught.core.errors import UserError
from selftaught.io.annotations.statements import ExportedImage

PETS = {"train_images/00000.png": ["cat"], "train_images/00001.png": ["dog"]}
BOX = ["cat", 7, 14, 7, 7]


@pytest.mark.parametrize(
    "text",
    [
        "image_id,label\n00000,cat\n00001,dog",
        "id,has_it\n0,cat\n1,dog",
        ",id,width,animal\n0,1,2,dog\n1,0,2,cat",
        "Animal;Photo\ncat;00000.png\ndog;00001.png",
        "Pets, May\n\nclass\tpath\ncat\ttrain_images\\00000.png\ndog\ttrain_images\\00001.png",
        "00000.png,cat\n00001.png,dog",
        ",filename,class_id,class_name\n0,00001.png,7,dog\n1,00000.png,5,cat",
        "filename, cat, dog, Unlabeled\n00000.png, 1, 0, 0\n00001.png, 0, 1, 0\n00002.png, 0, 0, 1",
        "filename,width,class,xmin\n00000.png,28,cat,1\n00000.png,28,cat,9\n00001.png,28,dog,2",
        '"file","label"\n"/kaggle/train_images/00000.png","cat"\n"00001.png","dog"\n"00002.png",NA',
        "id,image,choice\n1,/upload/3/0a1b2c3d-00000.png,cat\n2,ffee0011-00001.png,dog",
        "url,label\nhttps://example.org/train_images%2F00000.png?sig=a.b,cat\n00001.png,dog",
        "folder,file,label\ntrain_images,00000.png,cat\ntrain_images,00001.png,dog",
    ],
)
def test_tables_are_imported_as_people_write_them(read, text):
    assert read(text) == PETS


@pytest.mark.parametrize(
    ("text", "message", "answers", "first"),
    [
        ("file,colour,shape\n00000.png,red,round", "could be in colour, shape", None, None),
        ("file,label\nother.png,cat", "match none of the images", None, None),
        ("file,label,x,y,width,height\n00000.png,a,NaN,1,1,1", "no number", None, None),
        ("file,label,x,y,width,height\n00000.png,a,,1,1,1", "no number", None, None),
        ("file,label,split\n00000.png,a,train\n00001.png,b,tset", "line 3", None, None),
        (
            "file,cat,dog\n00000.png,1,1",
            "--several-labels",
            {"several_labels": True},
            ["cat", "dog"],
        ),
        (
            "file,label\n00000.png,a\n00000.png,b",
            "line 2, line 3",
            {"several_labels": True},
            ["a", "b"],
        ),
        ("file,label\n00000.png,a|b\n00001.png,b", "lists", {"several_labels": False}, ["a|b"]),
        (
            "file,label\n00000.png,a b\n00001.png,b\n00002.png,a",
            "lists",
            {"several_labels": True},
            ["a", "b"],
        ),
        ("file,label\n00000.png,NA\n00001.png,EU", "--na class", {"na": "class"}, ["NA"]),
        ("file,y\n00000.png,-1\n00001.png,0\n00002.png,1", "--na class", {"na": "class"}, ["-1"]),
        (
            "annotation_id,image,kind,box\n1,00000.png,good,\n2,00001.png,bad,"
            '"[{""x"": 1, ""y"": 1, ""keypointlabels"": [""dent""]}]"',
            "kind could hold labels",
            None,
            None,
        ),
        (
            "file,label\n00000.png,a\n00001.png,a\ngone.png,b",
            "--skip-unmatched",
            {"skip_unmatched": True},
            ["a"],
        ),
        (
            "left,right,label\n00001.png,00000.png,a",
            "--file-column",
            {"file_column": "right"},
            ["a"],
        ),
    ],
)
def test_an_unclear_table_stops_until_the_user_answers(read, text, message, answers, first):
    with pytest.raises(UserError, match=message):
        read(text)
    if answers:
        assert read(text, **answers)["train_images/00000.png"] == first


def test_a_space_in_a_name_is_no_list_and_an_empty_list_is_no_class(read):
    text = "file,label\n00000.png,polar bear\n00001.png,brown bear\n00002.png,"
    assert list(read(text).values()) == [["polar bear"], ["brown bear"]]
    assert read(text, several_labels=True)["train_images/00002.png"] == ["_none"]


@pytest.mark.parametrize(
    "text",
    [
        "ImageID,LabelName,Confidence\n00000,cat,1\n00000,dog,0\n00001,dog,1",
        "ImageId,class,EncodedPixels\n00000,cat,1 5\n00000,dog,\n00001,dog,7 2\n00001,cat,",
    ],
)
def test_a_row_that_denies_a_class_does_not_give_it(read, text):
    assert read(text, several_labels=True) == PETS


def task(name, **value):
    result = {"from_name": "label", "to_name": "image", "type": list(value)[-1], "value": value}
    return {"id": 7, "data": {"image": name}, "annotations": [{"result": [result]}]}


VOC = """<annotation><filename>{}.png</filename><size><width>56</width><height>56</height></size>
<object><name>{}</name>{}</object></annotation>"""
CORNERS = "<bndbox><xmin>14</xmin><ymin>28</ymin><xmax>28</xmax><ymax>42</ymax></bndbox>"


@pytest.mark.parametrize(
    "files",
    [
        {
            "studio.json": [
                task(
                    "/data/upload/1/0a1b2c3d-00000.png",
                    x=25,
                    y=50,
                    width=25,
                    height=25,
                    rectanglelabels=["cat"],
                ),
                task("/data/local-files/?d=train_images/00001.png", taxonomy=[["pet", "dog"]]),
                task("/data/local-files/?d=train_images/00002.png", text=["a remark"]),
            ]
        },
        {
            "coco.json": {
                "images": [
                    {"id": i, "file_name": f"0000{i}.png", "width": 28, "height": 28}
                    for i in (0, 1)
                ],
                "categories": [{"id": 5, "name": "cat"}, {"id": 2, "name": "dog"}],
                "annotations": [
                    {"image_id": 0, "category_id": 5, "bbox": BOX[1:]},
                    {"image_id": 1, "category_id": 2, "bbox": [0, 0, 28, 28]},
                ],
            }
        },
        {
            "cvat.xml": """<annotations><version>1.1</version>
            <image id="0" name="00000.png" width="28" height="28">
            <box label="cat" xtl="7" ytl="14" xbr="14" ybr="21"/></image>
            <image id="1" name="00001.png" width="28" height="28"><tag label="dog"/></image>
            </annotations>"""
        },
        {
            "00000.xml": VOC.format("00000", "cat", CORNERS),
            "00001.xml": VOC.format("00001", "dog", ""),
        },
        "file,label,XMin,XMax,YMin,YMax\n00000.png,cat,.25,.5,.5,.75\n00001.png,dog,,,,",
    ],
    ids=["Label Studio", "COCO", "CVAT", "VOC", "shares"],
)
def test_boxes_become_marks(read, files):
    assert read(files) == PETS | {"train_images/00000.png": ["cat", BOX]}


def test_yolo_fiftyone_and_hugging_face(read):
    files = {"classes.txt": "dog\ncat\n", "00000.txt": "1 0.375 0.625 0.25 0.25\n"}
    assert read(files) == {"train_images/00000.png": ["cat", BOX]}
    posed = files | {"00000.txt": "1 0.375 0.625 0.25 0.25 0.3 0.6 2 0.4 0.7 2\n"}
    assert read(posed) == read(files)
    assert (
        read({"labels.json": {"classes": ["dog", "cat"], "labels": {"00000": 1, "00001": 0}}})
        == PETS
    )
    lines = (json.dumps({"file_name": name, "label": label}) for name, (label,) in PETS.items())
    assert read({"metadata.jsonl": "\n".join(lines)}) == PETS


def test_a_turned_box_becomes_the_box_around_it(read):
    box = '<box label="cat" xtl="4" ytl="12" xbr="24" ybr="16" rotation="90"/>'
    text = (
        f'<annotations><image name="00000.png" width="28" height="28">{box}</image></annotations>'
    )
    assert read({"a.xml": text}) == {"train_images/00000.png": ["cat", ["cat", 12, 4, 4, 20]]}


def test_masks_become_marks(read):
    mask = np.zeros((28, 28), np.uint8)
    mask[14:21, 7:14] = 255
    (read.folder / "cat").mkdir(parents=True)
    Image.fromarray(mask).save(read.folder / "cat/00000_mask.png")
    assert read({}) == {"train_images/00000.png": ["cat", BOX]}


@pytest.mark.parametrize(
    "files",
    [
        {"other.json": {"hello": 1}},
        {"other.xml": "<html><p>Hello</p></html>"},
    ],
)
def test_another_kind_of_file_is_told_the_formats(read, files):
    with pytest.raises(UserError, match=r"Label Studio.*COCO"):
        read(files)


def test_xml_entities_are_never_expanded(read):
    with pytest.raises(UserError, match="entities"):
        read({"a.xml": '<!DOCTYPE a [<!ENTITY b "cat">]><annotation>&b;</annotation>'})


@pytest.mark.parametrize("several", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_a_round_trip_loses_no_label(read, format, several):
    marks = [("=cat", (7.0, 14.0, 7.0, 7.0), ""), ("=cat", (3.0, 4.0, 0.0, 0.0), "")]
    names = [["=cat", *["a, b"] * several], ["NA"], [] if several else ["polar bear"]]
    images = [
        ExportedImage(f"train_images/0000{i}.png", (28, 28), own, marks * (not i))
        for i, own in enumerate(names)
    ]
    name = format if "." in format else f"out.{'csv' if format == 'csv' else 'json'}"
    found = read({name: WRITERS[format](images, several, False)}, several_labels=several)
    kept = [[label, *box] for label, box, _ in marks] * (format != "metadata.csv")
    assert list(found.values()) == [names[0] + kept, names[1], names[2] or ["_none"]]


def test_cocos_own_library_reads_the_export(tmp_path):
    images = [
        ExportedImage("ü.png", (30, 40), ["cat", "dog"], [("cat", (7.0, 14.0, 7.0, 0.5), "")]),
        ExportedImage("empty.png", (30, 40), [], []),
    ]
    (path := tmp_path / "coco.json").write_text(WRITERS["coco"](images, True, False), "utf-8")
    coco = COCO(path)
    found = {
        image["file_name"]: {
            coco.cats[box["category_id"]]["name"]: box["bbox"]
            for box in coco.loadAnns(coco.getAnnIds(imgIds=number, iscrowd=False))
        }
        for number, image in coco.imgs.items()
    }
    coco.showAnns(list(coco.anns.values()), draw_bbox=True)
    plt.close()
    assert found == {"ü.png": {"cat": [7, 14, 7, 0.5], "dog": [0, 0, 40, 30]}, "empty.png": {}}


@pytest.mark.parametrize(
    ("header", "cells"),
    [("label,confidence,Wahrheit", "a,0.9,NOK"), ("label,true_class", "1,0"), ("label,b", "a,b")],
)
def test_a_second_column_of_labels_is_asked_about(read, header, cells):
    other = cells.replace("a", "b")
    table = f"file,{header}\ntrain_images/00000.png,{cells}\ntrain_images/00001.png,{other}\n"
    with pytest.raises(UserError, match="--label-column"):
        read(table)
    chosen = read(table, label_column=header.split(",")[-1].upper())
    assert chosen["train_images/00000.png"] == [cells.split(",")[-1]]


@pytest.mark.parametrize(
    ("header", "cells", "other"), [("guess", "a,b", "b"), ("fold", "0,1", "1"), ("by", "a,me", "b")]
)
def test_other_columns_beside_the_labels_are_passed_over(read, header, cells, other):
    table = (
        f"file,label,{header}\ntrain_images/00000.png,{cells}\ntrain_images/00001.png,{other},\n"
    )
    assert read(table)["train_images/00000.png"] == [cells[0]]


def test_shares_may_overshoot_and_never_mix_with_pixels(read):
    table = "file,label,x,y,width,height\ntrain_images/00000.png,a,0.5,0.25,0.25,0.5\n"
    found = read(table + "train_images/00001.png,a,0,0,1.001,0.5\n")
    assert found["train_images/00000.png"] == ["a", ["a", 14, 7, 7, 14]]
    with pytest.raises(UserError, match=r"line 2 .* shares .* line 3 in pixels"):
        read(table + "train_images/00001.png,a,3,3,10,10\n")
