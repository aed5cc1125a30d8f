"""The watcher's promise, poll by poll. The tests keep its clock, so none is timed."""

import errno
import os
import random
import shutil
import sqlite3
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image

from selftaught.cli.models import model_runner
from selftaught.core import file_state
from selftaught.io.images.folders import SORTED, walk, without
from selftaught.serving import arrivals, scanning
from selftaught.serving import watcher as watcher_module
from selftaught.serving.arrivals import POLL_SECONDS
from selftaught.serving.output_folder import OutputFolder
from selftaught.serving.record import Record
from selftaught.serving.record_summary import summary_of
from selftaught.serving.scanning import Scanner
from selftaught.serving.sorting import Sorter
from selftaught.serving.watcher import HOLD_SECONDS, Watcher

STAY = 0.25  # seconds, as the docs promise
LONG = HOLD_SECONDS + 2


class Line:
    """A watch on in/, in which time passes only during `wait`."""

    def __init__(self, model):
        self.runner, self.clock = model_runner(model, pages=None, provider=None), 0.0
        self.stack = ExitStack()

    def start(self):
        self.watcher = Watcher(
            self.runner, Sorter(OutputFolder(Path("out")), {}, 0), threading.Event()
        )
        self.watcher.start([Path("in")], [], self.stack)

    def stop(self):
        self.stack.close()

    def wait(self, seconds):
        for _ in range(round(seconds / POLL_SECONDS)):
            self.clock += POLL_SECONDS
            self.watcher._arrivals[0].poll()
            list(self.watcher.file_waiting(self.clock))
        time.sleep(0.02)  # the disk's clock must move on too


@pytest.fixture(params=["native", "as on Windows"])
def system(request, monkeypatch):
    """Windows shows neither a time of change nor who has a file open."""

    def stamp(status):
        return f"{status.st_size} {status.st_mtime_ns} 0"

    if request.param != "native":
        for module in (file_state, scanning):
            monkeypatch.setattr(module, "stamp_from", stamp)
        for module in (arrivals, watcher_module):
            monkeypatch.setattr(module, "being_written", lambda _: set())


@pytest.fixture
def line(models, monkeypatch):
    monkeypatch.setattr(arrivals, "POLL_SECONDS", 3600)  # its own thread never polls
    Path("in").mkdir()
    (line := Line(models[0])).start()
    yield line
    line.stop()


def copies(pattern="out"):
    return Counter(path.read_bytes() for path in Path().glob(f"{pattern}/*/*"))


def record():
    return Record(Path("out/record.csv"))


def converted(content, kind):
    Image.open(BytesIO(content)).save(file := BytesIO(), kind)
    return file.getvalue()


