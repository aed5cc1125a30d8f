"""A folder of class folders that is only ever added to."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock

from selftaught.core.errors import UserError
from selftaught.core.hashing import file_sha256
from selftaught.core.storage import atomic_path
from selftaught.formats.folders import walk
from selftaught.formats.source import PICTURES
from selftaught.labels.assignment import Tags
from selftaught.labels.rows import NONE
from selftaught.tasks.answer import Answer
from selftaught.tasks.predictor import UNSURE, Predictor

UNFAMILIAR = "_unfamiliar"
FORBIDDEN = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^[. ]|[. ]$')  # on some system, or hidden
RESERVED = re.compile(rf"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?|{UNSURE}|{UNFAMILIAR}")
LONGEST = 180  # bytes of a name


def folder_name(label: str) -> str:
    """One plain name for each class. One that had to be changed gets a mark of its own."""
    name = _shortened(FORBIDDEN.sub("_", label))
    if name == label and not RESERVED.fullmatch(name):
        return name
    return f"{name}-{sha256(label.encode(errors='replace')).hexdigest()[:6]}"


def shelves_for(
    tags: Tags | None, answer: Answer, min_confidence: float, predictor: Predictor
) -> list[str]:
    """The folders of an image, of which the user may have said something."""
    if tags:  # the model fills in only the classes that nobody has looked for
        sure = {found.label for found in answer.found if found.confidence >= min_confidence}
        guessed = sure - {NONE} if tags.unknown is None else sure & tags.unknown
        return sorted(map(folder_name, tags.present | guessed or {NONE}))
    if answer.unfamiliar:
        return [UNFAMILIAR]
    names = (
        folder_name(found.label) if predictor.is_sure(found, min_confidence) else predictor.doubtful
        for found in answer.found
    )
    return list(dict.fromkeys(names))


@contextmanager
def in_turn(root: Path) -> Iterator[None]:
    """Two runs at once would each copy every file."""
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / ".selftaught-lock"):
        yield


class Shelves:
    def __init__(self, root: Path) -> None:
        self.root, self.planned = root, set[str]()
        self._by_size: dict[int, list[Path]] = defaultdict(list)
        self._by_content: dict[str, list[Path]] = defaultdict(list)
        for parts in walk(root) if root.exists() else ():
            if (path := root.joinpath(*parts)).is_file():
                self._by_size[path.stat().st_size].append(path)

    def claim_copies(self, original: Path, folders: Sequence[str]) -> list[Path]:
        """Files with the same content that were here before, up to one for each of its `folders`.
        They may be in others, as the user may have moved them. Each stands for one original."""
        for path in self._by_size.pop(original.stat().st_size, []):
            self._by_content[file_sha256(path)].append(path)
        copies = self._by_content.get(file_sha256(original)) if self._by_content else None
        own = {copy.parent: copy for copy in copies or () if copy.parent.name in folders}
        claimed = list(dict.fromkeys([*own.values(), *(copies or ())]))[: len(folders)]
        for copy in claimed:
            (copies or []).remove(copy)
        return claimed

    def release(self, copy: Path) -> None:
        """Its original has gone or changed, so it may stand for another."""
        with suppress(FileNotFoundError):
            self._by_size[copy.stat().st_size].append(copy)

    def own_picture(self, originals: Sequence[Path]) -> Path | None:
        """One that is here and is no copy of the `originals`, so `sort` did not put it here."""
        by_size = defaultdict(list)
        for original in filter(Path.is_file, originals):
            by_size[original.stat().st_size].append(original)
        for size, paths in self._by_size.items():
            known = set(map(file_sha256, by_size[size]))
            for path in (path for path in paths if path.suffix.lower() in PICTURES):
                if not known or file_sha256(path) not in known:
                    return path
        return None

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
