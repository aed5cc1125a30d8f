"""Matching the statements of imported files to images, and checking that they agree.

Whatever stays unclear becomes a question for the user.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from math import isfinite
from pathlib import Path

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError, itemised, short_list, warn
from selftaught.core.limits import MAX_CLASSES
from selftaught.core.progress import with_progress
from selftaught.io.annotations.boxes import box_in_pixels, upright
from selftaught.io.annotations.class_lists import CHOOSE, branch_names, with_lists_split
from selftaught.io.annotations.image_finder import ImageFinder
from selftaught.io.annotations.label_rows import NONE
from selftaught.io.annotations.shapes import Mark, is_stroke
from selftaught.io.annotations.statements import Document, ImportOptions, Statement
from selftaught.io.class_names import class_name, natural_order
from selftaught.io.images.array_pairing import names_a_test_set
from selftaught.io.images.listing import Listing


@dataclass(frozen=True)
class Imported:
    """The statements of the imported files, by the entry that they are about."""

    by_entry: dict[int, list[Statement]]
    has_several: bool

    def labels_of(self, entry: int) -> list[str]:
        """Return an entry's classes, which are empty if nothing is said of them. A stroke teaches
        its pixels, and labels no image."""
        labels = {s.label for s in self.by_entry[entry] if not is_stroke(s.shape)} - {""}
        if labels == {NONE} and self.has_several:
            return [NONE]
        return sorted(labels - {NONE})

    def in_pixels(self, images: Listing, sizes: Array) -> "Imported":
        """Return a copy with each box in the upright picture's pixels, and none outside it.

        `sizes` (entries, 2) are the images' heights and widths, or zeros where they are not known.
        """
        by_entry = {entry: list(statements) for entry, statements in self.by_entry.items()}
        names = images.names(list(by_entry))
        upright(
            [
                (name, sizes[entry], by_entry[entry])
                for name, entry in zip(names, by_entry, strict=True)
            ]
        )
        outside = []
        for entry, statements in by_entry.items():
            height, width = sizes[entry]
            for index, statement in enumerate(statements):
                if not statement.box:
                    continue
                x, y, across, down = box = box_in_pixels(statement, sizes[entry])
                is_inside = min(x + across, y + down, across, down, width - x, height - y) >= 0
                statements[index] = statement._replace(box=box if is_inside else None, frame=None)
                if not is_inside:
                    outside.append(
                        f"{statement.where}: a box lies outside {statement.file}, which is "
                        f"{width}×{height}"
                    )
        if outside:
            warn(itemised("Some of the marks are left out:", outside, 5))
        return Imported(by_entry, self.has_several)

    def marks_of(self, entry: int, classes: Sequence[str]) -> list[Mark]:
        """Return each mark's class, box and shape. One that names no class takes the image's only
        one."""
        only = classes[0] if len(classes) == 1 and classes[0] != NONE else ""
        boxes = [(s.label or only, s.box, s.shape) for s in self.by_entry[entry] if s.box]
        if not all(label for label, _, _ in boxes):
            first = self.by_entry[entry][0]
            warn(
                f"{first.where}: {first.file} has no single class to mark. Its boxes are left out."
            )
        return [(label, box, shape) for label, box, shape in boxes if label]

    def group_of(self, entry: int) -> str:
        """Return the name of an entry's group, or "" if it has none."""
        return max(statement.group for statement in self.by_entry[entry])


