"""The lock file, and projects made by each release, whose code comes from Git's history."""

import json
import shutil

import pytest
from PIL import Image

from selftaught.core import paths
from selftaught.core.params import Params, read_yaml
from tests.helpers import QUICK, assert_refused, needs_sh, with_comment
from tests.support.drawn import save_folders, save_textures
from tests.support.project import ROOT, Project
from tests.support.releases import RELEASES, unpack_release

pytestmark = pytest.mark.slow


def released(home, version):
    """The variables with which that release's code runs."""
    if Project(ROOT).run("git", "cat-file", "-e", RELEASES[version], check=False).returncode:
        pytest.skip("needs the repository's history")
    return unpack_release(version, home.root)


@pytest.fixture(scope="module", params=RELEASES)
def old(tmp_path_factory, request):
    variables = released(home := Project(tmp_path_factory.mktemp("release")), request.param)
    save_textures(home.root, labels=5)
    init = "init", "project", "--source", "labeled/test", "--unlabeled", "unlabeled"
    init += ("--backbone", "none") * (request.param != "0.1.0")
    home.run("python", "-m", "selftaught", *init, **variables)

    project = Project(home / "project")
    project.set(**QUICK, patch_count=3000, labels_per_class=None, spread_labels=False)
    with (project / paths.PARAMS).open("a") as file:
        file.write("# my own remark\n")
    if request.param != "0.1.0":
        (project / paths.LABELS).write_text("file,label\ntest/brick/00001.png,grass\n")
    project.stages(**variables)
    project.run("git", "add", ".")
    project.run("git", "commit", "-m", "Run")
    return project


@pytest.fixture
def project(old, tmp_path):
    return Project(shutil.copytree(old.root, tmp_path / "project"))


def committed_pictures(project):
    names = project.run("git", "ls-files", "*.png", "*.html").stdout.splitlines()
    return [name for name in names if not name.startswith(paths.PHOTOS)]


def predictions(project, **variables):
    images = read_yaml(project / paths.PARAMS)["source"]
    return project.run("python", "-m", "selftaught", "predict", images, **variables)


def test_predict_needs_no_upgrade_and_the_projects_commands_do(old, project):
    new = predictions(project)
    then = predictions(project, PYTHONPATH=str(old / "../old/src")).stdout.splitlines()
    columns = len(then[0].split(","))  # before 0.4.0, less unfamiliar
    assert [",".join(line.split(",")[:columns]) for line in new.stdout.splitlines()] == then
    is_too_old = old.arrays(paths.MODEL)["format_version"] == 1  # to tell unfamiliar images
    assert ["too old" in line for line in new.stderr.splitlines()] == [True] * int(is_too_old)
    for command in ("suggest", "preset edges", "sort . --into ../sorted", "compare HEAD"):
        told = project.run("selftaught", *command.split(), check=False)
        assert_refused(told, "selftaught upgrade", "install")


def test_an_upgrade_keeps_the_settings_the_labels_and_the_split(project):
    def tested():
        rows = (project / paths.PREDICTIONS).read_text().split()[1:]
        return {(row.split(",")[0], row.split(",")[-1]) for row in rows}

    values, files, before = read_yaml(project / paths.PARAMS), tested(), project.metrics()
    labels = project.run("git", "show", "HEAD:data/labels.csv", check=False).stdout
    project.run("selftaught", "upgrade")
    values.pop("keep_file_order", None)
    assert values.items() <= read_yaml(project / paths.PARAMS).items()
    assert set(read_yaml(project / paths.PARAMS)) == set(Params.model_fields)
    text = (project / paths.PARAMS).read_text()
    assert "# my own remark" in text and "\n\n# fit_preprocessing\n" in text
    assert (project / paths.LABELS).read_text() == (labels or "file,label\n")
    assert not (project / "src").exists() and not (project / ".selftaught.json").exists()
    assert "selftaught.lock" in project.run("git", "diff", "--name-only", "HEAD").stdout
    assert "up to date" in project.run("selftaught", "upgrade").stdout
    assert (project / "plots/samples.png").exists()

    project.run("dvc", "exp", "run")
    project.run("git", "add", ".")
    assert committed_pictures(project) == []
    assert tested() == files
    after = project.metrics()
    assert after["n_train"] == before["n_train"]
    assert 0 <= before["n_unlabeled"] - after["n_unlabeled"] <= 2  # copies now count once
    assert after["accuracy"] == pytest.approx(before["accuracy"], abs=0.03)


@pytest.mark.parametrize(
    "name", ["stages/evaluate.py", "src/selftaught/model.py", "src/selftaught/mine.py"]
)
def test_edited_code_is_never_lost(project, name):
    (project / name).parent.mkdir(parents=True, exist_ok=True)
    with (project / name).open("a") as file:
        file.write("# mine\n")
    project.run("git", "add", "--force", name)
    project.run("git", "commit", "-m", "Edit")
    assert_refused(project.run("selftaught", "upgrade", check=False), name)
    assert project.run("git", "status", "--porcelain").stdout == ""


