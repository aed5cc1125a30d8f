"""A folder with a file of labels for each picture: Pascal VOC, LabelMe, YOLO, clicks, or masks."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from selftaught.core.errors import UserError, short_list
from selftaught.core.progress import with_progress
from selftaught.io.annotations import clicks, cvat_voc_labelme, masks, yolo
from selftaught.io.annotations.companion_files import NAME_LIST, Companions
from selftaught.io.annotations.image_finder import ImageFinder
from selftaught.io.annotations.statements import (
    FORMATS,
    UNNAMED,
    Statement,
    reporting_format_errors,
)
from selftaught.io.csv_table import read_text
from selftaught.io.images.array_pairing import TEST_WORDS, TRAINING_WORDS
from selftaught.io.images.folder_layout import may_be_a_class
from selftaught.io.images.folders import walk
from selftaught.io.images.listing import NO_LABEL
from selftaught.io.images.mask_detection import MASK_FOLDER, are_flat
from selftaught.io.images.source import PICTURES

YOLO_LINE = re.compile(r"\s*\d[\d.]*([ \t]+[-+\d.e]+){4}")
CLASS_MASK_FOLDER = re.compile(r"SegmentationClass(PNG)?")  # beside those by object, and previews


def read_folder(given: Path, find: ImageFinder, outlines: bool = False) -> list[Statement]:
    """Return the statements of a folder of labels. `given` is the folder, or its list of names."""
    folder = Path(os.path.abspath(given if given.is_dir() else given.parent))
    files = [folder.joinpath(*parts) for parts in walk(folder)]
    companions = Companions(folder, files, Path(os.path.abspath(given)))
    by_suffix = defaultdict[str, list[Path]](list)
    for file in files:
        suffix = file.suffix.lower()
        by_suffix["picture" if suffix in PICTURES else suffix].append(file)
    found = (
        [(file, _xml(file, find, outlines)) for file in _with_progress(by_suffix[".xml"])]
        or _labelme(by_suffix[".json"], find, outlines)
        or _yolo(by_suffix[".txt"], find, companions, outlines)
        or _napari(by_suffix[".csv"], find)
        or _masks(by_suffix["picture"], find, companions, outlines)
    )
    tables = by_suffix[".csv"] + by_suffix[".json"] + by_suffix[".jsonl"]
    if not found and tables:
        raise UserError(
            f"{given}: is a folder. Name the files of labels in it: {short_list(tables, 3)}"
        )
    if not found:
        raise UserError(f"{given}: holds no labels. Give {FORMATS}.")
    tested = list(companions.test_set(find))
    test_names = {statement.file for statement in tested}
    is_for_testing = cache(companions.is_for_testing)
    statements = []
    for file, own_statements in found:
        is_a_side = file.stem.lower() in TEST_WORDS and len(found) > 1 and not find(file.stem)
        is_test = is_a_side or is_for_testing(file.parent)
        for statement in own_statements:
            if is_test or statement.file in test_names:
                statements.append(statement._replace(set="test"))
            else:
                statements.append(statement)
    return statements + tested


FileStatements = list[tuple[Path, list[Statement]]]


def _with_progress(files: Sequence[Path]) -> Iterator[Path]:
    return with_progress("files of labels", files, len(files), 1)


def _xml(file: Path, find: ImageFinder, outlines: bool) -> list[Statement]:
    with reporting_format_errors(file):
        return cvat_voc_labelme.xml(file, find, outlines)


def _labelme(files: Sequence[Path], find: ImageFinder, outlines: bool) -> FileStatements:
    if not any('"shapes"' in read_text(file) for file in files):
        return []
    found = []
    for file in _with_progress(files):
        text = read_text(file)
        if '"shapes"' in text or find(file.stem):
            with reporting_format_errors(file):
                statements = cvat_voc_labelme.labelme(file, json.loads(text), find, outlines)
                found.append((file, list(statements)))
    return found


def _napari(files: Sequence[Path], find: ImageFinder) -> FileStatements:
    found = []
    for file in _with_progress(files):
        if clicks.is_napari(text := read_text(file)):
            with reporting_format_errors(file):
                found.append((file, list(clicks.napari_points(file, text, find))))
    return found


def _yolo(
    files: Sequence[Path], find: ImageFinder, companions: Companions, outlines: bool
) -> FileStatements:
    lines = {}
    for file in _with_progress(files):
        is_list = NAME_LIST.fullmatch(file.name) or file.stem.lower() in TEST_WORDS | TRAINING_WORDS
        if file.name.lower().startswith("readme"):
            continue
        text = read_text(file)
        if YOLO_LINE.match(text) or (not is_list and find(file.stem)):
            with reporting_format_errors(file):
                lines[file] = yolo.lines_of(text)

    @cache
    def seem_poses() -> bool:
        with reporting_format_errors(companions.given):
            return yolo.are_poses([line for own in lines.values() for line in own])

    found = []
    names_for = cache(companions.names_for)
    for file, own in lines.items():
        _, names, settings = names_for(file.parent) or (None, {}, {})
        has_poses = bool(settings["kpt_shape"]) if "kpt_shape" in settings else seem_poses()
        classes = {number: name for number, name in names.items() if isinstance(number, int)}
        where = str(file.relative_to(companions.folder))
        name = find.picture_of(file, file.stem)
        with reporting_format_errors(file):
            statements = yolo.statements(where, name, own, classes, has_poses, outlines)
            found.append((file, list(statements)))
    return found


def _masks(
    pictures: Sequence[Path], find: ImageFinder, companions: Companions, outlines: bool
) -> FileStatements:
    """Return the marks of the masks among the pictures.

    Without names for its values, a mask's class is its picture's or, if that is in no class's
    folder, its own folder's name.
    """
    files = _likely_masks(pictures, find, companions.folder)
    if not files:
        return []
    value_names = dict[masks.MaskValue, str]()
    with reporting_format_errors(companions.given):
        are_numbered = masks.are_numbered(files)
    only_class = ""
    if name_list := companions.names_for(files[0].parent):
        classes = masks.classes_in(name_list.names)
        are_numbered &= len(classes) == 1
        if not are_numbered:
            with reporting_format_errors(name_list.path):
                value_names = dict(masks.names_by_value(name_list.names, files))
        if len(classes) == 1:
            (only_class,) = classes
    elif outlines and not are_numbered:
        with reporting_format_errors(companions.given):
            value_names = masks.values_as_names(files)

    found: FileStatements = []
    unnamed = []
    for file in _with_progress(files):
        picture = find.picture_of_mask(file)
        folder = file.parent.name
        is_class_folder = may_be_a_class(folder) and not MASK_FOLDER.fullmatch(folder.lower())
        is_class_folder &= not (outlines and "mask" in folder.lower())  # such as masks_test
        has_class = any(find.listing.labels[find(picture)] != NO_LABEL)
        label = folder if is_class_folder and not has_class else ""
        # The name of the only folder may be anything.
        if not has_class and (not label or file.parent == companions.folder):
            unnamed.append(file)
        with reporting_format_errors(file):
            if outlines:
                name = only_class or label or ("" if has_class else UNNAMED)
                marks = masks.outlines(file, picture, name, value_names, are_numbered)
            elif value_names:
                marks = list(masks.named_marks(file, picture, value_names))
            elif are_numbered:
                fallback = "" if has_class else UNNAMED
                marks = masks.numbered_marks(file, picture, only_class or label or fallback)
            else:
                marks = masks.plain_marks(file, picture, only_class or label)
        found.append((file, marks))
    if not (name_list or are_numbered or outlines):
        with reporting_format_errors(companions.given):
            masks.require_one_value(unnamed)
    return found


def _likely_masks(pictures: Sequence[Path], find: ImageFinder, folder: Path) -> list[Path]:
    """Return the masks among an export's pictures, which may also include copies of the images."""
    images = set(map(os.path.realpath, find.listing.names(find.listing.starts[:-1])))
    files = [file for file in pictures if os.path.realpath(file) not in images]
    folders = {file: file.parent.relative_to(folder).parts for file in files}
    files = (
        [file for file in files if any(map(CLASS_MASK_FOLDER.fullmatch, folders[file]))]
        or [
            file
            for file in files
            if any(MASK_FOLDER.fullmatch(name.lower()) for name in folders[file])
        ]
        or files
    )
    return files if files and (are_flat(files) or masks.are_numbered(files)) else []
