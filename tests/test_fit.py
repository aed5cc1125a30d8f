"""`selftaught.fit`, and the model's `table`, `draw` and `save`."""

import json
import os
import pickle
import re
import shutil
import time
from io import BytesIO

import nbformat
import numpy as np
import pandas as pd
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient
from PIL import Image

import selftaught
from examples.beads import draw_trays
from selftaught import api
from selftaught.core import blocks, paths
from selftaught.core.params import Params, read_yaml
from selftaught.core.user_cache import pile_folder
from selftaught.pipeline.kept_outputs import LATER_KEYS
from tests.helpers import QUICK, csv_rows, search_path
from tests.support.drawn import save_folders
from tests.support.project import ROOT, Project
from tests.support.washers import save_washers

SMALL = QUICK | {"patch_count": 2000, "landmarks": 20}


@pytest.fixture(scope="module")
def digits(tmp_path_factory, mnist):
    """A folder of 80 digits, their files, their pixels and their labels."""
    chosen = np.flatnonzero(mnist[1] < 2)[:80]
    pile = save_folders(tmp_path_factory.mktemp("digits") / "pile", mnist[0][chosen], [""] * 80)
    labels = [["zero", "one"][digit] for digit in mnist[1][chosen]]
    return pile, sorted(pile.iterdir()), mnist[0][chosen], labels


@pytest.fixture(scope="module")
def model(digits):
    _, files, _, labels = digits
    return selftaught.fit(files, labels, **SMALL)


def untidy_classes(home, mnist):
    """Folders of classes, a table that overrides some, groups, duplicates and a damaged file."""
    chosen = np.flatnonzero(mnist[1] < 3)[:90]
    folders = [f"d{digit}" if n < 40 else "" for n, digit in enumerate(mnist[1][chosen])]
    pile = save_folders(home / "pile", mnist[0][chosen], folders)
    files = sorted(pile.rglob("*.png"), key=lambda path: path.name)
    rows = ["file,label,set,group"]
    for n in range(30, 70):
        side = "test" if n == 33 else ""
        label = "" if n in (31, 69) else f"d{(mnist[1][chosen[n]] + (n == 35)) % 3}"
        rows.append(f"{files[n].name},{label},{side},g{n // 2}")
    for name, original, digit in (("same", 50, mnist[1][chosen[50]]), ("disputed", 52, 7)):
        shutil.copy(files[original], pile / f"{name}.png")
        rows.append(f"{name}.png,d{digit},,g{original // 2}")
    (pile / "00000-damaged.png").write_bytes(b"no picture")
    (home / "labels.csv").write_text("\n".join(rows))
    return ["--labels", "labels.csv"], {"labels": "labels.csv"}


def good_parts(home, mnist):
    save_washers(home / "pile/train/good", [()] * 24)
    save_washers(home / "pile/test/good", [()] * 4, first=100)
    save_washers(home / "pile/test/hole", [["hole"]] * 4, first=200)
    return [], {}


def marked_parts(home, mnist):
    defects = [[(), ("hole",), ("scratch",), ("hole", "scratch")][n % 4] for n in range(28)]
    rows = ["file,label,x,y,width,height"]
    for file, own in save_washers(home / "pile", defects).items():
        rows += [f"{file},{name},{x},{y},0,0" for name, (x, y) in own.items()] or [f"{file},,,,,"]
    (home / "labels.csv").write_text("\n".join(rows))
    given = {"labels": "labels.csv", "several_labels": True}
    return ["--labels", "labels.csv", "--several-labels"], given


def clicked_beads(home, mnist):
    draw_trays(home)
    (home / "pile").mkdir()
    for file in home.glob("slides/00[0-5].png"):
        file.rename(home / "pile" / file.name)
    rows = (home / "clicks.csv").read_text().splitlines(keepends=True)
    (home / "clicks.csv").write_text("".join(row for row in rows if re.match("file|00[0-4]", row)))
    return ["--labels", "clicks.csv", "--count"], {"labels": "clicks.csv", "count": True}