def match_documents(
    documents: Sequence[tuple[Path, Document]],
    images: Listing,
    options: ImportOptions,
    classes: Collection[str] = (),
) -> Imported:
    """Match the documents to the images. `classes` are those that the project has already."""
    by_entry = defaultdict[int, list[Statement]](list)
    has_several = bool(options.several_labels)
    known = {*classes, *images.classes.tolist()}
    branches = branch_names({s.label for _, each in documents for s in each.statements}, known)
    names = {*classes}
    for path, document in documents:
        statements = with_lists_split(path, document, options, known)
        statements = [
            s._replace(label=branches[s.label]) if s.label in branches else s for s in statements
        ]
        names |= set(map(_clean_name, {statement.label for statement in statements})) - {"", NONE}
        if len(names - {"", NONE}) > MAX_CLASSES:
            raise UserError(
                f"{path}: with it there would be {len(names - {'', NONE}):,} classes "
                f"({short_list(sorted(names), 5)}), past the limit of {MAX_CLASSES:,}. Check that "
                "its labels are classes."
            )
        if names_a_test_set(path.stem) and len(documents) > 1:  # as test.csv beside train.csv
            statements = [
                statement._replace(set=statement.set or "test") for statement in statements
            ]
        matched = _by_entry(path, statements, ImageFinder(images, path), options)
        own = _agreed(path, matched, options)
        _print_examples(path, own, images)
        if (
            names_a_test_set(path.stem)
            and not any(s.set for s in statements)
            and not images.is_test.any()
        ):
            print(f"{path}: to keep its images for testing, add a column split that says test.")
        is_meant = document.has_several or (document.has_boxes and bool(_several_classes(own)))
        has_several |= is_meant and options.several_labels is None
        for entry, of_entry in own.items():
            by_entry[entry] += of_entry
        if not has_several and (clashes := _several_classes(by_entry)):
            remedy = "Correct or remove them." if options.several_labels is False else CHOOSE
            raise UserError(
                itemised(f"{path}: these images have several classes.", clashes, 5) + f"\n{remedy}"
            )
        _require_one_set_and_group(path, by_entry)
    if has_several and options.na != "class":
        _leave_out_unseen(documents, by_entry, options)
    imported = Imported(dict(by_entry), has_several)
    empty = sum(
        not imported.labels_of(entry) and any(s.label == NONE and not s.box for s in statements)
        for entry, statements in by_entry.items()
    )
    if empty and options.several_labels is None:
        print(
            f"{empty:,} images have no class, so they stay unlabeled. If someone has looked at "
            "them and found nothing, give --several-labels, which keeps that."
        )
    return imported


def _require_one_set_and_group(path: Path, by_entry: dict[int, list[Statement]]) -> None:
    for statements in by_entry.values():
        for field in ("set", "group"):
            values = {getattr(statement, field) for statement in statements} - {""}
            if len(values) > 1:
                where = short_list((statement.where for statement in statements), 4)
                raise UserError(
                    f"{path}: {where} give {statements[0].file} the {field}s "
                    f"{short_list(sorted(values))}. Keep one."
                )


def _leave_out_unseen(
    documents: Sequence[tuple[Path, Document]],
    by_entry: dict[int, list[Statement]],
    options: ImportOptions,
) -> None:
    """Clear the label of each image that a tool only lists, once `--na` has said to."""
    only_listed = [
        statements
        for statements in by_entry.values()
        if {s.is_only_listed for s in statements if s.label} == {True}
    ]
    if only_listed and not options.na:
        path = next(p for p, each in documents if any(s.is_only_listed for s in each.statements))
        raise UserError(
            f"{path}: {len(only_listed):,} images are listed without a class, such as "
            f"{only_listed[0][0].file}. "
            "Give --na class if someone has looked at them and found nothing, or --na missing if "
            "they may be unfinished."
        )
    for statements in only_listed:  # an image keeps its set
        statements[:] = [statement._replace(label="") for statement in statements]


