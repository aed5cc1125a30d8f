"""The output folder of `sort`: a folder for each class, a marker file, and the record."""

import os
import re
import shutil
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock

from selftaught.core.errors import UserError
from selftaught.dataset.label_assignment import Tags
from selftaught.io.annotations.label_rows import NONE
from selftaught.io.images.folders import MIXED, SORTED
from selftaught.serving import record
from selftaught.tasks.answer import UNFAMILIAR, UNSURE, Answer

UNREADABLE = "_unreadable"
FORBIDDEN = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^[. ]|[. ]$')  # on some system, or hidden
RESERVED = re.compile(
    rf"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?|{UNSURE}|{UNFAMILIAR}|{UNREADABLE}|record\.csv"
)
LONGEST_NAME = 180  # bytes of a name
PARTIAL = ".selftaught-partial"


def folder_name(label: str, classes: Collection[str] = ()) -> str:
    """Return a folder name that is safe on every system. An altered one ends in a short hash.

    Windows and macOS would give two `classes` such as a and A one folder.
    """
    name = _shortened(FORBIDDEN.sub("_", label))
    has_twin = label != label.lower() and label.lower() in classes
    if name == label and not (RESERVED.fullmatch(name) or has_twin):
        return name
    if RESERVED.fullmatch(f"{name}-"):  # whatever follows its dot, con.x is the console
        name = name.replace(".", "_")
    return f"{name}-{sha256(label.encode(errors='replace')).hexdigest()[:6]}"


def folders_for(
    tags: Tags | None, answer: Answer, min_confidence: float, all_classes: Collection[str] = ()
) -> list[str]:
    """Return the folders that an image belongs in. The user's own `tags` come before the answer."""
    if tags:  # the model fills in only the classes that nobody has looked for
        sure = {found.label for found in answer.found if found.confidence >= min_confidence}
        guessed = sure - {NONE} if tags.unknown is None else sure & tags.unknown
        return sorted(folder_name(name, all_classes) for name in tags.present | guessed or {NONE})
    classes, spare = answer.sorting(min_confidence)
    folders = [folder_name(name, all_classes) for name in classes]
    return [*folders, spare] if spare else folders


class OutputFolder:
    """The folder that pictures are sorted into.

    Only `locked` makes the folder itself. If it is moved away meanwhile, all else fails."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.record = record.Record(root / record.RECORD_NAME)
        self.planned = set[str]()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder and hold its lock, since two runs at once would each copy every file."""
        self.root.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / ".selftaught-lock"):
            self.planned.clear()
            (self.root / PARTIAL).unlink(missing_ok=True)  # of a run that was killed
            yield

    @property
    def is_marked(self) -> bool:
        """True if a marker file says that the folder holds guesses."""
        return (self.root / SORTED).exists() or (self.root / MIXED).exists()

    def free_path(self, folder: str, name: str) -> Path:
        """Reserve and return an unused path for `name` in a class folder, numbered if need be."""
        if not (self.root / folder).resolve().is_relative_to(self.root.resolve()):
            raise UserError(
                f"{self.root / folder}: is a link that leads out of {self.root}. Remove it."
            )
        plain = re.sub(r"[|\r\n]", "_", name.lstrip(".") or name)  # these structure the record
        stem, suffix = os.path.splitext(plain)

        def numbered(number: int) -> Path:
            ending = f"-{number}{suffix[:20]}" if number > 1 else suffix[:20]
            return self.root / folder / f"{_shortened(stem)}{ending}"

        def is_free(number: int) -> bool:
            path = numbered(number)
            return not (str(path).casefold() in self.planned or os.path.lexists(path))

        # A camera may use one name a million times, so find the number by bisection.
        free = next(2**power for power in range(64) if is_free(2**power))
        destination = numbered(bisect_left(range(free), True, free // 2 + 1, key=is_free))
        self.planned.add(str(destination).casefold())
        return destination

    @contextmanager
    def placing(
        self, content: bytes | Path, destination: Path, *, is_urgent: bool
    ) -> Iterator[None]:
        """Prepare a copy of some bytes, or a link to a path, which appears if the block ends well.

        If it `is_urgent`, the bytes are on the disk before the block runs."""
        partial = self.root / PARTIAL
        try:
            destination.parent.mkdir(exist_ok=True)
            if isinstance(content, Path):
                partial.symlink_to(content.resolve())
            else:
                with partial.open("wb") as file:
                    file.write(content)
                    file.flush()
                    if is_urgent:
                        os.fsync(file.fileno())
            yield
            shutil.move(partial, destination)
        except OSError as error:
            error.filename = error.filename or str(destination)
            raise
        finally:
            with suppress(OSError):
                partial.unlink()

    def destination_cell(self, destinations: Sequence[Path]) -> str:
        """Return these paths as the `destination` cell of a row in the record."""
        return record.SEPARATOR.join(
            destination.relative_to(self.root).as_posix() for destination in destinations
        )


def _shortened(name: str) -> str:
    return os.fsdecode(os.fsencode(name)[:LONGEST_NAME])
