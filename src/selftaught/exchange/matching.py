"""From what some files say to what is known of each image, or to a question for the user."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from selftaught.core.errors import UserError, itemised, listing, warn
from selftaught.exchange.finding import Finder
from selftaught.exchange.statements import Document, Options, Statement
from selftaught.formats.class_names import class_name
from selftaught.formats.listing import Listing
from selftaught.formats.pairing import names_a_test_set
from selftaught.labels.rows import NONE

CHOOSE = (
    "Give --several-labels if an image may have several classes, or --no-several-labels if each "
    "has one."
)


@dataclass(frozen=True)
class Imported:
    by_entry: dict[int, list[Statement]]
    has_several: bool

    def labels_of(self, entry: int) -> list[str]:
        """Empty if nothing is said of its classes."""
        said = {statement.label for statement in self.by_entry[entry]} - {""}
        return sorted(said - {NONE}) or sorted(said) * self.has_several


def matched(
    documents: Sequence[tuple[Path, Document]],
    images: Listing,
    options: Options,
    classes: Collection[str] = (),
) -> Imported:
    """`classes` are those that the project has already."""
    by_entry, has_several = defaultdict[int, list[Statement]](list), bool(options.several_labels)
    for path, document in documents:
        said = _with_lists_split(path, document, options, {*classes, *images.classes.tolist()})
        if names_a_test_set(path.stem) and len(documents) > 1:  # as test.csv beside train.csv
            said = [statement._replace(set=statement.set or "test") for statement in said]
        own = _by_entry(path, said, Finder(images, path), options)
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
                    where = listing((s.where for s in statements), 4)
                    raise UserError(
                        f"{path}: {where} give {statements[0].file} the {field}s "
                        f"{listing(sorted(values))}. Keep one."
                    )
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


def _by_entry(
    path: Path, statements: Sequence[Statement], find: Finder, options: Options
) -> dict[int, list[Statement]]:
    by_entry, missing, unclear = defaultdict(list), dict[str, str](), dict[str, str]()
    for statement in statements:
        where, file = statement.where, statement.file
        if len(found := find(file, statement.set)) == 1:
            by_entry[found[0]].append(_checked(path, statement))
        elif found:
            unclear[file] = f"{where}: {file} could be {listing(find.listing.names(found), 3)}"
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
        if not (options.skip_unmatched and by_entry):
            raise UserError(
                f"{told}\nCorrect them, or give --skip-unmatched to go on without them."
            )
        warn(told)
    if not by_entry and path.is_file():
        raise UserError(f"{path}: holds no labels. A tool's own guesses do not count as labels.")
    _show(path, by_entry, find.listing)
    return by_entry


def _checked(path: Path, statement: Statement) -> Statement:
    frame, label = statement.frame, class_name(statement.label.replace("\0", "").strip())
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
            f"{listing(labels, 4) or 'no label of its own'}"
        )


def _clashes(by_entry: dict[int, list[Statement]]) -> list[str]:
    lines = []
    for statements in by_entry.values():
        if len(labels := {s.label: s.where for s in statements if s.label not in ("", NONE)}) > 1:
            places = listing(dict.fromkeys(labels.values()), 4)
            lines.append(f"{places}: {statements[0].file} is {listing(labels, 4)}")
    return lines


def _with_lists_split(
    path: Path, document: Document, options: Options, classes: Collection[str]
) -> list[Statement]:
    separator = _separator({statement.label for statement in document.lists})
    files = {statement.file for statement in document.lists}
    has_row_a_class = len(files) < len(document.lists) and separator != "|"
    if not separator or has_row_a_class or options.several_labels is False:
        return document.statements
    lists = dict.fromkeys(
        s for s in document.lists if separator in s.label and s.label not in classes
    )
    if not lists:
        return document.statements
    if options.several_labels is None:
        shown = [f"{statement.where}: {statement.label}" for statement in lists]
        raise UserError(
            itemised(f"{path}: these could be lists of classes, or single names.", shown, 5)
            + f"\n{CHOOSE}"
        )
    print(f"{path}: a cell such as {next(iter(lists)).label!r} is read as a list of classes.")
    return [
        statement._replace(label=part)
        for statement in document.statements
        for part in (
            filter(str.strip, statement.label.split(separator))
            if statement in lists
            else [statement.label]
        )
    ]


def _separator(labels: set[str]) -> str | None:
    """Of the lists among these labels, if there seem to be any."""
    for sign in "|;,":
        if any(sign in label.strip(sign) for label in labels):
            return sign
    # A space may be part of a name, as in `polar bear`. In lists, words stand alone and recombine.
    cells = [label.split() for label in labels]
    words, lists = (
        {word for cell in cells for word in cell},
        [cell for cell in cells if len(cell) > 1],
    )
    stand_alone = any(set(cell) <= labels for cell in lists)
    recombine = len({frozenset(cell) for cell in lists}) < len(lists) or (
        len(labels) > len(words) and len(set(map(len, cells))) > 1
    )
    return " " if stand_alone or recombine else None
