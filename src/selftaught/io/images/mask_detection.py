"""Telling segmentation masks from pictures, so that they are never trained or tested on."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from selftaught.io.class_names import class_name
from selftaught.io.images.array_pairing import words
from selftaught.io.images.folder_layout import may_be_a_class
from selftaught.io.images.folders import PathParts
from selftaught.io.images.picture_files import Unreadable, read_picture
from selftaught.io.path_parts import sharing_most_folders

MASK_WORD = (
    r"(?:masks?|seg|segm|segmentations?|gt|ground[-_ ]?truths?|labels?|lbl|anno|annotations?"
    r"|trimaps?)"
)
WORD_AFTER = re.compile(
    rf"(.+?)(?:\.(?:jpe?g|png|bmp|tiff?))?([-_. ](?:(?:cp_)?{MASK_WORD}|m)|mask)([-_]?\d+)?"
)
WORD_BEFORE = re.compile(rf"({MASK_WORD}[-_. ]|mask)(.+)")
MASK_FOLDER = re.compile(rf"(?:.*[-_ ])?{MASK_WORD}|segmentation\w+")
EVERYDAY_WORD = re.compile(r"labels?|annotations?")  # these name objects in the world too
TECHNICAL_WORD = re.compile(
    rf"{MASK_WORD}|ground|truth|pixel|semantic|instance|class|binary|colou?r|\d+"
)
SAMPLE_FILES = 5  # files of each kind of name
MIN_FLATNESS = 0.9  # of a mask
CELLPOSE = "_cp_masks"  # no picture is called so, and its hundreds of numbers need not be flat


class Mask(NamedTuple):
    """A mask's file and its picture's, both below the source's root."""

    path: PathParts
    picture: PathParts
    has_own_folder: bool


def find_masks(root: Path, files: Sequence[PathParts], classes: Collection[str] = ()) -> list[Mask]:
    """Return those of the picture `files` below `root` that are masks, each with its picture.

    A mask is named after its picture, with another word, folder or extension: that is its *kind*.
    It is also flat, since people do call real pictures `no_mask/1.jpg`. The name of one of the
    `classes` marks no mask.
    """
    all_folders = {parts[:-1] for parts in files}
    mask_folder = {folders: _mask_folder(folders, classes) for folders in all_folders}
    by_stem: dict[str, list[PathParts]] = defaultdict(list)
    for parts in files:
        if not mask_folder[parts[:-1]]:
            by_stem[stem_of(parts[-1])].append(parts)

    ambiguous = set[str]()  # kinds whose files are named after pictures in several folders
    by_kind: dict[str, list[Mask]] = defaultdict(list)
    for parts in files:
        folders = parts[:-1]
        kind, pictures = _pictures_named_alike(parts, mask_folder[folders], by_stem)
        pictures = _not_of_another_class(pictures, folders, classes)
        if not pictures:
            continue
        picture = sharing_most_folders(folders, {path: path[:-1] for path in pictures})[0]
        by_kind[kind].append(Mask(parts, picture, bool(mask_folder[folders])))
        if sum(len(path) == len(parts) and path[:-2] == parts[:-2] for path in pictures) > 1:
            ambiguous.add(kind)

    found = []
    for kind, masks in by_kind.items():
        if kind == CELLPOSE or (
            _are_flatter(root, masks) and not _is_a_class(root, kind, masks, kind in ambiguous)
        ):
            found += masks
    return found


def cellpose_masks(files: Sequence[PathParts]) -> list[Mask]:
    """Return those of the picture `files` that Cellpose has written beside their pictures."""
    masks = [parts for parts in files if stem_of(parts[-1]).endswith(CELLPOSE)]
    by_stem = {(*parts[:-1], stem_of(parts[-1]) + CELLPOSE): parts for parts in files if masks}
    pairs = ((parts, by_stem.get((*parts[:-1], stem_of(parts[-1])))) for parts in masks)
    return [Mask(parts, picture, False) for parts, picture in pairs if picture]


