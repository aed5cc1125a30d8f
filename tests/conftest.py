import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

from benchmarks.drawn import idx_arrays
from benchmarks.project import Project
from selftaught.backbone.weights import DEFAULT, load_weights
from selftaught.core.errors import UserError
from tests.helpers import QUICK, missing, save_idx
from tests.tiny_backbone import save_tiny_backbone

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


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
