"""An index of the output folder: which pictures it holds, and which lie where `sort` put them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from selftaught.core.hashing import file_sha256
from selftaught.io.images.folders import walk
from selftaught.io.images.source import PICTURES
from selftaught.serving.output_folder import OutputFolder
from selftaught.serving.record import as_recorded, unescaped

PictureKey = tuple[str, str]  # a picture's file, as the record names it, and its SHA-256


class Copies(NamedTuple):
    """The copies of one picture that the output folder holds."""

    file: str  # the name under which the record knows it
    own: list[Path]  # as `sort` left them
    others: list[Path]  # those that the user has moved, or that are older than the record


class OutputIndex:
    """Finds a picture's copies in the output folder, by the record and by their content."""

    def __init__(self, output: OutputFolder) -> None:
        self._root = root = output.root
        self.recorded: dict[
            PictureKey, list[str]
        ] = {}  # the destinations in each picture's latest row
        latest: dict[str, PictureKey] = {}
        for row in output.record.rows():
            key = unescaped(row.file), row.sha256
            self.recorded[key] = row.destinations
            latest.update(dict.fromkeys(row.destinations, key))
        self._owners = {name: key for name, key in latest.items() if name in self.recorded[key]}
        self._files = walk(root) if root.exists() else []
        self._by_size: dict[int, list[Path]] = defaultdict(list)
        self._by_content: dict[str, list[Path]] = defaultdict(list)

    def scan(self, *, include_recorded: bool) -> None:
        """Note each file's size, before any claim. Those in the record can be left out."""
        for parts in self._files:
            if include_recorded or "/".join(parts) not in self._owners:
                with suppress(OSError):
                    path = self._root.joinpath(*parts)
                    if path.is_file():
                        self._by_size[path.stat().st_size].append(path)

    def claim(
        self, key: PictureKey, size: int, folders: Sequence[str], files: Collection[str] = ()
    ) -> Copies:
        """Return a picture's copies and take them off the index, since each has one original.

        `folders` are where the picture belongs. `files` are all those that are being sorted."""
        for path in self._by_size.pop(size, []):
            with suppress(OSError):
                self._by_content[file_sha256(path)].append(path)
        file, digest = key
        copies = self._by_content.get(digest, [])
        owners = {copy: self._owner(copy, digest) for copy in copies}
        if file not in owners.values() and key not in self.recorded:  # it may have been renamed
            former_names = (owner for owner in owners.values() if owner and owner not in files)
            file = next(former_names, file)
        own = [copy for copy in copies if owners[copy] == file]
        unowned = [copy for copy in copies if not owners[copy]]
        unowned.sort(key=lambda copy: copy.parent.name not in folders)
        # Once the user has moved one, the record no longer lists it.
        wanted = max(len(folders), len(self.recorded.get((file, digest), ()))) - len(own)
        others = unowned[: max(0, wanted)]
        for copy in (*own, *others):
            copies.remove(copy)
        return Copies(file, own, others)

    def own_picture(self, originals: Sequence[Path]) -> Path | None:
        """Return a picture of the user's own, which no row or original accounts for, if any."""
        by_size = defaultdict(list)
        hashes = {sha256 for _, sha256 in self.recorded}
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
        """Return the file that a copy was made of, or "" if it has been edited since.

        A link changes with its original, so it always keeps its owner."""
        name = as_recorded(copy.relative_to(self._root).as_posix())
        file, recorded = self._owners.get(name, ("", ""))
        return file if recorded == sha256 or copy.is_symlink() else ""
