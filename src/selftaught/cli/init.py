"""`selftaught init`: a new project, with its own copy of the pipeline and the library."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from selftaught.cli import template
from selftaught.cli.presets import SHIPPED_SOURCES, Values, preset_values, rewritten, shown
from selftaught.cli.survey import Survey
from selftaught.core.errors import UserError, listing, warn
from selftaught.project import paths, tracking
from selftaught.project.params import checked

# Written afresh, since a checkout's own config may name its owner's remotes.
DVC_FILES = {
    ".dvc/config": b"[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": b"/config.local\n/tmp\n/cache\n",
}
ALWAYS_SHOWN = ("image_size", "color", "backbone", "spread_labels")  # for the user's own images


def create_project(
    folder: Path,
    source: Path | None,
    unlabeled: Path | None,
    labels: Sequence[Path],
    exclude: Sequence[str],
    backbone: str | None,
    preset: str | None,
) -> None:
    folder = folder.resolve()
    source, unlabeled = (path and _located(path) for path in (source, unlabeled))
    data = [
        path
        for path in (source, unlabeled)
        if path and path.parent != template.TEMPLATE / "data/sources"
    ]
    files = template.project_files() | DVC_FILES
    tables = [paths.LABELS.as_posix()] if labels else []
    _check_place(folder, [*files, *tables], data)

    survey = Survey(source, unlabeled, exclude, labels)
    values = survey.settings(preset, backbone)
    if values["backbone"] and Path(values["backbone"]).is_relative_to(folder):
        values["backbone"] = Path(values["backbone"]).relative_to(folder).as_posix()
    if unlabeled == template.TEMPLATE / paths.PHOTOS and not preset:
        values["spread_labels"] = False
    for key, path in (("source", source), ("unlabeled_source", unlabeled)):
        if path:  # images inside the project go wherever it goes
            base = folder if path in data else template.TEMPLATE
            values[key] = (
                path.relative_to(base).as_posix() if path.is_relative_to(base) else str(path)
            )
    checked(values, "init")

    files["params.yaml"] = rewritten(template.TEMPLATE / "params.yaml", values).encode()
    if cause := tracking.obstacle(data):
        print(f"DVC cannot watch these images, as {cause}. Each run will look through them.")
        files["dvc.yaml"] = tracking.always_fetching(files["dvc.yaml"].decode()).encode()
    files[template.MANIFEST] = template.manifest(files)
    starting = template.starting_files()
    files |= {name: content for name, content in starting.items() if not (folder / name).exists()}
    files |= {name: survey.label_table().encode() for name in tables}
    template.write_files(folder, files)
    _commit(folder, [*files, *starting], [path for path in data if path.is_relative_to(folder)])
    _report(folder, values, survey, bool(unlabeled))


def _located(path: Path) -> Path:
    """The shipped sources can be named as in params.yaml, from anywhere."""
    is_shipped = path.as_posix() in (*SHIPPED_SOURCES, paths.PHOTOS) and not path.exists()
    return template.TEMPLATE / path if is_shipped else path.resolve()


def _check_place(folder: Path, names: list[str], data: list[Path]) -> None:
    if not shutil.which("git"):
        raise UserError("git: is not installed, and DVC needs it. Install Git.")
    if inside := [path for path in data if folder.is_relative_to(path)]:
        raise UserError(f"{folder}: is within the images at {inside[0]}. Choose another folder.")
    # The pipeline's outputs count too: `dvc repro` would replace them.
    outputs: list[str | Path] = [paths.METRICS, paths.PLOTS, paths.IMAGES, paths.MODEL, "dvc.lock"]
    files = [folder / name for name in [*names, *outputs]]
    if holding := [path for path in data if any(file.is_relative_to(path) for file in files)]:
        raise UserError(
            f"{holding[0]}: the project needs this folder for its own files. "
            f"Move the images, to {folder / 'data/labeled'} for example."
        )
    taken = [path for path in files if path.exists() or path.is_symlink()]
    taken += sorted({above for path in files for above in path.parents if above.is_file()})
    if taken:
        raise UserError(
            f"{listing(taken, 1)}: already there, and nothing is overwritten. Choose a new folder."
        )


def _commit(folder: Path, names: list[str], inside: Sequence[Path]) -> None:
    """`dvc exp run` starts from a commit. Only the project's own files go into it."""

    def git(*arguments: str) -> None:
        if (result := template.git(*arguments, folder=folder)).returncode:
            raise UserError(
                f"{folder}: was created, but Git failed: {result.stderr.strip()[-300:]}\n"
                "Commit its files yourself."
            )

    git("init")
    for path in inside:
        if not any(other in path.parents for other in inside):
            names = [*names, *_hand_to_dvc(folder, path.relative_to(folder))]
    git("add", "--force", "--", *names)
    nameless = template.git("var", "GIT_COMMITTER_IDENT", folder=folder).returncode != 0
    identity = ["-c", "user.name=selftaught", "-c", "user.email=selftaught@localhost"] * nameless
    git(*identity, "commit", "-m", "Start a selftaught project", "--", *names)


def _hand_to_dvc(folder: Path, images: Path) -> list[str]:
    """Else `dvc exp run` would commit the images to Git, and a queued run would lack them."""
    with (folder / ".gitignore").open("a", encoding="utf-8", newline="\n") as ignored:
        escaped = "".join(f"\\{c}" if c in "\\*?[ " else c for c in images.as_posix())
        ignored.write(f"/{escaped}\n")
    if tracking.obstacle([folder / images]):
        return []
    command = [sys.executable, "-m", "dvc", "add", "--no-relink", os.path.join(".", images)]
    if (result := subprocess.run(command, cwd=folder, capture_output=True, text=True)).returncode:
        warn(f"{images}: `dvc add` failed, so queued runs will lack it: {result.stderr[-200:]}")
        return []
    print(f"{images} lies inside the project, so DVC keeps its versions.")
    return [f"{images.as_posix()}.dvc"]


def _report(folder: Path, values: Values, survey: Survey, has_unlabeled: bool) -> None:
    defaults = preset_values("default")
    print(f"Created {folder}")
    for key, value in values.items():
        if value != defaults[key] or (survey.is_own and key in ALWAYS_SHOWN):
            print(f"  {key}: {shown(values, key)}")
    if has_unlabeled and not survey.is_own:
        print("These images only teach features for MNIST. To sort them, give them as --source.")
    step = "selftaught label" if survey.needs_labels else "dvc repro"
    print(f"Next: cd {shlex.quote(str(folder))} && {step}")
