"""Running a stage: checked parameters in, short errors out."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from selftaught.compute.blocks import Rows
from selftaught.config import paths
from selftaught.config.params import HOW_TO_ADD, Params, load_params, read_yaml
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
        listed, written = _listed_keys(stage), read_yaml(paths.PARAMS)
        if stage in ("train_softmax", "evaluate"):
            require_all_labels()
        _run_with_only(main, params, stage, listed)
        _check_unchanged(written, stage, listed)


def stored_images(rows: Integers | None = None) -> Rows:
    return Rows(np.load(paths.IMAGES, mmap_mode="r"), rows)


def checkpoint_path() -> Path:
    """The workspace has one slot. Queued experiments, which may run at once, have their own."""
    folder = paths.lasting("checkpoints")
    if folder.parents[1].resolve() == Path.cwd().resolve():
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
    """DVC would skip every stage for a key that none lists, and record the old results under its
    new value. So the last stage depends on the whole file, and comes here."""
    lists = {name: s.get("params", []) for name, s in read_yaml(paths.PIPELINE)["stages"].items()}
    named = {key for keys in lists.values() for key in keys if isinstance(key, str)}
    if unlisted := sorted(Params.model_fields.keys() - named):
        raise UserError(
            f"{paths.PIPELINE}: no stage lists {listing(unlisted)}, so a new value would rerun "
            f"nothing. {HOW_TO_ADD}"
        )
    return list(named) if {str(paths.PARAMS): None} in lists[stage] else list(lists[stage])


def _check_unchanged(used: dict[str, object], stage: str, listed: list[str]) -> None:
    """DVC records the parameters after a stage ends, so an edit meanwhile would falsify them."""
    now = read_yaml(paths.PARAMS)
    if changed := [
        key for key, value in used.items() if key in listed and now.get(key, value) != value
    ]:
        raise UserError(
            f"{paths.PARAMS}: {listing(changed)} changed while {stage} was running. Run it again."
        )
