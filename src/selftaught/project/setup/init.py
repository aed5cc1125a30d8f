"""`selftaught init`: a new project, with settings that suit its images."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from selftaught.core import paths
from selftaught.core.errors import UserError, short_list
from selftaught.core.params import Params, checked_params
from selftaught.core.shell import go_to
from selftaught.dataset.groups import named_groups
from selftaught.io.annotations.statements import ImportOptions
from selftaught.io.images.download import needs_download
from selftaught.io.images.source import open_source
from selftaught.pipeline.presets import Values, preset_values
from selftaught.pipeline.settings import suited_settings
from selftaught.pipeline.survey import SOURCE_KEYS, Survey
from selftaught.project import dvc_inputs as tracking
from selftaught.project.git import Repository
from selftaught.project.labels.importing import add_to_tables
from selftaught.project.labels.merge_driver import configure_merging
from selftaught.project.setup import template
from selftaught.project.setup.init_report import explain_settings, propose
from selftaught.project.setup.params_file import rewritten
from selftaught.project.setup.presets import SHIPPED_SOURCES
from selftaught.project.workspace import next_step

# Written afresh, since a checkout's own config may name its owner's remotes.
DVC_FILES = {
    ".dvc/config": b"[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": b"/config.local\n/tmp\n/cache\n",
}


def create_project(
    folder: Path,
    source: Path | None,
    unlabeled: Path | None,
    labels: Sequence[Path],
    exclude: Sequence[str],
    backbone: str | None,
    preset: str | None,
    **chosen: Any,
) -> None:
    """Make a project in `folder`. `chosen` are the options of an import, and parameters or None."""
    options = ImportOptions(
        **{field.name: chosen.pop(field.name) for field in fields(ImportOptions)}
    )
    for verb in filter(chosen.get, ("count", "outline")):
        if not source:
            raise UserError(f"--{verb}: needs --source, with the pictures whose things to {verb}.")
        options = replace(options, several_labels=True)
    folder = folder.resolve()
    source, unlabeled = (path and _located(path) for path in (source, unlabeled))
    shipped = template.TEMPLATE / "data/sources"
    data = [path for path in (source, unlabeled) if path and path.parent != shipped]
    files, starting = template.project_files() | DVC_FILES, template.starting_files()
    _check_place(folder, [*files, str(paths.LOCK), *[paths.LABELS.as_posix()] * bool(labels)], data)

    values = preset_values(preset or "default") | {"exclude": list(exclude)}
    values |= {"unlabeled_source": paths.NO_SOURCE} if source else {}
    values |= {key: value for key, value in chosen.items() if value is not None}
    given = {
        key: path for key, path in (("source", source), ("unlabeled_source", unlabeled)) if path
    }
    located = values | {key: str(path) for key, path in given.items()}
    with TemporaryDirectory() as scratch, paths.lasting_in(Path(scratch)):  # no project is here yet
        survey = _surveyed(located, given, labels, options)
        values = suited_settings(values, survey, backbone, bool(preset), bool(source))
    if unlabeled == template.TEMPLATE / paths.PHOTOS and not preset:
        values["spread_labels"] = False
    for key, path in given.items():  # queued experiments would not find a relative path
        values[key] = str(path) if path in data else path.relative_to(template.TEMPLATE).as_posix()
    params = checked_params(values, "init")
    if survey and params.group_by:
        named_groups(survey.listing, [], params.group_by)  # which stops if it matches nothing

    files[str(paths.LOCK)] = template.lock_for(files).content()
    files["params.yaml"] = rewritten(template.TEMPLATE / "params.yaml", values).encode()
    files["dvc.yaml"] = tracking.watching(files["dvc.yaml"].decode(), params, folder).encode()
    files = template.without_unread_sources(files, params)
    files |= {name: content for name, content in starting.items() if not (folder / name).exists()}
    with _undone_on_failure(folder, [*files, ".git", "data/cache", str(paths.JOURNAL)]):
        template.write_files(folder, files)
        repository = Repository.create(folder)  # `dvc exp run` starts from a commit
        configure_merging(repository)
        if survey and survey.imported.by_entry:
            with chdir(folder):
                add_to_tables(survey.imported, survey.sources, params, overwrite=True)
                shutil.rmtree(paths.JOURNAL)  # the first commit keeps these labels
        repository.commit("Start a selftaught project", [*files, *starting])
    _report(folder, params, survey, is_for_mnist=bool(unlabeled and not source))


@contextmanager
def _undone_on_failure(folder: Path, names: list[str]) -> Iterator[None]:
    """Remove what the block has made of these paths if it fails, so that `init` can run again."""
    wanted = {path for name in names for path in (folder / name, *(folder / name).parents)}
    new = [path for path in wanted if not os.path.lexists(path)]
    try:
        yield
    except BaseException:
        for path in new:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
        raise


def _surveyed(
    values: Values, given: dict[str, Path], labels: Sequence[Path], options: ImportOptions
) -> Survey | None:
    """None for a shipped source that is not named, or not downloaded yet."""
    where = {key: values[key] for key in SOURCE_KEYS}
    if "source" in given and not needs_download(given["source"]):
        survey = Survey(checked_params(where, "init"), labels, options, outlines=values["outline"])
        survey.describe()
        return survey
    if labels:
        raise UserError("--labels: needs --source, with the images that the table names.")
    if other := given.get("unlabeled_source"):
        count = len(open_source(other, with_labels=False, exclude=values["exclude"]))
        print(f"{other}: {count:,} unlabeled images")
    return None


def _located(path: Path) -> Path:
    """The shipped sources can be named as in params.yaml, from anywhere."""
    is_shipped = path.as_posix() in (*SHIPPED_SOURCES, paths.PHOTOS) and not path.exists()
    return template.TEMPLATE / path if is_shipped else path.resolve()


def _check_place(folder: Path, names: list[str], data: list[Path]) -> None:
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
            f"{short_list(taken, 1)}: already there, and nothing is overwritten. Choose a new "
            "folder."
        )


def _report(folder: Path, params: Params, survey: Survey | None, is_for_mnist: bool) -> None:
    print(f"Created {folder}")
    needs_labels = False
    if survey:
        explain_settings(params, len(survey.labels))
        propose(params, survey, folder)
        counts = survey.training_counts()
        is_enough = (
            params.normal in counts if params.normal else len(counts) + params.several_labels > 1
        )
        needs_labels = not (survey.has_training_marks if params.uses_marks_alone else is_enough)
    if is_for_mnist:
        print("These images only teach features for MNIST. To sort them, give them as --source.")
    step = "selftaught label" if needs_labels else "dvc repro"
    print(next_step(go_to(folder), step))
