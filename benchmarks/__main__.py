"""Run the benchmarks. Each prints its tables as Markdown."""

import os
import tempfile
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

NAMES = ("speed", "robustness", "sweep", "accuracy", "own_images", "scale", "cluster")

parser = ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; default: all")
names = parser.parse_args().names or NAMES
if unknown := set(names) - set(NAMES):
    parser.error(f"there is no benchmark {', '.join(unknown)}")

kernels = {library.get("architecture") for library in threadpool_info()}
print(f"{os.cpu_count()} cores, NumPy {np.__version__}, BLAS kernels {kernels}")
for name in names:
    print(f"\n## {name}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        import_module(f"benchmarks.{name}").main(Path(scratch))
