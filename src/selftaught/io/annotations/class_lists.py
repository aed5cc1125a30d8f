"""Labels that are not yet one class's name: lists in a cell, and the branches of a taxonomy."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from selftaught.core.errors import UserError, itemised
from selftaught.io.annotations.statements import BRANCH, Document, ImportOptions, Statement

CHOOSE = (
    "Give --several-labels if an image may have several classes, or --no-several-labels if each "
    "has one."
)


def branch_names(labels: set[str], classes: Collection[str]) -> dict[str, str]:
    """Return a class name for each branch: its last step, unless another class ends in that too."""
    whole = {label: label.replace(BRANCH, " - ") for label in labels}
    last = {label: label.rpartition(BRANCH)[2] for label in labels}
    longer = {name for name in classes if " - " in name} - {*whole.values()}
    uses = Counter([*last.values(), *(name.rpartition(" - ")[2] for name in longer)])
    return {
        label: whole[label] if uses[last[label]] > 1 or whole[label] in classes else last[label]
        for label in labels
        if BRANCH in label
    }


def with_lists_split(
    path: Path, document: Document, options: ImportOptions, classes: Collection[str]
) -> list[Statement]:
    """Return a document's statements, with one for each class where a cell lists several."""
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
    statements = []
    for statement in document.statements:
        if statement in lists:
            parts = filter(str.strip, statement.label.split(separator))
            statements += [statement._replace(label=part) for part in parts]
        else:
            statements.append(statement)
    return statements


def _separator(labels: set[str]) -> str | None:
    """Return the separator of the lists among these labels, if there seem to be any."""
    for sign in "|;,":
        if any(sign in label.strip(sign) for label in labels):
            return sign
    # A space may be part of a name, as in `polar bear`. In lists, words stand alone and recombine.
    cells = [label.split() for label in labels]
    words = {word for cell in cells for word in cell}
    lists = [cell for cell in cells if len(cell) > 1]
    stand_alone = any(set(cell) <= labels for cell in lists)
    recombine = len({frozenset(cell) for cell in lists}) < len(lists) or (
        len(labels) > len(words) and len(set(map(len, cells))) > 1
    )
    return " " if stand_alone or recombine else None
