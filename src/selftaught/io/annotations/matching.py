"""From what some files say to what is known of each image, or to a question for the user."""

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
from selftaught.core.progress import reported
from selftaught.io.annotations.boxes import box_in_pixels, upright
from selftaught.io.annotations.class_lists import CHOOSE, branch_names, with_lists_split
from selftaught.io.annotations.image_finder import ImageFinder
from selftaught.io.annotations.label_rows import NONE, Box
from selftaught.io.annotations.statements import Document, ImportOptions, Statement
from selftaught.io.class_names import class_name, natural_order
from selftaught.io.images.array_pairing import names_a_test_set
from selftaught.io.images.listing import Listing


@dataclass(frozen=True)
class Imported:
    by_entry: dict[int, list[Statement]]
    has_several: bool

    def labels_of(self, entry: int) -> list[str]:
        """Empty if nothing is said of its classes."""
        said = {statement.label for statement in self.by_entry[entry]} - {""}
        return sorted(said - {NONE}) or sorted(said) * self.has_several

    def in_pixels(self, images: Listing, sizes: Array) -> "Imported":
        """The same, with each box in the upright picture's pixels and without those outside it.

        `sizes` (entries, 2) are the images' heights and widths, or zeros where they are not known.
        """
        by_entry = {entry: list(said) for entry, said in self.by_entry.items()}
        names = images.names(list(by_entry))
        upright([(n, sizes[e], by_entry[e]) for n, e in zip(names, by_entry, strict=True)])
        outside = []
        for entry, said in by_entry.items():
            height, width = sizes[entry]
            for index, statement in enumerate(said):
                if not statement.box:
                    continue
                x, y, across, down = box = box_in_pixels(statement, sizes[entry])
                is_inside = min(x + across, y + down, across, down, width - x, height - y) >= 0
                said[index] = statement._replace(box=box if is_inside else None, frame=None)
                if not is_inside:
                    outside.append(
                        f"{statement.where}: a box lies outside {statement.file}, which is "
                        f"{width}×{height}"
                    )
        if outside:
            warn(itemised("Some of the marks are left out:", outside, 5))
        return Imported(by_entry, self.has_several)

    def marks_of(self, entry: int, classes: Sequence[str]) -> list[tuple[str, Box]]:
        """Each box with its class. One that names none takes the image's, if it has just one."""
        only = classes[0] if len(classes) == 1 and classes[0] != NONE else ""
        boxes = [(s.label or only, s.box) for s in self.by_entry[entry] if s.box]
        if not all(label for label, _ in boxes):
            first = self.by_entry[entry][0]
            warn(
                f"{first.where}: {first.file} has no single class to mark. Its boxes are left out."
            )
        return [(label, box) for label, box in boxes if label]

    def group_of(self, entry: int) -> str:
        return max(statement.group for statement in self.by_entry[entry])


def match_documents(
    documents: Sequence[tuple[Path, Document]],
    images: Listing,
    options: ImportOptions,
    classes: Collection[str] = (),
) -> Imported:
    """`classes` are those that the project has already."""
    by_entry, has_several = defaultdict[int, list[Statement]](list), bool(options.several_labels)
    known = {*classes, *images.classes.tolist()}
    branches = branch_names({s.label for _, each in documents for s in each.statements}, known)
    names = {*classes}
    for path, document in documents:
        said = with_lists_split(path, document, options, known)
        said = [s._replace(label=branches[s.label]) if s.label in branches else s for s in said]
        names |= set(map(_name, {statement.label for statement in said})) - {"", NONE}
        if len(names - {"", NONE}) > MAX_CLASSES:
            raise UserError(
                f"{path}: with it there would be {len(names - {'', NONE}):,} classes "
                f"({short_list(sorted(names), 5)}), past the limit of {MAX_CLASSES:,}. Check that "
                "its labels are classes."
            )
        if names_a_test_set(path.stem) and len(documents) > 1:  # as test.csv beside train.csv
            said = [statement._replace(set=statement.set or "test") for statement in said]
        own = _agreed(path, _by_entry(path, said, ImageFinder(images, path), options), options)
        _show(path, own, images)
        if (
            names_a_test_set(path.stem)
            and not any(s.set for s in said)
            and not images.is_test.any()
        ):
            print(f"{path}: to keep its images for testing, add a column split that says test.")
        is_meant = document.has_several or (document.has_boxes and bool(_clashes(own)))
        has_several |= is_meant and options.several_labels is None
        for entry, statements in own.items():
            by_entry[entry] += statements
        if not has_several and (clashes := _clashes(by_entry)):
            remedy = "Correct or remove them." if options.several_labels is False else CHOOSE
            raise UserError(
                itemised(f"{path}: these images have several classes.", clashes, 5) + f"\n{remedy}"
            )
        for statements in by_entry.values():
            for field in ("set", "group"):
                if len(values := {getattr(s, field) for s in statements} - {""}) > 1:
                    where = short_list((s.where for s in statements), 4)
                    raise UserError(
                        f"{path}: {where} give {statements[0].file} the {field}s "
                        f"{short_list(sorted(values))}. Keep one."
                    )
    if has_several and options.na != "class":
        _leave_out_unseen(documents, by_entry, options)
    imported = Imported(dict(by_entry), has_several)
    empty = sum(
        not imported.labels_of(entry) and any(s.label == NONE for s in said)
        for entry, said in by_entry.items()
    )
    if empty and options.several_labels is None:
        print(
            f"{empty:,} images have no class, so they stay unlabeled. If someone has looked at "
            "them and found nothing, give --several-labels, which keeps that."
        )
    return imported


