"""Running a stage: checked parameters in, short errors out."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from selftaught.compute.blocks import Rows
from selftaught.config import paths
from selftaught.config.params import Params, load_params, read_yaml
from selftaught.core.arrays import Integers
from selftaught.core.errors import UserError, listing, short_errors
from selftaught.core.hashing import files_digest
from selftaught.pipeline.applied import require_all_labels
from selftaught.pipeline.lock import check_lock
from selftaught.pipeline.watch import end_with_dvc


def run_stage(main: Callable[[Params], None]) -> None:
    with short_errors():
        end_with_dvc()
        if paths.LOCK.exists():  # this repository has its source instead
            check_lock()
        params, stage = load_params(), Path(main.__code__.co_filename).stem
        if stage in ("train_softmax", "evaluate"):
            require_all_labels()
        main(params)
        _check_unchanged(params, stage)


def stored_images(rows: Integers | None = None) -> Rows:
    return Rows(np.load(paths.IMAGES, mmap_mode="r"), rows)


def checkpoint_path() -> Path:
    """The workspace has one slot. Queued experiments, which may run at once, have their own."""
    folder = paths.lasting("checkpoints")
    if folder.parents[1].resolve() == Path.cwd().resolve():
        return folder / "workspace.npz"
    return folder / f"{files_digest([paths.PARAMS])[:16]}.npz"


def _check_unchanged(used: Params, stage: str) -> None:
    """DVC records the parameters after a stage ends, so an edit meanwhile would falsify them."""
    now = read_yaml(paths.PARAMS)
    if changed := [key for key, value in used if now.get(key, value) != value]:
        listed = read_yaml(paths.PIPELINE)["stages"][stage]["params"]
        if own := [key for key in changed if key in listed]:
            raise UserError(
                f"{paths.PARAMS}: {listing(own)} changed while {stage} was running. Run it again."
            )
