"""Undoing what `dvc exp apply` does to the tables of labels.

An experiment should bring its settings and its model. But DVC replaces every tracked file by the
experiment's, after putting the uncommitted changes into a stash.
"""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from pygit2 import Commit

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.io.csv_table import decoded
from selftaught.project.git import Repository
from selftaught.project.labels.merge_driver import TABLES
from selftaught.project.labels.three_way import merged

# DVC sets the first at each apply, and never reads it. We delete it once the tables are back.
MARKER, STASH = "refs/exps/apply/ORIG_HEAD", "refs/exps/apply/stash"
EXPERIMENT = "refs/exps/exec/EXEC_APPLY"
STASH_TITLE = "dvc-exp-apply:"


@dataclass(frozen=True)
class Applied:
    """The applies that have happened since the tables were last looked at."""

    repository: Repository
    stashes: list[str]  # the oldest first
    unstashed: list[str]  # experiments that were applied when there was nothing to stash

    @classmethod
    def find(cls, repository: Repository | None, since: float) -> "Applied | None":
        """Return those after a time, or None if there was none."""
        if not (repository and repository.commit_at(MARKER)):
            return None
        moves = list(repository.head_moves())
        since = max([since, *(move.committer.time for move in moves[-1:])])  # a clone's start
        # Each apply drops the stash of the one before, which lingers among Git's newest objects.
        found = (str(commit.id) for commit in repository.loose_commits(since) if _is_stash(commit))
        latest = repository.id_of(STASH)
        stashes = [stash for stash in found if stash != latest]
        stashes += filter(None, [latest])
        visited = (m for m in moves if m.committer.time >= int(since) and "checkout" in m.message)
        unstashed = Counter(str(move.oid_new) for move in visited)
        unstashed -= Counter(_experiment_after(repository, stash) for stash in stashes)
        return cls(repository, stashes, list(unstashed))

    @property
    def head(self) -> str:
        """The commit that was checked out at the last apply."""
        return self.repository.id_of(MARKER)

    def undone(self, path: Path, expected: str, now: str) -> str:
        """Return a table as the user has made it: what was `expected` before the applies, with
        whatever was typed before, between and after them. `now` is the file's text."""
        text, earlier = expected, self.unstashed
        for stash in self.stashes:
            if typed := _stashed_text(self.repository, stash, path):
                # It began as the user's own table, or as one that the apply before it brought.
                tried = [committed_text(self.repository, commit, path) for commit in earlier]
                lines = set(typed.splitlines())
                base = min([text, *tried], key=lambda each: len(lines ^ set(each.splitlines())))
                text = merged(path, base, typed, text)
            earlier = [_experiment_after(self.repository, stash)]
        brought = committed_text(self.repository, EXPERIMENT, path)
        return merged(path, brought, now, text) if now.strip() else text

    def settle(self) -> None:
        """Note that the tables are back."""
        self.repository.delete_reference(MARKER)


def committed_text(repository: Repository | None, revision: str, path: Path) -> str:
    """Return a table's text in a commit, which is empty if that does not have it."""
    content = repository and repository.content(revision, path)
    return decoded(content or b"")


def _is_stash(commit: Commit) -> bool:
    return len(commit.parent_ids) > 1 and STASH_TITLE in commit.message


def _experiment_after(repository: Repository, stash: str) -> str:
    """A stash's title goes on with the commit that it was made on, and then the experiment."""
    commit = repository.commit_at(stash)
    found = re.search(rf"{STASH_TITLE}\w+:(\w+)", commit.message if commit else "")
    return found[1] if found else ""


def _stashed_text(repository: Repository, stash: str, path: Path) -> str:
    """A stash has the untracked files in its third parent."""
    return committed_text(repository, stash, path) or committed_text(repository, f"{stash}^3", path)


def require_all_labels() -> None:
    """Stop a stage that learns from labels, if an apply took some and the split has not run."""
    project = Path(os.environ.get("DVC_ROOT", "."))
    repository, log = Repository.at(project), project / paths.LABEL_LOG
    if not (applied := Applied.find(repository, log.stat().st_mtime if log.exists() else 0)):
        return
    for table in TABLES:
        own, brought = (committed_text(repository, at, table) for at in (MARKER, EXPERIMENT))
        if applied.undone(table, own, brought) != brought:
            raise UserError(
                f"{table}: `dvc exp apply` has replaced it by the experiment's. To get yours "
                "back, run `selftaught labels restore`. Then run this again."
            )
