"""The pile's counts after training: the user's own where they have finished an image."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from io import StringIO
from typing import Any, NamedTuple

import numpy as np

from selftaught.active_learning.state import LabellingState
from selftaught.core.storage import write_csv
from selftaught.io.annotations.label_rows import NONE
from selftaught.tasks.answer import Answer


class Counted(NamedTuple):
    """The objects in one image."""

    entry: int
    marks: list[list[Any]]  # each is [label, x, y, width, height]
    is_own: bool  # the user has marked them, and not the model
    is_unfamiliar: bool  # to the model, whose count is then not to be trusted


def pile_counts(state: LabellingState, answers: Sequence[Answer]) -> list[Counted]:
    """Return the objects of every entry. `answers` has the model's answer for each."""
    rows = state.pile.catalog.rows
    finished = set(rows[state.labeled].tolist()) - set(rows[state.unfinished].tolist())
    marked = defaultdict(list)
    for mark, entry in state.labels.marks:
        marked[int(rows[entry])].append([mark.label, *(mark.box or ())])
    counted = []
    for entry, (row, answer) in enumerate(zip(rows.tolist(), answers, strict=True)):
        found = [[each.label, each.x, each.y, 0, 0] for each in answer.found]
        is_own = row in finished
        is_unfamiliar = bool(answer.unfamiliar) and not is_own
        counted.append(Counted(entry, marked[row] if is_own else found, is_own, is_unfamiliar))
    return counted


def counts_csv(state: LabellingState, counted: Sequence[Counted]) -> str:
    """Return a table with the columns of `predict`, and one that says who counted."""
    names = state.pile.catalog.names(np.array([each.entry for each in counted], int))
    rows: list[Sequence[object]] = [("file", "label", "count", "counted_by", "unfamiliar")]
    for name, (_, marks, is_own, is_unfamiliar) in zip(names, counted, strict=True):
        totals = Counter(label for label, *_ in marks)
        about = "you" if is_own else "model", str(is_unfamiliar).lower()
        rows += [(name, label, totals[label], *about) for label in state.labels.classes.tolist()]
    text = StringIO()
    write_csv(text, [row for row in rows if row[1] != NONE])
    return text.getvalue()
