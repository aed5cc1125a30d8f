"""What a sorted folder holds already, and which of it lies where `sort` put it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from selftaught.core.hashing import file_sha256
from selftaught.io.images.folders import walk
from selftaught.io.images.source import PICTURES
from selftaught.serving.output_folder import OutputFolder
from selftaught.serving.record import as_recorded, unguarded

Key = tuple[str, str]  # a picture's file, as the record names it, and its SHA-256


class Copies(NamedTuple):
    """Of one picture."""

    file: str  # the name under which the record knows it
    own: list[Path]  # as `sort` left them
    others: list[Path]  # those that the user has moved, or that are older than the record


class OutputIndex:
    def __init__(self, output: OutputFolder) -> None:
        self._root = root = output.root
        self.recorded: dict[Key, list[str]] = {}  # the destinations in each picture's latest row
        latest: dict[str, Key] = {}
        for row in output.record.rows():
            key = unguarded(row.file), row.sha256
            self.recorded[key] = row.destinations
            latest.update(dict.fromkeys(row.destinations, key))
        self._owners = {name: key for name, key in latest.items() if name in self.recorded[key]}
        self._files = walk(root) if root.exists() else []
        self._by_size: dict[int, list[Path]] = defaultdict(list)
        self._by_content: dict[str, list[Path]] = defaultdict(list)

    def look(self, *, at_recorded: bool) -> None:
        """Before any claim. The files that the record accounts for can be left out."""
        for parts in self._files:
            if at_recorded or "/".join(parts) not in self._owners:
                with suppress(OSError):
                    if (path := self._root.joinpath(*parts)).is_file():
                        self._by_size[path.stat().st_size].append(path)

    def claim(
        self, key: Key, size: int, folders: Sequence[str], files: Collection[str] = ()
    ) -> Copies:
        """Each copy stands for one original. `files` are all those that are being sorted."""
        for path in self._by_size.pop(size, []):
            with suppress(OSError):
                self._by_content[file_sha256(path)].append(path)
        copies = self._by_content.get(key[1], [])
        owners = {copy: self._owner(copy, key[1]) for copy in copies}
        if key[0] not in owners.values() and key not in self.recorded:  # it may have been renamed
            key = next((o for o in owners.values() if o and o not in files), key[0]), key[1]
        own = [copy for copy in copies if owners[copy] == key[0]]
        loose = sorted(
            (c for c in copies if not owners[c]), key=lambda c: c.parent.name not in folders
        )
        # Once the user has moved one, the record no longer lists it.
        wanted = max(len(folders), len(self.recorded.get(key, ()))) - len(own)
        others = loose[: max(0, wanted)]
        for copy in (*own, *others):
            copies.remove(copy)
        return Copies(key[0], own, others)

    def own_picture(self, originals: Sequence[Path]) -> Path | None:
        """One that is here, and that `sort` did not put here: no row or original accounts for
        it."""
        by_size, hashes = defaultdict(list), {sha256 for _, sha256 in self.recorded}
        for original in filter(Path.is_file, originals):
            by_size[original.stat().st_size].append(original)
        for parts in self._files:
            path = self._root.joinpath(*parts)
            is_picture = path.suffix.lower() in PICTURES and path.is_file()
            if is_picture and "/".join(parts) not in self._owners:
                hashes.update(map(file_sha256, by_size.pop(path.stat().st_size, ())))
                if not hashes or file_sha256(path) not in hashes:
                    return path
        return None

    def _owner(self, copy: Path, sha256: str) -> str:
        """The file that it was made for, if it is unchanged. A link changes with its original."""
        name = as_recorded(copy.relative_to(self._root).as_posix())
        file, recorded = self._owners.get(name, ("", ""))
        return file if recorded == sha256 or copy.is_symlink() else ""
