"""`sort --watch`: each frame is filed exactly once, whatever happens meanwhile."""

import errno
import os
import random
import shutil
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path

import pytest
from PIL import Image

from selftaught import load_model
from selftaught.cli.models import model_runner
from selftaught.io.images.folders import SORTED
from selftaught.serving.output_folder import OutputFolder
from selftaught.serving.record import Record
from selftaught.serving.sorting import Sorter
from selftaught.serving.watcher import HOLD_SECONDS, Watcher
from tests.helpers import posix_only, run_command
from tests.support.project import Project

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows open files")


@pytest.fixture(autouse=True)
def inbox(elsewhere):
    Path("in").mkdir()


def rows(into="out"):
    return list(Record(Path(into, "record.csv")).rows())


def copies(into="out"):
    return Counter(path.read_bytes() for path in Path(into).glob("*/*"))


def until(condition):
    end = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def arrive(name, content, count, into="out"):
    """Until so many frames have been filed."""
    Path("in", name).write_bytes(content)
    until(lambda: copies(into).total() == count)


@contextmanager
def watching(model, into="out"):
    stop, sorter = threading.Event(), Sorter(OutputFolder(Path(into)), {}, 0)
    watcher = Watcher(model_runner(Path(model), pages=None, provider=None), sorter, stop)
    with ExitStack() as stack:
        watcher.start([Path("in")], ["*.skip.png"], stack)
        (thread := threading.Thread(target=list, args=[watcher.moves()])).start()
        try:
            yield
            assert thread.is_alive()
        finally:
            stop.set()
            thread.join()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@posix_only
def test_arrivals_overwrites_removals_and_kills_lose_and_double_nothing(models, frames, seed):
    def started():
        command = "selftaught", "sort", "in", "--into", "out", "--watch", "--model", models[0]
        process = stack.enter_context(Project(Path.cwd()).start(*command))
        stack.callback(process.kill)
        assert "Watching" in process.stderr.readline()
        return process

    rng, sent, names = random.Random(seed), Counter(), ["latest.png", "a.png", "b/c.png"]
    Path("in/b").mkdir()
    with ExitStack() as stack:
        watcher = started()
        for step in range(24):
            for name in rng.sample([*names, f"{step}.png", f"{step}x.png"], 3):
                sent[content := rng.choice(frames[:12])] += 1  # so many are equal
                written = Path(rng.choice([f"in/{name}", "in/.part", "outside"]))
                written.write_bytes(content)
                written.replace(f"in/{name}") if written != Path("in", name) else None
            time.sleep(0.25)
            if step % 6 == 5:  # while it is at work on a burst
                for number, content in enumerate(frames[20 + 10 * step :][:30]):
                    Path(f"in/burst{step}-{number}.png").write_bytes(content)
                    sent[content] += 1
                time.sleep(rng.uniform(0, 0.1))
                watcher.kill()
                watcher.wait()
                watcher = started()
            elif rng.random() < 0.5 and (gone := Path("in", rng.choice(names))).exists():
                rng.choice([gone.unlink, lambda path=gone: path.rename("taken")])()
        until(lambda: copies().total() >= sent.total())
        time.sleep(1.5)
        watcher.send_signal(signal.SIGTERM)
        assert watcher.wait() == 0

    assert copies() == sent and len(rows()) == sent.total()
    filed = [Path("out", row.destination) for row in rows()]
    assert len(set(filed)) == len(filed) and not list(Path("out").rglob("*partial"))
    assert [sha256(path.read_bytes()).hexdigest() for path in filed] == [r.sha256 for r in rows()]
    assert load_model(models[0]).predict(filed).tolist() == [row.label for row in rows()]


