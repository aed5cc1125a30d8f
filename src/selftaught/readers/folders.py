"""Walking a folder, and reading classes and sides from the names of its subfolders."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from selftaught.core.errors import UserError, listing
from selftaught.readers.pairing import TEST_WORDS, TRAINING_WORDS
from selftaught.readers.stack import Picture

Parts = tuple[str, ...]  # a path below the root
CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}


def walk(folder: Path, leave_out: Path | None = None) -> list[Parts]:
    """Every visible file, in an order that no file system or locale changes."""

    def below(path: str, parts: Parts, seen: frozenset[str]) -> Iterator[Parts]:
        with os.scandir(path) as entries:
            found = sorted((entry.name, entry.is_dir()) for entry in entries)
        for name, is_folder in found:
            if name.startswith(".") or name.lower() in CLUTTER:
                continue
            if not is_folder:
                yield (*parts, name)
            elif (real := os.path.realpath(os.path.join(path, name))) not in seen:  # links can loop
                yield from below(real, (*parts, name), seen | {real})

    roots = frozenset(os.path.realpath(path) for path in (folder, leave_out) if path)
    return list(below(str(folder), (), roots))


def labeled_pictures(folder: Path, files: Sequence[Parts]) -> list[Picture]:
    """A picture's class is the first folder above it, not counting train/ and test/."""
    tops = {parts[0] for parts in files if len(parts) > 1}
    sides = {top for top in tops if top.lower() in TRAINING_WORDS | TEST_WORDS}
    # A class may be called train, but then it holds pictures rather than folders.
    with_classes = {parts[0] for parts in files if len(parts) > 2} & sides
    if len(with_classes) > 1 and tops != sides:
        raise UserError(
            f"{folder}: {listing(sorted(tops - sides))} beside {listing(sorted(sides))} is "
            "ambiguous: a class, or a part of the split? Move it into a side, or out of the folder."
        )
    if len(sides) > 1 and tops == sides and not with_classes:
        raise UserError(
            f"{folder}: {listing(sorted(sides))} have no subfolders. Put each class in its own."
        )
    depth = 1 if with_classes and tops == sides else 0
    return [
        Picture(
            os.path.join(folder, *parts),
            label=parts[depth] if len(parts) > depth + 1 else "",
            is_test=depth == 1 and parts[0].lower() in TEST_WORDS,
        )
        for parts in files
    ]
