"""Commands for the user to type, in a form that their shell takes."""

import re
import shlex
import sys

IS_WINDOWS = sys.platform == "win32"


def quoted(word: object) -> str:
    """Return a path or name as one word for a POSIX shell or, on Windows, cmd and PowerShell."""
    if not IS_WINDOWS:
        return shlex.quote(str(word))
    return str(word) if re.fullmatch(r"[\w.:/\\-]+", str(word)) else f'"{word}"'


def go_to(folder: object) -> str:
    """Return the command that enters a folder. cmd's `cd` would not change the drive."""
    return f"{'pushd' if IS_WINDOWS else 'cd'} {quoted(folder)}"


def one_by_one(*commands: str) -> str:
    """Return commands to run in turn. PowerShell 5 has no &&, so there each gets a line."""
    return ("\n      " if IS_WINDOWS else " && ").join(commands)