@pytest.mark.parametrize(("version", "place"), [("0.2.0", "photos"), ("0.3.0", "data/my photos")])
@needs_sh
def test_originals_are_released_from_dvc_with_their_versions(tmp_path, mnist, version, place):
    variables, project = released(Project(tmp_path), version), Project(tmp_path / "project")
    pile = save_folders(project / place, mnist[0][:40], "ab" * 20)
    project.run("python", "-m", "selftaught", "init", ".", "--source", place, **variables)
    project.set(**QUICK, patch_count=2000, landmarks=0)
    with (project / ".gitignore").open("a") as file:
        file.write("!/notes/\n")
    project.run("dvc", "repro", **variables)
    for command in (["sort", place, "--into", "sorted"], ["report"])[: 1 + (version == "0.3.0")]:
        project.run("python", "-m", "selftaught", *command, **variables)
    project.run("git", "add", ".")
    project.run("git", "commit", "-m", "Run")
    save_folders(pile / "stored", mnist[0][40:43], [""] * 3)  # which only the experiment records
    project.run("dvc", "exp", "run", "--name", "older", "-S", "softmax_max_iter=9", **variables)
    project.run("dvc", "checkout")  # from now on DVC would clear the folder away as its own
    assert len(committed_pictures(project)) > 40

    told = project.run("selftaught", "upgrade").stdout
    assert read_yaml(project / paths.PARAMS)["source"] == str(pile)
    assert (project / ".gitignore").read_text().endswith("!/notes/\n")
    project.run("dvc", "checkout", check=False)
    assert len(list(pile.rglob("*.png"))) == 43
    project.run("sh", "-c", told.split("Next: ")[1])
    assert committed_pictures(project) == [] and len(list(project.root.glob("sorted/*/*"))) == 40

    save_folders(pile / "stored/new", mnist[0][43:48], [""] * 5)
    with (project / paths.LABELS).open("a") as file:
        file.write("new/00000.png,a\n")
    project.run("dvc", "exp", "apply", "older")
    assert len(list(pile.rglob("*.png"))) == 48
    project.run("selftaught", "upgrade")  # since the experiment has brought its lock file
    project.run("dvc", "repro", "split_labeled_unlabeled")
    assert "new/00000.png,a" in (project / paths.LABELS).read_text()

    project.run("dvc", "gc", "--all-commits", "--force")
    project.run("sh", "-c", next(line for line in told.splitlines() if "dvc get" in line))
    assert len(list((tmp_path / "stored").rglob("*.png"))) == 43


def change_lock(project, **changes):
    lock = json.loads((project / paths.LOCK).read_text())
    (project / paths.LOCK).write_text(json.dumps(lock | changes))


def test_other_code_runs_no_stage_and_no_command(new_project):
    project = new_project()
    assert "up to date" in project.run("selftaught", "upgrade").stdout
    change_lock(project, source="other", commit="abc123")
    for told in (project.stages(check=False), project.run("selftaught", "suspects", check=False)):
        assert_refused(told, "selftaught upgrade", "git checkout abc123")
        assert "selftaught==" not in told.stderr

    (project / "stages/evaluate.py").write_text("mine")  # the upgrade has no new one
    project.run("selftaught", "upgrade")
    project.stages(last="fetch_mnist")
    assert (project / "stages/evaluate.py").read_text() == "mine"

    change_lock(project, version="0.10.0")
    assert_refused(project.run("selftaught", "upgrade", check=False), "newer")


def test_jpegs_keep_their_ids_and_their_test_set_whatever_their_metadata(tmp_path, mnist):
    variables, pile = released(home := Project(tmp_path), "0.4.0"), tmp_path / "pile"
    for number, (image, label) in enumerate(zip(*(side[:60] for side in mnist), strict=True)):
        (pile / "ab"[label % 2]).mkdir(parents=True, exist_ok=True)
        camera = {"comment": "a camera"} if number % 2 else {}
        Image.fromarray(image).save(pile / "ab"[label % 2] / f"{number}.jpg", **camera)
    home.run("python", "-m", "selftaught", "init", "project", "--source", pile, **variables)
    project = Project(home / "project").set(**QUICK, patch_count=3000, landmarks=0)
    project.stages(**variables)
    ids, test = (project / paths.IDS).read_bytes(), project.arrays(paths.TEST)["names"].tolist()
    command = "selftaught", "test", pile, "--json", "--model"
    old = shutil.copy(project / paths.MODEL, tmp_path)
    assert json.loads(home.run(*command, old).stdout)["n_test"] == len(test)

    project.run("selftaught", "upgrade")
    for file in pile.rglob("*.jpg"):
        file.write_bytes(with_comment(file.read_bytes()))
    project.stages(last="split_labeled_unlabeled")
    assert (project / paths.IDS).read_bytes() == ids
    assert project.arrays(paths.TEST)["names"].tolist() == test
    assert json.loads(project.run(*command, old).stdout)["n_test"] == len(test)
    assert str(paths.FORMER_IDS) in project.run("git", "diff", "--name-only", "HEAD").stdout
