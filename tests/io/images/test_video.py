"""Videos, as PyAV's FFmpeg writes them. Each frame shows its own number, in eight bars."""

import random
import sys

import av
import numpy as np
import pytest

from selftaught.core.errors import UserError
from selftaught.dataset.groups import named_groups
from selftaught.io.images.listing import listing_of
from selftaught.io.images.picture_files import Unreadable, read_picture
from selftaught.io.images.source import open_source

KINDS = {
    "mp4": "libx264",
    "MOV": "libx264",
    "mkv": "libx264",
    "ts": "libx264",
    "webm": "libvpx",
    "avi": "mpeg4",
    "mpg": "mpeg2video",
}


def bars(number):
    levels = 40 + 170 * np.unpackbits(np.uint8([number]))
    return np.broadcast_to(levels.repeat(16)[:, None], (64, 128, 3)).astype(np.uint8)


def number_in(name):
    return int(np.packbits(read_picture(name).values[32, 8::16, 0] > 128)[0])


def save_video(path, frames, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(KINDS[path.suffix[1:]], 25, {"g": "12", "bf": "2"})
        stream.height, stream.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return path


def names_in(path, **options):
    return [entry.path for entry in open_source(path, with_labels=False, **options).entries]


@pytest.mark.parametrize("suffix", KINDS)
def test_each_frame_is_found_in_any_order(tmp_path, capsys, suffix):
    clip = save_video(tmp_path / f"a: clip.{suffix}", list(map(bars, range(60))))
    names = names_in(clip)
    assert list(map(number_in, names)) == list(range(60))
    order = random.Random(0).sample(range(60), 25)
    assert [number_in(names[number]) for number in order] == order
    assert names_in(clip, fps=2) == [f"{clip}[{number}]" for number in (0, 13, 25, 38, 50)]
    assert not capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_cut_off_clip_gives_its_readable_frames_and_says_so(tmp_path, capsys, suffix):
    options = {"movflags": "faststart"} if suffix == "mp4" else {}
    clip = save_video(tmp_path / f"clip.{suffix}", list(map(bars, range(250))), **options)
    clip.write_bytes(clip.read_bytes()[: int(0.7 * clip.stat().st_size)])
    numbers = list(map(number_in, names_in(clip)[:-3]))
    assert 40 < len(numbers) < 240 and numbers == list(range(len(numbers)))
    assert "breaks off" in capsys.readouterr().err


def test_what_is_no_video_is_named_and_a_playlist_opens_nothing(tmp_path):
    other = save_video(tmp_path / "other.mp4", [bars(1)] * 3)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    (tmp_path / "cut.mp4").write_bytes(other.read_bytes()[:200])
    for name in ("list.mp4", "cut.mp4"):
        with pytest.raises(Unreadable, match=f"{name}.*is no video, or was cut off"):
            read_picture(*names_in(tmp_path / name))


def test_a_clips_frames_are_one_group_and_a_project_must_say_how_many(tmp_path):
    for name in ("cat/1.mp4", "cat/2.mp4", "dog/1.mp4"):
        save_video(tmp_path / name, list(map(bars, range(30))))
    with pytest.raises(UserError, match="--fps"):
        open_source(tmp_path, with_labels=True)
    listing = listing_of([open_source(tmp_path, with_labels=True, fps=1)])
    groups = named_groups(listing, [], None)
    assert listing.labels.tolist() == [0, 0, 0, 0, 1, 1]
    assert len(set(groups)) == 3 and groups[::2].tolist() == groups[1::2].tolist()


def test_among_pictures_videos_are_passed_over_unless_asked_for(tmp_path, capsys):
    save_video(tmp_path / "live.MOV", [bars(1)] * 3)
    (tmp_path / "photo.png").touch()
    assert len(names_in(tmp_path)) == 1 and "--fps" in capsys.readouterr().err
    assert len(names_in(tmp_path, fps=25)) == 4


def test_without_pyav_the_extra_is_named(tmp_path, monkeypatch):
    clip = save_video(tmp_path / "clip.mp4", [bars(1)] * 3)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(UserError, match=r"clip\.mp4.*`video` extra"):
        names_in(clip)
