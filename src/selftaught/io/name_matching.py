"""Finding the images that a name in a table means."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

from selftaught.io.class_names import composed
from selftaught.io.images.listing import Listing

NameParts = tuple[str, ...]
IN_ARRAY = re.compile(r"(.+)\[(\d{1,12})\]")


class NameMatcher:
    """A name is a path: absolute, from the project, or from its source. Failing that, it may lack
    folders or the extension, or differ in letter case, as long as just one image fits."""

    def __init__(self, listing: Listing, *, any_prefix: bool = False) -> None:
        """`any_prefix` also accepts names that start with folders of another machine."""
        self.listing, self.any_prefix = listing, any_prefix
        self.roots = [_parts(os.path.realpath(root)) for root in listing.roots.tolist()]
        self.origins, self.counts = listing.origins.tolist(), listing.counts.tolist()
        self._found: dict[str, list[int]] = {}

    def entries(self, name: str) -> list[int]:
        if name not in self._found:
            starts, match = self.listing.starts, IN_ARRAY.fullmatch(name)
            found = [int(starts[file]) for file in self._files(name) if self.counts[file] <= 1]
            if match and not found:
                files = [
                    file for file in self._files(match[1]) if int(match[2]) < self.counts[file]
                ]
                found = [int(starts[file]) + int(match[2]) for file in files]
            self._found[name] = found
        return self._found[name]

    def shortest(self, entries: Sequence[int]) -> list[str]:
        """For each entry a name that means it alone, and stays right if the source is moved."""
        origins = self.listing.origins[self.listing.files_of(entries)].tolist()
        names = zip(
            self.listing.names(entries, short=True), self.listing.names(entries), strict=True
        )
        return [
            next(
                (
                    n
                    for n in (short, f"{self.roots[origin][-1]}/{short}")
                    if self.entries(n) == [entry]
                ),
                full,
            )
            for entry, origin, (short, full) in zip(entries, origins, names, strict=True)
        ]

    @cached_property
    def _paths(self) -> list[NameParts]:
        return [_parts(name) for name in self.listing.file_names]

    @cached_property
    def _exact(self) -> dict[NameParts, list[int]]:
        index = defaultdict(list)
        for file, path in enumerate(self._paths):
            index[path].append(file)
        return dict(index)

    @cached_property
    def _by_ending(self) -> dict[NameParts, list[int]]:
        """By the last one or two parts of their path, in lower case."""
        index: dict[NameParts, list[int]] = defaultdict(list)
        for file, path in enumerate(self._paths):
            folder, name = _folded(("", *self.roots[self.origins[file]], *path)[-2:])
            for form in _forms(name):
                index[form,].append(file)
                index[folder, form].append(file)
        return dict(index)

    def _files(self, name: str) -> list[int]:
        if not (parts := _parts(name)):
            return []
        if not os.path.isabs(name) and (found := self._exact.get(parts)):
            return found
        folder, last = os.path.split(os.path.expanduser(name).replace("\0", ""))
        whole = _parts(os.path.join(os.path.realpath(folder), last))
        for origin, root in enumerate(self.roots):
            for path in (whole, _parts(os.path.abspath(name))):  # a class folder may be a link
                inside = self._exact.get(path[len(root) :], []) if path[: len(root)] == root else []
                if found := [file for file in inside if self.origins[file] == origin]:
                    return found
        if os.path.isabs(name) and os.path.isfile(name):  # another image, however alike its name
            return []
        return self._alike(tuple(part for part in parts if part != ".."))

    def _alike(self, parts: NameParts) -> list[int]:
        given = _folded(parts)

        def fits(kept: Callable[[int], NameParts], file: int, *, is_longer: bool) -> bool:
            known = _folded(kept(file))[:-1]
            long, short = (given[:-1], known) if is_longer else (known, given[:-1])
            return long[len(long) - len(short) :] == short

        def full(file: int) -> NameParts:
            return (*self.roots[self.origins[file]], *self._paths[file])

        def from_root(file: int) -> NameParts:
            return full(file)[-1 - len(self._paths[file]) :]

        near = self._by_ending.get(given[-2:], [])
        found = [file for file in near if fits(full, file, is_longer=False)]
        found = found or [file for file in near if fits(from_root, file, is_longer=True)]
        if not found and self.any_prefix:
            files = self._by_ending.get(given[-1:], [])
            found = [file for file in files if fits(self._paths.__getitem__, file, is_longer=True)]
        return [file for file in found if parts[-1] in _forms(self._paths[file][-1])] or found


def _parts(name: str) -> NameParts:
    return tuple(p for p in composed(name).replace("\\", "/").split("/") if p not in ("", "."))


def _folded(parts: NameParts) -> NameParts:
    return tuple(part.casefold() for part in parts)


def _forms(name: str) -> set[str]:
    """With and without its extension, and as a spreadsheet leaves a name that is a number."""
    stem = os.path.splitext(name)[0]
    return {name, stem, (stem.lstrip("0") or "0") if stem.isdigit() else stem}
