"""Run the benchmarks. Each prints its tables as Markdown."""

import os
import tempfile
from argparse import ArgumentParser
from importlib import import_module
from inspect import signature
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

NAMES = ("speed", "robustness", "sweep", "presets", "few_labels", "own_images", "scale", "cluster")
NAMES += ("label_change", "labelling_speed", "backbone_memory")
WITH_SETS = ("backbone", "backbone_speed", "labelling")

parser = ArgumentParser("python -m benchmarks", description=__doc__)
add = parser.add_argument
add("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES + WITH_SETS)}; default: all")
add("--quick", action="store_true", help="shorten the longest ones")
add("--sets", type=Path, metavar="DIR", help="image sets, each with train/CLASS and test/CLASS")
add("--keep", type=Path, metavar="DIR", help="keep the sets' projects here for the next time")
arguments = parser.parse_args()
names = arguments.names or NAMES + WITH_SETS * bool(arguments.sets)
if unknown := set(names) - {*NAMES, *WITH_SETS}:
    parser.error(f"there is no benchmark {', '.join(unknown)}")
if set(names) & set(WITH_SETS) and not arguments.sets:
    parser.error(f"{', '.join(WITH_SETS)} need --sets")

kernels = {library.get("architecture") for library in threadpool_info()}
print(f"{os.cpu_count()} cores, NumPy {np.__version__}, BLAS kernels {kernels}")
with tempfile.TemporaryDirectory() as scratch:
    options = {"quick": arguments.quick, "sets": arguments.sets and arguments.sets.resolve()}
    options["kept"] = (arguments.keep or Path(scratch, "kept")).resolve()
    for name in names:
        print(f"\n## {name}", flush=True)
        main = import_module(f"benchmarks.{name}").main
        wanted = {key: value for key, value in options.items() if key in signature(main).parameters}
        with tempfile.TemporaryDirectory(dir=scratch) as own:
            main(Path(own), **wanted)