def _leave_out_unseen(
    documents: Sequence[tuple[Path, Document]],
    by_entry: dict[int, list[Statement]],
    options: ImportOptions,
) -> None:
    bare = [
        said for said in by_entry.values() if {s.is_only_listed for s in said if s.label} == {True}
    ]
    if bare and not options.na:
        path = next(p for p, each in documents if any(s.is_only_listed for s in each.statements))
        raise UserError(
            f"{path}: {len(bare):,} images are listed without a class, such as {bare[0][0].file}. "
            "Give --na class if someone has looked at them and found nothing, or --na missing if "
            "they may be unfinished."
        )
    for said in bare:  # an image keeps its set
        said[:] = [statement._replace(label="") for statement in said]


def _agreed(
    path: Path, by_entry: dict[int, list[Statement]], options: ImportOptions
) -> dict[int, list[Statement]]:
    """Where people agree on an image's classes, the latest one's marks count: each thing once."""
    agreed, disputes = {}, []
    for entry, said in by_entry.items():
        views = defaultdict[str, set[str]](set)
        for statement in said:
            if statement.opinion and statement.label:
                views[statement.opinion].add(statement.label)
        if len(distinct := {short_list(sorted(view)): None for view in views.values()}) > 1:
            disputes.append(f"{said[0].where}: {said[0].file} is {' or '.join(distinct)}")
        else:
            latest = max({s.opinion for s in said if s.box}, key=natural_order, default="")
            agreed[entry] = [s if s.opinion in ("", latest) else s._replace(box=None) for s in said]
    told = itemised(f"{path}: annotations disagree on {len(disputes):,} images.", disputes, 5)
    if disputes and not options.skip_unmatched:
        raise UserError(
            f"{told}\nDelete the wrong ones, or give --skip-unmatched to go on without them."
        )
    if disputes:
        warn(told)
    return agreed


def _by_entry(
    path: Path, statements: Sequence[Statement], find: ImageFinder, options: ImportOptions
) -> dict[int, list[Statement]]:
    by_entry, missing, unclear = defaultdict(list), dict[str, str](), dict[str, str]()
    for statement in reported("matching", statements, len(statements), 1):
        where, file = statement.where, statement.file
        if len(found := find(file, statement.set)) == 1:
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
        told = itemised(f"{path}: {len(missing):,} names match no image.", [*missing.values()], 5)
        if not by_entry:
            raise UserError(f"{told}\nCheck that it is about these images.")
        if not options.skip_unmatched:
            raise UserError(
                f"{told}\nCorrect them, or give --skip-unmatched to go on without them."
            )
        warn(told)
    if not by_entry and path.is_file():
        raise UserError(f"{path}: holds no labels. A tool's own guesses do not count as labels.")
    return by_entry


@cache
def _name(label: str) -> str:
    return class_name(label.replace("\0", "").strip())


def _checked(path: Path, statement: Statement) -> Statement:
    frame, label = statement.frame, _name(statement.label)
    with suppress(ValueError, TypeError):
        frame = frame and (float(frame[0]), float(frame[1]))
        if all(map(isfinite, (*(statement.box or ()), *(frame or ())))) and min(frame or [1]) > 0:
            return statement._replace(label=label, frame=frame)
    raise UserError(
        f"{path}: {statement.where} has a place or a size that is no number. Correct it."
    )


def _show(path: Path, by_entry: dict[int, list[Statement]], images: Listing) -> None:
    """A wrong match can be seen at once."""
    entries = list(by_entry)
    print(f"{path}: matches {len(entries):,} images{', such as' * bool(entries)}")
    for entry in dict.fromkeys(entries[:1] + entries[len(entries) // 2 :][:1] + entries[-1:]):
        first, labels = by_entry[entry][0], {s.label: None for s in by_entry[entry] if s.label}
        print(
            f"  {first.where}: {first.file} → {images.names([entry], short=True)[0]}: "
            f"{short_list(labels, 4) or 'no label of its own'}"
        )


def _clashes(by_entry: dict[int, list[Statement]]) -> list[str]:
    lines = []
    for statements in by_entry.values():
        if len(labels := {s.label: s.where for s in statements if s.label not in ("", NONE)}) > 1:
            places = short_list(dict.fromkeys(labels.values()), 4)
            lines.append(f"{places}: {statements[0].file} is {short_list(labels, 4)}")
    return lines
