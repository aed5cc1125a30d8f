"""The project in this folder, as our commands need it. They check what DVC would fail on mutely."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from selftaught.core import paths
from selftaught.core.code_version import code_digest
from selftaught.core.errors import UserError
from selftaught.core.params import Params, load_params
from selftaught.core.shell import IS_WINDOWS, one_by_one, quoted
from selftaught.project.dvc_inputs import keep_watching
from selftaught.project.lock import OWN_CODE, check_lock

PROGRAMS = Path(sys.executable).parent


def is_project() -> bool:
    """Return whether the working folder is a project, of whichever release."""
    return paths.PARAMS.is_file() and Path("stages/fetch_mnist.py").is_file()


def is_repository() -> bool:
    """Return whether this is selftaught's own repository, which has its source and no lock file."""
    file = Path("pyproject.toml")
    about = tomllib.loads(file.read_text("utf-8")) if file.is_file() and OWN_CODE.is_dir() else {}
    return bool(about.get("project", {}).get("name") == "selftaught")


def require_project(*, up_to_date: bool = True) -> None:
    """Stop unless this is a project, and unless it belongs to the installed code."""
    if not is_project():
        raise UserError("There is no project here. Go to one, or run `selftaught init`.")
    if not up_to_date:
        return
    if paths.LOCK.exists():
        check_lock()
    elif not is_repository():
        raise UserError(
            f"This project has no {paths.LOCK}, so it is from before 0.3.0.\n"
            "To move it to the installed code, run `selftaught upgrade`.\n"
            "To keep it as it is, run `pip install .` in a clone of selftaught's repository, at "
            "the commit that made it. CHANGELOG.md there names the commit of each release."
        )
    elif code_digest(library=OWN_CODE) != code_digest():
        raise UserError(f"{OWN_CODE}: is not the installed code. Run `pip install -e .` here.")


def project_params() -> Params:
    """Return the parameters, once the project is known to be up to date and to have its images."""
    require_project()
    params = load_params()
    for key, option in (("source", ""), ("unlabeled_source", "--unlabeled ")):
        path = getattr(params, key)
        if not os.path.exists(path):
            remedy = (
                "Run `dvc pull` to fetch them"
                if os.path.exists(f"{path}.dvc")
                else f"Say where you keep them: selftaught locate {option}PATH"
            )
            raise UserError(f"{paths.PARAMS}: the images of {key} are not at {path}. {remedy}.")
    keep_watching()
    return params


def start(*arguments: str, **options: Any) -> "subprocess.Popen[str]":
    """Start a module of this environment, first on the PATH: DVC's stages take any `python`."""
    search = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", "")])
    variables = os.environ | {"PATH": search, "PYTHONIOENCODING": "utf-8"} | options.pop("env", {})
    command = [sys.executable, "-m", *arguments]
    return subprocess.Popen(command, env=variables, encoding="utf-8", errors="replace", **options)


def next_step(*commands: str) -> str:
    """Return what to type next. Outside our environment, `dvc repro` fails with status 127."""
    python, is_virtual = shutil.which("python"), sys.prefix != sys.base_prefix
    if python and (Path(python).parent.samefile(PROGRAMS) or not is_virtual):
        return f"Next: {one_by_one(*commands)}"
    if not is_virtual:
        remark = "DVC needs a `python` on the PATH: use a virtual environment."
        return f"{remark}\nNext: {one_by_one(*commands)}"
    activate = ("" if IS_WINDOWS else "source ") + quoted(PROGRAMS / "activate")
    remark = "The environment is not activated, and DVC needs it."
    return f"{remark}\nNext: {one_by_one(activate, *commands)}"
