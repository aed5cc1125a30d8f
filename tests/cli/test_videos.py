"""A project that learns from videos, and the commands that take them."""

import json
import re
import shutil

import numpy as np
import pytest

from selftaught.io.images.picture_files import read_picture
from tests.helpers import QUICK, csv_rows, missing
from tests.io.images.test_video import bars, save_video
from tests.support.project import ROOT, Project

pytestmark = pytest.mark.slow


def test_init_predict_sort_and_test_take_videos(tmp_path, mnist):
    def frames(digit, clip):
        images = mnist[0][mnist[1] == digit][10 * clip :][:10]
        return list(np.pad(images, ((0, 0), (2, 2), (2, 2)))[..., None].repeat(3, axis=3))

    for digit, clip in np.ndindex(2, 12):
        folder = "source" if clip < 10 else "later"
        save_video(tmp_path / f"{folder}/{digit}/{clip}.mp4", frames(digit, clip))
    given = "--source", tmp_path / "source", "--fps", 12.5, "--backbone", "none"
    project = Project.create(tmp_path / "project", *given, **QUICK, patch_count=2000, landmarks=0)
    project.stages()
    figures = project.metrics()
    assert figures["n_train"] + figures["n_test"] == 100
    assert figures["n_test"] == 5 * figures["n_test_groups"] > 0

    rows = csv_rows(project.run("selftaught", "predict", "../later/1/10.mp4").stdout)
    assert [row["file"] for row in rows] == [f"../later/1/10.mp4[{n}]" for n in range(10)]
    assert sum(row["label"] == "1" for row in rows) >= 9

    command = "selftaught", "sort", "../later", "--into", "../sorted", "--fps", 5, "--link"
    assert "Added 8 images" in project.run(*command).stdout
    assert "8 were there already" in project.run(*command).stdout
    assert len(list(tmp_path.glob("sorted/*/1?.mp4*.png"))) == 8

    def tested(folder):
        told = project.run("selftaught", "test", folder, "--json", "--fps", 25).stdout
        return json.loads(told)["n_test"]

    assert tested("../later") == 40
    assert tested("../source") == 2 * figures["n_test"]  # no other frame of a training clip


@pytest.fixture
def ffmpeg():
    if not shutil.which("ffmpeg"):
        missing("FFmpeg")


def test_a_phones_turned_video_is_upright(ffmpeg, tmp_path):
    save_video(tmp_path / "flat.mp4", [bars(0b11110000)] * 3)
    turn = "ffmpeg -i flat.mp4 -c copy -metadata:s:v rotate=90 turned.mp4"
    newer = "ffmpeg -display_rotation 90 -i flat.mp4 -c copy turned.mp4"
    if Project(tmp_path).run(*newer.split(), check=False).returncode:
        Project(tmp_path).run(*turn.split())
    Project(tmp_path).run("ffmpeg", "-i", "turned.mp4", "-frames", 1, "a.png")
    ours, theirs = (read_picture(tmp_path / name).values for name in ("turned.mp4[0]", "a.png"))
    assert ours.shape == (128, 64, 3) and np.abs(ours - theirs.astype(int)).mean() < 3


def test_the_manuals_line_feeds_a_watched_folder(ffmpeg, tmp_path):
    (line,) = re.findall("ffmpeg -i CAMERA.*", (ROOT / "docs/data.md").read_text("utf-8"))
    home, model = Project(tmp_path), ROOT / "tests/data/model_v2.npz"
    save_video(tmp_path / "camera.mp4", list(map(bars, range(75))))
    (tmp_path / "incoming").mkdir()
    command = "selftaught", "sort", "incoming", "--into", "sorted", "--watch", "--model", model
    with home.start(*command, XDG_STATE_HOME=str(tmp_path / "state")) as watch:
        try:
            watch.stdout.readline()
            home.run(*line.replace("-i CAMERA", "-re -i camera.mp4").split())  # -re: in real time
            frames = sorted(file.name for file in tmp_path.glob("incoming/*"))
            sorted_files = [watch.stdout.readline().strip().split("/")[-1] for _ in frames]
        finally:
            watch.kill()
    assert sorted_files == frames and len(frames) == 6
