"""What `dvc exp apply` has taken from the user's tables, as Git still has it.

It replaces every tracked file by the experiment's, and stashes uncommitted changes. The next apply
drops that stash, which then lingers among Git's objects, without a name.
"""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from selftaught.core import paths
from selftaught.core.errors import UserError

TABLES = (paths.LABELS, paths.MARKS, paths.GROUPS, paths.CLASSES, paths.LABEL_IDS)
# DVC sets the first at each apply, and never reads it. We delete it once the tables are back.
HEAD, STASH = "refs/exps/apply/ORIG_HEAD", "refs/exps/apply/stash"
EXPERIMENT = "refs/exps/exec/EXEC_APPLY"
KEPT = "refs/selftaught/applied/"  # the stashes and applies that have been dealt with
DVC_LOCK = Path("dvc.lock")
TITLE = "dvc-exp-apply:"


@dataclass(frozen=True)
class Applied:
    project: Path

    def __bool__(self) -> bool:
        """Whether an experiment was applied since `settle`."""
        return bool(self._commit(HEAD))

    def replacements(self) -> dict[Path, list[tuple[bytes, bytes]]]:
        """Each table's content before and after each apply that changed it, the latest first."""
        steps = [] if self._commit(STASH) else [(HEAD, EXPERIMENT)]
        stashes = self._stashes()
        steps += [(stash, experiment) for stash, _, experiment in stashes]
        if stashes:
            steps += self._unrecorded(*stashes[-1][:2])
        contents = {
            table: [(self._content(old, table), self._content(new, table)) for old, new in steps]
            for table in TABLES
        }
        return {
            table: changes
            for table, pairs in contents.items()
            if (changes := [(old, new) for old, new in pairs if old and old != new])
        }

    def settle(self) -> None:
        kept = [f"update {KEPT}{stash} {stash}\n" for stash, _, _ in self._stashes()]
        if experiment := self._commit(EXPERIMENT):
            kept.append(f"update {KEPT}{self._commit(HEAD)}-{experiment} {HEAD}\n")
        self._git("update-ref", "--stdin", given="".join([*kept, f"delete {HEAD}\n"]))

    def _stashes(self) -> list[tuple[str, str, str]]:
        """Each new one with the commit that it was made on and the experiment, latest first."""
        objects = self._lines("cat-file", "--batch-all-objects", "--batch-check", "--unordered")
        commits = {name for name, kind, _ in map(str.split, objects) if kind == "commit"}
        commits -= set(self._lines("for-each-ref", "--format=%(objectname)", KEPT))
        log = "log", "--no-walk", "--stdin", "--merges", f"--grep={TITLE}", "--format=%H %ct %s"
        found = [line.partition(TITLE) for line in self._lines(*log, given="\n".join(commits))]
        found.sort(key=lambda entry: self._made(*entry[0].split()[:2]), reverse=True)
        return [(start.split()[0], *_first_two(rest)) for start, _, rest in found]

    def _made(self, commit: str, second: str) -> tuple[int, int]:
        """A script can apply twice within the second that Git records. The commit's file, until
        Git packs it, has a finer time."""
        name = self._lines("rev-parse", "--git-path", f"objects/{commit[:2]}/{commit[2:]}")[0]
        file = self.project / name
        return int(second), file.stat().st_mtime_ns if file.exists() else 0

    def _unrecorded(self, stash: str, head: str) -> list[tuple[str, str]]:
        """An apply with nothing to stash leaves no trace but the experiment's dvc.lock in the next
        one's stash. It took what had been committed since that experiment's start."""
        lock = self._content(stash, DVC_LOCK)
        runs = self._lines("for-each-ref", "--format=%(objectname)", "refs/exps/??/*/*")
        runs = [run for run in runs if self._content(run, DVC_LOCK) == lock]
        is_known = any(self._commit(f"{KEPT}{head}-{run}") for run in runs)
        if not runs or is_known or lock == self._content(head, DVC_LOCK):
            return []
        return [(head, f"{runs[0]}^")]

    def _content(self, commit: str, path: Path) -> bytes:
        """A stash has the untracked files in its third parent."""
        names = (f"{commit}{parent}:./{path.as_posix()}" for parent in ("", "^3"))
        return next(filter(None, (self._git("cat-file", "blob", name) for name in names)), b"")

    def _commit(self, name: str) -> str:
        return "".join(self._lines("rev-parse", "--verify", "--quiet", name))

    def _lines(self, *arguments: str, given: str = "") -> list[str]:
        return self._git(*arguments, given=given).decode(errors="replace").splitlines()

    def _git(self, *arguments: str, given: str = "") -> bytes:
        command = "git", "-C", str(self.project), *arguments
        return subprocess.run(command, input=given.encode(), capture_output=True).stdout


def _first_two(fields: str) -> tuple[str, str]:
    head, experiment, *_ = fields.split(":")
    return head, experiment


def require_all_labels() -> None:
    """For a stage that learns from labels. After an apply, DVC sees no cause to read them again."""
    if (applied := Applied(Path(os.environ.get("DVC_ROOT", ".")))) and (
        taken := applied.replacements()
    ):
        raise UserError(
            f"{min(taken)}: `dvc exp apply` has replaced it by the experiment's. To get yours "
            "back, run `selftaught labels restore`. Then run this again."
        )
