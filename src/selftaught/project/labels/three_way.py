"""Merging two versions of a table of labels, image by image, as Git merges lines.

It serves `git pull`, as the merge driver, and tells the label store what a commit or an applied
experiment has changed.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from selftaught.core import paths
from selftaught.core.storage import csv_lines
from selftaught.io.csv_shape import heading
from selftaught.io.csv_table import Table, parse_table

Row = dict[str, str]  # its cells that are not empty, by their columns' headings

NEEDED_COLUMNS = {paths.GROUPS: ("file", "group"), paths.CLASSES: ("label",)}
# The cells that make a row's statement. The others, such as its set, only annotate that.
STATEMENT = "label", "group", "x", "y", "width", "height", "shape"
DISPUTED = "disputed"  # the column that numbers the answers, where people disagree


def merged(
    path: Path,
    base: str,
    ours: str,
    theirs: str,
    *,
    keeps_disputes: bool = False,
    unseen_classes: tuple[Collection[str], Collection[str]] = ((), ()),
) -> str:
    """Return the text of `ours` with the changes from `base` to `theirs`.

    Where both have changed an image in different ways, `ours` wins, unless it `keeps_disputes`.
    Then both versions stay, and are marked. `unseen_classes` are, with several labels, the classes
    that each side did not have, so that nobody looked for them in the images that it has labeled.
    """
    if base == theirs or ours == theirs:
        return ours
    if base == ours:
        return theirs
    needed = NEEDED_COLUMNS.get(path, ("file", "label"))
    tables = [parse_table(path, text or ",".join(needed), needed) for text in (base, ours, theirs)]
    rows = []
    for old, one, other in _by_image(list(map(_rows, tables))):
        if _statements(one) != _statements(old):
            one = _not_knowing(one, unseen_classes[0])
        if _statements(other) != _statements(old):
            other = _not_knowing(other, unseen_classes[1])
        rows += _merged_image(old, one, other, keeps_disputes)
    if path == paths.CLASSES:
        _drop_taken_keys(rows)

    columns = _columns(tables[1]) | _columns(tables[2])
    columns |= {name: name for row in rows for name in row if name not in columns}
    cells = ([row.get(name, "") for name in columns] for row in rows)
    return "".join(csv_lines([list(columns.values()), *cells], tables[1].separator))


def _merged_image(old: list[Row], one: list[Row], other: list[Row], disputes: bool) -> list[Row]:
    before, first, second = map(_statements, (old, one, other))
    if first == second:
        return _with_annotations(one, old, other)
    if first == before or (second != before and not one):  # a correction outlives a deletion
        return _with_annotations(other, old, one)
    if second == before or not other or not disputes:
        return _with_annotations(one, old, other)
    return _disputed(one, other)


def _disputed(*versions: list[Row]) -> list[Row]:
    """The rows of each different answer, numbered. A version may hold several answers already."""
    answers = defaultdict[tuple[int, str], list[Row]](list)
    for number, rows in enumerate(versions):
        for row in rows:
            answers[number, row.get(DISPUTED, "")].append(row)
    different = {frozenset(_statements(rows)): rows for rows in answers.values()}.values()
    return [row | {DISPUTED: str(n)} for n, rows in enumerate(different, 1) for row in rows]


def _with_annotations(kept: list[Row], old: list[Row], other: list[Row]) -> list[Row]:
    """The kept rows, with the cells that only the other side has changed in the same rows."""
    before, theirs = ({_statement(row): row for row in rows} for rows in (old, other))
    rows = []
    for row in kept:
        was, also = before.get(_statement(row), {}), theirs.get(_statement(row))
        names = () if also is None else [n for n in {**also, **was} if row.get(n) == was.get(n)]
        rows.append(row | {name: (also or {}).get(name, "") for name in names})
    return rows


def _statement(row: Row) -> tuple[str, ...]:
    return tuple(row.get(name, "") for name in STATEMENT)


def _statements(rows: Iterable[Row]) -> set[tuple[str, ...]]:
    return set(map(_statement, rows))


def _not_knowing(rows: list[Row], classes: Collection[str]) -> list[Row]:
    if not classes:
        return rows
    unseen = next(csv_lines([sorted(classes)], "|", ""))
    return [r | {"unknown": "|".join(filter(None, [r.get("unknown"), unseen]))} for r in rows]


def _drop_taken_keys(rows: list[Row]) -> None:
    """Two people may have given the same key to their new classes."""
    taken = set[str]()
    for row in rows:
        if row.get("key", "") in taken:
            row["key"] = ""
        taken.add(row.get("key", ""))


def _by_image(versions: Sequence[list[Row]]) -> list[list[list[Row]]]:
    """For each image, its rows in each of the versions, in the order of the second.

    Rows are about one image if they have its id. A row without an id goes by its file, which may
    be written with more or fewer of its folders.
    """
    by_stem = defaultdict[str, dict[tuple[str, str], None]](dict)
    for row in (row for rows in versions for row in rows if "file" in row):
        by_stem[_stem(row["file"])][row["file"], row.get("id", "")] = None

    def image_of(row: Row) -> str:
        if "id" in row or "file" not in row:
            return row.get("id") or row.get("label", "")
        named = by_stem[_stem(row["file"])]
        own = _fullest(row["file"], named)
        ids = {id for file, id in named if id and _fullest(file, named) == own}
        return ids.pop() if len(ids) == 1 else own

    found = defaultdict[str, list[list[Row]]](lambda: [[] for _ in versions])
    for version in (1, 2, 0):
        for row in versions[version]:
            found[image_of(row)][version].append(row)
    return list(found.values())


def _fullest(file: str, named: Iterable[tuple[str, str]]) -> str:
    """The longest of the names that may be this file's, unless they are of different files."""
    longer = [other for other, _ in named if len(other) >= len(file) and _is_same_file(other, file)]
    longest = max(longer, key=len)
    return longest if all(_is_same_file(other, longest) for other in longer) else file


def _stem(file: str) -> str:
    return posixpath.splitext(file.replace("\\", "/").rpartition("/")[2])[0]


def _is_same_file(one: str, other: str) -> bool:
    shorter, longer = sorted(("/" + name.replace("\\", "/") for name in (one, other)), key=len)
    return longer.endswith(shorter) or posixpath.splitext(longer)[0].endswith(shorter)


def _columns(table: Table) -> dict[str, str]:
    """The columns' titles by their headings. One without a title goes by its number."""
    titles = table.head[-1].cells if table.head else list(table.columns)
    width = max([len(titles), *(len(record.cells) for record in table.body)])
    columns: dict[str, str] = {}
    for number, title in enumerate([*titles, *[""] * (width - len(titles))]):
        name = heading(title)
        columns[name if name and name not in columns else f"#{number}"] = title
    return columns


def _rows(table: Table) -> list[Row]:
    names = list(_columns(table))
    cells = (zip(names, record.cells, strict=False) for record in table.body)
    return list(filter(None, ({name: cell for name, cell in row if cell} for row in cells)))
