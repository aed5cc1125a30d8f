"""What `init --labels` and `labels import` leave in a project's tables."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from selftaught.cli.main import FORMATS
from selftaught.core import paths
from selftaught.core.params import load_params
from selftaught.io.annotations.label_rows import BOX
from tests.helpers import csv_rows, run_command

PETS = "file,label\n0.png,cat\n1.png,dog\n2.png,cat\n"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Writes some files beside a pile of four pictures, and enters a project made with them."""
    (tmp_path / "pile/images").mkdir(parents=True)
    for number, noise in enumerate(np.random.default_rng(0).integers(256, size=(4, 20, 20))):
        Image.fromarray(noise.astype(np.uint8)).save(tmp_path / f"pile/images/{number}.png")

    def init(files, *options, name="project"):
        monkeypatch.chdir(tmp_path)
        for file, text in files.items():
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(text, "utf-8")
        given = options if "--labels" in options else [f"--labels={f}" for f in files] + [*options]
        run_command("init", name, "--source", "pile", "--backbone", "none", *given)
        monkeypatch.chdir(name)

    return init


def imported(text, *options):
    Path("more.csv").write_text(text, "utf-8")
    run_command("labels", "import", "more.csv", *options)


def stored(path=paths.LABELS, columns=("label", "set")):
    return sorted(
        " ".join([Path(row["file"]).stem, *(row.get(name) or "" for name in columns)]).strip()
        for row in csv_rows(path.read_text("utf-8"))
    )


def test_a_split_that_comes_later_is_kept_and_moves_no_image_unasked(start, capsys):
    start({"a.csv": PETS})
    imported("file,label,split\n0.png,cat,test\n1.png,,train\n3.png,,test")
    assert stored() == ["0 cat test", "1 dog train", "2 cat", "3  test"]
    imported("file,split\n0.png,train")
    assert "0.png is test, not train" in capsys.readouterr().out and "0 cat test" in stored()
    imported("file,split\n0.png,train", "--overwrite")
    assert "0 cat train" in stored()


def choice(number, **data):
    result = [{"value": {"choices": ["dog" if number == 1 else "cat"]}}]
    return {"data": {"image": f"{number}.png", **data}, "annotations": [{"result": result}]}


YOLO = {f"yolo/{n}.txt": f"{n % 2} .5 .5 .2 .2" for n in range(3)} | {
    "yolo/classes.txt": "cat\ndog"
}


@pytest.mark.parametrize(
    ("files", "options"),
    [
        (
            {"train.csv": "file,label\n0.png,cat\n1.png,dog", "test.csv": "file,label\n2.png,cat"},
            (),
        ),
        ({"a.csv": "file,label,Dataset_type\n0.png,cat,TRAIN\n1.png,dog,\n2.png,cat,TEST"}, ()),
        ({"a.json": json.dumps([choice(0), choice(1), choice(2, split="test")])}, ()),
        (YOLO | {"test.txt": "./images/2.png\n"}, ("--labels", "yolo")),
    ],
)
def test_another_tools_test_set_stays_the_test_set(start, files, options):
    start(files, *options)
    assert [row for row in stored() if row.endswith("test")] == ["2 cat test"]
    assert load_params().split_method == "provided"


@pytest.mark.parametrize("is_later", [False, True])
def test_a_mask_takes_the_label_that_a_table_gives_its_picture(start, tmp_path, is_later):
    (masks := tmp_path / ("masks" if is_later else "pile/masks")).mkdir()
    Image.fromarray(np.pad(np.full((4, 4), 255, np.uint8), 8)).save(masks / "1.png")
    start({"a.csv": PETS})
    if is_later:
        run_command("labels", "import", masks, "--overwrite")
    assert stored() == ["0 cat", "1 dog", "2 cat"]
    assert stored(paths.MARKS, ("label", "x", "width")) == ["1 dog 8 4"]


def test_photographs_are_never_taken_for_masks(start, tmp_path):
    shutil.copytree(tmp_path / "pile", tmp_path / "copy")
    with pytest.raises(SystemExit, match="holds no labels"):
        start({}, "--labels", "copy")
    with pytest.raises(SystemExit, match=r"pile/metadata\.csv"):
        start({"pile/metadata.csv": PETS}, "--labels", "pile")


