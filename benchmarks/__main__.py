"""Run the benchmarks. Each prints its tables as Markdown."""

import os
import tempfile
from argparse import ArgumentParser
from contextlib import nullcontext
from importlib import import_module
from inspect import signature
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from benchmarks.page import written

NAMES = ("speed", "robustness", "sweep", "presets", "few_labels", "own_images", "scale", "cluster")
NAMES += ("label_change", "labelling_speed", "backbone_memory", "neighbours", "first_minute")
NAMES += ("inspection_scale", "marking_speed", "saving", "interfaces")
WITH_SETS = ("backbone", "backbone_speed", "labelling", "repeats", "inspection", "anomaly_peer")
WITH_SETS += ("several_labels", "exports", "situations", "change", "counting", "ablation")
WITH_SETS += ("fit_speed", "counting_scale", "outlines", "stroke_speed", "inspection_pace")
WITH_SETS += ("defect_names",)
FOLDERS = {
    "sets": "image sets, each with train/CLASS and test/CLASS",
    "parts": "sets for inspection, each with images/, truth.csv and perhaps masks/",
    "things": "sets of other kinds, such as office/, each with images/ and truth.csv",
    "tagged": "sets with several labels, each with images/, truth.csv and perhaps boxes.csv",
}

parser = ArgumentParser("python -m benchmarks", description=__doc__)
add = parser.add_argument
add("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES + WITH_SETS)}; default: all")
add("--quick", action="store_true", help="shorten the longest ones")
add("--write", action="store_true", help="put the tables into docs/benchmarks.md")
for folder, text in FOLDERS.items():
    add(f"--{folder}", type=lambda text: Path(text).resolve(), metavar="DIR", help=text)
add("--keep", type=Path, metavar="DIR", help="keep the sets' projects here for the next time")
arguments = parser.parse_args()
if unknown := set(arguments.names) - {*NAMES, *WITH_SETS}:
    parser.error(f"there is no benchmark {', '.join(unknown)}")

kernels = {library.get("architecture") for library in threadpool_info()}
print(f"{os.cpu_count()} cores, NumPy {np.__version__}, BLAS kernels {kernels}")
with tempfile.TemporaryDirectory() as scratch:
    options = {key: getattr(arguments, key) for key in ("quick", *FOLDERS)}
    options["kept"] = (arguments.keep or Path(scratch, "kept")).resolve()
    for name in arguments.names or NAMES + WITH_SETS:
        print(f"\n## {name}", flush=True)
        main = import_module(f"benchmarks.{name}").main
        wanted = {key: value for key, value in options.items() if key in signature(main).parameters}
        if missing := [f"--{key}" for key, value in wanted.items() if value is None]:
            print(f"Needs {' and '.join(missing)}.")
            continue
        page = written(name) if arguments.write else nullcontext()
        with tempfile.TemporaryDirectory(dir=scratch) as own, page:
            main(Path(own), **wanted)
