"""The project in this folder, as the labelling commands need it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from selftaught.cli.versions import require_project
from selftaught.collection.catalog import Catalog
from selftaught.core.errors import UserError
from selftaught.core.storage import load_arrays
from selftaught.labeling.pile import Pile
from selftaught.labeling.session import Session
from selftaught.labels.editing import LabelFile
from selftaught.labels.resolve import Resolver
from selftaught.project import outputs, paths
from selftaught.project.params import load_params


def open_session() -> Session:
    """With the features brought up to date first."""
    require_project()
    params = load_params()
    # DVC starts each stage with whichever `python` comes first.
    search = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    command = [sys.executable, "-m", "dvc", "repro", "extract_features"]
    if subprocess.run(command, env=os.environ | {"PATH": search}, stdout=sys.stderr).returncode:
        raise UserError("The features could not be brought up to date. The cause is above.")
    file, store = open_label_file(), outputs.load_store(outputs.load_source(), paths.LEARNED)
    return Session(Pile(store, outputs.load_pool(), file.resolver, params), file)


def open_label_file() -> LabelFile:
    resolver = Resolver(Catalog(**load_arrays(paths.CATALOG)), np.load(paths.IDS), paths.LABELS)
    return LabelFile(paths.LABELS, paths.LABEL_IDS, resolver, paths.cache() / "labels.lock")
