"""What a project is made of, for `init` and `upgrade`."""

import re
from collections.abc import Mapping
from importlib.metadata import requires
from pathlib import Path

from packaging.requirements import Requirement

from selftaught import __version__
from selftaught.core import paths
from selftaught.core.code_version import LIBRARY, SHIPPED, code_digest, fingerprint
from selftaught.core.params import Params
from selftaught.core.storage import atomic_path
from selftaught.project import dvc_inputs as tracking
from selftaught.project.labels.merge_driver import ATTRIBUTES
from selftaught.project.lock import Lock, installed_versions
from selftaught.project.setup import privacy
from selftaught.project.setup.origin import commit_of

# A wheel carries the repository's own files. A checkout has them at its root.
IS_CHECKOUT = not (LIBRARY / SHIPPED).is_dir()
TEMPLATE = LIBRARY.parents[1] if IS_CHECKOUT else LIBRARY / SHIPPED
TEMPLATE_PARTS = (
    *("dvc.yaml", "params.yaml", "stages", ".dvcignore", ".gitattributes", ".gitignore"),
    *privacy.SHIPPED,
)
MODULES = re.compile(rb"( +- )src/selftaught.*\n(?: +- src/selftaught.*\n)*")
REPOSITORY_ONLY = re.compile(rb"(?s)# In this repository only.*?in this repository only.\n+")
SPLIT = "    cmd: python -m stages.split_labeled_unlabeled\n"
# After `dvc exp apply`, the tables and dvc.lock agree with each other, though labels are missing.
EVERY_TIME = "    always_changed: true  # it checks that no label has vanished\n"
TABLES = {
    paths.MARKS: b"file,label,x,y,width,height\n",
    paths.GROUPS: b"file,group\n",
    paths.CLASSES: b"label,key\n",
    paths.LABELS: b"file,label\n",
    paths.LABEL_IDS: b"file,label,set,id\n",
}


def project_files() -> dict[str, bytes]:
    """Return the files by name. A project's stages depend on its lock file, not on our modules."""
    found = [p for part in TEMPLATE_PARTS for p in (TEMPLATE / part, *(TEMPLATE / part).rglob("*"))]
    files = {
        path.relative_to(TEMPLATE).as_posix(): path.read_bytes()
        for path in sorted(found)
        if path.is_file() and path.parent.name != "__pycache__"
    }
    for name in ("dvc.yaml", "stages/__init__.py"):
        files[name] = REPOSITORY_ONLY.sub(b"", files[name])
    files["dvc.yaml"] = MODULES.sub(rb"\1%s\n" % bytes(paths.LOCK), files["dvc.yaml"])
    pipeline = files["dvc.yaml"].decode().replace(SPLIT, SPLIT + EVERY_TIME)
    files["dvc.yaml"] = privacy.private_pipeline(pipeline).encode()
    files[".gitattributes"] += ATTRIBUTES.encode()
    files[".gitignore"] = privacy.private_ignores(files[".gitignore"].decode()).encode()
    return files


def without_unread_sources(files: Mapping[str, bytes], params: Params) -> dict[str, bytes]:
    """Return a project's files, less MNIST and the photographs if it has its own images and does
    not read them. The exercise's project keeps them all, for its experiments."""
    if any(paths.is_same(params.source, shipped) for shipped in (paths.MNIST, paths.FASHION)):
        return dict(files)
    unread = tuple(
        f"{shipped}/"
        for shipped in (paths.MNIST, paths.PHOTOS)
        if not any(paths.is_same(shipped, own) for own in (params.source, params.unlabeled_source))
    )
    return {name: content for name, content in files.items() if not name.startswith(unread)}


def missing_sources(params: Params) -> dict[str, bytes]:
    """Return the shipped sources' files that the project here needs for `params`, and lacks."""
    needed = without_unread_sources(project_files(), params)
    sources = tuple(f"{shipped}/" for shipped in privacy.SHIPPED)
    return {
        name: content
        for name, content in needed.items()
        if name.startswith(sources) and not Path(name).exists()
    }


def starting_files() -> dict[str, bytes]:
    """Return the files that are the user's own, and are written only if they are missing."""
    readme = Path(__file__).with_name("project_readme.md").read_bytes()
    return {"README.md": readme} | {path.as_posix(): header for path, header in TABLES.items()}


def is_code(name: str) -> bool:
    """Return whether a project's file is one that an upgrade replaces."""
    return name == "dvc.yaml" or name.startswith("stages/")


def code_fingerprint(content: bytes) -> str:
    """Return a file's hash, to which the lines of dvc.yaml that follow the inputs are no edit."""
    text = content.decode(errors="backslashreplace").replace("\r\n", "\n")
    return fingerprint(tracking.plain(text).encode())


def lock_for(files: Mapping[str, bytes]) -> Lock:
    """Return the lock of the installed code, for a project with these files."""
    needed = map(Requirement, requires("selftaught") or ())
    versions = installed_versions(sorted(need.name for need in needed if not need.marker))
    hashes = {name: code_fingerprint(content) for name, content in files.items() if is_code(name)}
    return Lock(__version__, code_digest(), _commit(), versions, hashes)


def _commit() -> str | None:
    """hatch_build.py notes it in a wheel."""
    if not IS_CHECKOUT:
        return (TEMPLATE / "commit").read_text().strip() or None
    return commit_of(TEMPLATE) or None


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write files by their names below a folder, each one atomically."""
    for name, content in files.items():
        with atomic_path(folder / name) as partial:
            partial.write_bytes(content)