@pytest.mark.slow
@pytest.mark.parametrize("case", [untidy_classes, good_parts, marked_parts, clicked_beads])
def test_it_makes_the_pipelines_model(case, tmp_path, mnist, tiny_backbone, monkeypatch):
    options, arguments = case(tmp_path, mnist)
    small = SMALL if case is untidy_classes else QUICK | {"patch_count": 2000, "detail": 100}
    if case is not untidy_classes:
        options += ["--backbone", tiny_backbone]
        arguments["backbone"] = str(tiny_backbone)
    project = Project.create(tmp_path / "project", "--source", "pile", *options, **small)
    printed = project.stages().stdout
    monkeypatch.chdir(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    model = selftaught.fit("pile", **arguments, **small)
    assert sorted(tmp_path.rglob("*")) == before

    model.save("model.npz")
    assert (tmp_path / "model.npz").read_bytes() == (project / paths.MODEL).read_bytes()
    assert model.id == selftaught.load_model("model.npz").id
    assert model.figures == json.loads((project / paths.FIGURES).read_bytes())
    assert {line for line in printed.splitlines() if "interval " in line} <= {
        *repr(model).splitlines()
    }

    files = sorted((tmp_path / "pile").rglob("*.png"))[-3:]
    maps = [] if case is untidy_classes else ["--maps", "maps"]
    for details in (False, True):
        more = ["--details", *maps] if details else []
        expected = csv_rows(project.run("selftaught", "predict", *files, *more).stdout)
        rows = json.loads(json.dumps(model.table(files, details)))  # which holds no NumPy type
        assert [{key: as_cell(value) for key, value in row.items()} for row in rows] == expected
    if maps:
        drawn = np.asarray(Image.open(project / f"maps/{files[0].stem}.map.png"))
        picture = Image.open(files[0])
        for form in (files[0], picture, np.asarray(picture), BytesIO(files[0].read_bytes())):
            assert np.array_equal(model.draw(form), drawn)
        with pytest.raises(ValueError, match="one image"):
            model.draw(files)


def as_cell(value):
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)


def test_every_form_of_labels_means_the_same(digits, tmp_path):
    pile, files, _, labels = digits
    labels = [*labels[:50], *[None] * 30]
    frame = pd.DataFrame({"file": [file.name for file in files], "label": labels})
    frame.to_csv(tmp_path / "labels.csv", index=False)
    forms = [
        (pile, tmp_path / "labels.csv"),
        (str(pile), [str(tmp_path / "labels.csv")]),
        (pile, frame),
        (pile, frame.convert_dtypes().set_index("file")),
        (pile, frame.set_index("file")["label"]),
        (pile, dict(zip(files, labels, strict=True))),
        (files, labels),
        (iter(files[::-1]), frame["label"][::-1]),
    ]
    models = [selftaught.fit(images, given, **SMALL) for images, given in forms]
    assert models[0].figures["n_train"] + models[0].figures["n_test"] == 50
    for other in models[1:]:
        assert np.array_equal(other.predict_proba(files), models[0].predict_proba(files))


@pytest.mark.parametrize("form", ["array", "floats", "pillow", "mixed"])
def test_images_in_memory(digits, form):
    _, files, pixels, labels = digits
    images = {
        "array": pixels,
        "floats": pixels[..., None].repeat(3, axis=3) / 255,
        "pillow": list(map(Image.fromarray, pixels)),
        "mixed": [*files[:30], *pixels[30:60], *(file.read_bytes() for file in files[60:])],
    }[form]
    model = selftaught.fit(images, np.array(labels), **SMALL)
    assert model.figures["accuracy"] > 0.9
    table = pd.DataFrame(model.table(images))
    assert table["file"].tolist() == list(range(80)) and np.mean(table["label"] == labels) > 0.9


def test_names_that_end_alike_keep_their_own_labels(digits, tmp_path):
    _, files, _, labels = digits
    (tmp_path / "more").mkdir()
    names = [f"{folder}{n}.png" for n in range(40) for folder in ("", "more/")]
    copies = [shutil.copy(file, tmp_path / name) for file, name in zip(files, names, strict=True)]
    assert selftaught.fit(copies, labels, **SMALL).figures["accuracy"] > 0.9


def test_features_are_learned_again_only_if_they_would_differ(digits, tmp_path, monkeypatch):
    _, files, _, labels = digits
    monkeypatch.setenv("SELFTAUGHT_CACHE", str(tmp_path))
    trainings, train = [], api._train_autoencoder
    monkeypatch.setattr(api, "_train_autoencoder", lambda *a: trainings.append(train(*a)))

    def trains(images, labels, **changes):
        trainings.clear()
        model = selftaught.fit(images, labels, **SMALL | changes)
        return bool(trainings), model.id

    _, first = trains(files, labels)
    assert trains(files, labels) == (False, first)
    has_trained, other = trains(files, [*labels[:40], *[None] * 40], classifier="ridge")
    assert not has_trained and other != first
    (features,) = tmp_path.rglob("features.npy")
    features.write_bytes(features.read_bytes()[:-4] + b"oops")
    assert trains(files, labels) == (True, first)
    assert trains(files, labels, rho=0.2)[0] and trains(files[1:], labels[1:], rho=0.2)[0]


