"""A project's Git repository, through pygit2, which DVC brings. No `git` program is needed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pygit2
from pygit2.enums import FileStatus

from selftaught.core.errors import UserError

NOBODY = "selftaught", "selftaught@localhost"  # commits for a user who has not told Git their name


class Repository:
    """The repository that holds a folder. Paths are given and returned relative to that folder.

    A *revision* is a commit's id, or anything else that Git takes for one, such as HEAD.
    """

    def __init__(self, git: pygit2.Repository, folder: Path) -> None:
        self._git, self.folder = git, folder
        self.git_folder = Path(git.path)
        self._prefix = folder.resolve().relative_to(Path(git.workdir).resolve())

    @classmethod
    def at(cls, folder: Path = Path()) -> "Repository | None":
        """Return the repository of a folder, or None if it is in none that this user may open."""
        with suppress(pygit2.GitError, OSError):
            return cls(pygit2.Repository(str(folder.absolute())), folder.absolute())
        return None

    @classmethod
    def required(cls) -> "Repository":
        """Return the repository of the working folder, which must have one."""
        if not (repository := cls.at()):
            raise UserError(f"{Path.cwd()}: is in no Git repository. Run `git init` there.")
        return repository

    @classmethod
    def create(cls, folder: Path) -> "Repository":
        """Make a folder a repository of its own, unless it is one already."""
        try:
            return cls(pygit2.init_repository(folder), folder)
        except pygit2.GitError as error:
            raise UserError(f"{folder}: Git cannot start here: {error}.") from None

    # Reading

    def commit_at(self, revision: str) -> pygit2.Commit | None:
        """Return the commit that a revision names, if there is one."""
        with suppress(KeyError, ValueError, pygit2.GitError):
            return self._git.revparse_single(revision).peel(pygit2.Commit)
        return None

    def id_of(self, revision: str) -> str:
        """Return the id of the commit that a revision names, or the empty text."""
        commit = self.commit_at(revision)
        return str(commit.id) if commit else ""

    def content(self, revision: str, path: Path) -> bytes | None:
        """Return a file's bytes in a commit, or None if either does not exist."""
        if revision:
            with suppress(KeyError, ValueError, pygit2.GitError):
                name = f"{revision}:{self._name(path)}"
                return self._git.revparse_single(name).peel(pygit2.Blob).data
        return None

    def head_moves(self) -> Iterator[pygit2.RefLogEntry]:
        """Yield the entries of HEAD's reflog, the latest first."""
        return self._git.references["HEAD"].log()

    def loose_commits(self, since: float) -> Iterator[pygit2.Commit]:
        """Yield the commits written after a time, in order, even those that nothing refers to."""
        written = {}
        for file in self.git_folder.glob("objects/??/*"):
            with suppress(OSError):  # Git may be packing it
                written[file.parent.name + file.name] = file.stat().st_mtime
        for id in sorted((id for id in written if written[id] >= since), key=written.__getitem__):
            with suppress(KeyError, ValueError):
                if isinstance(found := self._git[id], pygit2.Commit):
                    yield found

    def tracked(self) -> list[str]:
        """Return the files in the folder that Git tracks."""
        self._git.index.read()
        return self._relative(entry.path for entry in self._git.index)

    def changed(self) -> list[str]:
        """Return the tracked files in the folder that differ from the last commit."""
        status = self._git.status(untracked_files="no")
        return self._relative(name for name in status if status[name] != FileStatus.CURRENT)

    def is_ignored(self, path: Path | str) -> bool:
        """Return whether a .gitignore covers the path."""
        return bool(self._git.path_is_ignored(self._name(path)))

    # Writing

    def setting(self, key: str) -> str | None:
        """Return the value that Git's configuration gives a key, here or globally."""
        return self._git.config[key] if key in self._git.config else None  # noqa: SIM401

    def configure(self, key: str, value: str) -> None:
        """Give a key a value in this clone's own configuration."""
        if self.setting(key) != value:
            self._git.config[key] = value

    def delete_reference(self, name: str) -> None:
        """Delete a reference, such as refs/exps/apply/ORIG_HEAD."""
        self._git.references.delete(name)

    def stage(self, paths: Iterable[str]) -> None:
        """Add files to Git's index, even ignored ones."""
        self._git.index.read()
        for path in paths:
            self._git.index.add(self._name(path))
        self._git.index.write()

    def commit(self, message: str, added: Iterable[str] = (), removed: Iterable[str] = ()) -> None:
        """Commit just these files, whatever else is staged. The `removed` ones stay on disk."""
        git, added = self._git, list(added)
        try:
            self.stage(added)
            head, only_these = self.commit_at("HEAD"), pygit2.Index()
            if head:
                only_these.read_tree(head.tree)
            for path in added:
                only_these.add(git.index[self._name(path)])
            for name in map(self._name, removed):
                for index in (git.index, only_these):
                    if name in index:
                        index.remove(name)
            git.index.write()
            author, parents = self._author(), [head.id] if head else []
            git.create_commit("HEAD", author, author, message, only_these.write_tree(git), parents)
        except pygit2.GitError as error:
            raise UserError(
                f"{self.folder}: Git failed to commit: {error}. Mend that, and run again."
            ) from None

    def _author(self) -> pygit2.Signature:
        name = os.environ.get("GIT_AUTHOR_NAME") or self.setting("user.name")
        email = os.environ.get("GIT_AUTHOR_EMAIL") or self.setting("user.email")
        return pygit2.Signature(name, email) if name and email else pygit2.Signature(*NOBODY)

    def _name(self, path: Path | str) -> str:
        return (self._prefix / path).as_posix()

    def _relative(self, names: Iterable[str]) -> list[str]:
        inside = (Path(name) for name in names if Path(name).is_relative_to(self._prefix))
        return [path.relative_to(self._prefix).as_posix() for path in inside]
