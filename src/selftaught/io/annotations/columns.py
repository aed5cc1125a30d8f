"""Working out which column of somebody else's table is which."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from selftaught.core.errors import UserError, short_list, warn
from selftaught.io.annotations.image_finder import PICTURE_NAME, ImageFinder
from selftaught.io.class_names import NUMBER
from selftaught.io.csv_shape import heading

Columns = Mapping[str, Sequence[str]]  # the cells, by title

# The likeliest first: a table may have a class's name beside its number.
LABEL_HEADINGS = (
    *("label", "labels", "classname", "labelname", "class", "classes", "category", "target"),
    *("choice", "tag", "tags", "diagnosis", "breed", "species", "type", "y", "classid", "labelid"),
)
# What `predict` writes beside its guesses.
ANSWER_HEADINGS = ("runnerup", "runnerupconfidence", "unfamiliar", "oddness", "reason", "x", "y")
TRUTH_WORDS, GUESS_WORDS = re.compile("true|truth|actual|^gt"), re.compile("guess|predict")
FILE_WORDS = ("file", "image", "img", "path", "name", "photo", "picture", "url")
SET_HEADINGS = ("set", "split", "subset", "dataset", "usage", "partition")
COUNTERS = ("", "unnamed0", "index")  # row numbers, as pandas and R write them
MEASURES = ("width", "height", "size", "xmin", "xmax", "ymin", "ymax", "date", "confidence")
BOOKKEEPING = (  # Label Studio's
    *("annotationid", "annotator", "createdat", "updatedat", "leadtime", "agreement", "history"),
)
FLAGS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}
SAMPLE = 200  # rows that show which column names the images


def titled(columns: Columns, *headings: str) -> str | None:
    """Return the title of the first column with one of these headings."""
    return next((title for name in headings for title in columns if heading(title) == name), None)


def file_names(
    path: Path, columns: Columns, find: ImageFinder, chosen: str | None
) -> tuple[list[str], set[str]]:
    """Return the name of each row's image, and the columns that it comes from."""
    if chosen and not titled(columns, heading(chosen)):
        raise UserError(
            f"--file-column: {path} has no column {chosen}. It has {short_list(columns)}."
        )
    title = titled(columns, heading(chosen)) if chosen else None
    title = _file_column(path, columns, find) if title is None else title
    own = list(columns[title])

    # Cameras at several sites use the same names, and a table may have the folder apart.
    candidates = {title: own}
    if any(len(find(name)) != 1 for name in _sample(own)):
        for other in columns:
            if other == title:
                continue
            pairs = list(zip(columns[other], own, strict=True))
            candidates[other] = [f"{folder}/{name}" if folder else name for folder, name in pairs]

    def unique_matches(key: str) -> int:
        return sum(len(find(name)) == 1 for name in _sample(candidates[key]))

    best = max(candidates, key=unique_matches)
    is_label = heading(best) in LABEL_HEADINGS + SET_HEADINGS  # a class may be a folder's name too
    return candidates[best], {title} if is_label else {title, best}


