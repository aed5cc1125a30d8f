"""`selftaught upgrade`: moving a project to the installed code."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from selftaught import __version__
from selftaught.core import paths
from selftaught.core.code_version import fingerprint
from selftaught.core.errors import UserError, itemised
from selftaught.core.params import checked_params, read_yaml
from selftaught.project import dvc_inputs as tracking
from selftaught.project.git import Repository
from selftaught.project.labels.merge_driver import configure_merging
from selftaught.project.lock import OWN_CODE, Lock
from selftaught.project.setup import migrations as older
from selftaught.project.setup import template
from selftaught.project.setup.former_journal import take_in_journal
from selftaught.project.setup.params_file import rewritten
from selftaught.project.setup.untracking import release_originals, untrack_pictures
from selftaught.project.workspace import is_repository, next_step, require_project

OLD_MANIFEST = Path(".selftaught.json")  # release 0.2.0's. That of 0.1.0 lies beside this module
LITTER = ("__pycache__", ".DS_Store", "Thumbs.db")


def upgrade() -> None:
    """Bring the project's stages, settings and records to the installed release."""
    require_project(up_to_date=False)
    if is_repository():
        return print("This is selftaught's own repository, which Git keeps up to date.")
    repository = Repository.required()
    old, values, shipped = _recorded(), read_yaml(paths.PARAMS), template.project_files()
    _check_not_newer(old)
    params = checked_params(migrated := older.settings_for(old.version, values), str(paths.PARAMS))
    lock = template.lock_for(shipped)
    if lock.source == old.source:  # a commit that changes no code must rerun no stage
        lock = replace(lock, commit=old.commit)

    renewed = [name for name in lock.files if lock.files[name] != old.files.get(name)]
    copied = [p.as_posix() for p in OWN_CODE.rglob("*") if set(p.parts).isdisjoint(LITTER)]
    _check_unedited([*renewed, *copied], old, lock)

    missing = template.without_unread_sources(shipped, params) | template.starting_files()
    files = {name: content for name, content in missing.items() if not Path(name).exists()}
    files |= {name: shipped[name] for name in renewed}
    pipeline = (
        files["dvc.yaml"].decode() if "dvc.yaml" in files else paths.PIPELINE.read_text("utf-8")
    )
    files["dvc.yaml"] = tracking.watching(pipeline, params).encode()
    if migrated != values:
        files["params.yaml"] = rewritten(paths.PARAMS, migrated).encode()
    files[".gitignore"] = older.ignores_for(shipped[".gitignore"].decode()).encode()
    files[".gitattributes"] = older.attributes_for(shipped[".gitattributes"].decode()).encode()
    files[str(paths.LOCK)] = lock.content()

    added = [name for name in files if not Path(name).exists()]
    files = {n: new for n, new in files.items() if n in added or Path(n).read_bytes() != new}
    if not files and not copied:
        return print(f"This project is up to date, at {__version__}.")
    if Version(old.version) < Version("0.5.0"):
        older.keep_picture_ids(params)
        take_in_journal(repository)
        added += [paths.FORMER_IDS.as_posix()] if paths.FORMER_IDS.exists() else []
    if holds_pictures := Version(old.version) < Version("0.4.0"):
        release_originals(params, repository)
    _remove_own_code()
    template.write_files(Path(), {n: new for n, new in files.items() if n != str(paths.LOCK)})
    if holds_pictures:
        untrack_pictures(params, repository)
    # Last, so that an interrupted upgrade can run again.
    template.write_files(Path(), {str(paths.LOCK): lock.content()})
    OLD_MANIFEST.unlink(missing_ok=True)
    repository.stage(added)
    configure_merging(repository)
    print(f"Upgraded from {old.version} to {__version__}. `git diff HEAD` shows what changed.")
    print(next_step("dvc repro", "git add .", 'git commit -m "Upgrade selftaught"'))


def _recorded() -> Lock:
    """For a project from before the lock file, as much of one as is known. Applying one of its
    experiments brings its code back."""
    if paths.LOCK.exists() and not (OWN_CODE / "__init__.py").exists():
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


def _remove_own_code() -> None:
    if OWN_CODE.is_dir():
        shutil.rmtree(OWN_CODE)
        with suppress(OSError):  # the user may have code of their own there
            OWN_CODE.parent.rmdir()
