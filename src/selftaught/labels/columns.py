"""Working out which column of somebody else's table is which."""

from collections.abc import Sequence
from pathlib import Path

from selftaught.core.errors import UserError, listing
from selftaught.labels.names import Names
from selftaught.labels.table import SEPARATORS, Record, Table, heading, plain, records
from selftaught.readers.pairing import TEST_WORDS, TRAINING_WORDS

# The likeliest first: a table may have a class's name beside its number.
LABEL_HEADINGS = (
    *("label", "labels", "classname", "labelname", "class", "classes", "category", "target"),
    *("choice", "tag", "tags", "diagnosis", "breed", "species", "type", "y", "classid", "labelid"),
)
FILE_WORDS = ("file", "image", "img", "path", "name", "id", "photo", "picture")
SET_HEADINGS = ("set", "split", "subset", "dataset", "usage", "partition")
COUNTERS = ("", "unnamed0", "index")  # row numbers, as pandas and R write them
MEASURES = ("width", "height", "size", "xmin", "xmax", "ymin", "ymax", "date", "confidence")
SAMPLE = 200  # rows that show which column names the images


def understood(path: Path, text: str, names: Names) -> tuple[Table, dict[int, str]]:
    """The table, and the class of each column if there is a column of 0s and 1s for each."""
    separator = _separator(path, text)
    found = [record for record in records(path, text, separator) if any(record.cells)]
    if (width := _usual_width(found)) < 2:
        raise UserError(f"{path}: needs a column of file names and one of labels.")
    found = found[next((i for i, r in enumerate(found) if sum(map(bool, r.cells)) > 1), 0) :]

    first = next(
        (i for i, r in enumerate(found) if any(names.entries(plain(c)) for c in r.cells)), None
    )
    if first is None:
        example = names.listing.names([0], short=True)[0]
        raise UserError(f"{path}: no column names any of the images, such as {example}.")
    headers = [r for r in found[: min(first, 20)] if set(map(heading, r.cells)) & {*LABEL_HEADINGS}]
    untitled = Record(0, "", [f"column {i + 1}" for i in range(width)])
    header = headers[-1] if headers else found[0] if first else untitled
    body = [record for record in found if record.line > header.line]

    titles = [_cell(header, i) for i in range(width)]
    cells = [[_cell(record, i) for record in body] for i in range(width)]
    columns, flags = _roles(path, titles, cells, names)
    return Table(path, separator, [header], body, columns), flags


def _roles(
    path: Path, titles: Sequence[str], cells: Sequence[Sequence[str]], names: Names
) -> tuple[dict[str, int], dict[int, str]]:
    headings, values = list(map(heading, titles)), [set(column) - {""} for column in cells]

    def file_likeness(i: int) -> tuple[int, ...]:
        """Where images are named by number, labels and row numbers seem to name them too."""
        hits = {cell for cell in cells[i][:: 1 + len(cells[i]) // SAMPLE] if names.entries(cell)}
        are_words = not all(map(str.isdigit, hits))
        is_plausible = bool(hits) and headings[i] not in (*LABEL_HEADINGS, *COUNTERS, *MEASURES)
        is_titled = is_plausible and any(word in headings[i] for word in FILE_WORDS)
        return are_words, is_titled, is_plausible, len(hits)

    columns = {"file": max(range(len(titles)), key=file_likeness)}
    for i, name in enumerate(headings):
        if name in SET_HEADINGS and set(map(str.lower, values[i])) <= TEST_WORDS | TRAINING_WORDS:
            columns["set"] = i
    others = [i for i, name in enumerate(headings) if values[i] and name not in COUNTERS + MEASURES]
    others = [i for i in others if i not in columns.values()]

    named = [i for name in LABEL_HEADINGS for i in others if headings[i] == name]
    if named or len(others) == 1:
        print(f"{path}: reading the labels from {titles[(named or others)[0]]}")
        return columns | {"label": (named or others)[0]}, {}
    if others and all(values[i] <= {"0", "1", "0.0", "1.0"} for i in others):
        return columns, {i: titles[i] for i in others}
    choices = listing(titles[i] for i in others) or "no column"
    raise UserError(f"{path}: the labels could be in {choices}. Call their column label.")


def _separator(path: Path, text: str) -> str:
    def fitness(mark: str) -> tuple[int, int]:
        start = list(records(path, text, mark, first=50))
        return sum(len(record.cells) > 1 for record in start), _usual_width(start)

    return max(SEPARATORS, key=fitness)


def _usual_width(found: Sequence[Record]) -> int:
    widths = [len(record.cells) for record in found if any(record.cells)][:1000]
    return max(set(widths), key=lambda width: (widths.count(width) * (width > 1), width), default=0)


def _cell(record: Record, column: int) -> str:
    return plain("".join(record.cells[column : column + 1]))
