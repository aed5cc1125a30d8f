"""Sources that DVC cannot watch by itself.

It stops at a dangling link or a name that is not UTF-8, and it sees neither into a linked folder
nor the labels beside a file. For these, `fetch_mnist` runs every time instead. It decodes only
what is new, and if nothing changed, no other stage follows.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from selftaught.core.errors import warn
from selftaught.project import paths
from selftaught.readers.arrays import holds_arrays, partners

WATCHED = "    deps:\n      - ${source}\n      - ${unlabeled_source}\n"
ALWAYS = "    always_changed: true  # DVC cannot watch this source\n    deps:\n"


def obstacle(sources: Iterable[Path]) -> str | None:
    """What keeps DVC from seeing every change in the sources, if anything does."""
    for source in sources:
        if source.is_file() and holds_arrays(source.name) and (beside := partners(source)):
            return f"{beside[0]} lies beside the source"
        for top, folders, files in os.walk(source):
            for path in (os.path.join(top, name) for name in (*folders, *files)):
                if path != path.encode(errors="replace").decode():
                    return f"the name of {path} is not UTF-8"
                if os.path.islink(path) and not os.path.isfile(path):
                    return f"{path} is a link to {'a folder' if os.path.isdir(path) else 'nothing'}"
    return None


def always_fetching(pipeline: str) -> str:
    """The text of dvc.yaml, for a source with an obstacle."""
    return pipeline.replace(WATCHED, ALWAYS)


def warn_of_untracked(sources: Iterable[Path]) -> None:
    is_watched = paths.PIPELINE.is_file() and WATCHED in paths.PIPELINE.read_text("utf-8")
    if is_watched and (cause := obstacle(sources)):
        warn(
            f"DVC will not notice some changes, as {cause}. "
            "Run `selftaught upgrade` to have them tracked, or `dvc repro --force` after each."
        )
