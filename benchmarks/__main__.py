"""Run the benchmarks. Each prints its tables as Markdown."""

import os
import tempfile
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

NAMES = ("speed", "robustness", "sweep", "presets", "few_labels", "own_images", "scale", "cluster")
QUICK = ("speed", "few_labels")

parser = ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; default: all")
parser.add_argument("--quick", action="store_true", help=f"shorten {' and '.join(QUICK)}")
arguments = parser.parse_args()
names = arguments.names or NAMES
if unknown := set(names) - set(NAMES):
    parser.error(f"there is no benchmark {', '.join(unknown)}")

kernels = {library.get("architecture") for library in threadpool_info()}
print(f"{os.cpu_count()} cores, NumPy {np.__version__}, BLAS kernels {kernels}")
for name in names:
    print(f"\n## {name}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        options = {"quick": arguments.quick} if name in QUICK else {}
        import_module(f"benchmarks.{name}").main(Path(scratch), **options)
