"""Listing the files below a folder, and excluding some by patterns."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from selftaught.core.errors import UserError

PathParts = tuple[str, ...]  # a path below the root
CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
SORTED = ".selftaught-sorted"  # marks a folder that `sort` made: its names are guesses, not labels
MIXED = ".selftaught-guesses"  # marks one where `sort` has put guesses among other pictures


def walk(
    folder: Path, leave_out: Path | None = None, hidden: list[PathParts] | None = None
) -> list[PathParts]:
    """Return every visible file below a folder, in an order that no file system or locale changes.

    The list `hidden` receives what is passed over for its leading dot, and the marks of the folders
    that `sort` made.
    """
    passed = [] if hidden is None else hidden

    def below(path: str, parts: PathParts, seen: frozenset[str]) -> Iterator[PathParts]:
        with os.scandir(path) as entries:
            found = sorted((entry.name, _is_folder(entry)) for entry in entries)
        if parts and (SORTED, False) in found:
            passed.append((*parts, SORTED))
            return
        passed.extend((*parts, name) for name, _ in found if name.startswith("."))
        for name, is_folder in found:
            if name.startswith(".") or name.lower() in CLUTTER:
                continue
            if not is_folder:
                yield (*parts, name)
            elif (real := os.path.realpath(os.path.join(path, name))) not in seen:  # links can loop
                yield from below(real, (*parts, name), seen | {real})

    roots = frozenset(os.path.realpath(path) for path in (folder, leave_out) if path)
    return list(below(str(folder), (), roots))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # a link may be broken


def without(files: Sequence[PathParts], patterns: Sequence[str]) -> list[PathParts]:
    """Return the files that match no pattern. Patterns are as in .gitignore, in any letter case."""
    if not patterns:
        return list(files)
    from pathspec import GitIgnoreSpec

    try:
        lines = [pattern.replace("\\", "/").removeprefix("./").lower() for pattern in patterns]
        excluded = GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise UserError(f"exclude: {error}. Write patterns as in .gitignore.") from None
    return [parts for parts in files if not excluded.match_file("/".join(parts).lower())]
