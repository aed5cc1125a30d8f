"""`selftaught init`: a new project, with its own copy of the pipeline and the library."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

from selftaught.cli import survey
from selftaught.cli.presets import Values, preset_values, rewritten, shown
from selftaught.core.errors import UserError, listing
from selftaught.core.storage import atomic_path, save_text
from selftaught.data.collect import class_names
from selftaught.project import paths
from selftaught.project.params import checked
from selftaught.readers.decoding import count_images
from selftaught.readers.source import open_source

LIBRARY = Path(__file__).parents[1]
# A wheel carries the repository's own files in _template. A checkout has them at its root.
TEMPLATE = LIBRARY / "_template" if (LIBRARY / "_template").is_dir() else LIBRARY.parents[1]
TEMPLATE_PARTS = (
    *("dvc.yaml", "params.yaml", "stages", ".dvcignore", ".gitattributes", ".gitignore"),
    *(f"data/sources/{name}" for name in ("mnist", "fashion-mnist", "photos", "none")),
)
# Written afresh, since a checkout's own config may name its owner's remotes.
DVC_FILES = {
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
}


def create_project(
    folder: Path, source: Path | None, unlabeled: Path | None, preset: str | None
) -> None:
    folder, source, unlabeled = (
        folder.resolve(),
        source and source.resolve(),
        unlabeled and unlabeled.resolve(),
    )
    data = [path for path in (source, unlabeled) if path]
    copies = _files_to_copy()
    _check_place(folder, [*copies, *DVC_FILES], data)
    values = _settings(source, unlabeled, preset)

    ignored = [path.relative_to(folder).as_posix() for path in data if path.is_relative_to(folder)]
    texts = DVC_FILES | {
        "params.yaml": rewritten(copies.pop("params.yaml"), values),
        # `dvc exp run` would commit the images to Git unless they are ignored.
        ".gitignore": copies.pop(".gitignore").read_text("utf-8")
        + "".join("/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) + "\n" for path in ignored),
    }
    for name, original in copies.items():
        with atomic_path(folder / name) as partial:
            shutil.copyfile(original, partial)
    for name, text in texts.items():
        save_text(folder / name, text)
    _commit(folder, [*copies, *texts])

    defaults = preset_values("default")
    print(f"Created {folder}")
    for key, value in values.items():
        if value != defaults[key] or (source and key in ("image_size", "color", "spread_labels")):
            print(f"  {key}: {shown(values, key)}")
    print(f"Next: cd {shlex.quote(str(folder))} && dvc repro")


def _files_to_copy() -> dict[str, Path]:
    """By their names in the project."""
    originals = [
        path for part in TEMPLATE_PARTS for path in (TEMPLATE / part, *(TEMPLATE / part).rglob("*"))
    ]
    files = {path.relative_to(TEMPLATE).as_posix(): path for path in originals if path.is_file()}
    for path in LIBRARY.rglob("*.py"):
        if (name := path.relative_to(LIBRARY)).parts[0] != "_template":
            files[f"src/selftaught/{name.as_posix()}"] = path
    return {name: path for name, path in sorted(files.items()) if "__pycache__" not in name}


def _check_place(folder: Path, names: list[str], data: list[Path]) -> None:
    if not shutil.which("git"):
        raise UserError("git: is not installed, and DVC needs it. Install Git.")
    if inside := [path for path in data if folder.is_relative_to(path)]:
        raise UserError(f"{folder}: is within the images at {inside[0]}. Choose another folder.")
    # The pipeline's outputs count too: `dvc repro` would replace them.
    outputs: list[str | Path] = [
        paths.METRICS,
        paths.PLOTS,
        paths.IMAGES,
        paths.MODEL,
        Path("dvc.lock"),
    ]
    files = [folder / name for name in [*names, *outputs]]
    taken = [path for path in files if path.exists() or path.is_symlink()]
    taken += sorted({above for path in files for above in path.parents if above.is_file()})
    if taken:
        raise UserError(
            f"{listing(taken, 1)}: already there, and nothing is overwritten. Choose a new folder."
        )


def _settings(source: Path | None, unlabeled: Path | None, preset: str | None) -> Values:
    values = preset_values(preset or "default")
    if source:
        entries = open_source(source, with_labels=True, leave_out=unlabeled)
        classes = class_names(entries)
        print(f"{source}: {count_images(entries):,} images of {listing(classes)}")
        values |= survey.data_settings(source, entries) | {"unlabeled_source": paths.NO_SOURCE}
        values |= {} if preset else survey.method_settings(values["image_size"])
        if values["patch_size"]:
            values["patch_size"] = min(values["patch_size"], values["image_size"])
    if unlabeled:
        entries = open_source(unlabeled, with_labels=False, leave_out=source)
        print(f"{unlabeled}: {count_images(entries):,} unlabeled images")
        values["unlabeled_source"] = str(unlabeled)
    checked(values, "init")
    return values


def _commit(folder: Path, names: list[str]) -> None:
    """`dvc exp run` starts from a commit. Only the project's own files go into it."""

    def git(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)

    steps = [["init"], ["add", "--force", "--", *names]]
    nameless = git("var", "GIT_COMMITTER_IDENT").returncode != 0
    identity = ["-c", "user.name=selftaught", "-c", "user.email=selftaught@localhost"] * nameless
    steps.append([*identity, "commit", "-m", "Start a selftaught project", "--", *names])
    for step in steps:
        if (result := git(*step)).returncode:
            raise UserError(
                f"{folder}: was created, but Git failed: {result.stderr.strip()[-300:]}\n"
                "Commit its files yourself."
            )
