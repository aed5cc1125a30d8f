"""What folders are taken for, and which model and labels a command uses."""

import shutil
from contextlib import chdir

import numpy as np
import pytest
from PIL import Image

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.params import load_params
from selftaught.dataset.sources import open_sources
from selftaught.io.images.folders import MIXED, SORTED
from selftaught.io.images.source import open_source
from tests.helpers import QUICK, assert_refused, csv_rows, run_command
from tests.support.drawn import save_folders
from tests.support.project import ROOT, Project

OLD_MODEL = ROOT / "tests/data/model_v2.npz"


def save_pages(root, *folders, flat=True):
    """Black on white as scans are, and numbered from 000 in each folder."""
    rng = np.random.default_rng(0)
    for folder in folders:
        (root / folder).mkdir(parents=True)
        for number in range(4):
            noise = rng.integers(256, size=(28, 28), dtype=np.uint8)
            Image.fromarray(noise > 40 if flat else noise).save(root / folder / f"{number:03}.png")
    return root


def classes_of(root, **options):
    return {entry.label for entry in open_source(root, with_labels=True, **options).entries}


def init(source, *options):
    project = source.with_name("project")
    run_command("init", project, "--source", source, "--backbone", "none", *options)
    return Project(project)


@pytest.mark.parametrize(
    "folders",
    ["invoice receipt shipping_label", "invoice shipping_label", "invoice label", "cat dog mask"],
)
def test_a_flat_class_is_not_taken_for_masks(tmp_path, folders):
    assert classes_of(save_pages(tmp_path, *folders.split())) == set(folders.split())


@pytest.mark.parametrize(
    ("pictures", "masks"),
    [("images", "labels"), ("scans", "labels"), ("cat", "cat_labels"), ("scans", "tumor_masks")],
)
def test_masks_are_masks_unless_they_are_listed(tmp_path, pictures, masks):
    save_pages(save_pages(tmp_path, pictures, flat=False), masks)
    assert len(open_source(tmp_path, with_labels=True).masks) == 4
    assert classes_of(tmp_path, classes={pictures, masks}) == {pictures, masks}


def test_predict_answers_or_names_every_picture(tmp_path, capsys):
    save_pages(save_pages(tmp_path, "images", flat=False), "masks", "old/7")
    (tmp_path / "old" / SORTED).touch()
    shutil.copy(tmp_path / "images/000.png", tmp_path / ".secret.png")
    run_command("predict", tmp_path, "--model", OLD_MODEL)
    output = capsys.readouterr()
    assert len(csv_rows(output.out)) == 8
    assert "old is passed over" in output.err and ".secret.png" in output.err


@pytest.mark.parametrize("top", ["anna bernd", "week1 week2"])
def test_init_takes_the_names_that_repeat(tmp_path, top):
    folders = [f"{one}/{name}" for one in top.split() for name in ("hat", "shoes")]
    project = init(save_pages(tmp_path / "pile", *folders))
    assert load_params(project / paths.PARAMS).class_folders == ["hat", "shoes"]


def test_init_asks_and_takes_the_answer(tmp_path):
    pile = save_pages(tmp_path / "pile", "ok/top", "ok/side", "bad/top", "bad/side", "spare")
    with pytest.raises(SystemExit, match="--class-folders"):
        init(pile)
    with pytest.raises(SystemExit, match="no pictures in a folder called bda"):
        init(pile, "--class-folders", "ok", "bda")
    params = load_params(init(pile, "--class-folders", "ok", "bad") / paths.PARAMS)
    assert (params.class_folders, params.unlabeled_folders) == (["bad", "ok"], ["spare"])


def test_a_new_folder_beside_the_classes_is_asked_about(tmp_path):
    params = load_params(init(pile := save_pages(tmp_path / "pile", "a", "b")) / paths.PARAMS)
    save_pages(pile, "week2", "2024-05-01/morning", "unlabeled/c")
    with chdir(tmp_path / "project"):
        assert len(open_sources(params)[0]) == 20
        save_pages(pile, "bag")
        with pytest.raises(UserError, match="is the folder bag a class"):
            open_sources(params)
        for answer, label in ({"unlabeled_folders": ["bag"]}, ""), ({"class_folders": None}, "bag"):
            entries = open_sources(params.model_copy(update=answer))[0].entries
            assert {entry.label for entry in entries if "/bag/" in entry.path} == {label}


@pytest.mark.parametrize("mark", [SORTED, MIXED])
def test_guesses_become_labels_only_when_they_are_checked(tmp_path, mnist, mark):
    pile, into = save_folders(tmp_path / "pile", mnist[0][:30], [""] * 30), tmp_path / "sorted"
    if mark == MIXED:
        save_pages(into, "0")
    run_command("sort", pile, "--into", into, "--model", OLD_MODEL, "--min-confidence", 0)
    with pytest.raises(SystemExit, match=f"guesses, not labels.*delete.*{mark}"):
        init(into)
    (into / mark).unlink()
    assert "0" in load_params(init(into) / paths.PARAMS).class_folders


