"""Telling segmentation masks from pictures, so that they are never trained or tested on."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from selftaught.io.class_names import class_name
from selftaught.io.images.array_pairing import words
from selftaught.io.images.folder_layout import may_be_a_class
from selftaught.io.images.folders import PathParts
from selftaught.io.images.picture_files import Unreadable, read_picture

WORD = (
    r"(?:masks?|seg|segm|segmentations?|gt|ground[-_ ]?truths?|labels?|lbl|anno|annotations?"
    r"|trimaps?)"
)
AFTER = re.compile(rf"(.+?)(?:\.(?:jpe?g|png|bmp|tiff?))?([-_. ](?:{WORD}|m)|mask)([-_]?\d+)?")
BEFORE = re.compile(rf"({WORD}[-_. ]|mask)(.+)")
FOLDER = re.compile(rf"(?:.*[-_ ])?{WORD}|segmentation\w+")
EVERYDAY = re.compile(r"labels?|annotations?")  # these name things in the world too
TECHNICAL = re.compile(rf"{WORD}|ground|truth|pixel|semantic|instance|class|binary|colou?r|\d+")
LOOKED_AT = 5  # files of each kind of name
FLAT = 0.9  # the least evenness of a mask


class Mask(NamedTuple):
    path: PathParts
    picture: PathParts
    has_own_folder: bool


def find_masks(root: Path, files: Sequence[PathParts], classes: Collection[str] = ()) -> list[Mask]:
    """A mask is named after its picture, with another word, folder or extension. It is also flat:
    people do call real pictures `no_mask/1.jpg`. The name of one of the `classes` marks no mask."""
    marked = {folders: _mark(folders, classes) for folders in {parts[:-1] for parts in files}}
    homes: dict[str, list[PathParts]] = defaultdict(list)
    for parts in (parts for parts in files if not marked[parts[:-1]]):
        homes[stem_of(parts[-1])].append(parts)

    unclear = set[str]()  # kinds whose files are named after pictures in several folders
    by_kind: dict[str, list[Mask]] = defaultdict(list)
    for parts in files:
        stem, folders = stem_of(parts[-1]), parts[:-1]
        bare, word = without_mask_word(stem)
        if word and bare in homes:
            kind, twins = word, homes[bare]
        elif marked[folders]:
            kind, twins = marked[folders], homes.get(stem, [])
        else:
            is_png = parts[-1].lower().endswith(".png")
            kind, twins = (
                ".png",
                [t for t in homes[stem] if is_png and t[:-1] == folders and t != parts],
            )
        if own := [name for name in folders if class_name(name) in classes]:
            twins = [
                t for t in twins if own[0] in t or not any(class_name(n) in classes for n in t)
            ]
        if twins:
            by_kind[kind].append(Mask(parts, nearest_picture(parts, twins), bool(marked[folders])))
            if sum(len(t) == len(parts) and t[:-2] == parts[:-2] for t in twins) > 1:
                unclear.add(kind)
    return [
        mask
        for kind, masks in by_kind.items()
        if _are_flatter(root, masks) and not _is_a_class(root, kind, masks, kind in unclear)
        for mask in masks
    ]


def _is_a_class(root: Path, kind: str, masks: Sequence[Mask], has_several_twins: bool) -> bool:
    """Scans and drawings are flat too, and each class may be numbered from 000. So a folder that
    stands beside a class needs more than its name to be masks."""
    path, picture, _ = masks[0]
    place = path.index(kind) if kind in path[:-1] else len(picture)
    if place >= len(picture) - 1 or not may_be_a_class(picture[place]):
        return False
    if not set(path[place + 1 : -1]).isdisjoint(picture):  # it repeats the pictures' folders
        return False
    *others, last = words(kind)
    if not set(others).isdisjoint(words(" ".join(picture[place:-1]))):  # cat_masks beside cat
        return False
    is_everyday = bool(EVERYDAY.fullmatch(last))
    if is_everyday and any(may_be_a_class(w) and not TECHNICAL.fullmatch(w) for w in others):
        return True
    return (is_everyday or has_several_twins) and are_flat(
        [root.joinpath(*m.picture) for m in masks]
    )


def stem_of(name: str) -> str:
    return os.path.splitext(name)[0].lower()


def without_mask_word(stem: str) -> tuple[str, str]:
    """`part7_mask` gives part7 and _mask."""
    if match := AFTER.fullmatch(stem):
        return match[1], match[2]
    return (match[2], match[1]) if (match := BEFORE.fullmatch(stem)) else (stem, "")


def nearest_picture(mask: PathParts, twins: Sequence[PathParts]) -> PathParts:
    """The picture that shares most of its folders. MVTec AD numbers each class from 000."""
    return max(twins, key=lambda to_onnx: (Counter(to_onnx[:-1]) & Counter(mask[:-1])).total())


def _mark(folders: PathParts, classes: Collection[str]) -> str:
    others = (name for name in folders if class_name(name) not in classes)
    return next((name for name in others if FOLDER.fullmatch(name.lower())), "")


def are_flat(paths: Sequence[Path]) -> bool:
    """Whether they could be masks."""
    return bool(np.median(list(map(_evenness, paths[:: 1 + len(paths) // LOOKED_AT]))) > FLAT)


def _are_flatter(root: Path, masks: Sequence[Mask]) -> bool:
    """Whether they are mostly even areas, and more so than their pictures."""
    some = masks[:: 1 + len(masks) // LOOKED_AT]
    sides = [mask.path for mask in some], [mask.picture for mask in some]
    own, pictures = (np.median([_evenness(root.joinpath(*p)) for p in side]) for side in sides)
    return bool(own > FLAT and own > pictures - 0.02)


def _evenness(path: Path) -> float:
    """The share of pixels that are close to one of a few levels."""
    with suppress(Unreadable):
        grey = read_picture(path, page=1).bytes()[..., :3].sum(axis=2, dtype=np.int32)
        step = 1 + max(grey.shape) // 256
        counts = np.sort(np.bincount(grey[::step, ::step].ravel()))[::-1]
        extreme = np.mean((grey <= 0.05 * grey.max()) | (grey >= 0.95 * grey.max()))  # as a JPEG
        return max(float(counts[:12].sum() / counts.sum()), float(extreme))
    return 0.0
