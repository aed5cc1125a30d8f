"""A folder with a file of labels for each picture: Pascal VOC, LabelMe, YOLO, or masks."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from selftaught.core.errors import UserError, short_list
from selftaught.core.progress import reported
from selftaught.io.annotations import cvat_voc_labelme as annotators
from selftaught.io.annotations import masks, yolo
from selftaught.io.annotations.companion_files import NAME_LIST, Companions
from selftaught.io.annotations.image_finder import ImageFinder
from selftaught.io.annotations.statements import FORMATS, Statement, understanding
from selftaught.io.csv_table import read_text
from selftaught.io.images.array_pairing import TEST_WORDS, TRAINING_WORDS
from selftaught.io.images.folder_layout import may_be_a_class
from selftaught.io.images.folders import walk
from selftaught.io.images.listing import NO_LABEL
from selftaught.io.images.mask_detection import FOLDER, are_flat, without_mask_word
from selftaught.io.images.source import PICTURES

YOLO_LINE = re.compile(r"\s*\d[\d.]*([ \t]+[-+\d.e]+){4}")
BY_CLASS = re.compile(r"SegmentationClass(PNG)?")  # beside those by object, and previews


def read_folder(given: Path, find: ImageFinder) -> list[Statement]:
    """`given` is the folder, or its list of names."""
    folder = Path(os.path.abspath(given if given.is_dir() else given.parent))
    files = [folder.joinpath(*parts) for parts in walk(folder)]
    companions = Companions(folder, files, Path(os.path.abspath(given)))
    by_suffix = defaultdict[str, list[Path]](list)
    for file in files:
        by_suffix["picture" if file.suffix.lower() in PICTURES else file.suffix.lower()] += [file]
    found = (
        [(file, _xml(file, find)) for file in _each(by_suffix[".xml"])]
        or _labelme(by_suffix[".json"], find)
        or _yolo(by_suffix[".txt"], find, companions)
        or _masks(by_suffix["picture"], find, companions)
    )
    if not found and (tables := by_suffix[".csv"] + by_suffix[".json"] + by_suffix[".jsonl"]):
        raise UserError(
            f"{given}: is a folder. Name the files of labels in it: {short_list(tables, 3)}"
        )
    if not found:
        raise UserError(f"{given}: holds no labels. Give {FORMATS}.")
    tested, is_for_testing = list(companions.test_set(find)), cache(companions.is_for_testing)
    names, statements = {statement.file for statement in tested}, list[Statement]()
    for file, said in found:
        is_a_side = file.stem.lower() in TEST_WORDS and len(found) > 1 and not find(file.stem)
        is_test = is_a_side or is_for_testing(file.parent)
        statements += (s._replace(set="test") if is_test or s.file in names else s for s in said)
    return statements + tested


FileStatements = list[tuple[Path, list[Statement]]]


def _each(files: Sequence[Path]) -> Iterator[Path]:
    return reported("files of labels", files, len(files), 1)


def _xml(file: Path, find: ImageFinder) -> list[Statement]:
    with understanding(file):
        return annotators.xml(file, find)


def _labelme(files: Sequence[Path], find: ImageFinder) -> FileStatements:
    if not any('"shapes"' in read_text(file) for file in files):
        return []
    found = []
    for file in _each(files):
        if '"shapes"' in (text := read_text(file)) or find(file.stem):
            with understanding(file):
                found.append((file, list(annotators.labelme(file, json.loads(text), find))))
    return found


def _yolo(files: Sequence[Path], find: ImageFinder, companions: Companions) -> FileStatements:
    lines = {}
    for file in _each(files):
        is_list = NAME_LIST.fullmatch(file.name) or file.stem.lower() in TEST_WORDS | TRAINING_WORDS
        if file.name.lower().startswith("readme"):
            continue
        if YOLO_LINE.match(text := read_text(file)) or (not is_list and find(file.stem)):
            with understanding(file):
                lines[file] = yolo.lines_of(text)

    @cache
    def seem_poses() -> bool:
        with understanding(companions.given):
            return yolo.are_poses([line for own in lines.values() for line in own])

    found, names_for = [], cache(companions.names_for)
    for file, own in lines.items():
        _, names, settings = names_for(file.parent) or (None, {}, {})
        has_poses = bool(settings["kpt_shape"]) if "kpt_shape" in settings else seem_poses()
        classes = {number: name for number, name in names.items() if isinstance(number, int)}
        where, name = str(file.relative_to(companions.folder)), find.picture_of(file, file.stem)
        with understanding(file):
            found.append((file, list(yolo.statements(where, name, own, classes, has_poses))))
    return found


def _masks(pictures: Sequence[Path], find: ImageFinder, companions: Companions) -> FileStatements:
    """Without names for its values, a mask's class is its picture's or, if that is in no class's
    folder, its own folder's name."""
    if not (files := _likely_masks(pictures, find, companions.folder)):
        return []
    names = {}
    for file in files:
        bare = file.stem if find(file.stem) else without_mask_word(file.stem.lower())[0]
        names[file] = find.picture_of(file, bare)

    found, unnamed = list[tuple[Path, list[Statement]]](), []
    shades, only = dict[masks.Shade, str](), ""
    if classes := companions.names_for(files[0].parent):
        with understanding(classes.path):
            shades = dict(masks.by_shade(classes.names, files))
        only = min(named) if len(named := masks.classes_in(classes.names)) == 1 else ""
    for file in _each(files):
        name, own = names[file], file.parent.name
        is_named = may_be_a_class(own) and not FOLDER.fullmatch(own.lower())
        has_class = any(find.listing.labels[find(name)] != NO_LABEL)
        label = own if is_named and not has_class else ""
        # The name of the only folder may be anything.
        unnamed += [file] * (not has_class and (not label or file.parent == companions.folder))
        with understanding(file):
            marks = (
                masks.named_marks(file, name, shades)
                if shades
                else masks.plain_marks(file, name, only or label)
            )
            found.append((file, list(marks)))
    if not classes:
        with understanding(companions.given):
            masks.require_one_value(unnamed)
    return found


def _likely_masks(pictures: Sequence[Path], find: ImageFinder, folder: Path) -> list[Path]:
    """An export may also hold copies of the pictures."""
    own = set(map(os.path.realpath, find.listing.names(find.listing.starts[:-1])))
    files = [file for file in pictures if os.path.realpath(file) not in own]
    homes = {file: file.parent.relative_to(folder).parts for file in files}
    files = (
        [file for file in files if any(map(BY_CLASS.fullmatch, homes[file]))]
        or [file for file in files if any(FOLDER.fullmatch(name.lower()) for name in homes[file])]
        or files
    )
    return files if files and are_flat(files) else []
