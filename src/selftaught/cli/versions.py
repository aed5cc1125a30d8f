"""The command's version beside that of the project in this folder, which runs its own code."""

import re
import sys
from pathlib import Path

from selftaught import __version__
from selftaught.core.errors import UserError
from selftaught.project import paths

OWN_CODE = Path("src/selftaught/__init__.py")
FIRST_VERSION = "0.1.0"  # which did not state it


def project_version() -> str | None:
    if not (OWN_CODE.is_file() and paths.PARAMS.is_file()):
        return None
    stated = re.search(rb'^__version__ = "([^"]+)"', OWN_CODE.read_bytes(), re.MULTILINE)
    return stated[1].decode(errors="replace") if stated else FIRST_VERSION


def is_newer(version: str) -> bool:
    theirs, ours = ([*map(int, re.findall(r"\d+", text))] for text in (version, __version__))
    return theirs > ours


def difference() -> str | None:
    if (version := project_version()) in (None, __version__):
        return None
    remedy = "Install the newer one" if is_newer(str(version)) else "Run `selftaught upgrade`"
    return f"This project has selftaught {version}, and the command is {__version__}. {remedy}."


def notice() -> None:
    if text := difference():
        print(f"note: {text}", file=sys.stderr)


def require_project(*, up_to_date: bool = True) -> None:
    if not project_version():
        raise UserError("There is no project here. Go to one, or run `selftaught init`.")
    if up_to_date and (text := difference()):
        raise UserError(text)