@pytest.mark.parametrize("seed", range(3))
def test_every_frame_that_stays_a_quarter_second_is_sorted_once(system, line, frames, seed):
    def written(path, content):
        (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        sent[content] += 1
        return path

    def in_a_folder_renamed_in(step, content):
        written("outside/frame.png", content)
        return Path("outside").rename(f"in/renamed{step}") / "frame.png"

    def in_a_file_kept_open(_, content):
        camera.seek(0)
        camera.write(content)
        camera.truncate()
        sent[content] += 1

    ways = [
        lambda _, content: written("in/latest.png", content),
        lambda step, content: written(f"in/part{step}/top/frame.png", content),
        in_a_folder_renamed_in,
        lambda step, content: written(f"in/linked/{step}.png", content),
        in_a_file_kept_open,
        lambda step, content: written(f"in/bare{step}", content),
        lambda step, content: written(f"in/{step}.pnm", converted(content, "ppm")),
    ]
    rng, sent = random.Random(seed), Counter()
    Path("elsewhere").mkdir()
    Path("in/linked").symlink_to("../elsewhere")
    with open("in/open.png", "wb", buffering=0) as camera:
        for step, way in enumerate(rng.sample(ways * 10, 70)):
            path = way(step, rng.choice(frames[:8]))  # so many are equal
            line.wait(STAY)
            if is_stopped := step % 10 == 9:
                line.stop()
                os.rename("out", f"out{step}")
            if path and (fate := rng.random()) < 0.4:
                path.unlink()
            elif path and fate < 0.8:
                (archive := Path(f"in/archive{step // 5}")).mkdir(exist_ok=True)
                if fate < 0.6:
                    path.rename(archive / f"{step}-{path.name}")
                else:  # as a move to another disk
                    shutil.copy2(path, archive / f"{step}-{path.name}")
                    path.unlink()
            if is_stopped:
                line.start()
        line.wait(LONG)
    assert copies("out*") == sent and not list(Path().glob("out*/_unreadable"))
    summaries = [summary_of(Record(path)) for path in Path().glob("out*/record.csv")]
    assert sum(s.predictions for s in summaries) == sum(s.total.parts for s in summaries) == 70


@pytest.mark.parametrize("kind", ["png", "jpeg", "bmp", "tiff", "ppm", "webp"])
def test_a_file_whose_writer_pauses_is_judged_only_when_it_is_whole(system, line, frames, kind):
    rng, sent = random.Random(0), Counter()
    for number, missing in enumerate([1, 2, 4, 12, 16, *rng.sample(range(17, 100), 3)]):
        sent[content := converted(frames[number], kind)] += 1
        path = Path(f"in/{number}.{kind}" + ".part" * (number % 2))
        for end in (0, rng.randrange(len(content) - missing), -missing):
            path.write_bytes(content[:end])
            line.wait(rng.choice([STAY, HOLD_SECONDS - 0.5]))
        path.write_bytes(content)
        path.rename(f"in/{number}.{kind}")
        line.wait(STAY)
    line.wait(LONG)
    assert copies() == sent and len(list(record().rows())) == sent.total()


def test_the_bytes_of_what_cannot_be_judged_outlast_the_next_frame(system, line, frames):
    sent = [frames[0][:-60], b"no picture", frames[1], frames[2][:-60]]
    for content in sent:
        Path("in/latest.png").write_bytes(content)
        line.wait(STAY)
    os.remove("in/latest.png")
    line.wait(LONG)
    assert copies() == Counter(sent) and len(os.listdir("out/_unreadable")) == 3
    assert summary_of(record()).total.decisions["unreadable"] == 3


def test_a_black_frame_is_not_taken_for_reserved_room(system, line, frames):
    Image.new("L", (28, 28)).save(black := BytesIO(), "bmp")
    sent = [black.getvalue(), black.getvalue(), converted(frames[0], "bmp")]
    for content in sent:
        Path("in/latest.bmp").write_bytes(content)
        line.wait(STAY)
    assert copies() == Counter(sent) and summary_of(record()).total.parts == 3


def test_equal_files_are_two_frames_and_a_folder_that_returns_is_none(line, frames):
    Path("in/a.png").write_bytes(frames[0])
    shutil.copy2("in/a.png", "in/b.png")
    line.wait(STAY)
    os.rename("in", "away")
    Path("in").mkdir()  # as a share that is cut off
    line.wait(STAY)
    os.rmdir("in")
    os.rename("away", "in")
    line.wait(LONG)
    assert copies() == {frames[0]: 2}


def test_a_file_that_cannot_be_read_yet_is_tried_again(line, frames, monkeypatch, capsys):
    def locked(path):
        raise OSError(errno.EACCES, "Permission denied", str(path))

    Path("in/a.png").write_bytes(frames[0])
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", locked)
        line.wait(LONG)
    line.wait(2 * STAY)
    assert copies() == {frames[0]: 1} and capsys.readouterr().err.count("denied") == 1


def test_the_queue_of_release_4_keeps_its_frames_and_what_it_has_read(line, frames):
    Path("in/a.png").write_bytes(frames[0])
    line.wait(STAY)
    line.stop()
    with closing(sqlite3.connect(next(Path("state").rglob("*.sqlite")))) as queue, queue:
        queue.executescript("DROP TABLE gone; ALTER TABLE waiting DROP is_unfilled")
        values = b"in/b.png", "2027-01-04T09:00:00+01:00", frames[1]
        queue.execute("INSERT INTO waiting VALUES (NULL, ?, ?, 0, ?)", values)
    line.start()
    line.wait(LONG)
    assert copies() == Counter(frames[:2])


@pytest.mark.parametrize("layout", ["{}.png", "{}/frame.png"])
def test_old_files_neither_slow_a_poll_nor_hide_a_frame(layout, monkeypatch):
    def counted(function, cost):
        def call(path, **options):
            result = function(path, **options)
            work[function.__name__] += cost(result)
            return result

        return call

    for number in range(9000):
        (path := Path("in", layout.format(number))).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    time.sleep(0.02)
    (latest := Path("in/latest.png").absolute()).touch()
    scanner, work = Scanner(os.path.abspath("in"), "out", []), Counter()
    assert len(scanner.poll()) == 9001
    monkeypatch.setattr(os, "stat", counted(os.stat, lambda _: 1))
    monkeypatch.setattr(os, "listdir", counted(os.listdir, len))
    assert not any(scanner.poll() for _ in range(100))
    assert work["stat"] <= 100 * 251 and work["listdir"] <= 100 * 600

    for step in range(1, 4):
        time.sleep(0.02)
        latest.write_bytes(bytes(step))
        burst = {latest.with_name(f"new{step}-{number}.png") for number in range(60)}
        for path in burst:
            path.touch()
        assert set(map(Path, scanner.poll())) == {latest, *burst}
    (old := Path("in", layout.format(0)).absolute()).write_bytes(b"new")
    assert any(str(old) in scanner.poll() for _ in range(2 * 18_200 // scanning.SWEPT))


@pytest.mark.parametrize("seed", range(5))
def test_the_scanner_lists_what_plain_sort_would(seed):
    rng, found, patterns = random.Random(seed), {}, ["*.skip", "c/", "!c/a"]
    Path("in").mkdir()
    scanner = Scanner(os.path.abspath("in"), "in/out", patterns)

    def anywhere():
        names = ["a", "b", "c", "out", ".hidden", "x.skip", "Thumbs.db"]
        return Path("in", *rng.choices(names, [4, 4, 2, 1, 1, 1, 1], k=rng.randint(1, 3)))

    changes = [Path.touch, Path.mkdir, Path.mkdir, Path.unlink, shutil.rmtree]
    changes += [lambda path: path.rename(anywhere()), lambda path: (path / "a" / SORTED).touch()]
    changes += [lambda path: path.symlink_to(anywhere().parent.absolute())]
    for _ in range(300):
        with suppress(OSError):
            rng.choice(changes)(anywhere())
        for _ in range(10):
            found |= scanner.poll()
        listed = without(walk(Path("in"), Path("in/out")), patterns)
        expected = {os.path.abspath(Path("in", *parts)) for parts in listed}
        assert {path for path in found if found[path]} == set(filter(os.path.isfile, expected))
