"""The program by which Git merges the tables of labels, and telling each clone to use it.

A clone does not inherit Git's settings, so whatever reads the labels makes them. Until then,
.gitattributes lets Git keep both sides' lines.
"""

import shlex
import sys
from contextlib import suppress
from pathlib import Path

from pygit2 import GitError

from selftaught.core import paths
from selftaught.core.errors import UserError, short_errors
from selftaught.core.params import read_yaml
from selftaught.core.storage import save_text
from selftaught.io.csv_table import parse_table, plain, read_text
from selftaught.project.git import Repository
from selftaught.project.labels.three_way import merged

TABLES = paths.LABELS, paths.MARKS, paths.GROUPS, paths.CLASSES, paths.LABEL_IDS
DRIVER, RESULTS_DRIVER = "selftaught-labels", "selftaught-results"
ATTRIBUTES = "".join(  # the lines of a project's .gitattributes
    [
        "# So that two people's labels and results merge without a conflict.\n",
        *(f"/{table.as_posix()} merge=union\n" for table in (*TABLES, paths.FORMER_IDS)),
        *(f"/{name} merge={RESULTS_DRIVER}\n" for name in ("dvc.lock", "metrics/*", "plots/*")),
    ]
)


def configure_merging(repository: Repository) -> None:
    """Make `git pull` merge a colleague's labels and results without a conflict."""
    python = shlex.quote(Path(sys.executable).as_posix())  # Git runs it in its own shell
    attributes = repository.git_folder / "info/attributes"
    with suppress(OSError, GitError):  # another command may be doing the same
        repository.configure(f"merge.{DRIVER}.driver", f"{python} -m {__name__} %O %A %B %P")
        # Results stay as they are here: the next `dvc repro` makes them from both sets of labels.
        repository.configure(f"merge.{RESULTS_DRIVER}.driver", "true")
        if not (repository.setting("pull.rebase") or repository.setting("pull.ff")):
            repository.configure("pull.rebase", "false")  # or Git would refuse to choose
        own = attributes.read_text("utf-8") if attributes.exists() else ""
        if DRIVER not in own:
            lines = (f"**/{table.as_posix()} merge={DRIVER}" for table in TABLES)
            save_text(attributes, "\n".join([own, *lines, ""]).lstrip())


def merge_files(base: Path, ours: Path, theirs: Path, name: Path) -> None:
    """Write the merge of three versions of the table at `name` into the file `ours`."""
    project, table = name.parents[1], Path(*name.parts[-2:])
    texts = list(map(read_text, (base, ours, theirs)))
    unseen = _unseen_classes(project, *texts[1:]) if table == paths.LABELS else ((), ())
    is_disputable = table in (paths.LABELS, paths.MARKS)
    text = merged(table, *texts, keeps_disputes=is_disputable, unseen_classes=unseen)
    ours.write_text(text, "utf-8", newline="")


def _unseen_classes(project: Path, *texts: str) -> tuple[set[str], set[str]]:
    """With several labels, the classes that only the other side's table has, for each side."""
    with suppress(UserError, OSError):
        params = read_yaml(project / paths.PARAMS)
        if any(map(params.get, ("several_labels", "count", "outline"))):
            tables = (parse_table(paths.LABELS, text, ("file", "label")) for text in texts)
            one, other = ({plain(c) for _, (c,) in t.cells("label")} - {"_none"} for t in tables)
            return other - one, one - other
    return set(), set()


if __name__ == "__main__":
    with short_errors():
        merge_files(*map(Path, sys.argv[1:]))
