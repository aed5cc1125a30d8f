"""Threads, processes and memory, when things go wrong."""

import os
import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from selftaught.core.blocks import LOCAL
from selftaught.core.errors import UserError, short_errors
from selftaught.io.images import picture_cache
from selftaught.project.stages.running import unchanged
from tests.helpers import assert_refused, collect, needs_sh
from tests.support.drawn import save_folders
from tests.support.project import Project, family, kill


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_a_map_within_a_map_ends():
    found = []

    def run():
        found.extend(LOCAL.map(lambda n: sum(LOCAL.map(abs, range(n))), range(9)))

    (thread := threading.Thread(target=run, daemon=True)).start()
    thread.join(timeout=30)
    assert found == [0, 0, 1, 3, 6, 10, 15, 21, 28]


def test_overlapping_maps_give_blas_its_threads_back():
    with threadpool_limits(2):
        first, second = LOCAL.map(abs, range(3)), LOCAL.map(abs, range(3))
        next(first), next(second), list(first)
        assert 1 in blas_threads()
        list(second)
        assert blas_threads() == {2}


def test_blas_gets_no_more_threads_than_the_process_may_use(tmp_path):
    show = (
        "import selftaught, numpy, threadpoolctl as t; print(t.threadpool_info()[0]['num_threads'])"
    )
    unset = "env", "-u", "OMP_NUM_THREADS", "-u", "OPENBLAS_NUM_THREADS"
    assert (
        Project(tmp_path).run(*unset, "python", "-c", show, LOKY_MAX_CPU_COUNT="1").stdout == "1\n"
    )


def test_a_killed_decoder_gets_a_message(tmp_path, mnist, monkeypatch):
    monkeypatch.setattr(picture_cache, "read_picture", lambda *_: os._exit(9))
    with pytest.raises(UserError, match="was killed"):
        collect(save_folders(tmp_path, mnist[0][:40], "ab" * 20), size=28)


def test_the_decoders_end_when_their_parent_is_killed(tmp_path):
    code = """
import time
from selftaught.io.images.decoding import picture_decoder
with picture_decoder(100):
    print(flush=True)
    time.sleep(60)
"""
    with Project(tmp_path).start("python", "-c", code) as parent:
        parent.stdout.readline()
        everyone = family(parent)
        parent.kill()
        try:
            parent.communicate(timeout=30)  # the pipes close when the decoders have ended too
        finally:
            kill(everyone)
    assert len(everyone) > 1


def test_running_out_of_memory_gets_a_message():
    with pytest.raises(SystemExit, match="out of memory"), short_errors():
        bytearray(2**60)


def test_ctrl_c_during_the_imports_gets_no_traceback(tmp_path):
    (tmp_path / "ruamel.py").write_text("raise KeyboardInterrupt")
    result = Project(tmp_path).run("selftaught", "init", "x", check=False, PYTHONPATH=".")
    assert_refused(result, "interrupted")


def test_an_image_added_while_the_source_is_read_is_noticed(tmp_path):
    with pytest.raises(UserError, match="changed while"), unchanged(tmp_path):
        (tmp_path / "new.png").touch()


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["sh", "bash"])  # Debian's sh stays between DVC and the stage
@needs_sh
def test_the_trainer_ends_when_dvc_is_killed(new_project, shell):
    project = new_project(warmup_steps=10**6)
    with project.start("dvc", "repro", SHELL=shell) as dvc:
        next(line for line in dvc.stderr if line.startswith("training"))
        everyone = family(dvc)
        dvc.kill()
        started = time.monotonic()
        watchdog = threading.Timer(30, kill, [everyone])
        watchdog.start()
        dvc.communicate()  # the pipes close when the trainer has ended too
        watchdog.cancel()
    assert time.monotonic() - started < 30
