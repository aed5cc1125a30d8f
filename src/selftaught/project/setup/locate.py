"""`selftaught locate`: letting each clone of a project keep the images in a place of its own.

The source becomes `remote://NAME`. DVC looks that up in .dvc/config.local, which Git ignores, and
then in .dvc/config, which keeps the place that everybody else has been using.
"""

import os
from pathlib import Path

from configobj import ConfigObj

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.params import load_params, read_yaml
from selftaught.core.storage import atomic_path, save_text
from selftaught.project.setup.params_file import rewritten
from selftaught.project.workspace import next_step, require_project


def locate(place: Path, unlabeled: bool) -> None:
    """Make `source`, or `unlabeled_source`, mean `place` in this clone alone."""
    require_project()
    load_params()
    if not place.exists():
        raise UserError(f"{place}: is not there. Give the folder or file that has your images.")
    key = "unlabeled_source" if unlabeled else "source"
    values = read_yaml(paths.PARAMS)
    shared = str(values[key])
    if shared.startswith(paths.REMOTE):
        name = shared.removeprefix(paths.REMOTE)
    else:
        name = f"{key}_images"
        from_config = shared if _is_absolute(shared) else f"../{shared}"
        _set_remote(paths.DVC_CONFIG, name, from_config)
    _set_remote(paths.DVC_LOCAL_CONFIG, name, os.path.abspath(place))
    save_text(paths.PARAMS, rewritten(paths.PARAMS, values | {key: paths.REMOTE + name}))
    print(f"{key} is now {os.path.abspath(place)} for you. Other clones keep their own place.")
    print(next_step("dvc repro"))


def _is_absolute(path: str) -> bool:
    """On whichever system it was written."""
    return path.startswith(("/", "\\")) or path[1:2] == ":"


def _set_remote(file: Path, name: str, url: str) -> None:
    config = ConfigObj(str(file), encoding="utf-8")
    config[f'remote "{name}"'] = {"url": url}
    with atomic_path(file) as partial, partial.open("wb") as stream:
        config.write(stream)
