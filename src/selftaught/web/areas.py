"""The pile's areas after training, as the model measures them."""

from collections.abc import Sequence
from io import StringIO

import numpy as np

from selftaught.active_learning.state import LabellingState
from selftaught.core.storage import write_csv
from selftaught.tasks.answer import Answer


def mean_shares(answers: Sequence[Answer]) -> list[tuple[str, float]]:
    """Return each class with its mean share of an image."""
    by_class = zip(*(answer.rows(details=False) for answer in answers), strict=True)
    return [(rows[0]["label"], float(np.mean([r["share"] for r in rows]))) for rows in by_class]


def areas_csv(state: LabellingState, answers: Sequence[Answer]) -> str:
    """Return a table with the columns of `predict`. `answers` has one for each entry."""
    names = state.pile.catalog.names(np.arange(len(answers)))
    rows = [
        {"file": name} | row | {"unfamiliar": str(row["unfamiliar"]).lower()}
        for name, answer in zip(names, answers, strict=True)
        for row in answer.rows(details=False)
    ]
    text = StringIO()
    write_csv(text, [list(rows[0]), *(list(row.values()) for row in rows)])
    return text.getvalue()
