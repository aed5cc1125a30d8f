"""A folder of class folders that is only ever added to."""

import os
import re
import shutil
from collections import defaultdict
from hashlib import file_digest, sha256
from pathlib import Path

from selftaught.core.errors import UserError
from selftaught.core.storage import atomic_path
from selftaught.readers.folders import walk

UNSURE, UNFAMILIAR = "_unsure", "_unfamiliar"
FORBIDDEN = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^[. ]|[. ]$')  # on some system, or hidden
RESERVED = re.compile(rf"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?|{UNSURE}|{UNFAMILIAR}")
LONGEST = 180  # bytes of a name


def folder_name(label: str) -> str:
    """One plain name for each class. One that had to be changed gets a mark of its own."""
    name = _shortened(FORBIDDEN.sub("_", label))
    if name == label and not RESERVED.fullmatch(name):
        return name
    return f"{name}-{sha256(label.encode(errors='replace')).hexdigest()[:6]}"


class Shelves:
    def __init__(self, root: Path) -> None:
        self.root, self.planned = root, set[str]()
        self._by_size: dict[int, list[Path]] = defaultdict(list)
        self._by_content: dict[bytes, list[Path]] = defaultdict(list)
        for parts in walk(root) if root.exists() else ():
            if (path := root.joinpath(*parts)).is_file():
                self._by_size[path.stat().st_size].append(path)

    def claim_copy(self, original: Path) -> Path | None:
        """A file with the same content that was here before, in any folder, as the user may have
        moved it. Each stands for one original only."""
        for path in self._by_size.pop(original.stat().st_size, []):
            self._by_content[_digest(path)].append(path)
        copies = self._by_content.get(_digest(original)) if self._by_content else None
        return copies.pop() if copies else None

    def free_place(self, folder: str, name: str) -> Path:
        if not (self.root / folder).resolve().is_relative_to(self.root.resolve()):
            raise UserError(
                f"{self.root / folder}: is a link that leads out of {self.root}. Remove it."
            )
        stem, suffix = os.path.splitext(name.lstrip(".") or name)
        path, number = self.root / folder / f"{_shortened(stem)}{suffix[:20]}", 1
        while str(path).casefold() in self.planned or os.path.lexists(path):
            number += 1
            path = path.with_name(f"{_shortened(stem)}-{number}{suffix[:20]}")
        self.planned.add(str(path).casefold())
        return path

    @staticmethod
    def put(original: Path, place: Path, *, as_link: bool) -> None:
        place.parent.mkdir(parents=True, exist_ok=True)
        if as_link:
            return place.symlink_to(original.resolve())
        with atomic_path(place, shared=True) as partial:
            shutil.copy2(original, partial)


def _shortened(name: str) -> str:
    return os.fsdecode(os.fsencode(name)[:LONGEST])


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return file_digest(file, "sha256").digest()