def _file_column(path: Path, columns: Columns, find: ImageFinder) -> str:
    """Return the title of the column that names the images.

    Where images are named by number, labels and counters seem to name them too.
    """
    found = {
        title: [find(cell) if cell else [] for cell in _sample(cells)]
        for title, cells in columns.items()
    }
    hits = {
        title: len({tuple(entries) for entries in each if entries}) for title, each in found.items()
    }

    def evidence(title: str) -> tuple[bool, ...]:
        """Return the signs that a column names images, the strongest first."""
        cells = [cell for cell in _sample(columns[title]) if cell]
        name = heading(title)
        is_plausible = bool(hits[title]) and name not in (
            *LABEL_HEADINGS,
            *COUNTERS,
            *MEASURES,
            *BOOKKEEPING,
        )
        are_paths = sum(bool(PICTURE_NAME.search(cell)) for cell in cells) > len(cells) / 2
        are_words = bool(hits[title]) and not all(map(str.isdigit, cells))
        is_titled = is_plausible and any(word in name for word in FILE_WORDS)
        return are_paths, are_words and is_plausible, is_titled, is_plausible, bool(hits[title])

    best = max(columns, key=lambda title: (evidence(title), hits[title]))
    if not hits[best]:
        example = find.listing.names([0], short=True)[0]
        cause = (
            f"the names in {best}, such as {columns[best][0]}, match none"
            if evidence(best)[0]
            else "no column names any"
        )
        raise UserError(
            f"{path}: {cause} of the images, such as {example}. --file-column chooses a column."
        )
    signs = 1 if evidence(best)[0] else 4  # that a rival must share
    for rival in columns:
        if rival == best or 2 * hits[rival] <= hits[best]:
            continue
        pairs = zip(found[best], found[rival], strict=True)
        disagree = any(a and b and set(a).isdisjoint(b) for a, b in pairs)
        if disagree and evidence(rival)[:signs] == evidence(best)[:signs]:
            raise UserError(
                f"{path}: both {best} and {rival} name images, and they disagree. "
                "Choose one with --file-column."
            )
    return best


def named_label_column(
    path: Path, columns: Columns, taken: Collection[str | None], chosen: str | None
) -> str | None:
    """Return the label column that the user chose or, if it has no rival, the one so titled."""
    free = {title: cells for title, cells in columns.items() if title not in taken}
    if chosen:
        title = titled(free, heading(chosen))
        if title is None:
            raise UserError(
                f"--label-column: {path} has no column {chosen}. It has {short_list(free)}."
            )
        return title
    named = titled(free, *LABEL_HEADINGS)
    if named is None or not any(free[named]):
        return named
    holds_guesses = all(titled(free, name) for name in ("label", "confidence"))
    for other in free:
        if other != named and _is_rival(other, free[other], free[named], holds_guesses):
            raise UserError(
                f"{path}: the true labels could be in {named} or in {other}. Choose one with "
                "--label-column."
            )
    if holds_guesses:
        warn(f"{path}: its column {named} holds a model's guesses, unless you have checked them.")
    return named


def _is_rival(title: str, cells: Sequence[str], labels: Sequence[str], are_guesses: bool) -> bool:
    """Return whether a column beside the labels could hold the true ones."""
    name = heading(title)
    pairs = [(cell.casefold(), own.casefold()) for cell, own in zip(cells, labels, strict=True)]
    filled = [cell for cell, _ in pairs if cell]
    if name in (*ANSWER_HEADINGS, *COUNTERS, *MEASURES) or not any(a and a != b for a, b in pairs):
        return False
    if are_guesses or TRUTH_WORDS.search(name):
        return True
    classes = {label for _, label in pairs if not NUMBER.fullmatch(label)}  # numbers match anyhow
    return not GUESS_WORDS.search(name) and 2 * sum(c in classes for c in filled) > len(filled)


def label_columns(
    path: Path, columns: Columns, taken: set[str | None], may_lack: bool
) -> tuple[list[str], bool]:
    """Return the titles of the label columns, and whether they are flags.

    There is either one column of labels, or a column of 0s and 1s for each class.
    """
    others = {
        title: set(cells) - {""}
        for title, cells in columns.items()
        if title not in taken
        and any(cells)
        and heading(title) not in COUNTERS + MEASURES + BOOKKEEPING
    }
    named = titled(dict.fromkeys(others, ()), *LABEL_HEADINGS)
    if named is not None:
        return [named], False
    others = {title: values for title, values in others.items() if heading(title) != "id"}
    if len(others) == 1:
        return list(others), False
    if others and all({v.lower() for v in values} <= FLAGS.keys() for values in others.values()):
        return list(others), True
    if not others and may_lack:
        return [], False
    raise UserError(
        f"{path}: the labels could be in {short_list(others) or 'no column'}. Call their column "
        "label, or name it with --label-column."
    )


def _sample(cells: Sequence[str]) -> Sequence[str]:
    return cells[:: 1 + len(cells) // SAMPLE]