def test_a_changed_picture_is_read_again(digits, tmp_path):
    """Even one that keeps its length and its time."""
    _, _, pixels, labels = digits
    files = [tmp_path / f"{number}.bmp" for number in range(80)]
    for file, image in zip(files, pixels, strict=True):
        Image.fromarray(image).save(file)
    first = selftaught.fit(files, labels, **SMALL).id
    old = files[0].stat()
    Image.fromarray(pixels[0][::-1]).save(files[0])
    os.utime(files[0], ns=(old.st_atime_ns, old.st_mtime_ns))
    assert selftaught.fit(files, labels, **SMALL).id != first


def test_no_stage_before_the_classifier_reads_its_keys():
    stages = list(read_yaml(ROOT / "dvc.yaml")["stages"].values())
    assert set(Params.model_fields) - {k for s in stages[:5] for k in s["params"]} >= LATER_KEYS


def test_the_cache_keeps_the_latest_piles_that_fit(tmp_path, monkeypatch):
    monkeypatch.setenv("SELFTAUGHT_CACHE", str(tmp_path))
    monkeypatch.setenv("SELFTAUGHT_CACHE_GB", "2.5e-6")
    (tmp_path / "pile-of-mine").mkdir()
    (tmp_path / "pile-of-mine/own").write_bytes(bytes(9000))

    def use(name, size=1000):
        with pile_folder(name) as folder:
            (folder / name).write_bytes(bytes(size))
        time.sleep(0.02)  # past the file system's clock tick
        return {file.name for file in tmp_path.glob("*/*")} - {"own"}

    assert [use(name) for name in "abac"][-1] == {"a", "c"}
    assert use("huge", 3000) == {"a", "c"}
    with pile_folder("busy") as folder:
        (folder / "busy").write_bytes(bytes(3000))
        assert "busy" in use("a")
    assert (tmp_path / "pile-of-mine/own").exists()


@pytest.mark.parametrize(
    ("labels", "arguments", "message"),
    [
        ({"nothing.png": "a", "00000.png": "b"}, {}, "give skip_unmatched=True"),
        ("file,label\n00000.png,a\n00000.png,b", {}, "several_labels=True.*several_labels=False"),
        ("file,label\n00000.png,a\n00001.png,NA", {}, 'na="class".*na="missing"'),
        ({"00000.png": "a"}, {}, "needs labels of two classes"),
        (None, {}, "needs labels of two classes"),
        (["a"] * 80, {}, "a folder has no order"),
        (3, {}, "labels: is 3"),
        (None, {"hiden_size": 3}, "Did you mean hidden_size"),
        (None, {"seed": "one"}, "seed is 'one'"),
        (None, {"na": True}, "na is True"),
        (None, {"class_folders": ["cat"]}, "^class_folders: .* called cat"),
    ],
)
def test_a_question_names_its_argument(digits, tmp_path, labels, arguments, message):
    if isinstance(labels, str):
        (tmp_path / "labels.csv").write_text(labels)
        labels = tmp_path / "labels.csv"
    with pytest.raises(ValueError, match=message) as raised:
        selftaught.fit(digits[0], labels, **arguments)
    assert "--" not in str(raised.value) and "params.yaml" not in str(raised.value)


def test_bad_images_are_refused(digits, model, tmp_path, capsys):
    _, files, pixels, labels = digits
    damaged = tmp_path / "damaged.png"
    damaged.write_bytes(b"no picture")
    for images, given, message in [
        (tmp_path / "nowhere", None, "no such file"),
        ([], None, "is empty"),
        (None, None, "images: is None"),
        (pixels, labels[1:], "79 items for 80 images"),
        ([damaged, *files[1:]], labels, "have labels, but cannot be read"),
    ]:
        with pytest.raises(ValueError, match=message):
            selftaught.fit(images, given, **SMALL)
    assert [row["file"] for row in model.table([damaged, files[0]])] == [str(files[0])]
    assert "damaged.png" in capsys.readouterr().err
    with pytest.raises(ValueError, match="could not be read"):
        model.table(damaged)
    with pytest.raises(ValueError, match="is a folder"):
        model.predict(digits[0])
    with pytest.raises(ValueError, match="no maps"):
        model.draw(files[0])
    assert model.table([]) == []