@pytest.fixture(scope="module")
def trained(tmp_path_factory, mnist):
    """Rows label the first 60 of 80 digits. Each copy of the project has its own images."""
    home, indices = tmp_path_factory.mktemp("trained"), np.flatnonzero(mnist[1] < 2)[:80]
    pile = save_folders(home / "pile", mnist[0][indices], [""] * 80)
    project = init(pile).set(**QUICK, patch_count=2000, landmarks=20, source="pile")
    shutil.move(pile, project / "pile")
    rows = (f"{n:05}.png,{mnist[1][index]}\n" for n, index in enumerate(indices[:60]))
    (project / paths.LABELS).write_text("file,label\n" + "".join(rows))
    project.stages(last="train_softmax")
    return project


@pytest.fixture
def project(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained.root, tmp_path / "project"))
    return Project(tmp_path / "project")


def destinations(capsys, *options):
    capsys.readouterr()
    run_command("sort", "pile", "--into", "../sorted", "--dry-run", *options)
    rows = csv_rows(capsys.readouterr().out)
    return {row["file"].split("/")[-1]: row["destination"].split("/")[-2] for row in rows}


@pytest.mark.slow
@pytest.mark.parametrize("row", ["00070.png,7,train", "new.png,0,"])
@pytest.mark.parametrize(
    "command",
    [
        "predict pile",
        "sort pile --into ../sorted",
        "export a.onnx",
        "compare HEAD",
        "serve --port 99999",
        "labels export --guesses",
    ],
)
def test_no_command_uses_a_model_that_is_older_than_the_labels(project, command, row):
    text = paths.LABELS.read_text().replace("file,label", "file,label,set")
    paths.LABELS.write_text(f"{text}{row}\n")
    with pytest.raises(SystemExit, match=r"older than the labels\. Run `dvc repro`"):
        run_command(*command.split())


@pytest.mark.slow
def test_an_older_model_is_used_by_name_with_todays_labels(project, capsys, mnist):
    Image.fromarray(mnist[0][999]).save("pile/new.png")
    assert "new.png" in destinations(capsys)  # a new picture alone makes no model old
    paths.LABELS.write_text(paths.LABELS.read_text() + "new.png,mine\n")
    assert destinations(capsys, "--model", paths.MODEL)["new.png"] == "mine"
    run_command("predict", "pile", "--model", paths.MODEL)
    assert len(csv_rows(capsys.readouterr().out)) == 81


@pytest.mark.slow
def test_an_import_for_new_pictures_makes_the_model_old(project, mnist):
    Image.fromarray(mnist[0][999]).save("pile/new.png")
    (project / "more.csv").write_text("file,label\nnew.png,0\n")
    run_command("labels", "import", "more.csv")
    with pytest.raises(SystemExit, match="older than the labels"):
        run_command("predict", "pile")
    (project / "pile/new.png").unlink()
    run_command("predict", "pile")


@pytest.mark.slow
def test_a_catalog_from_0_2_0_keeps_no_model_from_answering(project, capsys):
    catalog = project.arrays(paths.CATALOG)
    np.savez(paths.CATALOG, **{name: array for name, array in catalog.items() if name != "sizes"})
    assert len(destinations(capsys)) == 80


@pytest.mark.slow
def test_a_model_is_usable_without_the_images(project, capsys):
    shutil.move("pile", "../elsewhere")
    for _ in ("with everything pulled", "with the model alone"):
        run_command("predict", "../elsewhere")
        run_command("sort", "../elsewhere", "--into", "../sorted", "--dry-run")
        assert capsys.readouterr().out.count("elsewhere/") == 160
        shutil.rmtree("data/images", ignore_errors=True)


@pytest.mark.slow
def test_an_export_gives_every_image_its_set(project):
    rows = csv_rows(project.run("selftaught", "labels", "export").stdout)
    assert len(rows) == 60
    for side, path in ("train", paths.TRAIN), ("test", paths.TEST):
        names = {name.decode() for name in project.arrays(path)["names"]}
        assert {f"pile/{row['file']}" for row in rows if row["set"] == side} == names != set()


@pytest.mark.slow
def test_a_restarted_counter_mislabels_nothing_even_in_a_clone(project, capsys, mnist):
    paths.LABELS.write_text(paths.LABELS.read_text() + "00070.png,mine\n00071.png,mine\n")
    project.stages("split_labeled_unlabeled", "split_labeled_unlabeled")
    Image.fromarray(mnist[0][mnist[1] == 4][0]).save("pile/00070.png")
    Image.open("pile/00071.png").point(lambda value: value * 0.8).save("pile/00071.png")
    shutil.copy(paths.MODEL, "../model.npz")
    for _ in ("here", "in a clone"):
        found = destinations(capsys, "--model", "../model.npz")
        assert found["00070.png"] != "mine" == found["00071.png"]
        project.run("git", "add", "data/labels.csv", "data/label_ids.csv")
        project.run("git", "clean", "-fdxq", "data")

    def labeled():
        project.stages(last="split_labeled_unlabeled")
        return b" ".join(n for p in (paths.TRAIN, paths.TEST) for n in project.arrays(p)["names"])

    names = labeled()
    assert b"00070" not in names and b"00071" in names
    command = "selftaught", "labels", "edited"
    assert_refused(project.run(*command, "00001.png", check=False), "no file that has changed")
    project.run(*command, "00070.png")
    assert b"00070" in labeled()
