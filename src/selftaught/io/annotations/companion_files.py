"""The files that describe a folder of labels: the classes' names, and lists of test images."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from selftaught.core.errors import UserError, short_list
from selftaught.core.params import read_yaml
from selftaught.io.annotations.image_finder import PICTURE_NAME, ImageFinder
from selftaught.io.annotations.masks import Shade
from selftaught.io.annotations.statements import Statement, understanding
from selftaught.io.csv_table import read_text
from selftaught.io.images.array_pairing import TEST_WORDS, names_a_test_set

NAME_LIST = re.compile(
    r"(?i).*\.(ya?ml|names|labels)|(_?(predefined_)?classes|labels|labelmap|(class|label)?_?names)\.txt"
)
COLOUR = re.compile(r"([^:]+):(\d+,\d+,\d+)?:.*:.*")  # a line of CVAT's labelmap.txt


class ClassNameList(NamedTuple):
    path: Path
    names: dict[Shade, str]
    settings: dict[str, Any]  # of a YAML file


class Companions:
    """They lie among the `files` of the folder, or up to two folders above it."""

    def __init__(self, folder: Path, files: Sequence[Path], given: Path) -> None:
        self.folder, self.files, self.given = folder, files, given

    @cached_property
    def _above(self) -> list[Path]:
        homes = [home for home in self.folder.parents[:2] if os.access(home, os.R_OK)]
        return [
            path
            for home in homes
            for pattern in ("*", "ImageSets/*/*")
            for path in sorted(home.glob(pattern))
        ]

    @cached_property
    def _lists(self) -> list[ClassNameList]:
        if self.given.is_file():
            return _read([self.given])
        above = (_read([p for p in self._above if p.parent == up]) for up in self.folder.parents)
        return _read(self.files) or next(filter(None, above), [])

    def names_for(self, folder: Path) -> ClassNameList | None:
        """The nearest list: labelImg writes one in each folder, each in its own order."""
        over = [each for each in self._lists if folder.is_relative_to(each.path.parent)]
        depth = max((len(each.path.parts) for each in over), default=0)
        nearest = [each for each in over if len(each.path.parts) == depth] or self._lists
        if len({tuple(dict.fromkeys(each.names.values())) for each in nearest}) > 1:
            raise UserError(
                f"{short_list((each.path for each in nearest), 3)}: these give the classes "
                "different "
                "names. Import the right one in place of the folder, or remove the others."
            )
        return max(nearest, key=lambda each: len(each.settings), default=None)

    def is_for_testing(self, folder: Path) -> bool:
        """By its own name, or by the YAML file's `test`."""
        root = next((n.path.parent for n in self._lists if n.settings), self.folder)
        if not folder.is_relative_to(root):
            root = self.folder
        names = (re.sub(r"^obj_|_data$", "", n.lower()) for n in folder.relative_to(root).parts)
        return bool(TEST_WORDS.intersection(names)) or self._is_named(folder.relative_to(root))

    def test_set(self, find: ImageFinder) -> Iterator[Statement]:
        """The images that a list names, or that lie in the YAML file's folder for testing."""
        named = {Path(place).name for place in self._test_places}
        lists = [p for p in self.files if names_a_test_set(p.stem) and not find(p.stem)]
        lists += [p for p in self._above if p.stem.lower() in TEST_WORDS]
        lists += [p for p in (*self.files, *self._above) if p.name in named]
        for path in dict.fromkeys(path for path in lists if path.suffix.lower() == ".txt"):
            for line in filter(None, map(str.strip, read_text(path).splitlines())):
                own = Path(line.replace("\\", "/"))
                guesses = line, find.picture_of(own, own.name), find.picture_of(own, own.stem)
                if name := min(filter(find, guesses), key=lambda n: len(find(n)), default=""):
                    yield Statement(path.name, name, "", set="test")
        images = find.listing
        for entry, name in enumerate(images.names(range(images.source_count), short=True)):
            if self._test_places and self._is_named(Path(name).parent):
                yield Statement("test", os.path.abspath(images.names([entry])[0]), "", set="test")

    @cached_property
    def _test_places(self) -> list[str]:
        """Not those that are also for training, as in a YAML file that was written in haste."""

        def places(settings: dict[str, Any], side: str) -> list[str]:
            found = [own for key, own in settings.items() if str(key).lower() == side and own]
            return [str(p) for own in found for p in (own if isinstance(own, list) else [own])]

        return [
            place.replace("\\", "/")
            for _, _, settings in self._lists
            for place in places(settings, "test")
            if place not in places(settings, "train")
        ]

    def _is_named(self, folder: Path) -> bool:
        """A place may start on another machine, and names the pictures' folder, not the labels'."""

        def bare(path: Path) -> list[str]:
            return [name for name in path.parts if name not in ("..", "images", "labels")]

        own = bare(folder)
        return any(
            place[-count:] == own[:count] or own[-len(place) :] == place
            for place in map(bare, map(Path, self._test_places))
            for count in range(1, len(place) + 1)
        )


def _read(files: Sequence[Path]) -> list[ClassNameList]:
    found = []
    for path in (path for path in files if NAME_LIST.fullmatch(path.name) and path.is_file()):
        with understanding(path):
            text, settings = read_text(path), {}
            lines: Any = [line for line in text.strip().splitlines() if line[:1] != "#"]
            if path.suffix.lower() in (".yaml", ".yml"):
                if not re.search(r"(?m)^\W{0,3}names\W?\s*:", text):
                    continue
                lines = (settings := read_yaml(path))["names"]
            elif PICTURE_NAME.search(text):  # a table of labels
                continue
            pairs = lines.items() if isinstance(lines, dict) else enumerate(lines)
            names = dict[Shade, str]()
            for number, line in pairs:
                if coloured := COLOUR.fullmatch(line := str(line).strip()):
                    line, colour = coloured.groups()
                    names |= {tuple(map(int, colour.split(","))): line} if colour else {}
                names[int(number)] = line
            found += [ClassNameList(path, names, settings)] * bool(names)
    return found
