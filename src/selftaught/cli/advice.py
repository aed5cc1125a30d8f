"""`selftaught suggest` and `selftaught suspects`: the page's choices, as CSV."""

import sys

import numpy as np

from selftaught.cli.workspace import open_session
from selftaught.core.errors import UserError, warn
from selftaught.core.storage import write_csv

MOST_SUGGESTIONS = 2000


def suggest(count: int) -> None:
    if not 1 <= count <= MOST_SUGGESTIONS:
        raise UserError(f"-n: is {count}. Ask for 1 to {MOST_SUGGESTIONS:,} images at a time.")
    session = open_session()
    items = session.state().batch(count)
    names = session.pile.catalog.names(np.array([item.entry for item in items], int))
    rows = [(name, item.guess, item.reason) for name, item in zip(names, items, strict=True)]
    write_csv(sys.stdout, [("file", "guess", "reason"), *rows])
    if len(items) < count:
        warn(f"Only {len(items):,} training-side images have no label.")


def suspects() -> None:
    state = open_session().state()
    items = [*state.twins, *state.contradicted]
    names = state.pile.catalog.names(np.array([item.entry for item in items], int))
    rows = [
        (n, state.label_of(i.entry), i.guess, i.reason) for n, i in zip(names, items, strict=True)
    ]
    write_csv(sys.stdout, [("file", "label", "guess", "reason"), *rows])
    if not state.learner:
        warn("Labels can only be doubted once there are two classes.")
