"""Running the first stages for a command that only looks, and so changes no file that Git has."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from selftaught.core import paths
from selftaught.core.code_version import code_digest
from selftaught.core.errors import UserError
from selftaught.core.file_state import content_stamps
from selftaught.core.storage import atomic_path, save_text
from selftaught.project.git import Repository
from selftaught.project.version import Version
from selftaught.project.workspace import start

ONLY_LOOKING = "SELFTAUGHT_ONLY_LOOKING"  # the environment variable that tells the stages


def read_images() -> None:
    """Bring the stored images up to date."""
    _reproduce("--quiet", "fetch_mnist", failure="The images could not be read.")


def update_features() -> None:
    """Bring the features up to date.

    dvc.lock does not learn of that, so a note in the cache spares the next look the same work.
    """
    note, before = paths.cache() / "features_version", Version.now()
    if not note.exists() or note.read_text() != _digest(before):
        _reproduce("extract_features", failure="The features could not be brought up to date.")
        save_text(note, _digest(before._replace(features=Version.of_features())))


def _digest(version: Version) -> str:
    about = version, content_stamps(paths.PIPELINE, paths.CATALOG), code_digest()
    return sha256(repr(about).encode()).hexdigest()


def _reproduce(*arguments: str, failure: str) -> None:
    with _results_put_back():
        dvc = start("dvc", "repro", *arguments, stdout=sys.stderr, env={ONLY_LOOKING: "1"})
        if dvc.wait():
            raise UserError(f"{failure} The cause is above.")


@contextmanager
def _results_put_back() -> Iterator[None]:
    """Leave the results that Git tracks as they were. The next `dvc repro` records new ones."""
    repository = Repository.at()
    tracked = filter(paths.is_result, repository.tracked() if repository else ())
    before = {path: path.read_bytes() for path in map(Path, tracked) if path.exists()}
    try:
        yield
    finally:
        for path, content in before.items():
            if not path.exists() or path.read_bytes() != content:
                with atomic_path(path) as partial:
                    partial.write_bytes(content)
