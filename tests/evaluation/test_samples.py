"""The picture of samples, which is kept between runs."""

import numpy as np

from selftaught.evaluation.plots import samples
from tests.training import labeled


def test_it_is_drawn_again_just_when_it_would_differ(mnist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drawings, figure = [], samples.figure
    monkeypatch.setattr(samples, "figure", lambda *given: drawings.append(1) or figure(*given))

    def picture(names, first=0):
        images, path = mnist[0][first : first + 8, ..., None], tmp_path / "samples.png"
        path.unlink(missing_ok=True)
        samples.plot_samples(path, images, labeled([[name] for name in names]), np.arange(4, 8))
        return path.read_bytes()

    usual = picture("aabb")
    assert picture("aabb") == usual and len(drawings) == 1
    assert len({usual, picture("aacc"), picture("abab"), picture("aabb", first=1)}) == 4
