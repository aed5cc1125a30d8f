"""A real Dask scheduler and one-thread workers, as processes on this machine."""

import json
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from distributed import Client

from tests.support.project import Project


class Loopback(NamedTuple):
    address: str
    workers: list[subprocess.Popen]


@contextmanager
def loopback_cluster(workers):
    """The processes start in an empty folder, and see none of a project's files."""
    with ExitStack() as stack:
        home = Project(stack.enter_context(TemporaryDirectory()))

        def start(*arguments):
            options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            process = home.start("dask", *arguments, *options, output=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", 0, "--scheduler-file", home / "scheduler.json")
        address = _announced_address(home / "scheduler.json")
        processes = [
            start("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(workers)
        ]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=60)
        yield Loopback(address, processes)


def _announced_address(path: Path):
    for _ in range(600):
        try:
            return json.loads(path.read_text())["address"]
        except (FileNotFoundError, ValueError):
            time.sleep(0.1)
    raise TimeoutError("The scheduler did not start.")
