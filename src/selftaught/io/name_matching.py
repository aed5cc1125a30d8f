"""Matching a name, from a table or a command, to the images of a listing.

Every such match ends in `NameMatcher`. `annotations.image_finder.ImageFinder` first undoes what
other tools do to names, and `path_parts.sharing_most_folders` chooses among pictures that have the
same name.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from selftaught.io.images.listing import Listing
from selftaught.io.path_parts import split_path

NameParts = tuple[str, ...]
IN_ARRAY = re.compile(r"(.+)\[(\d{1,12})\]")  # as in digits.npy[7]


class NameMatcher:
    """Finds the entries of a listing that a name means.

    A name is a path: absolute, from the project, or from its source. Failing that, it may lack
    folders or the extension, or differ in letter case, as long as just one image fits.
    """

    def __init__(self, listing: Listing, *, any_prefix: bool = False) -> None:
        """`any_prefix` also accepts names that start with folders of another machine."""
        self.listing = listing
        self.any_prefix = any_prefix
        self.roots = [split_path(os.path.realpath(root)) for root in listing.roots.tolist()]
        self.origins = listing.origins.tolist()
        self.counts = listing.counts.tolist()
        self._entries_by_name: dict[str, list[int]] = {}

    def entries(self, name: str) -> list[int]:
        """Return every entry that the name could mean. More than one makes it ambiguous."""
        if name not in self._entries_by_name:
            starts = self.listing.starts
            found = [int(starts[file]) for file in self._files(name) if self.counts[file] <= 1]
            in_array = IN_ARRAY.fullmatch(name)
            if in_array and not found:
                index = int(in_array[2])
                files = [file for file in self._files(in_array[1]) if index < self.counts[file]]
                found = [int(starts[file]) + index for file in files]
            self._entries_by_name[name] = found
        return self._entries_by_name[name]

    def shortest(self, entries: Sequence[int]) -> list[str]:
        """Return a name for each entry that means it alone, and survives a move of the source."""
        origins = self.listing.origins[self.listing.files_of(entries)].tolist()
        short_names = self.listing.names(entries, short=True)
        full_names = self.listing.names(entries)

        def name_of(entry: int, origin: int, short: str, full: str) -> str:
            for name in (short, f"{self.roots[origin][-1]}/{short}"):
                if self.entries(name) == [entry]:
                    return name
            return full

        return list(map(name_of, entries, origins, short_names, full_names))

    @cached_property
    def _paths(self) -> list[NameParts]:
        return [split_path(name) for name in self.listing.file_names]

    @cached_property
    def _by_path(self) -> dict[NameParts, list[int]]:
        index = defaultdict(list)
        for file, path in enumerate(self._paths):
            index[path].append(file)
        return dict(index)

    @cached_property
    def _by_ending(self) -> dict[NameParts, list[int]]:
        """The files, by the last one or two parts of their path in lower case."""
        index: dict[NameParts, list[int]] = defaultdict(list)
        for file, path in enumerate(self._paths):
            folder, name = _casefolded(("", *self.roots[self.origins[file]], *path)[-2:])
            for form in _name_forms(name):
                index[form,].append(file)
                index[folder, form].append(file)
        return dict(index)

    def _files(self, name: str) -> list[int]:
        """Return the indices of the files that a name means, by the strictest rule that fits."""
        parts = split_path(name)
        if not parts:
            return []
        if not os.path.isabs(name) and (found := self._by_path.get(parts)):
            return found
        folder, last = os.path.split(os.path.expanduser(name).replace("\0", ""))
        resolved = split_path(os.path.join(os.path.realpath(folder), last))
        for origin, root in enumerate(self.roots):
            for path in (
                resolved,
                split_path(os.path.abspath(name)),
            ):  # a class folder may be a link
                if path[: len(root)] != root:
                    continue
                inside = self._by_path.get(path[len(root) :], [])
                if found := [file for file in inside if self.origins[file] == origin]:
                    return found
        if os.path.isabs(name) and os.path.isfile(name):  # another image, however alike its name
            return []
        return self._loose_matches(tuple(part for part in parts if part != ".."))

    def _loose_matches(self, parts: NameParts) -> list[int]:
        """Return the files whose path ends with the name, or else that the name ends with."""
        given = _casefolded(parts)

        def full_path(file: int) -> NameParts:
            return (*self.roots[self.origins[file]], *self._paths[file])

        def path_from_root(file: int) -> NameParts:
            return full_path(file)[-1 - len(self._paths[file]) :]

        candidates = self._by_ending.get(given[-2:], [])
        found = [file for file in candidates if _folders_end_with(full_path(file), parts)]
        if not found:
            found = [file for file in candidates if _folders_end_with(parts, path_from_root(file))]
        if not found and self.any_prefix:
            candidates = self._by_ending.get(given[-1:], [])
            found = [file for file in candidates if _folders_end_with(parts, self._paths[file])]
        same_case = [file for file in found if parts[-1] in _name_forms(self._paths[file][-1])]
        return same_case or found


def _casefolded(parts: NameParts) -> NameParts:
    return tuple(part.casefold() for part in parts)


def _folders_end_with(long: NameParts, short: NameParts) -> bool:
    """Return whether the folders of one path end with those of another, in any letter case."""
    long, short = _casefolded(long[:-1]), _casefolded(short[:-1])
    return long[len(long) - len(short) :] == short


def _name_forms(name: str) -> set[str]:
    """Return a file's name with and without its extension, and as a spreadsheet leaves a number."""
    stem = os.path.splitext(name)[0]
    return {name, stem, (stem.lstrip("0") or "0") if stem.isdigit() else stem}
