"""From a path, whatever it holds, to its pictures and stacks. Nothing is decoded yet."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from selftaught.core.errors import UserError, short_list, warn
from selftaught.io.images.array_files import holds_arrays, is_table, partners, read_stacks
from selftaught.io.images.folder_layout import FolderRole, read_layout, unlisted
from selftaught.io.images.folders import MIXED, SORTED, PathParts, walk, without
from selftaught.io.images.mask_detection import Mask, find_masks, stem_of
from selftaught.io.images.picture_files import RAW_SUFFIXES, count_pages, is_picture
from selftaught.io.images.stack import Entry, Picture
from selftaught.io.images.video import frame_names, is_video

# Taken for pictures whatever they hold, so that one that cannot be read is reported as such.
PICTURES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif"}
PICTURES |= {".heic", ".heif", ".avif", ".jp2", ".j2k", ".pgm", ".ppm", ".pbm", ".tga"}
PICTURES |= {".jxl", ".dcm", *RAW_SUFFIXES}
TEXTS = {".txt", ".xml", ".json", ".jsonl", ".md", ".yaml", ".yml"}  # often one for each picture
CREDITS = ("README.md", "source.json")  # of the shipped sources


@dataclass(frozen=True)
class Source:
    """The pictures and stacks that a file or folder holds. Its length is the number of images."""

    root: Path  # the folder that names are relative to
    entries: Sequence[Entry] = ()
    left_out: Sequence[Path] = ()  # the files that hold no image
    masks: Sequence[Mask] = ()
    unlisted: Sequence[str] = ()  # the folders beside the listed classes, which could be more

    def __len__(self) -> int:
        return sum(1 if isinstance(entry, Picture) else len(entry) for entry in self.entries)


def open_source(
    path: Path,
    *,
    with_labels: bool,
    with_masks: bool = False,
    leave_out: Path | None = None,
    exclude: Sequence[str] = (),
    classes: Collection[str] | None = None,
    every_page: bool = False,
    fps: float | None = None,
) -> Source:
    """Return the source at a path, which may be a picture, a file of arrays, or a folder.

    `leave_out` is another source that may lie inside, and `exclude` holds patterns. `classes` names
    the folders that are classes, if the user has listed them. Masks are passed over, unless
    `with_masks` takes them as pictures. Of a video, `fps` frames a second are taken. Without that
    all are, but videos that lie among pictures are passed over.
    """
    if not path.exists():
        raise UserError(f"{path}: no such file or folder. Check the path.")
    if path.is_dir():
        hidden: list[PathParts] = []
        files = without(walk(path, leave_out, hidden), exclude)
        _check_hidden(path, without(hidden, exclude), with_labels and classes != set())
        source = _open_folder(path, files, with_labels, with_masks, leave_out, classes, fps)
    elif holds_arrays(path.name):
        stacks, _ = read_stacks([path, *partners(path)] if with_labels else [path], with_labels)
        source = Source(path.parent, [stack for stack in stacks if len(stack)])
    else:
        source = Source(path.parent, [Picture(str(path))])
    if not source.entries:
        remedy = "Check the patterns to exclude, or give" if exclude else "Give"
        raise UserError(f"{path}: holds no images. {remedy} pictures, or IDX, CSV or NumPy files.")
    if source.left_out:
        names = short_list((file.relative_to(path) for file in source.left_out), 5)
        warn(f"{path}: {len(source.left_out):,} left out, as holding no image: {names}")
    entries: list[Entry] = []
    for entry in source.entries:
        if isinstance(entry, Picture) and is_video(entry.path):
            if with_labels and not fps:
                raise UserError(
                    f"{entry.path}: is a video. Set fps, or give --fps, to how many frames a "
                    "second to take, such as 1."
                )
            entries += [entry._replace(path=name) for name in frame_names(entry.path, fps)]
        else:
            entries += _pages(entry) if every_page else [entry]
    return replace(source, entries=entries)


def _check_hidden(folder: Path, hidden: Sequence[PathParts], has_classes: bool) -> None:
    """Refuse folders that `sort` has filled as classes, and warn of hidden pictures."""
    marks = [parts for parts in hidden if parts == (SORTED,) or parts[-1] == MIXED]
    if has_classes and marks:
        mark = marks[0]
        raise UserError(
            f"{folder.joinpath(*mark[:-1])}: `selftaught sort` has filled it, so its folders hold "
            "guesses, not labels. Check them, and move the pictures that are wrong. Then, to take "
            f"them as labels, delete the hidden file {folder.joinpath(*mark)}"
        )
    if made := ["/".join(parts[:-1]) for parts in hidden if parts[1:] and parts[-1] == SORTED]:
        warn(f"{folder}: {short_list(made, 3)} is passed over, since `selftaught sort` made it.")
    names = [parts for parts in hidden if not parts[-1].startswith("._")]  # those are macOS's notes
    pictures = [parts for parts in names if Path(parts[-1]).suffix.lower() in PICTURES]
    _pass_over(folder, [], pictures, "hidden pictures")


def _open_folder(
    folder: Path,
    files: Sequence[PathParts],
    with_labels: bool,
    with_masks: bool,
    leave_out: Path | None,
    classes: Collection[str] | None,
    fps: float | None,
) -> Source:
    paths = {parts: os.path.join(folder, *parts) for parts in files}
    pictures = [parts for parts, path in paths.items() if holds_picture(path)]
    videos = [parts for parts, path in paths.items() if is_video(path) and os.path.isfile(path)]
    rest = [Path(paths[parts]) for parts in sorted(set(paths) - {*pictures, *videos})]
    rest = [path for path in rest if not (leave_out and _is_same_file(path, leave_out))]
    arrays = [path for path in rest if holds_arrays(path.name) and path.is_file()]
    if pictures:  # beside them, a table is a list of their names rather than more pixels
        arrays = [path for path in arrays if not (with_labels or is_table(path.name))]

    pictures = _pass_over(
        folder, pictures, raw_duplicates(pictures), "raw files beside their JPEGs"
    )
    masks = [] if with_masks else find_masks(folder, pictures, classes or ())
    pictures = _pass_over(folder, pictures, [mask.path for mask in masks], "masks")
    if fps or not (pictures or arrays):
        pictures = list(dict.fromkeys([*pictures, *videos]))
    elif videos:
        warn(f"{folder}: {len(videos):,} videos are passed over. Set fps, or give --fps.")
    roles = dict.fromkeys((parts[:-1] for parts in pictures), FolderRole("", False))
    roles = read_layout(folder, roles, classes) if with_labels else roles
    stacks, not_pixels = read_stacks(arrays, with_labels, folder)
    entries: list[Entry] = [Picture(paths[parts], *roles[parts[:-1]]) for parts in pictures]
    entries += [stack for stack in stacks if len(stack)]
    used = set(arrays) - set(not_pixels)
    unused = [path for path in rest if path not in used and path.name not in CREDITS]
    return Source(folder, entries, unused, masks, unlisted(roles, classes or ()))


def _pass_over(
    folder: Path, pictures: list[PathParts], others: Sequence[PathParts], kind: str
) -> list[PathParts]:
    """Return the pictures without the `others`, and warn that those are passed over."""
    if others:
        warn(f"{folder}: {len(others):,} {kind} are passed over, such as {'/'.join(others[0])}.")
    unwanted = set(others)
    return [parts for parts in pictures if parts not in unwanted]


def raw_duplicates(pictures: Sequence[PathParts]) -> list[PathParts]:
    """Return the raw files that have a developed picture beside them, or beside their RAW
    folder."""

    def shot(parts: PathParts) -> PathParts:
        folders = (name for name in parts[:-1] if name.lower() not in ("raw", "jpg", "jpeg"))
        return *folders, stem_of(parts[-1])

    raws = {
        parts: None for parts in pictures if os.path.splitext(parts[-1])[1].lower() in RAW_SUFFIXES
    }
    developed = {shot(parts) for parts in pictures if parts not in raws} if raws else set()
    return [parts for parts in raws if shot(parts) in developed]


def _pages(entry: Entry) -> list[Entry]:
    if not isinstance(entry, Picture) or (count := count_pages(entry.path)) == 1:
        return [entry]
    return [entry._replace(path=f"{entry.path}[{page}]") for page in range(count)]


def holds_picture(path: str) -> bool:
    """Return whether a file is a picture, by its suffix or else by its first bytes."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix in TEXTS or is_video(path) or not os.path.isfile(path):  # a dangling link, or a pipe
        return False
    return suffix in PICTURES or (not holds_arrays(os.path.basename(path)) and is_picture(path))


def _is_same_file(path: Path, other: Path) -> bool:
    return os.path.realpath(path) == os.path.realpath(other)