def test_overwriting_keeps_the_marks_that_agree_and_takes_none_outside(start, capsys):
    boxes = "0.png,cat,1,1,2,2\n0.png,dog,5,5,2,2\n1.png,dog,90,90,2,2"
    start({"a.csv": f"file,label,x,y,width,height\n{boxes}"})
    assert "outside 1.png" in capsys.readouterr().err
    imported("file,label\n0.png,cat\n0.png,owl", "--overwrite")
    assert stored() == ["0 cat", "0 owl", "1 dog"]
    assert stored(paths.MARKS, ["label"]) == ["0 cat"]


def test_copies_that_disagree_are_named(start, tmp_path, capsys):
    shutil.copy(tmp_path / "pile/images/0.png", tmp_path / "pile/images/9.png")
    start({"a.csv": f"{PETS}9.png,dog"})
    assert "9.png is dog, but is a copy of images/0.png" in capsys.readouterr().err
    assert stored() == ["1 dog", "2 cat"]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("is_stored", [False, True])
def test_a_turned_photographs_box_is_the_upright_one(start, tmp_path, orientation, is_stored):
    values, exif = np.zeros((20, 60), np.uint8), Image.Exif()
    values[2:6, 30:40], exif[274] = 255, orientation
    Image.fromarray(values).save(path := tmp_path / "pile/images/turned.png", exif=exif)
    left, top, right, bottom = ImageOps.exif_transpose(Image.open(path)).getbbox()
    box = [left, top, right - left, bottom - top]
    content = {
        "images": [{"id": 0, "file_name": "turned.png", "width": 60, "height": 20}],
        "categories": [{"id": 0, "name": "dent"}],
        "annotations": [
            {"image_id": 0, "category_id": 0, "bbox": [30, 2, 10, 4] if is_stored else box}
        ],
    }
    start({"a.json": json.dumps(content)})
    assert stored(paths.MARKS, BOX) == [" ".join(map(str, ["turned", *box]))]


def test_an_unfinished_export_asks_in_a_project_with_several_labels(start):
    start({"a.csv": PETS}, "--several-labels")
    Path("a.xml").write_text(
        '<annotations><image name="3.png" width="20" height="20" subset="Test"/></annotations>'
    )
    with pytest.raises(SystemExit, match="--na missing"):
        run_command("labels", "import", "a.xml")
    run_command("labels", "import", "a.xml", "--na", "missing")
    assert stored()[3:] == ["3  test"]
    run_command("labels", "import", "a.xml", "--na", "class")
    assert stored()[3:] == ["3 _none test"]


def test_too_many_classes_are_refused_and_change_nothing(start):
    start({"a.csv": PETS}, "--several-labels")
    with pytest.raises(SystemExit, match="1,001 classes"):
        imported("file,label\n" + "".join(f"3.png,kind{n}\n" for n in range(999)))
    assert stored() == ["0 cat", "1 dog", "2 cat"]


def test_a_known_class_is_no_list(start):
    start({"a.csv": 'file,label,unknown\n0.png,"dent, big",\n1.png,_none,'})
    imported('file,label\n2.png,"dent, big"')
    assert stored() == ["0 dent, big", "1 _none", "2 dent, big"]


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
def test_an_export_starts_an_equal_project(start, capfd, format):
    rows = '0.png,"dent, big",test,,a\n1.png,_none,train,,b\n2.png,oil,train,"dent, big",b'
    start({"a.csv": f"file,label,set,unknown,group\n{rows}"})

    def tables():
        return stored(columns=("label", "set", "unknown")), stored(paths.GROUPS, ["group"])

    before, _ = tables(), capfd.readouterr()
    run_command("labels", "export", "--format", format)
    name = format if "." in format else f"out.{'csv' if format == 'csv' else 'json'}"
    start({name: (text := capfd.readouterr().out)}, name="second")
    assert format != "label-studio" or "?d=pile/images/0.png" in text
    assert tables() == before and load_params().several_labels


@pytest.mark.slow
def test_exported_guesses_have_the_positions_that_predict_gives(marked, monkeypatch, capfd):
    def positions(*command):
        capfd.readouterr()
        run_command(*command)
        rows = csv_rows(capfd.readouterr().out)
        return {(Path(r["file"]).name, r["label"], r["x"], r["y"]) for r in rows if r["x"]}

    monkeypatch.chdir(marked.root)
    guessed = positions("labels", "export", "--guesses")
    assert len(guessed) > 10 and guessed <= positions("predict", "../parts", "--details")
