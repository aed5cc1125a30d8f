"""Inputs that DVC would not watch by itself, and the lines of dvc.yaml that make it.

It stops at a dangling link or a name that is not UTF-8, and it sees neither into a linked folder
nor the labels beside a file. For these, `fetch_mnist` runs every time instead. It decodes only
what is new, and if nothing changed, no other stage follows. A backbone's folder is listed by its
path, since `${backbone}` could be null.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.params import Params, load_params
from selftaught.core.storage import save_text
from selftaught.io.images.array_files import holds_arrays, partners

WATCHED = "    deps:\n      - ${source}\n      - ${unlabeled_source}\n"
ALWAYS = "    always_changed: true  # DVC cannot watch this source\n    deps:\n"
SCRIPT = "      - stages/fit_preprocessing.py\n"
BACKBONE = re.compile(r" +- .*  # the backbone\n")


def obstacle(sources: Iterable[Path]) -> str | None:
    """Return what keeps DVC from seeing every change in the sources, if anything does."""
    for source in sources:
        if source.is_file() and holds_arrays(source.name) and (beside := partners(source)):
            return f"{beside[0]} lies beside the source"
        for entry in _below(str(source)) if source.is_dir() else ():
            if entry.name != entry.name.encode(errors="replace").decode():
                return f"the name of {entry.path} is not UTF-8"
            if entry.is_symlink() and not os.path.isfile(entry):
                return (
                    f"{entry.path} is a link to {'a folder' if os.path.isdir(entry) else 'nothing'}"
                )
    return None


def _below(folder: str) -> Iterator[os.DirEntry[str]]:
    for entry in list(os.scandir(folder)):
        yield entry
        if entry.is_dir(follow_symlinks=False):
            yield from _below(entry.path)


def plain(pipeline: str) -> str:
    """Return the text of dvc.yaml as it is shipped."""
    return BACKBONE.sub("", pipeline.replace(ALWAYS, WATCHED))


def watching(pipeline: str, params: Params, project: Path = Path()) -> str:
    """Return the text of dvc.yaml that notices every change to these inputs."""
    pipeline = plain(pipeline)
    if obstacle(project / path for path in (params.source, params.unlabeled_source)):
        pipeline = pipeline.replace(WATCHED, ALWAYS)
    folder = Path(os.path.expanduser(params.backbone or ""))
    if params.backbone and (project / folder).is_dir():
        files = (
            json.dumps((folder / name).as_posix()) for name in ("config.json", "model.safetensors")
        )
        lines = "".join(f"      - {file}  # the backbone\n" for file in files)
        pipeline = pipeline.replace(SCRIPT, lines + SCRIPT)
    return pipeline


def keep_watching() -> bool:
    """Bring dvc.yaml in step with the inputs, and return whether DVC may have missed a change."""
    if not (paths.is_workspace() and paths.PIPELINE.is_file()):
        return False
    old = paths.PIPELINE.read_text("utf-8")
    if (new := watching(old, load_params())) != old:
        save_text(paths.PIPELINE, new)
    return ALWAYS in new and ALWAYS not in old


def require_watched() -> None:
    """Stop a later stage, if DVC may have skipped `fetch_mnist` for want of seeing a link."""
    if keep_watching():
        raise UserError("The source has a new link, which DVC watches from now on. Run again.")
