"""Taking pictures out of the hands of DVC and Git, where releases before 0.4.0 had put them."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from dvc.repo import Repo

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.params import Params, read_yaml
from selftaught.io.images.source import PICTURES
from selftaught.project.setup.template import commit, git, git_as_someone

DRAWN = {*PICTURES, ".html", ".htm"}


def release_originals(params: Params) -> None:
    """`dvc exp apply` deletes whatever has come into a `dvc add`ed folder since the experiment."""
    held = {images: record for images, record in _added() if _is_input(images, params)}
    if absent := [images for images in held if not images.exists()]:
        raise UserError(f"{absent[0]}: is not here. Run `dvc pull`, and then upgrade.")
    for images, record in held.items():
        with Repo() as repo, repo.state.links as links:
            if repo.config["cache"].get("type"):  # they may be links into the cache
                repo.unprotect(str(images))
            links.pop(str(images), None)  # or `dvc checkout` would clear them away as its own
        if git("status", "--porcelain", "--ignored", "--", str(record)).stdout:
            commit(f"Record the last stored version of {images}", [str(record)])
        _hide(record)
        record.unlink()
        last = git("rev-parse", "--short", "HEAD").stdout.strip()
        print(
            f"{images}: DVC no longer holds it, and so cannot delete from it. To get the last "
            f"version that it stored:\n  dvc get . {shlex.quote(images.as_posix())} --rev {last} "
            "-o ../stored"
        )


def untrack_pictures(params: Params) -> None:
    """Plots, reports and sorted copies. The files stay. To commit the originals was a choice.

    This gets a commit of its own, since `dvc exp run` fails on a removal that is only staged.
    """
    ignored = git("ls-files", "-z", "--cached", "--ignored", "--exclude-standard").stdout
    drawn = (name for name in ignored.split("\0") if Path(name).suffix.lower() in DRAWN)
    if names := "".join(f"{name}\0" for name in drawn if not _is_input(Path(name), params)):
        removal = "update-index", "--force-remove", "-z", "--stdin"
        with TemporaryDirectory() as scratch:  # whatever else is staged stays out of it
            index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            git("read-tree", "HEAD", variables=index)
            git(*removal, given=names, variables=index)
            git_as_someone("commit", "-m", "Stop tracking pictures", variables=index)
        git(*removal, given=names)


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


def _hide(record: Path) -> None:
    """An older experiment brings the record back, and its .gitignore too. DVC passes over a record
    that Git ignores, so the rule goes where no checkout reaches."""
    name = "".join(f"\\{c}" if c in "\\*?[ " else c for c in record.as_posix())
    if record.parent == paths.LABELS.parent:  # only a deeper file wins over !/data/*.dvc
        file, rules = record.with_name(".gitignore"), f"/.gitignore\n{name.removeprefix('data')}"
    else:
        file = Path(git("rev-parse", "--git-path", "info/exclude").stdout.strip())
        rules = f"/{name}"
    file.parent.mkdir(exist_ok=True)
    with file.open("a", encoding="utf-8", newline="\n") as ignores:
        ignores.write(f"\n{rules}\n")
