"""Telling which format a file or folder of labels has, and reading it."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from selftaught.config.params import read_yaml
from selftaught.core.errors import UserError, listing
from selftaught.exchange import annotators, coco, label_studio
from selftaught.exchange.finding import Finder
from selftaught.exchange.statements import Document, Options, Statement
from selftaught.exchange.tabular import NotATable, read_csv, read_records
from selftaught.formats.folders import walk
from selftaught.formats.layout import may_be_a_class
from selftaught.formats.listing import NO_LABEL, Listing
from selftaught.formats.masks import FOLDER, are_flat, nearest_twin, without_mask_word
from selftaught.formats.source import PICTURES
from selftaught.labels.table import check_size, read_text

FORMATS = (
    "CSV, Hugging Face's metadata.csv or metadata.jsonl, Label Studio's JSON or CSV, COCO JSON, "
    "CVAT's XML, FiftyOne's labels.json, or a folder of Pascal VOC files, YOLO files or masks"
)
CLASS_LISTS = (
    "data.yaml",
    "dataset.yaml",
    "data.yml",
    "classes.txt",
    "obj.names",
    "_darknet.labels",
)
NOT_LABELS = {*CLASS_LISTS, "train.txt", "val.txt", "valid.txt", "test.txt", "trainval.txt"}
TEST_LISTS = ("test.txt", "ImageSets/Main/test.txt")


def read_document(path: Path, images: Listing, options: Options) -> Document:
    find, suffix = Finder(images, path), path.suffix.lower()
    if path.is_dir() or path.name in CLASS_LISTS or suffix in (".yaml", ".yml"):
        return _folder(path if path.is_dir() else path.parent, path, find)
    with _understanding(path):
        if suffix == ".xml":
            return _boxes(_xml(path, find))
        if suffix in (".xlsx", ".xls", ".ods", ".zip", ".parquet", *PICTURES):
            raise NotATable
        text = read_text(path)
        if suffix in (".json", ".jsonl", ".ndjson") or text.lstrip()[:2] in (
            '{"',
            "[{",
            "{\n",
            "[\n",
        ):
            return _json(path, text, find, options)
        return read_csv(path, text, find, options)


@contextmanager
def _understanding(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        if str(path) in str(error) or str(error).startswith("--"):
            raise
        raise UserError(f"{path}: {str(error).rstrip('.')}.") from None
    except DefusedXmlException:
        raise UserError(
            f"{path}: defines XML entities, which are never expanded. Remove them."
        ) from None
    except (
        NotATable,
        ParseError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:100]
        raise UserError(
            f"{path}: is damaged or in no known format{f' ({cause})' * bool(cause)}. Give "
            f"{FORMATS}."
        ) from None


def _json(path: Path, text: str, find: Finder, options: Options) -> Document:
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        content = [json.loads(line) for line in text.split("\n") if line.strip()]
    else:
        content = json.loads(text)
    if isinstance(content, dict) and "images" in content:
        return coco.read(content)
    if isinstance(content, dict) and isinstance(content.get("labels"), dict):
        return _boxes(annotators.fiftyone(content))
    if not (
        isinstance(content, list) and content and all(isinstance(row, dict) for row in content)
    ):
        raise NotATable
    if isinstance(content[0].get("data"), dict):
        return label_studio.read(content, options.file_column)
    return read_records(path, content, find, options)


def _xml(path: Path, find: Finder) -> list[Statement]:
    check_size(path)
    root: Element | None = ElementTree.parse(path).getroot()
    if root is not None and root.tag == "annotations":
        return list(annotators.cvat(root))
    if root is None or root.tag != "annotation":
        raise NotATable
    name = _picture_of(path, path.stem, find)
    return list(annotators.voc(path, root, [name] * bool(find(name))))


def _folder(folder: Path, given: Path, find: Finder) -> Document:
    files = [folder.joinpath(*parts) for parts in walk(folder)]
    by_suffix = defaultdict(list)
    for file in (
        f for f in files if f.name not in NOT_LABELS and not f.name.lower().startswith("readme")
    ):
        by_suffix[file.suffix.lower()].append(file)
    statements, classes = (
        list[Statement](),
        _yolo_classes(folder, given) if by_suffix[".txt"] else {},
    )
    own = set(map(os.path.realpath, find.listing.names(find.listing.starts[:-1])))
    masks = [f for suffix in sorted(PICTURES) for f in by_suffix[suffix]]
    masks = [file for file in masks if os.path.realpath(file) not in own]
    chosen = by_suffix[".xml"] or by_suffix[".txt"] or masks * bool(masks and are_flat(masks))
    if not chosen and (tables := by_suffix[".csv"] + by_suffix[".json"] + by_suffix[".jsonl"]):
        raise UserError(
            f"{given}: is a folder. Name the file of labels in it: {listing(tables, 3)}"
        )
    if not chosen:
        raise UserError(f"{given}: holds no labels. Give {FORMATS}.")
    for file in chosen:
        with _understanding(file):
            if by_suffix[".xml"]:
                statements += _xml(file, find)
            elif by_suffix[".txt"]:
                name = _picture_of(file, file.stem, find)
                statements += annotators.yolo(
                    str(file.relative_to(folder)), name, read_text(file), classes
                )
            else:
                statements += _mask(file, find)
    return _boxes([*statements, *_listed_for_testing(folder, find)])


def _homes(folder: Path) -> list[Path]:
    """Where the files that describe a folder of labels may lie."""
    return [folder.resolve(), *folder.resolve().parents[:2]]


def _listed_for_testing(folder: Path, find: Finder) -> Iterator[Statement]:
    """YOLO and Pascal VOC may name their test images in a file."""
    for path in (home / name for home in _homes(folder) for name in TEST_LISTS):
        names = map(str.strip, read_text(path).splitlines()) if path.is_file() else ()
        yield from (Statement(path.name, n, "", set="test") for n in names if len(find(n)) == 1)


def _yolo_classes(folder: Path, given: Path) -> dict[int, str]:
    """From a list in the folder, or up to two folders above it."""
    homes = _homes(folder)
    lists = [given] if given.is_file() else [home / name for home in homes for name in CLASS_LISTS]
    for path in (path for path in lists if path.is_file()):
        with _understanding(path):
            is_yaml = path.suffix in (".yaml", ".yml")
            names = read_yaml(path)["names"] if is_yaml else read_text(path).strip().splitlines()
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(number): str(name).strip() for number, name in pairs}
    return {}


def _picture_of(file: Path, stem: str, find: Finder) -> str:
    """The picture of that name. Of several, the one whose folders are most like the file's."""
    if len(found := find.names.entries(stem)) < 2:
        return stem
    found = [*find(stem), *found]  # on a tie, as a table's name would be taken
    twins = [Path(name).resolve().parts for name in find.listing.names(found)]
    return str(Path(*nearest_twin(file.resolve().parts, twins)))


def _mask(file: Path, find: Finder) -> Iterable[Statement]:
    """Its class is its picture's or, if that is in no class's folder, its own folder's name."""
    bare = file.stem if find.names.entries(file.stem) else without_mask_word(file.stem.lower())[0]
    name, images = _picture_of(file, bare, find), find.listing
    own = file.resolve().parent.name
    is_named = may_be_a_class(own) and not FOLDER.fullmatch(own.lower())
    has_class = any(images.labels[find(name)] != NO_LABEL)
    return annotators.mask(file, name, own if is_named and not has_class else "")


def _boxes(statements: Iterable[Statement]) -> Document:
    """In these formats, several classes on one image are no contradiction."""
    return Document(list(statements), has_boxes=True)