def _agreed(
    path: Path, by_entry: dict[int, list[Statement]], options: ImportOptions
) -> dict[int, list[Statement]]:
    """Return the entries on whose classes the annotations agree.

    The latest annotation's marks count, so that each object is marked once.
    """
    agreed, disputes = {}, []
    for entry, statements in by_entry.items():
        classes = defaultdict[str, set[str]](set)  # the classes, by annotation
        for statement in statements:
            if statement.opinion and statement.label:
                classes[statement.opinion].add(statement.label)
        distinct = dict.fromkeys(short_list(sorted(names)) for names in classes.values())
        if len(distinct) > 1:
            disputes.append(
                f"{statements[0].where}: {statements[0].file} is {' or '.join(distinct)}"
            )
        else:
            latest = max({s.opinion for s in statements if s.box}, key=natural_order, default="")
            agreed[entry] = [
                s if s.opinion in ("", latest) else s._replace(box=None) for s in statements
            ]
    message = itemised(f"{path}: annotations disagree on {len(disputes):,} images.", disputes, 5)
    if disputes and not options.skip_unmatched:
        raise UserError(
            f"{message}\nDelete the wrong ones, or give --skip-unmatched to go on without them."
        )
    if disputes:
        warn(message)
    return agreed


def _by_entry(
    path: Path, statements: Sequence[Statement], find: ImageFinder, options: ImportOptions
) -> dict[int, list[Statement]]:
    """Group the statements by the entry that each names, and refuse names that do not fit one."""
    by_entry = defaultdict(list)
    missing, unclear = dict[str, str](), dict[str, str]()
    for statement in with_progress("matching", statements, len(statements), 1):
        where, file = statement.where, statement.file
        found = find(file, statement.set)
        if len(found) == 1:
            by_entry[found[0]].append(_checked(path, statement))
        elif found:
            unclear[file] = f"{where}: {file} could be {short_list(find.listing.names(found), 3)}"
        else:
            missing[file] = f"{where}: {file or 'an empty name'}"
    if unclear:
        raise UserError(
            itemised(
                f"{path}: some names fit several images. Add their folders.", [*unclear.values()], 5
            )
        )
    if missing:
        message = itemised(
            f"{path}: {len(missing):,} names match no image.", [*missing.values()], 5
        )
        if not by_entry:
            raise UserError(f"{message}\nCheck that it is about these images.")
        if not options.skip_unmatched:
            raise UserError(
                f"{message}\nCorrect them, or give --skip-unmatched to go on without them."
            )
        warn(message)
    if not by_entry and path.is_file():
        raise UserError(f"{path}: holds no labels. A tool's own guesses do not count as labels.")
    return by_entry


@cache
def _clean_name(label: str) -> str:
    return class_name(label.replace("\0", "").strip())


def _checked(path: Path, statement: Statement) -> Statement:
    frame, label = statement.frame, _clean_name(statement.label)
    with suppress(ValueError, TypeError):
        frame = frame and (float(frame[0]), float(frame[1]))
        if all(map(isfinite, (*(statement.box or ()), *(frame or ())))) and min(frame or [1]) > 0:
            return statement._replace(label=label, frame=frame)
    raise UserError(
        f"{path}: {statement.where} has a place or a size that is no number. Correct it."
    )


def _print_examples(path: Path, by_entry: dict[int, list[Statement]], images: Listing) -> None:
    """Print the first, middle and last match, so that a wrong one is seen at once."""
    entries = list(by_entry)
    print(f"{path}: matches {len(entries):,} images{', such as' if entries else ''}")
    if not entries:
        return
    for entry in dict.fromkeys([entries[0], entries[len(entries) // 2], entries[-1]]):
        first = by_entry[entry][0]
        labels = dict.fromkeys(s.label for s in by_entry[entry] if s.label)
        print(
            f"  {first.where}: {first.file} -> {images.names([entry], short=True)[0]}: "
            f"{short_list(labels, 4) or 'no label of its own'}"
        )


def _several_classes(by_entry: dict[int, list[Statement]]) -> list[str]:
    """Return a line of a message for each image that has several classes."""
    lines = []
    for statements in by_entry.values():
        labels = {s.label: s.where for s in statements if s.label not in ("", NONE)}
        if len(labels) > 1:
            where = short_list(dict.fromkeys(labels.values()), 4)
            lines.append(f"{where}: {statements[0].file} is {short_list(labels, 4)}")
    return lines
