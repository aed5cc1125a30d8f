"""From files of arrays and tables to stacks of images, each with its labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from selftaught.core.errors import UserError, short_list
from selftaught.io.images import idx, pixel_table
from selftaught.io.images.array_pairing import (
    LABEL_WORDS,
    TEST_WORDS,
    TRAINING_WORDS,
    names_a_test_set,
    pair_up,
    subject,
    words,
)
from selftaught.io.images.npy import read_npy, read_npz
from selftaught.io.images.stack import Stack, StoredArray


def is_table(name: str) -> bool:
    """Return whether a file's name is that of a CSV or TSV table."""
    return bool(pixel_table.NAME.fullmatch(name))


def holds_arrays(name: str) -> bool:
    """Return whether a file's name is that of a table, or an IDX, .npy or .npz file."""
    return is_table(name) or bool(_array_name(name))


def partners(path: Path) -> list[Path]:
    """Return the files of labels that lie beside a file of images, and are named like it."""
    name = _array_name(path.name)
    found = []
    for file in sorted(path.parent.iterdir()):
        other = _array_name(file.name)
        if not (name and other and other != name and subject(other) == subject(name)):
            continue
        names_labels = LABEL_WORDS & {*words(name), *words(other)}
        if file.is_file() and (file.suffix.lower() != ".npz" or names_labels):
            found.append(file)
    return found


def read_stacks(
    files: Sequence[Path], with_labels: bool, root: Path | None = None
) -> tuple[list[Stack], list[Path]]:
    """Return the files' stacks, training ones first, and the tables that hold no pixels."""
    pairable: dict[Path, dict[str, StoredArray]] = defaultdict(dict)
    found: list[tuple[Path, Stack]] = []
    not_pixels: dict[Path, UserError] = {}
    for path in files:
        name = _array_name(path.name)
        if not name:
            try:
                found.append((path, pixel_table.read_table(path)))
            except pixel_table.NotPixels as error:
                not_pixels[path] = error
            continue
        arrays = _arrays(path, name)
        # Archives leave a file both packed and unpacked, or inside a folder of its own name.
        folder = path.parent.parent if _array_name(path.parent.name) else path.parent
        location = folder if list(arrays) == [name] else path
        together = pairable[location]
        for key, array in arrays.items():
            together.setdefault(key, array)
    if not_pixels and len(not_pixels) == len(files):
        raise not_pixels[files[0]]
    if with_labels:
        _check_one_data_set(files)
    for location, arrays in pairable.items():
        found += [(location, stack) for stack in pair_up(arrays, with_labels)]

    stacks = [
        replace(stack, is_test=True) if root and _is_under_test(location, root) else stack
        for location, stack in found
    ]
    if all(stack.is_test for stack in stacks):  # a test set on its own is simply the data
        stacks = [replace(stack, is_test=False) for stack in stacks]
    return sorted(stacks, key=lambda stack: stack.is_test), list(not_pixels)


def _array_name(name: str) -> str | None:
    """Return the name of an IDX, .npy or .npz file without its suffixes, or None for any other."""
    if match := idx.NAME.fullmatch(name):
        return match[1]
    return name[:-4] if name.lower().endswith((".npy", ".npz")) else None


def _arrays(path: Path, name: str) -> dict[str, StoredArray]:
    if path.suffix.lower() != ".npz":
        read = read_npy if path.suffix.lower() == ".npy" else idx.read_idx
        return {name: read(path)}
    arrays = read_npz(path)
    return {name: arrays.popitem()[1]} if len(arrays) == 1 else arrays  # as KMNIST's come


def _is_under_test(location: Path, root: Path) -> bool:
    return location.is_relative_to(root) and names_a_test_set(str(location.relative_to(root)))


def _check_one_data_set(files: Sequence[Path]) -> None:
    """EMNIST comes as six data sets in one folder, in which label 1 means different things."""
    names = [_array_name(path.name) or "" for path in files if path.suffix.lower() != ".npy"]
    sets = {subject(name) - TEST_WORDS - TRAINING_WORDS for name in names if "labels" in name}
    if len(sets) > 1:
        raise UserError(
            f"{files[0].parent}: holds several data sets "
            f"({short_list(sorted('-'.join(sorted(words)) for words in sets))}). "
            "Put the one you want in a folder of its own."
        )
