"""`selftaught upgrade`: renewing a project's copy of the code."""

import json
from collections.abc import Mapping
from pathlib import Path

from selftaught import __version__
from selftaught.cli import template, versions
from selftaught.cli.presets import SHIPPED_SOURCES, rewritten
from selftaught.core.errors import UserError, itemised
from selftaught.project import paths, tracking
from selftaught.project.params import read_yaml


def upgrade() -> None:
    versions.require_project(up_to_date=False)
    version = str(versions.project_version())
    if versions.is_newer(version):
        raise UserError(str(versions.difference()))
    if template.LIBRARY.samefile(versions.OWN_CODE.parent):
        return print("The command runs this folder's own code, so there is nothing to upgrade.")

    values, shipped = read_yaml(paths.PARAMS), template.project_files()
    sources = [Path(str(values[key])) for key in ("source", "unlabeled_source") if key in values]
    if tracking.obstacle(sources):
        shipped["dvc.yaml"] = tracking.always_fetching(shipped["dvc.yaml"].decode()).encode()
    copied = _copied_code(version)
    _check_unedited(copied, shipped)

    files = {name: content for name, content in shipped.items() if template.is_code(name)}
    missing = shipped | template.starting_files()
    files |= {name: content for name, content in missing.items() if not Path(name).exists()}
    files["params.yaml"] = _with_new_keys(values, shipped["params.yaml"].decode(), sources).encode()
    files[".gitignore"] = _with_new_lines(shipped[".gitignore"].decode()).encode()
    # The version and the manifest go last, so that an interrupted upgrade can be run again.
    files[versions.OWN_CODE.as_posix()] = files.pop(versions.OWN_CODE.as_posix())
    files[template.MANIFEST] = template.manifest(shipped)

    added = [name for name in files if not Path(name).exists()]
    files = {n: new for n, new in files.items() if n in added or Path(n).read_bytes() != new}
    removed = [name for name in copied if name not in shipped and Path(name).exists()]
    if not files and not removed:
        return print(f"This project is up to date, at {__version__}.")
    for name in removed:
        Path(name).unlink()
    template.write_files(Path(), files)
    template.git("add", "--intent-to-add", "--force", "--", *added)  # so that `git diff` shows them
    print(f"Upgraded from {version} to {__version__}. Look at `git diff`, then:")
    print('  dvc repro && git add . && git commit -m "Upgrade selftaught"')


def _copied_code(version: str) -> dict[str, str]:
    """Its fingerprints."""
    path = Path(template.MANIFEST)
    try:
        if version == versions.FIRST_VERSION:
            return dict(json.loads((template.LIBRARY / "cli/code_of_0.1.0.json").read_bytes()))
        code = dict(json.loads(path.read_bytes())["code"])
    except (OSError, ValueError, KeyError, TypeError):
        raise UserError(
            f"{path}: is missing or damaged, so your edits cannot be told from the old code. "
            "Restore it from Git."
        ) from None
    return {
        name: hashed for name, hashed in code.items() if template.is_code(name) and ".." not in name
    }


def _check_unedited(copied: Mapping[str, str], shipped: Mapping[str, bytes]) -> None:
    edited = [
        name
        for name in sorted({*copied, *filter(template.is_code, shipped)})
        if Path(name).is_file()
        if template.fingerprint(Path(name).read_bytes())
        not in (copied.get(name), template.fingerprint(shipped.get(name, b"")))
    ]
    if edited:
        raise UserError(
            itemised(
                "Nothing was changed, since the upgrade would overwrite your edits to:", edited
            )
            + "\nMove those files out of the project, upgrade, and make your edits again."
        )


def _with_new_keys(values: Mapping[str, object], shipped: str, sources: list[Path]) -> str:
    """The user's text as it is, and then the template's line for each key that it lacks."""
    lines = {line.partition(":")[0]: line for line in shipped.splitlines() if line[:1].isalpha()}
    arrays = (*SHIPPED_SOURCES, paths.NO_SOURCE)
    if not all(any(paths.is_same(str(path), other) for other in arrays) for path in sources):
        # The same order draws the same patches, and so gives the accuracy that the project had.
        lines["keep_file_order"] = lines["keep_file_order"].replace("false", "true", 1)
    text = paths.PARAMS.read_bytes().decode()
    if not (new := [line for key, line in lines.items() if key not in values]):
        return text
    if text.lstrip().startswith("{"):  # lines cannot be added to a mapping in braces
        return rewritten(paths.PARAMS, {**read_yaml(template.TEMPLATE / "params.yaml"), **values})
    return "\n".join([text.rstrip("\n"), "", f"# New in selftaught {__version__}", *new, ""])


def _with_new_lines(shipped: str) -> str:
    """.gitignore. Its `/data/*` hid `data/*.dvc` from DVC."""
    path = Path(".gitignore")
    old = path.read_text("utf-8").splitlines() if path.exists() else []
    lines = ["/data/?*" if line == "/data/*" else line for line in old]
    lines += [line for line in shipped.splitlines() if line not in lines and line[:1] not in "#"]
    return "\n".join([*lines, ""])
