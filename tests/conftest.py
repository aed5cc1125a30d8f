import pytest
from hypothesis import settings

from benchmarks.drawn import idx_arrays
from benchmarks.project import Project
from tests.helpers import QUICK, save_idx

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