@on_linux
def test_a_file_is_sorted_once_and_only_when_it_is_whole(models, frames):
    with watching(models[0]):
        with open("in/slow.png", "wb", buffering=0) as file:
            file.write(frames[0][:-40])
            time.sleep(HOLD_SECONDS + 0.6)
            assert not rows()
            file.write(frames[0][-40:])
        until(copies)
        os.rename("in/slow.png", "in/renamed.png")
        Path("in/renamed.png").chmod(0o600)
        Image.new("L", (9, 9)).save("in/renamed_mask.png")
        Path("in/a.skip.png").write_bytes(frames[1])
        Path("in/pieces.png").write_bytes(frames[2][:50])
        time.sleep(0.1)
        with open("in/pieces.png", "ab") as file:
            file.write(frames[2][50:])
        with open("in/blank.bmp", "wb", buffering=0) as file:
            Image.new("L", (28, 28)).save(file, "BMP")  # as when room is reserved for a copy
            time.sleep(2)
            file.seek(0)
            Image.open("in/renamed.png").save(file, "BMP")
        until(lambda: copies().total() == 3)
    assert copies() == Counter([frames[0], frames[2], Path("in/blank.bmp").read_bytes()])
    assert len(rows()) == 3


@posix_only
def test_it_outlives_bad_files_and_a_folder_that_vanishes(models, frames, capsys):
    with watching(models[0]):
        os.symlink("loop.png", "in/loop.png")
        os.mkfifo("in/pipe.png")  # noqa: TID251
        Path("in/broken.png").write_bytes(b"no")
        until(copies)
        shutil.rmtree("in")
        until(lambda: "in: is gone" in capsys.readouterr().err)
        Path("in").mkdir()
        arrive("a.png", frames[0], 2)
        os.remove("in/a.png")
        arrive("b.png", frames[0], 3)
    assert [bool(row.label) for row in rows()] == [False, True, True]
    assert rows()[0][-2:] == ("_unreadable/broken.png", "unreadable")
    assert Path("out/_unreadable/broken.png").read_bytes() == b"no"


def test_a_target_that_is_moved_away_comes_back_marked_and_empty(models, frames):
    with watching(models[0], "in/out"):
        arrive("a.png", frames[0], 1, "in/out")
        os.rename("in/out", "in/monday")
        arrive("b.png", frames[1], 1, "in/out")
    with watching(models[0], "in/out"):
        arrive("c.png", frames[2], 2, "in/out")
    assert copies("in/out") == Counter(frames[1:3]) and Path("in/out", SORTED).exists()
    assert [len(rows(into)) for into in ("in/monday", "in/out")] == [1, 2]


@pytest.mark.parametrize("failing", ["os.fsync", "shutil.move"])  # before its row, and after
def test_frames_wait_out_a_full_disk_also_across_a_restart(models, frames, failing, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, "full")

    with pytest.MonkeyPatch.context() as patch, watching(models[0]):
        patch.setattr(failing, full)
        for content in frames[:2]:
            Path("in/latest.png").write_bytes(content)
            time.sleep(1.5)
    told = capsys.readouterr().err
    assert told.count("the disk is full") == 1 and "warning: out/" in told and not copies()
    with watching(models[0]):
        until(lambda: copies().total() == 2)
    assert copies() == Counter(frames[:2]) and len(rows()) == 2


@pytest.mark.parametrize("has_record", [True, False])
def test_what_an_earlier_sort_has_filed_is_not_filed_again(models, frames, has_record):
    for number in range(70):
        Path(f"in/{number}.png").write_bytes(frames[number])
    run_command("sort", "in", "--into", "out", "--model", models[0])
    if not has_record:
        os.remove("out/record.csv")
    Path("in/z.png").write_bytes(frames[70])
    with watching(models[0]):
        until(lambda: frames[70] in copies())
        with pytest.raises(SystemExit, match="another `sort`"):
            run_command("sort", "in", "--into", "out", "--model", models[0], "--watch")
    assert copies() == Counter(frames[:71])


def test_a_new_model_judges_the_next_frame_and_a_damaged_one_does_not(models, frames, capsys):
    shutil.copy(models[0], "model.npz")
    with watching("model.npz"):
        arrive("a.png", frames[0], 1)
        Path("model.npz").write_bytes(models[1].read_bytes()[:5000])
        arrive("b.png", frames[1], 2)
        shutil.copy(models[1], "model.npz")
        arrive("c.png", frames[2], 3)
    old, new = (load_model(path).id for path in models)
    assert [row.model for row in rows()] == [old, old, new] and rows()[2].label in ("zero", "one")
    told = capsys.readouterr().err
    assert f"The model {old} goes on" in told and f"is now the model {new}" in told
