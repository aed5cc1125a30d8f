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
from selftaught.io.annotations.masks import MaskValue
from selftaught.io.annotations.statements import Statement, reporting_format_errors
from selftaught.io.csv_table import read_text
from selftaught.io.images.array_pairing import TEST_WORDS, names_a_test_set

NAME_LIST = re.compile(
    r"(?i).*\.(ya?ml|names|labels)|(_?(predefined_)?classes|labels|labelmap|(class|label)?_?names)\.txt"
)
COLOUR_LINE = re.compile(r"([^:]+):(\d+,\d+,\d+)?:.*:.*")  # a line of CVAT's labelmap.txt


class ClassNameList(NamedTuple):
    """A file that names the classes, by their number or their colour."""

    path: Path
    names: dict[MaskValue, str]
    settings: dict[str, Any]  # of a YAML file


class Companions:
    """The companion files of a folder of labels.

    They lie among the `files` of the folder, or up to two folders above it. `given` is the path
    that the user named: the folder, or its list of names.
    """

    def __init__(self, folder: Path, files: Sequence[Path], given: Path) -> None:
        self.folder = folder
        self.files = files
        self.given = given

    @cached_property
    def _files_above(self) -> list[Path]:
        files = []
        for parent in self.folder.parents[:2]:
            if os.access(parent, os.R_OK):
                files += sorted(parent.glob("*"))
                files += sorted(parent.glob("ImageSets/*/*"))
        return files

    @cached_property
    def _name_lists(self) -> list[ClassNameList]:
        if self.given.is_file():
            return _read_name_lists([self.given])
        if lists := _read_name_lists(self.files):
            return lists
        for parent in self.folder.parents:
            files = [path for path in self._files_above if path.parent == parent]
            if lists := _read_name_lists(files):
                return lists
        return []

    def names_for(self, folder: Path) -> ClassNameList | None:
        """Return a folder's nearest list: labelImg writes one in each, each in its own order."""
        above = [each for each in self._name_lists if folder.is_relative_to(each.path.parent)]
        depth = max((len(each.path.parts) for each in above), default=0)
        nearest = [each for each in above if len(each.path.parts) == depth] or self._name_lists
        if len({tuple(dict.fromkeys(each.names.values())) for each in nearest}) > 1:
            raise UserError(
                f"{short_list((each.path for each in nearest), 3)}: these give the classes "
                "different names. Import the right one in place of the folder, or remove the "
                "others."
            )
        return max(nearest, key=lambda each: len(each.settings), default=None)

    def is_for_testing(self, folder: Path) -> bool:
        """Return whether a folder holds test labels, by its name or a YAML file's `test`."""
        root = next((n.path.parent for n in self._name_lists if n.settings), self.folder)
        if not folder.is_relative_to(root):
            root = self.folder
        relative = folder.relative_to(root)
        names = (re.sub(r"^obj_|_data$", "", name.lower()) for name in relative.parts)
        return bool(TEST_WORDS.intersection(names)) or self._is_listed_for_testing(relative)

    def test_set(self, find: ImageFinder) -> Iterator[Statement]:
        """Yield the test images: those that a list names, or in the YAML file's `test` folder."""
        named = {Path(path).name for path in self._test_paths}
        lists = [p for p in self.files if names_a_test_set(p.stem) and not find(p.stem)]
        lists += [p for p in self._files_above if p.stem.lower() in TEST_WORDS]
        lists += [p for p in (*self.files, *self._files_above) if p.name in named]
        for path in dict.fromkeys(path for path in lists if path.suffix.lower() == ".txt"):
            for line in filter(None, map(str.strip, read_text(path).splitlines())):
                if name := find.picture_of_line(line):
                    yield Statement(path.name, name, "", set="test")
        images = find.listing
        for entry, name in enumerate(images.names(range(images.source_count), short=True)):
            if self._test_paths and self._is_listed_for_testing(Path(name).parent):
                yield Statement("test", os.path.abspath(images.names([entry])[0]), "", set="test")

    @cached_property
    def _test_paths(self) -> list[str]:
        """The YAML files' `test` paths, without those that a hasty one gives for `train` too."""
        paths = []
        for name_list in self._name_lists:
            for_training = _paths_under(name_list.settings, "train")
            for path in _paths_under(name_list.settings, "test"):
                if path not in for_training:
                    paths.append(path.replace("\\", "/"))
        return paths

    def _is_listed_for_testing(self, folder: Path) -> bool:
        """Return whether one of `_test_paths` means this folder.

        Such a path may start on another machine, and names the pictures' folder, not the labels'.
        """

        def telling_parts(path: Path) -> list[str]:
            return [name for name in path.parts if name not in ("..", "images", "labels")]

        own = telling_parts(folder)
        for path in self._test_paths:
            listed = telling_parts(Path(path))
            for count in range(1, len(listed) + 1):
                if listed[-count:] == own[:count] or own[-len(listed) :] == listed:
                    return True
        return False


def _paths_under(settings: dict[str, Any], side: str) -> list[str]:
    """Return the path or paths that a YAML file gives for one side."""
    paths: list[str] = []
    for key, value in settings.items():
        if str(key).lower() == side and value:
            paths += map(str, value if isinstance(value, list) else [value])
    return paths


def _read_name_lists(files: Sequence[Path]) -> list[ClassNameList]:
    """Read those of the files that are lists of class names."""
    found = []
    for path in files:
        if NAME_LIST.fullmatch(path.name) and path.is_file():
            with reporting_format_errors(path):
                name_list = _read_name_list(path)
            if name_list and name_list.names:
                found.append(name_list)
    return found


def _read_name_list(path: Path) -> ClassNameList | None:
    text = read_text(path)
    settings = {}
    lines: Any = [line for line in text.strip().splitlines() if line[:1] != "#"]
    if path.suffix.lower() in (".yaml", ".yml"):
        if not re.search(r"(?m)^\W{0,3}names\W?\s*:", text):
            return None
        settings = read_yaml(path)
        lines = settings["names"]
    elif PICTURE_NAME.search(text):  # a table of labels
        return None

    names = dict[MaskValue, str]()
    for number, line in lines.items() if isinstance(lines, dict) else enumerate(lines):
        name = str(line).strip()
        if coloured := COLOUR_LINE.fullmatch(name):
            name, colour = coloured.groups()
            if colour:
                names[tuple(map(int, colour.split(",")))] = name
        names[int(number)] = name
    return ClassNameList(path, names, settings)
