"""Clocks, memory and tables. Memory is read from /proc, so it needs Linux."""

import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.support.project import STAGES, stage_command


class Usage(NamedTuple):
    seconds: float
    resident_mb: float  # the peak, with the mapped files
    own_mb: float  # the peak beyond the file cache, with any child processes


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start, result


def best_times(*functions, repeats=7):
    """Taking turns, so that a busy moment hits them all alike."""
    rounds = [[timed(function)[0] for function in functions] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def stage_usage(project, names=STAGES, **variables):
    return {name: usage(project, *stage_command(name), **variables) for name in names}


def usage(project, *command, **variables):
    start, resident, own = time.perf_counter(), 0, 0
    with project.start(*command, output=subprocess.DEVNULL, **variables) as process:
        while process.poll() is None:
            family = list(_family(process.pid))
            resident = max(resident, *(_megabytes(pid, "VmHWM") for pid in family))
            own = max(own, sum(_megabytes(pid, "RssAnon") for pid in family))
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{command} failed in {project.root}")
    return Usage(time.perf_counter() - start, resident, own)


def _family(pid):
    yield pid
    with suppress(OSError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from _family(child)


def _megabytes(pid, field):
    with suppress(OSError):
        if found := re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) * 1024 / 1e6
    return 0


def table(header, rows):
    """Prints each row as soon as it is known."""
    print("\n|", " | ".join(header), "|\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
