"""Finding the image that another tool's name or address means."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, unquote_plus

from selftaught.io.images.array_pairing import names_a_test_set
from selftaught.io.images.listing import Listing
from selftaught.io.name_matching import NameMatcher

PICTURE_NAME = re.compile(r"(?i)\.(jpe?g|png|bmp|tiff?|webp|gif|heic|avif)\b")
# Label Studio's: what it puts before an uploaded or a fetched file's name, and its addresses.
PREFIX, LOCAL_FILE = re.compile(r"[0-9a-f]{8}(?:-|__)(.+)"), re.compile(r"/local-files/?\?d=(.+)")


class ImageFinder:
    def __init__(self, listing: Listing, document: Path) -> None:
        self.listing, self.names = listing, NameMatcher(listing, any_prefix=True)
        self.document = document.resolve()
        self._found: dict[str, list[int]] = {}

    def __call__(self, name: str, side: str = "") -> list[int]:
        """The entries that fit."""
        if len(found := self._fitting(name)) > 1:  # Kaggle numbers both sides' images from 0
            words = " ".join([self.document.parent.name, self.document.stem])
            wants_test = side == "test" if side else names_a_test_set(words)
            return [entry for entry in found if self.listing.is_test[entry] == wants_test] or found
        return found

    def picture_of(self, file: Path, stem: str) -> str:
        """For a file that is named after its picture. Of several pictures, it means the one whose
        folders are most like its own."""
        if len(found := self.names.entries(stem) or self._fitting(stem)) < 2:
            return stem
        folders = Counter(part.lower() for part in file.parent.parts)

        def likeness(entry: int) -> tuple[int, bool]:
            own = Counter(part.lower() for part in self._parts(entry)[:-1])
            return (own & folders).total(), own <= folders

        second, best = sorted(found, key=likeness)[-2:]
        if likeness(best) == likeness(second):
            return stem
        return os.path.abspath(self.listing.names([best])[0])

    def _fitting(self, name: str) -> list[int]:
        if name not in self._found:
            # An address's query may end like a file's name, and a file's name may hold a `?`.
            signs = set(name) & {"?", "#"}
            own = [
                entry
                for entry in self._entries(name)
                if not signs or signs <= set("".join(self._parts(entry)))
            ]
            decoded = filter(None, map(self._entries, _addressed(name)))
            self._found[name] = (
                next(decoded, own) if LOCAL_FILE.search(name) else own or next(decoded, [])
            )
        return self._found[name]

    def _entries(self, name: str) -> list[int]:
        if len(found := self.names.entries(name)) > 1:
            # A side's table may lie in its folder, as Roboflow's does, or be named after it.
            homes = self.document.parent, self.document.stem
            nearer = (self.names.entries(os.path.join(home, name)) for home in homes)
            found = next(filter(None, nearer), found)
        *folders, last = re.split(r"[/\\]", name)
        if folders and found:
            found = self._in_folders(found, folders)
        while not found and (prefixed := PREFIX.fullmatch(last)):
            found = self._uploaded.get(_as_uploaded(last := prefixed[1]), [])
        return found

    def _in_folders(self, found: list[int], folders: list[str]) -> list[int]:
        """Another machine's folders may be dropped from a name, but not the source's own:
        `cat/0.png` is never `0.png`."""

        def drops_one(entry: int) -> bool:
            dropped = folders[: max(0, len(folders) + 1 - len(self._parts(entry)))]
            roots = (root[-1] for root in self.names.roots if root)
            return bool(dropped) and dropped[-1] in self._top_folders.difference(roots)

        kept = [entry for entry in found if not drops_one(entry)]
        depths = [len(self._parts(entry)) for entry in kept]
        is_longer = max(depths, default=0) <= len(folders) + 1
        return [e for e, n in zip(kept, depths, strict=True) if n == max(depths) or not is_longer]

    def _parts(self, entry: int) -> list[str]:
        return self.listing.file_names[int(self.listing.files_of([entry])[0])].split("/")

    @cached_property
    def _top_folders(self) -> set[str]:
        return {name.partition("/")[0] for name in self.listing.file_names if "/" in name}

    @cached_property
    def _uploaded(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for name, entry in zip(self.listing.file_names, self.listing.starts.tolist(), strict=False):
            for form in {(path := PurePosixPath(name)).name, path.stem}:
                found[_as_uploaded(form)].append(entry)
        return found


def _as_uploaded(name: str) -> str:
    """An upload loses its folder and its signs, and spaces become underscores."""
    return re.sub(r"[^-\w.]", "", unquote(name).replace(" ", "_"))


def _addressed(name: str) -> Iterator[str]:
    """The files that a name could mean if it is an address."""
    if local := LOCAL_FILE.search(name):
        yield from (unquote(local[1]), unquote_plus(local[1]), unquote(local[1].split("&")[0]))
    elif re.search(r"[%?#]", name):
        path, _, query = name.partition("#")[0].partition("?")
        if not PICTURE_NAME.search(path):
            values = [pair.partition("=")[2] for pair in query.split("&")]
            for value in filter(PICTURE_NAME.search, values):
                yield from (unquote_plus(value), unquote(value))
        yield unquote(path)
