"""Matching the names in another tool's export to images: paths, URLs, and files of labels.

`ImageFinder` turns each into the names that it could stand for, and asks `NameMatcher`.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, unquote_plus

from selftaught.io.images.array_pairing import names_a_test_set
from selftaught.io.images.listing import Listing
from selftaught.io.images.mask_detection import without_mask_word
from selftaught.io.name_matching import NameMatcher
from selftaught.io.path_parts import sharing_most_folders

PICTURE_NAME = re.compile(r"(?i)\.(jpe?g|png|bmp|tiff?|webp|gif|heic|avif)\b")
# Label Studio's: what it puts before an uploaded or a fetched file's name, and its addresses.
UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(?:-|__)(.+)")
LOCAL_FILE = re.compile(r"/local-files/?\?d=(.+)")


class ImageFinder:
    """Finds the entries of a listing that the names in the file of labels `document` mean."""

    def __init__(self, listing: Listing, document: Path) -> None:
        self.listing = listing
        self.matcher = NameMatcher(listing, any_prefix=True)
        self.document = document.resolve()
        self._entries_by_name: dict[str, list[int]] = {}

    def __call__(self, name: str, side: str = "") -> list[int]:
        """Return the entries that a name could mean. `side` is its row's set, if it names one."""
        found = self._matches(name)
        if len(found) > 1:  # Kaggle numbers both sides' images from 0
            words = " ".join([self.document.parent.name, self.document.stem])
            wants_test = side == "test" if side else names_a_test_set(words)
            return [entry for entry in found if self.listing.is_test[entry] == wants_test] or found
        return found

    def picture_of(self, file: Path, stem: str) -> str:
        """Return a name for the picture called `stem`, which `file` describes.

        Of several such pictures it is the one that shares most folders with `file`. On a tie the
        name stays ambiguous, so that the user is asked.
        """
        found = self.matcher.entries(stem) or self._matches(stem)
        if len(found) < 2:
            return stem
        candidates = {entry: self._parts(entry)[:-1] for entry in found}
        best = sharing_most_folders(file.parent.parts, candidates)
        return stem if len(best) > 1 else os.path.abspath(self.listing.names(best)[0])

    def picture_of_mask(self, mask: Path) -> str:
        """Return a name for a mask's picture. The mask's name may add a word, such as `_mask`."""
        if self(mask.stem):
            return self.picture_of(mask, mask.stem)
        stem, _ = without_mask_word(mask.stem.lower())
        return self.picture_of(mask, stem)

    def picture_of_line(self, line: str) -> str:
        """Return the least ambiguous name for a line of a list of pictures, or "" if none fits."""
        path = Path(line.replace("\\", "/"))
        names = line, self.picture_of(path, path.name), self.picture_of(path, path.stem)
        return min(filter(self, names), key=lambda name: len(self(name)), default="")

    def _matches(self, name: str) -> list[int]:
        """Return the entries that a name means, as a path or as a URL."""
        if name not in self._entries_by_name:
            # A URL's query may end like a file's name, and a file's name may hold a `?`.
            signs = set(name) & {"?", "#"}
            as_path = [
                entry
                for entry in self._entries(name)
                if not signs or signs <= set("".join(self._parts(entry)))
            ]
            as_url = filter(None, map(self._entries, _paths_in_url(name)))
            if LOCAL_FILE.search(name) or not as_path:
                self._entries_by_name[name] = next(as_url, as_path)
            else:
                self._entries_by_name[name] = as_path
        return self._entries_by_name[name]

    def _entries(self, name: str) -> list[int]:
        """Return the entries that a path means, which may be another machine's or an upload's."""
        found = self.matcher.entries(name)
        if len(found) > 1:
            # A side's table may lie in its folder, as Roboflow's does, or be named after it.
            likely_folders = self.document.parent, self.document.stem
            nearer = (self.matcher.entries(os.path.join(folder, name)) for folder in likely_folders)
            found = next(filter(None, nearer), found)
        *folders, last = re.split(r"[/\\]", name)
        if folders and found:
            found = self._in_folders(found, folders)
        while not found and (prefixed := UPLOAD_PREFIX.fullmatch(last)):
            last = prefixed[1]
            found = self._by_uploaded_name.get(_as_uploaded(last), [])
        return found

    def _in_folders(self, found: list[int], folders: list[str]) -> list[int]:
        """Return those of the `found` entries that agree best with a name's `folders`.

        Another machine's folders may be dropped from a name, but not the source's own: `cat/0.png`
        is never `0.png`.
        """

        def drops_one(entry: int) -> bool:
            dropped = folders[: max(0, len(folders) + 1 - len(self._parts(entry)))]
            roots = (root[-1] for root in self.matcher.roots if root)
            return bool(dropped) and dropped[-1] in self._top_folders.difference(roots)

        kept = [entry for entry in found if not drops_one(entry)]
        depths = [len(self._parts(entry)) for entry in kept]
        deepest = max(depths, default=0)
        if deepest > len(folders) + 1:
            return kept
        return [entry for entry, depth in zip(kept, depths, strict=True) if depth == deepest]

    def _parts(self, entry: int) -> list[str]:
        return self.listing.file_names[int(self.listing.files_of([entry])[0])].split("/")

    @cached_property
    def _top_folders(self) -> set[str]:
        return {name.partition("/")[0] for name in self.listing.file_names if "/" in name}

    @cached_property
    def _by_uploaded_name(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for name, entry in zip(self.listing.file_names, self.listing.starts.tolist(), strict=False):
            path = PurePosixPath(name)
            for form in {path.name, path.stem}:
                found[_as_uploaded(form)].append(entry)
        return found


def _as_uploaded(name: str) -> str:
    """Return a name as an upload leaves it: without its signs, and with underscores for spaces."""
    return re.sub(r"[^-\w.]", "", unquote(name).replace(" ", "_"))


def _paths_in_url(name: str) -> Iterator[str]:
    """Yield the paths that a name could stand for if it is a URL."""
    if local := LOCAL_FILE.search(name):
        yield from (unquote(local[1]), unquote_plus(local[1]), unquote(local[1].split("&")[0]))
    elif re.search(r"[%?#]", name):
        path, _, query = name.partition("#")[0].partition("?")
        if not PICTURE_NAME.search(path):
            values = [pair.partition("=")[2] for pair in query.split("&")]
            for value in filter(PICTURE_NAME.search, values):
                yield from (unquote_plus(value), unquote(value))
        yield unquote(path)
