"""How many cores this process may really use."""

import os
from contextlib import suppress
from math import ceil
from pathlib import Path

# Each holds, between its files, a quota and its period. Version 2 of cgroups, then version 1.
QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """A container sees all of its host's cores, but is throttled beyond its quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for names in QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
            if quota > 0:
                return min(cores or 1, ceil(quota / period))
    return cores or 1


CORES = usable_cores()
if (os.cpu_count() or 1) > CORES:  # BLAS reads this when NumPy is imported
    os.environ.setdefault("OMP_NUM_THREADS", str(CORES))
