"""Taking pictures out of the hands of DVC and Git, where releases before 0.4.0 had put them."""

import os
from collections.abc import Iterator
from pathlib import Path

from dvc.repo import Repo

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.params import Params, read_yaml
from selftaught.core.shell import quoted
from selftaught.io.images.source import PICTURES
from selftaught.project.git import Repository

DRAWN = {*PICTURES, ".html", ".htm"}


def release_originals(params: Params, repository: Repository) -> None:
    """Undo a `dvc add` of the images: `dvc exp apply` would delete those that came later."""
    held = {images: record for images, record in _added() if _is_input(images, params)}
    if absent := [images for images in held if not images.exists()]:
        raise UserError(f"{absent[0]}: is not here. Run `dvc pull`, and then upgrade.")
    for images, record in held.items():
        with Repo() as repo, repo.state.links as links:
            if repo.config["cache"].get("type"):  # they may be links into the cache
                repo.unprotect(str(images))
            links.pop(str(images), None)  # or `dvc checkout` would clear them away as its own
        if repository.content("HEAD", record) != record.read_bytes():
            repository.commit(f"Record the last stored version of {images}", [record.as_posix()])
        _hide(record, repository)
        record.unlink()
        last = repository.id_of("HEAD")[:10]
        print(
            f"{images}: DVC no longer holds it, and so cannot delete from it. To get the last "
            f"version that it stored:\n  dvc get . {quoted(images.as_posix())} --rev {last} "
            "-o ../stored"
        )


def untrack_pictures(params: Params, repository: Repository) -> None:
    """Take plots, reports and sorted copies out of Git. The files stay, and so do the originals.

    This gets a commit of its own, since `dvc exp run` fails on a removal that is only staged.
    """
    drawn = [name for name in repository.tracked() if Path(name).suffix.lower() in DRAWN]
    if names := [n for n in drawn if repository.is_ignored(n) and not _is_input(Path(n), params)]:
        repository.commit("Stop tracking pictures", removed=names)


def _added() -> Iterator[tuple[Path, Path]]:
    """What `dvc add` was given, and the file that records it."""
    for record in filter(Path.is_file, Path().rglob("?*.dvc")):
        for out in read_yaml(record).get("outs", ()):
            yield record.parent / out["path"], record


def _is_input(path: Path, params: Params) -> bool:
    """Or a part of one, or a folder above one."""
    given = filter(None, (params.source, params.unlabeled_source, params.backbone))
    path, inputs = path.absolute(), (Path(os.path.abspath(each)) for each in given)
    return any(path.is_relative_to(each) or each.is_relative_to(path) for each in inputs)


def _hide(record: Path, repository: Repository) -> None:
    """An older experiment brings the record back, and its .gitignore too. DVC passes over a record
    that Git ignores, so the rule goes where no checkout reaches."""
    name = "".join(f"\\{c}" if c in "\\*?[ " else c for c in record.as_posix())
    if record.parent == paths.LABELS.parent:  # only a deeper file wins over !/data/*.dvc
        file, rules = record.with_name(".gitignore"), f"/.gitignore\n{name.removeprefix('data')}"
    else:
        file = repository.git_folder / "info/exclude"
        rules = f"/{name}"
    file.parent.mkdir(exist_ok=True)
    with file.open("a", encoding="utf-8", newline="\n") as ignores:
        ignores.write(f"\n{rules}\n")
