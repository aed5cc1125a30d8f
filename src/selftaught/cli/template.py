"""What a project is made of, for `init` and `upgrade`."""

import json
import subprocess
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from selftaught import __version__
from selftaught.core.storage import atomic_path

LIBRARY = Path(__file__).parents[1]
# A wheel carries the repository's own files in _template. A checkout has them at its root.
TEMPLATE = LIBRARY / "_template" if (LIBRARY / "_template").is_dir() else LIBRARY.parents[1]
TEMPLATE_PARTS = (
    *("dvc.yaml", "params.yaml", "stages", ".dvcignore", ".gitattributes", ".gitignore"),
    *(f"data/sources/{name}" for name in ("mnist", "fashion-mnist", "photos", "none")),
)
MANIFEST = ".selftaught.json"  # hashes of the code as it was copied, which show the user's edits
NO_LABELS = "file,label\n"


def project_files() -> dict[str, bytes]:
    """By their names in the project."""
    originals = [
        path for part in TEMPLATE_PARTS for path in (TEMPLATE / part, *(TEMPLATE / part).rglob("*"))
    ]
    files = {path.relative_to(TEMPLATE).as_posix(): path for path in originals if path.is_file()}
    for path in LIBRARY.rglob("*.py"):
        if (name := path.relative_to(LIBRARY)).parts[0] != "_template":
            files[f"src/selftaught/{name.as_posix()}"] = path
    return {name: files[name].read_bytes() for name in sorted(files) if "__pycache__" not in name}


def starting_files() -> dict[str, bytes]:
    """Those that are the user's from the start, and are written only if they are missing."""
    return {
        "README.md": (LIBRARY / "cli/project_readme.md").read_bytes(),
        "data/labels.csv": NO_LABELS.encode(),
        "data/label_ids.csv": b"file,label,set,id\n",
    }


def is_code(name: str) -> bool:
    return name == "dvc.yaml" or name.startswith(("src/", "stages/"))


def fingerprint(content: bytes) -> str:
    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def manifest(files: Mapping[str, bytes]) -> bytes:
    hashes = {name: fingerprint(content) for name, content in files.items() if is_code(name)}
    return json.dumps({"version": __version__, "code": hashes}, indent=2).encode() + b"\n"


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        with atomic_path(folder / name) as partial:
            partial.write_bytes(content)


def git(*arguments: str, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
