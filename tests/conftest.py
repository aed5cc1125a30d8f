import shutil
import signal
import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image
from playwright.sync_api import sync_playwright

from selftaught.core.errors import UserError
from selftaught.features.backbone.weights import DEFAULT, load_weights
from tests.helpers import QUICK, SMALL_TOKENS, missing, save_idx
from tests.support.drawn import idx_arrays
from tests.support.fork_server import fork_server
from tests.support.project import Project, environment
from tests.support.washers import save_washers
from tests.tiny_backbone import save_tiny_backbone

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# Started in a shell's background, the tests' own processes would inherit a deaf ear to Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _own_user_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SELFTAUGHT_CACHE", str(tmp_path_factory.mktemp("user cache")))
        patch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("dvc site cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _forked_commands():
    with fork_server(environment()) if sys.platform == "linux" else nullcontext() as stand_ins:
        Project.stand_ins = stand_ins
        yield


@pytest.fixture(scope="session")
def mnist():
    return idx_arrays()


@pytest.fixture(scope="session")
def small_source(tmp_path_factory, mnist):
    folder = tmp_path_factory.mktemp("small source")
    save_idx(folder / "train-images-idx3-ubyte", mnist[0][:1200])
    save_idx(folder / "train-labels-idx1-ubyte", mnist[1][:1200])
    return folder


@pytest.fixture(scope="session")
def new_project(tmp_path_factory, small_source):
    """Makes a project that runs the exercise on a few images in a few seconds."""

    def create(**params):
        root = tmp_path_factory.mktemp("project") / "my project"
        return Project.create(root, **QUICK | {"source": str(small_source)} | params)

    return create


@pytest.fixture
def borrow(tmp_path_factory):
    """Lends a shared project to a test that changes it. The folder around the project is put back
    afterwards. Unlike in a copy, its paths stay right, so DVC has nothing to run again."""
    with ExitStack() as afterwards:

        def lend(project):
            home, scratch = project.root.parent, tmp_path_factory.getbasetemp()
            spare = Path(afterwards.enter_context(TemporaryDirectory(dir=scratch)))
            afterwards.callback(shutil.copytree(home, spare / "before", symlinks=True).rename, home)
            afterwards.callback(home.rename, spare / "after")
            return project

        yield lend


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    return save_tiny_backbone(tmp_path_factory.mktemp("tiny backbone"))


@pytest.fixture(scope="session")
def real_weights():
    try:
        return load_weights(DEFAULT)
    except UserError as error:
        missing(f"the real weights: {error}")


@pytest.fixture(scope="session")
def pile_project(tmp_path_factory, mnist):
    """400 unlabeled pictures of the digits 0 to 2, named after them, with their features."""
    home = tmp_path_factory.mktemp("pile")
    (home / "pile").mkdir()
    for number, place in enumerate(np.flatnonzero(mnist[1] < 3)[:400]):
        name = f"{'<img src=x onerror=alert(1)>' * (number == 0)}{number:03}-{mnist[1][place]}.png"
        Image.fromarray(mnist[0][place]).save(home / "pile" / name)
    small = QUICK | {"patch_count": 3000, "landmarks": 100}
    project = Project.create(home / "digits", "--source", home / "pile", **small)
    project.run("dvc", "repro", "extract_features")
    return project


@pytest.fixture(scope="session")
def inspected(tmp_path_factory, real_weights):
    """Trained on good washers alone, in MVTec AD's layout. `places` are its test set's defects."""
    home = tmp_path_factory.mktemp("inspected")
    save_washers(home / "parts/train/good", [()] * 40)
    save_washers(home / "parts/test/good", [()] * 12, first=100)
    places = save_washers(home / "parts/test/hole", [["hole"]] * 6, first=200)
    places |= save_washers(home / "parts/test/scratch", [["scratch"]] * 6, first=300)
    project = Project.create(home / "washers", "--source", home / "parts", **SMALL_TOKENS)
    project.output, project.places = project.run("dvc", "repro").stdout, places
    return project


@pytest.fixture(scope="session")
def marked(tmp_path_factory, real_weights):
    """Washers with any defects. Ten are labeled with clicks, and twenty are the test set."""
    home, rng = tmp_path_factory.mktemp("marked"), np.random.default_rng(0)
    defects = [[name for name in ("hole", "scratch") if rng.random() < 0.6] for _ in range(60)]
    places, rows = save_washers(home / "parts", defects), ["file,label,set,x,y,width,height"]
    for number, (file, own) in enumerate(list(places.items())[:30]):
        side = "train" if number < 10 else "test"
        rows += [f"{file},{name},{side},{x},{y},0,0" for name, (x, y) in own.items()]
        rows += [f"{file},,{side},,,,"] * (not own)
    (home / "clicks.csv").write_text("\n".join(rows))
    given = "--source", home / "parts", "--labels", home / "clicks.csv", "--several-labels"
    project = Project.create(home / "washers", *given, **SMALL_TOKENS)
    project.run("dvc", "repro")
    project.places = places
    return project


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("Chromium, for the page's tests")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "dialog",
            lambda dialog: (dialog.type == "alert" and errors.append(dialog), dialog.accept()),
        )
        yield page
    assert errors == []
