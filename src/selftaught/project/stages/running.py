"""Running a stage: checked parameters in, short errors out.

DVC hashes a stage's inputs only afterwards. So one that changes meanwhile fails the stage, or DVC
would record as used what the stage never saw.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from itertools import takewhile
from pathlib import Path

import numpy as np
import psutil

from selftaught.core import paths
from selftaught.core.arrays import Integers
from selftaught.core.blocks import Rows
from selftaught.core.errors import UserError, short_errors, short_list, write_utf8
from selftaught.core.file_state import content_stamps
from selftaught.core.hashing import files_digest
from selftaught.core.orphans import end_with
from selftaught.core.params import HOW_TO_ADD, Params, checked_params, read_yaml
from selftaught.core.startup import end_imports
from selftaught.core.storage import load_arrays
from selftaught.dataset.catalog import Catalog, Collection
from selftaught.project.labels.applied import require_all_labels
from selftaught.project.lock import check_lock


@contextmanager
def unchanged(*paths: Path) -> Iterator[None]:
    """Fail if a file or folder changes while the block runs."""
    before = list(map(_state, paths))
    yield
    for path, state in zip(paths, before, strict=True):
        if _state(path) != state:
            raise UserError(f"{path}: changed while it was being read. Run again.")


def _state(path: Path) -> int:
    files = [os.path.join(top, name) for top, _, names in os.walk(path) for name in names]
    files = files or [str(path)]
    return hash((*files, *content_stamps(*files)))


def end_with_dvc() -> None:
    """End this stage if DVC is killed: nobody would record it, and the next run would collide."""
    this = psutil.Process()
    if _is_stage(this):
        # DVC starts a shell. Bash gives its place to Python, but dash stays in between.
        *_, stage = this, *takewhile(_is_stage, this.parents())
        if not (dvc := stage.parent()):
            os._exit(1)
        end_with(dvc)


def _is_stage(process: psutil.Process) -> bool:
    return "DVC_STAGE" in (process.as_dict(["environ"])["environ"] or {})


def run_stage(main: Callable[[Params], None]) -> None:
    """Run a stage's `main` with the parameters that dvc.yaml lists for it."""
    end_imports()
    with short_errors():
        write_utf8()
        end_with_dvc()
        if paths.LOCK.exists():  # this repository has its source instead
            check_lock()
        written = read_yaml(paths.PARAMS)
        params = checked_params(written, str(paths.PARAMS))
        stage = Path(main.__code__.co_filename).stem
        listed = _listed_keys(stage)
        if stage in ("train_softmax", "evaluate"):
            require_all_labels()
        _run_with_only(main, params, stage, listed)
        _check_unchanged(written, stage, listed)


def stored_images(rows: Integers | None = None) -> Rows:
    """Return these rows of the images that the first stage stored, or all of them."""
    return Rows(np.load(paths.IMAGES, mmap_mode="r"), rows)


def checkpoint_path() -> Path:
    """Return the file of training's checkpoint. Each queued experiment has its own."""
    folder = paths.lasting("checkpoints")
    if paths.is_workspace():
        return folder / "workspace.npz"
    return folder / f"{files_digest([paths.PARAMS])[:16]}.npz"


def _run_with_only(
    main: Callable[[Params], None], params: Params, stage: str, listed: list[str]
) -> None:
    """Hide the parameters that a stage does not list: DVC would not rerun it when they change."""
    hidden = Params.model_fields.keys() - set(listed)
    for key in hidden:
        del params.__dict__[key]
    try:
        main(params)
    except AttributeError as error:
        if error.name not in hidden:
            raise
        raise UserError(
            f"{paths.PIPELINE}: {stage} uses {error.name}. Add it to that stage's `params`."
        ) from None


def _listed_keys(stage: str) -> list[str]:
    """Return the parameters that dvc.yaml lists for a stage, and stop at any that none lists.

    DVC would skip every stage for such a key, and record the old results under its new value. So
    the last stage depends on the whole file, and comes here.
    """
    lists = {name: s.get("params", []) for name, s in read_yaml(paths.PIPELINE)["stages"].items()}
    named = {key for keys in lists.values() for key in keys if isinstance(key, str)}
    if unlisted := sorted(Params.model_fields.keys() - named):
        raise UserError(
            f"{paths.PIPELINE}: no stage lists {short_list(unlisted)}, so a new value would rerun "
            f"nothing. {HOW_TO_ADD}"
        )
    return list(named) if {str(paths.PARAMS): None} in lists[stage] else list(lists[stage])


def _check_unchanged(used: dict[str, object], stage: str, listed: list[str]) -> None:
    """Stop if a listed parameter was edited meanwhile: DVC records them after the stage ends."""
    now = read_yaml(paths.PARAMS)
    changed = [key for key, value in used.items() if key in listed and now.get(key, value) != value]
    if changed:
        raise UserError(
            f"{paths.PARAMS}: {short_list(changed)} changed while {stage} was running. Run it "
            "again."
        )


def is_read() -> bool:
    """Return whether a run has stored the catalog, and not one from before 0.3.0."""
    if not (paths.CATALOG.exists() and paths.IDS.exists()):
        return False
    with np.load(paths.CATALOG) as stored:
        return {field.name for field in fields(Catalog)} == set(stored)


def load_collection() -> Collection:
    """Return the catalog and the ids that the first stage stored."""
    if not is_read():
        raise UserError("The project's images are not read yet. Run `dvc repro` or `dvc pull`.")
    return Collection(Catalog(**load_arrays(paths.CATALOG)), np.load(paths.IDS))