def test_a_model_outlives_the_cache(digits, model):
    expected = model.table(digits[0])
    shutil.rmtree(os.environ["SELFTAUGHT_CACHE"])
    assert pickle.loads(pickle.dumps(model)).table(digits[0]) == expected
    assert "2 classes: one, zero" in repr(model) and "95% interval" in repr(model)


@pytest.mark.parametrize("file", sorted(ROOT.glob("tests/data/model_*.npz")), ids=lambda f: f.stem)
def test_an_old_model_can_be_saved_again(file, tmp_path, mnist):
    old = selftaught.load_model(file)
    old.save(tmp_path / "again.npz")
    again = selftaught.load_model(tmp_path / "again.npz")
    assert again.table(mnist[0][:5], details=True) == old.table(mnist[0][:5], details=True)


def test_it_needs_neither_dvc_nor_git_nor_pandas(digits, tmp_path):
    pile, files, _, labels = digits
    code = f"""
import sys, selftaught
selftaught.fit({str(pile)!r}, {dict(zip(map(str, files), labels, strict=True))}, **{SMALL})
loaded = {{"dvc", "pygit2", "pandas", "selftaught.project"}} & set(sys.modules)
assert not loaded, loaded
"""
    Project(tmp_path).run("python", "-c", code)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "setup",
    ['decoding.CONTEXT = decoding.loky_context("loky")', "sys.stdout = sys.stderr = None"],
    ids=["no fork", "no console"],
)
def test_a_plain_script_as_on_windows(digits, tmp_path, setup):
    """It has no `if __name__` guard, and its pipe takes only the local code page."""
    pile, files, _, labels = digits
    polish = {str(file): f"łąka {label}" for file, label in zip(files, labels, strict=True)}
    script = f"""
import sys, selftaught
from selftaught.io.images import decoding
open("runs", "a").write("once")
{setup}
selftaught.fit({str(pile)!r}, {polish}, **{SMALL}).save("model.npz")
"""
    (tmp_path / "script.py").write_text(script, "utf-8")
    Project(tmp_path).run("python", "script.py", fresh=True, PYTHONIOENCODING="cp1252")
    assert (tmp_path / "runs").read_text() == "once"
    assert selftaught.load_model(tmp_path / "model.npz").predict(files[0]) == polish[str(files[0])]


@pytest.mark.slow
def test_the_notebook(real_weights, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    notebook = nbformat.read(ROOT / "examples/counting.ipynb", 4)
    monkeypatch.setenv("PYTHONPATH", search_path(ROOT / "examples"))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    _, fitted, counts, drawn, _ = (c.outputs for c in notebook.cells if c.cell_type == "code")
    assert any("%|" in output.get("text", "") for output in fitted)  # a progress bar
    assert "counts these: amber, blue" in fitted[-1].data["text/plain"]
    assert "count" in counts[-1].data["text/html"] and "image/png" in drawn[-1].data
    assert len(list(tmp_path.glob("*/model.npz"))) == 1


def test_an_interrupt_gives_blas_its_threads_back(digits, monkeypatch):
    def interrupted(results):
        next(results)
        raise KeyboardInterrupt

    monkeypatch.setattr(blocks, "add_up", interrupted)
    with pytest.raises(KeyboardInterrupt) as kept:  # as a notebook keeps it
        selftaught.fit(digits[2], digits[3], **SMALL | {"seed": 7})
    assert kept.traceback and not blocks.single_threaded_blas.users


@pytest.mark.slow
def test_an_interrupt_leaves_the_kernel_usable(digits, model, tmp_path, monkeypatch):
    _, files, _, labels = digits
    monkeypatch.setenv("PYTHONPATH", search_path(ROOT))
    call = f"import selftaught; model = selftaught.fit({[*map(str, files)]}, {labels}, **%s)"
    kernel, client = start_new_kernel(cwd=tmp_path)

    def interrupt_training(message):
        if "training:" in message["content"].get("text", "") and not interrupts:
            interrupts.append(kernel.interrupt_kernel())

    try:
        interrupts, endless = [], call % (SMALL | {"warmup_steps": 10**6})
        reply = client.execute_interactive(endless, output_hook=interrupt_training, timeout=120)
        assert reply["content"]["ename"] == "KeyboardInterrupt"
        again = f"{call % SMALL}; assert model.id == {model.id!r}"
        for _ in range(2):  # the kernel may drop what comes right after an error
            status = client.execute_interactive(again, timeout=120)["content"]["status"]
            if status != "aborted":
                break
        assert status == "ok"
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
