"""From a path, whatever it holds, to a list of pictures and stacks."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from selftaught.core.errors import UserError, listing, warn
from selftaught.images.pictures import SUFFIXES
from selftaught.readers import idx, table
from selftaught.readers.folders import labeled_pictures, walk
from selftaught.readers.npy import read_npy, read_npz
from selftaught.readers.pairing import (
    TEST_WORDS,
    TRAINING_WORDS,
    names_a_test_set,
    pair_up,
    subject,
)
from selftaught.readers.stack import Entry, Picture, Stack, StoredArray

# Read as pictures, so that each is reported as unreadable and none goes missing in silence.
OTHER_PICTURES = {".gif", ".heic", ".heif", ".avif", ".jxl", ".pgm", ".ppm", ".dng", ".dcm"}
FORMATS = "PNG, JPEG, BMP, TIFF or WebP pictures, or IDX, CSV, .npy or .npz files"


def open_source(path: Path, *, with_labels: bool, leave_out: Path | None = None) -> list[Entry]:
    """List the images at `path`, without decoding them. `leave_out` is a folder to pass over."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder. Check the path.")
    entries: Sequence[Entry]
    if path.is_dir():
        entries = _folder(path, with_labels, leave_out)
    elif _holds_arrays(path.name):
        entries = _stacks([path, *_partners(path)] if with_labels else [path], with_labels)
    else:
        entries = [Picture(str(path))]
    entries = [entry for entry in entries if isinstance(entry, Picture) or len(entry)]
    if not entries:
        raise UserError(f"{path}: holds no images. Give {FORMATS}.")
    return entries


def _holds_arrays(name: str) -> bool:
    return bool(name.lower().endswith(".npz") or table.NAME.fullmatch(name) or _array_name(name))


def _array_name(name: str) -> str | None:
    """The name of the one array in an IDX or .npy file."""
    if match := idx.NAME.fullmatch(name):
        return match[1]
    return name[:-4] if name.lower().endswith(".npy") else None


def _partners(path: Path) -> list[Path]:
    """The labels that lie beside a file of images."""
    name = _array_name(path.name)
    siblings = {file: _array_name(file.name) for file in sorted(path.parent.iterdir())}
    return [
        file
        for file, other in siblings.items()
        if name and other and other != name and subject(other) == subject(name) and file.is_file()
    ]


def _folder(folder: Path, with_labels: bool, leave_out: Path | None) -> Sequence[Entry]:
    files, suffixes = walk(folder, leave_out), SUFFIXES | OTHER_PICTURES
    pictures = [parts for parts in files if os.path.splitext(parts[-1])[1].lower() in suffixes]
    arrays = [folder.joinpath(*parts) for parts in files if _holds_arrays(parts[-1])]
    if leave_out:
        arrays = [path for path in arrays if path.resolve() != leave_out.resolve()]
    if pictures:
        # Beside pictures, a table is a list of their names rather than more pixels.
        passed_over = [path for path in arrays if with_labels or table.NAME.fullmatch(path.name)]
        arrays = [path for path in arrays if path not in passed_over]
        if passed_over:
            warn(f"{listing(passed_over, 3)}: not read, since {folder} holds pictures.")
    if pictures and with_labels:
        return labeled_pictures(folder, pictures)
    unlabeled = [Picture(os.path.join(folder, *parts)) for parts in pictures]
    return [*unlabeled, *_stacks(arrays, with_labels, folder)]


def _stacks(files: Sequence[Path], with_labels: bool, root: Path | None = None) -> list[Stack]:
    groups: dict[Path, dict[str, StoredArray]] = defaultdict(dict)  # arrays that may form pairs
    found: list[tuple[Path, Stack]] = []
    for path in files:
        if name := _array_name(path.name):
            # Archives leave a file both packed and unpacked, or inside a folder of its own name.
            folder = path.parent.parent if _array_name(path.parent.name) else path.parent
            read = read_npy if path.suffix.lower() == ".npy" else idx.read_idx
            groups[folder].setdefault(name, read(path))
        elif path.suffix.lower() == ".npz":
            groups[path] = read_npz(path)
        else:
            found.append((path, table.read_table(path)))
    if with_labels:
        _check_one_data_set(files)
    for place, arrays in groups.items():
        found += [(place, stack) for stack in pair_up(arrays, with_labels)]

    stacks = [
        replace(stack, is_test=True) if root and _is_under_test(place, root) else stack
        for place, stack in found
    ]
    if all(stack.is_test for stack in stacks):  # a test set on its own is simply the data
        return [replace(stack, is_test=False) for stack in stacks]
    return sorted(stacks, key=lambda stack: stack.is_test)


def _is_under_test(place: Path, root: Path) -> bool:
    return place.is_relative_to(root) and names_a_test_set(str(place.relative_to(root)))


def _check_one_data_set(files: Sequence[Path]) -> None:
    """EMNIST comes as six data sets in one folder, in which label 1 means different things."""
    names = [match[1] for path in files if (match := idx.NAME.fullmatch(path.name))]
    sets = {subject(name) - TEST_WORDS - TRAINING_WORDS for name in names if "label" in name}
    if len(sets) > 1:
        raise UserError(
            f"{files[0].parent}: holds several data sets "
            f"({listing(sorted('-'.join(sorted(words)) for words in sets))}). "
            "Put the one you want in a folder of its own."
        )
