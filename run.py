"""Install selftaught into .venv, and run the exercise or the tests. It works on every system."""

import hashlib
import os
import subprocess
import sys
import venv
from argparse import ArgumentParser
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SHOWN = "Experiment|beta|rho|hidden_size|objective|cv_accuracy"
LINT = [
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    ["lint-imports", "--no-cache"],
]
PYTEST = ["pytest", "-n", "2", "--dist", "loadfile", "-ra"]
# For each job, the extras that it needs, and its commands.
JOBS = {
    "exercise": ("", [["python", "-m", "selftaught.project.setup.exercise"]]),
    "experiments": (
        "",
        [["dvc", "exp", "show", "--no-pager", "--precision", "4", "--drop", ".*", "--keep", SHOWN]],
    ),
    "jobs": ("", [["python", "tests/main_jobs.py"]]),
    "lint": ("[dev]", LINT),
    "quick": ("[dev]", [*LINT, [*PYTEST, "-m", "not slow"]]),
    "test": ("[dev]", [*LINT, PYTEST]),
}


def run(programs: Path, program: str, *arguments: str) -> None:
    """Run one of an environment's programs, and stop if it fails."""
    # DVC starts each stage with whichever `python` comes first.
    variables = os.environ | {"PATH": os.pathsep.join([str(programs), os.environ["PATH"]])}
    if program == "pytest":  # its two workers would fight over the cores
        variables |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    if status := subprocess.call([programs / program, *arguments], cwd=ROOT, env=variables):
        sys.exit(status)


def installed(extras: str) -> Path:
    """Bring .venv up to date, and return the folder of its programs."""
    programs = VENV / ("Scripts" if sys.platform == "win32" else "bin")
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    note, digest = VENV / f"installed{extras}", hashlib.sha256(wanted).hexdigest()
    if not note.exists() or note.read_text() != digest:
        if not programs.exists():
            venv.create(VENV, with_pip=True, symlinks=sys.platform != "win32")
        options = "-q", "-c", "constraints.txt", "-e", f".{extras}"
        run(programs, "python", "-m", "pip", "install", *options)
        note.write_text(digest)
    return programs


if __name__ == "__main__":
    parser = ArgumentParser("python run.py", description=__doc__)
    parser.add_argument("job", nargs="?", choices=JOBS, default="exercise")
    parser.add_argument("--as-is", action="store_true", help="use this Python, and install nothing")
    given = parser.parse_args()
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("selftaught needs Python 3.11 or newer.")
    extras, commands = JOBS[given.job]
    programs = Path(sys.executable).parent if given.as_is else installed(extras)
    for command in commands:
        run(programs, *command)
