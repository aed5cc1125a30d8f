from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from selftaught.inference.model import save_model
from tests.training import labeled, model_from


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """Outside any project, and with a home of its own for the watcher's frames."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(scope="session")
def digits(mnist):
    """Zeros and ones, and their names. The models learn from the first 400."""
    is_chosen = mnist[1] < 2
    return mnist[0][is_chosen][:2000], mnist[1][is_chosen][:2000].astype(str)


@pytest.fixture(scope="session")
def models(digits, tmp_path_factory):
    """Two files. The second calls the digits zero and one."""
    folder, images = tmp_path_factory.mktemp("models"), digits[0][:400, ..., None]
    for file, words in (("a.npz", "01"), ("b.npz", ("zero", "one"))):
        labels = labeled([[words[int(name)]] for name in digits[1][:100]])
        save_model(folder / file, model_from(images, labels, image_size=28, color=False))
    return folder / "a.npz", folder / "b.npz"


@pytest.fixture(scope="session")
def frames(digits):
    """PNG files' bytes, of images that the models have not seen."""

    def saved(image):
        Image.fromarray(np.asarray(image)).save(content := BytesIO(), "png")
        return content.getvalue()

    return list(map(saved, digits[0][400:700]))
