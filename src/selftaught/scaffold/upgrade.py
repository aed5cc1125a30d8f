"""`selftaught upgrade`: moving a project to the installed code."""

import json
import shutil
from collections.abc import Mapping
from contextlib import redirect_stderr, suppress
from dataclasses import replace
from io import StringIO
from pathlib import Path

from packaging.version import InvalidVersion, Version

from selftaught import __version__
from selftaught.config import paths
from selftaught.config.params import Params, checked, read_yaml
from selftaught.core.errors import UserError, itemised
from selftaught.core.identity import fingerprint
from selftaught.core.storage import load_arrays
from selftaught.formats.download import needs_download
from selftaught.formats.listing import listing_of
from selftaught.pipeline import tracking
from selftaught.pipeline.lock import OWN_CODE, Lock
from selftaught.pipeline.project import is_repository, next_step, require_project
from selftaught.pipeline.sources import read_sources
from selftaught.scaffold import template
from selftaught.scaffold.params_file import rewritten

OLD_MANIFEST = Path(".selftaught.json")  # release 0.2.0's. That of 0.1.0 lies beside this module
REMOVED_KEYS = ("keep_file_order",)
LITTER = ("__pycache__", ".DS_Store", "Thumbs.db")


def upgrade() -> None:
    require_project(up_to_date=False)
    if is_repository():
        return print("This is selftaught's own repository, which Git keeps up to date.")
    old, values, shipped = _recorded(), read_yaml(paths.PARAMS), template.project_files()
    _check_not_newer(old)
    params = checked(migrated := _migrated(values), str(paths.PARAMS))
    lock = template.lock_for(shipped)
    if lock.source == old.source:  # a commit that changes no code must rerun no stage
        lock = replace(lock, commit=old.commit)

    renewed = [name for name in lock.files if lock.files[name] != old.files.get(name)]
    copied = [p.as_posix() for p in OWN_CODE.rglob("*") if set(p.parts).isdisjoint(LITTER)]
    _check_unedited([*renewed, *copied], old, lock)

    missing = shipped | template.starting_files()
    files = {name: content for name, content in missing.items() if not Path(name).exists()}
    files |= {name: shipped[name] for name in renewed}
    pipeline = (
        files["dvc.yaml"].decode() if "dvc.yaml" in files else paths.PIPELINE.read_text("utf-8")
    )
    files["dvc.yaml"] = tracking.watching(pipeline, params).encode()
    if migrated != values:
        files["params.yaml"] = rewritten(paths.PARAMS, migrated).encode()
    files[".gitignore"] = _with_new_lines(shipped[".gitignore"].decode()).encode()
    files[str(paths.LOCK)] = lock.content()  # last, so that an interrupted upgrade can run again

    added = [name for name in files if not Path(name).exists()]
    files = {n: new for n, new in files.items() if n in added or Path(n).read_bytes() != new}
    if not files and not copied:
        return print(f"This project is up to date, at {__version__}.")
    _remove_own_code()
    template.write_files(Path(), files)
    OLD_MANIFEST.unlink(missing_ok=True)
    template.git("add", "--intent-to-add", "--force", "--", *added)  # so that `git diff` shows them
    print(f"Upgraded from {old.version} to {__version__}. `git diff` shows what changed.")
    print(next_step('dvc repro && git add . && git commit -m "Upgrade selftaught"'))


def _recorded() -> Lock:
    """For a project from before the lock file, as much of one as is known."""
    if paths.LOCK.exists():
        return Lock.read()
    first = Path(__file__).with_name("code_of_0.1.0.json")
    try:
        manifest = json.loads((OLD_MANIFEST if OLD_MANIFEST.exists() else first).read_bytes())
        return Lock(manifest["version"], "", None, {}, {**manifest["code"]})
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{OLD_MANIFEST}: is damaged. Restore it from Git.") from None


def _check_not_newer(old: Lock) -> None:
    try:
        is_newer = Version(str(old.version)) > Version(__version__)
    except InvalidVersion:
        raise UserError(f"{paths.LOCK}: has no valid version. Restore it from Git.") from None
    if is_newer:
        raise UserError(
            f"This project has selftaught {old.version}, newer than the installed {__version__}. "
            f"To use it, {old.how_to_install()}"
        )


def _check_unedited(names: list[str], *known: Lock) -> None:
    edited = [
        name
        for name in sorted(names)
        if Path(name).is_file()
        if {
            each(Path(name).read_bytes()) for each in (fingerprint, template.code_fingerprint)
        }.isdisjoint(lock.files.get(name) for lock in known)
    ]
    if edited:
        raise UserError(
            itemised("Nothing was changed, since the upgrade would lose your edits to:", edited)
            + "\nMove those files out of the project, and upgrade. Then edit the stages again, or "
            "make your changes to the library in a clone of selftaught, and install that."
        )


def _migrated(values: Mapping[str, object]) -> dict[str, object]:
    kept = {key: value for key, value in values.items() if key not in REMOVED_KEYS}
    new = {key: value for key, value in Params() if key not in kept}
    if "class_folders" in new:
        new["class_folders"] = _last_class_folders(checked(kept, str(paths.PARAMS)))
    if "unlabeled_folders" in new:
        new["unlabeled_folders"] = _unlisted_folders(checked(kept | new, str(paths.PARAMS)))
    return kept | new


def _unlisted_folders(params: Params) -> list[str]:
    """They were unlabeled, and stay so."""
    if params.class_folders:
        with suppress(UserError), redirect_stderr(StringIO()):
            return list(read_sources(params)[0].unlisted)
    return []


def _last_class_folders(params: Params) -> list[str] | None:
    """The classes of the last run or, without one, those that it would have found."""
    if not Path(params.source).is_dir() or needs_download(Path(params.source)):
        return None
    with suppress(UserError), redirect_stderr(StringIO()):
        # With a list, even an empty one, no new folder can make the layout ambiguous.
        classes: list[str] | None = [] if paths.CATALOG.exists() else None
        listing = listing_of(read_sources(params.model_copy(update={"class_folders": classes})))
        if not listing.counts[listing.origins == 0].any():  # arrays have no folders
            last = load_arrays(paths.CATALOG) if paths.CATALOG.exists() else vars(listing)
            return list(last["classes"].tolist())
    return None


def _remove_own_code() -> None:
    if OWN_CODE.is_dir():
        shutil.rmtree(OWN_CODE)
        with suppress(OSError):  # the user may have code of their own there
            OWN_CODE.parent.rmdir()


def _with_new_lines(shipped: str) -> str:
    """.gitignore. Its `/data/*` hid `data/*.dvc` from DVC."""
    path = Path(".gitignore")
    old = path.read_text("utf-8").splitlines() if path.exists() else []
    lines = ["/data/?*" if line == "/data/*" else line for line in old]
    lines += [line for line in shipped.splitlines() if line not in lines and line[:1] not in "#"]
    return "\n".join([*lines, ""])