def _pictures_named_alike(
    file: PathParts, mask_folder: str, by_stem: Mapping[str, list[PathParts]]
) -> tuple[str, list[PathParts]]:
    """Return the kind of mask that a file could be, and the pictures that it would belong to."""
    stem = stem_of(file[-1])
    bare_stem, word = without_mask_word(stem)
    if word and bare_stem in by_stem:
        return word, by_stem[bare_stem]
    if mask_folder:
        return mask_folder, by_stem.get(stem, [])
    if not file[-1].lower().endswith(".png"):
        return "", []
    return ".png", [path for path in by_stem[stem] if path[:-1] == file[:-1] and path != file]


def _not_of_another_class(
    pictures: list[PathParts], folders: PathParts, classes: Collection[str]
) -> list[PathParts]:
    """Return the pictures that are in the same class's folder as a mask, or in no class's."""

    def classes_in(path: PathParts) -> list[str]:
        return [name for name in path if class_name(name) in classes]

    own = classes_in(folders)
    if not own:
        return pictures
    return [path for path in pictures if own[0] in path or not classes_in(path)]


def _is_a_class(root: Path, kind: str, masks: Sequence[Mask], is_ambiguous: bool) -> bool:
    """Return whether these supposed masks are really a class of pictures.

    Scans and drawings are flat too, and each class may be numbered from 000. So a folder that
    stands beside a class needs more than its name to be masks.
    """
    path, picture, _ = masks[0]
    depth = path.index(kind) if kind in path[:-1] else len(picture)
    if depth >= len(picture) - 1 or not may_be_a_class(picture[depth]):
        return False
    if not set(path[depth + 1 : -1]).isdisjoint(picture):  # it repeats the pictures' folders
        return False
    *others, last = words(kind)
    if not set(others).isdisjoint(words(" ".join(picture[depth:-1]))):  # cat_masks beside cat
        return False
    is_everyday = bool(EVERYDAY_WORD.fullmatch(last))
    if is_everyday and any(
        may_be_a_class(word) and not TECHNICAL_WORD.fullmatch(word) for word in others
    ):
        return True
    pictures = [root.joinpath(*mask.picture) for mask in masks]
    return (is_everyday or is_ambiguous) and are_flat(pictures)


def stem_of(name: str) -> str:
    """Return a file's name in lower case, without its extension."""
    return os.path.splitext(name)[0].lower()


def without_mask_word(stem: str) -> tuple[str, str]:
    """Split a stem into the picture's stem and the mask's word: `part7` and `_mask`, or ""."""
    if match := WORD_AFTER.fullmatch(stem):
        return match[1], match[2]
    if match := WORD_BEFORE.fullmatch(stem):
        return match[2], match[1]
    return stem, ""


def _mask_folder(folders: PathParts, classes: Collection[str]) -> str:
    """Return the first of the folders that is named like one of masks, or ""."""
    others = (name for name in folders if class_name(name) not in classes)
    return next((name for name in others if MASK_FOLDER.fullmatch(name.lower())), "")


def are_flat(paths: Sequence[Path]) -> bool:
    """Return whether these pictures are mostly even areas, as masks are."""
    sample = paths[:: 1 + len(paths) // SAMPLE_FILES]
    return bool(np.median([_flatness(path) for path in sample]) > MIN_FLATNESS)


def _are_flatter(root: Path, masks: Sequence[Mask]) -> bool:
    """Return whether the masks are mostly even areas, and about as much so as their pictures."""
    sample = masks[:: 1 + len(masks) // SAMPLE_FILES]
    of_masks = np.median([_flatness(root.joinpath(*mask.path)) for mask in sample])
    of_pictures = np.median([_flatness(root.joinpath(*mask.picture)) for mask in sample])
    return bool(of_masks > MIN_FLATNESS and of_masks > of_pictures - 0.02)


def _flatness(path: Path) -> float:
    """Return the share of pixels that are close to one of a few levels."""
    with suppress(Unreadable):
        grey = read_picture(path, page=1).bytes()[..., :3].sum(axis=2, dtype=np.int32)
        step = 1 + max(grey.shape) // 256
        counts = np.sort(np.bincount(grey[::step, ::step].ravel()))[::-1]
        extreme = np.mean((grey <= 0.05 * grey.max()) | (grey >= 0.95 * grey.max()))  # as a JPEG
        return max(float(counts[:12].sum() / counts.sum()), float(extreme))
    return 0.0
