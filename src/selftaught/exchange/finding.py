"""Finding the image that another tool's name or address means."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from selftaught.formats.listing import Listing
from selftaught.formats.pairing import names_a_test_set
from selftaught.labels.file_names import Names

UPLOAD = re.compile(r"[0-9a-f]{8}-(.+)")  # Label Studio's prefix


class Finder:
    def __init__(self, listing: Listing, document: Path) -> None:
        self.listing, self.names = listing, Names(listing, any_prefix=True)
        self.document = document.resolve()

    def __call__(self, name: str, side: str = "") -> list[int]:
        """The entries that fit."""
        found = next(filter(None, map(self._entries, _spellings(name))), [])
        if len(found) > 1:  # Kaggle numbers both sides' images from 0
            words = " ".join([self.document.parent.name, self.document.stem])
            wants_test = side == "test" if side else names_a_test_set(words)
            return [entry for entry in found if self.listing.is_test[entry] == wants_test] or found
        return found

    def _entries(self, name: str) -> list[int]:
        if len(found := self.names.entries(name)) > 1:
            # A side's table may lie in its folder, as Roboflow's does, or be named after it.
            homes = self.document.parent, self.document.stem
            nearer = (self.names.entries(os.path.join(home, name)) for home in homes)
            return next(filter(None, nearer), found)
        if not found and (upload := UPLOAD.fullmatch(re.split(r"[/\\]", name)[-1])):
            return self.names.entries(upload[1]) or self._uploaded.get(upload[1], [])
        return found

    @cached_property
    def _uploaded(self) -> dict[str, list[int]]:
        """By the names that an upload leaves: spaces become underscores, and signs are dropped."""
        found = defaultdict(list)
        for name, entry in zip(self.listing.file_names, self.listing.starts.tolist(), strict=False):
            found[re.sub(r"[^-\w.]", "", os.path.basename(name).replace(" ", "_"))].append(entry)
        return found


def _spellings(name: str) -> Iterator[str]:
    yield name
    if re.search(r"[%?#]|://", name):
        try:
            address = urlsplit(name)
        except ValueError:
            return
        yield unquote(name)
        yield unquote(address.path)
        yield from (value for _, value in parse_qsl(address.query) if "." in value)
        yield from (
            unquote(pair.partition("=")[2]) for pair in address.query.split("&") if "." in pair
        )
