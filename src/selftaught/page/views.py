"""What each view of the page shows, as JSON. These routes are private."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from selftaught.advice.standing import standing
from selftaught.advice.state import Item, State
from selftaught.core.arrays import Integers
from selftaught.formats.class_names import class_name
from selftaught.formats.listing import NO_LABEL
from selftaught.labels.rows import id_text, parse_id
from selftaught.page.desk import Desk
from selftaught.page.saving import Json, snapshot
from selftaught.tasks.answer import peak

Chosen = TypeVar("Chosen")

BATCH, PAGE, SPOTS, GROUPS, GROUP_SIZE = 12, 48, 24, 8, 6
REMEMBERED = 100


class Views:
    """Each public method answers the request of its name.

    `at` names one visit to a view. Its images are chosen once, so that labelling them shifts no
    page, and a reload shows the same ones.
    """

    def __init__(self, desk: Desk) -> None:
        self.desk, self._lock = desk, threading.Lock()
        self._chosen = OrderedDict[object, Any]()

    def label(self, at: str, skipped: Sequence[str] = ()) -> Json:
        state = self._state()
        count = max(BATCH, min(len(state.train.classes), PAGE))

        def batch() -> list[Item]:
            items = state.batch(count, [id for id in map(parse_id, skipped) if id is not None])
            return sorted(items, key=lambda item: item.guess)

        return self._answer(state, [self._once(state, ("label", at), batch)])

    def groups(self, at: str, turn: int = 0) -> Json:
        state = self._state()
        groups = self._once(state, ("groups", at), lambda: state.groups(GROUPS, abs(turn)))
        rows = [map(Item, state.pile.entries(group[:GROUP_SIZE]).tolist()) for group in groups]
        shares = [len(group) / sum(map(len, groups)) for group in groups]
        return self._answer(state, rows) | {"shares": shares}

    def oddest(self, at: str, start: int = 0) -> Json:
        state = self._state()
        pile, order = state.pile, state.pile.oddest()
        found = self._once(state, ("oddest", at), lambda: order[state.is_open[order]])
        page = found[max(0, start) :][:SPOTS]
        answer = self._answer(state, [state.items(page)])
        for card, heights in zip(
            answer["grids"][0], pile.oddness.maps(pile.rows[page]), strict=True
        ):
            card["spot"] = peak(heights, card["size"])
        return answer | {"total": len(found), "size": SPOTS, "isPart": len(order) < len(pile.rows)}

    def browse(self, at: str, by: str, value: str, start: int = 0) -> Json:
        state = self._state()
        found, held = self._once(state, ("browse", at, by, value), lambda: _found(state, by, value))
        page = found[max(0, start) :][:PAGE]
        items = state.items(page) if by in ("like", "guess") else map(Item, page.tolist())
        return self._answer(state, [items]) | {"total": len(found), "size": PAGE, "held": held}

    def review(self, at: str) -> Json:
        state = self._state()

        def parts() -> list[list[Item]]:
            strangest = [
                item._replace(guess="", found=()) for item in state.items(state.strangest[:PAGE])
            ]
            return [state.contradicted[:PAGE], state.twins[:PAGE], strangest]

        return self._answer(state, self._once(state, ("review", at), parts))

    def accuracy(self, at: str) -> Json:
        state = self._state()
        if self.desk.opened.session.is_sample:
            return self._answer(state, []) | {"isSample": True}
        entries = self._once(state, ("accuracy", at), lambda: state.spot_check()[:BATCH].tolist())
        return self._answer(state, [map(Item, entries)], side="test") | standing(state)

    def _state(self) -> State:
        return self.desk.opened.session.state()

    def _once(self, state: State, name: tuple[str, ...], choose: Callable[[], Chosen]) -> Chosen:
        key = state.pile.serial, name
        if (chosen := self._chosen.get(key)) is None:
            chosen = choose()
            with self._lock:
                self._chosen[key] = chosen
                if len(self._chosen) > REMEMBERED:
                    self._chosen.popitem(last=False)
        return chosen

    def _answer(self, state: State, grids: Sequence[Iterable[Item]], side: str = "train") -> Json:
        """`side` is the set of a new label. An image that was picked out must not be tested on."""
        session, catalog = self.desk.opened.session, state.pile.catalog
        names = session.tables.resolver.names

        def card(item: Item) -> Json:
            id, own = int(state.split.ids[item.entry]), catalog.labels[item.entry]
            is_labeled = bool(state.label_of(item.entry))
            (whole,) = catalog.names([item.entry])
            return {
                "id": id_text(id),
                "name": class_name(catalog.names([item.entry], short=True)[0]),
                "file": class_name(names.shortest(names.entries(whole)[:1] or [item.entry])[0]),
                "own": str(catalog.classes[own]) if is_labeled and own != NO_LABEL else "",
                "guess": item.guess,
                "found": [[found.label, found.x, found.y] for found in item.found],
                "size": catalog.sizes[catalog.files_of([item.entry])[0]].tolist(),
                "reason": item.reason,
                "set": "" if is_labeled else side,
                "doubted": state.label_of(item.entry) if item.is_doubted else "",
                "isTest": bool(state.split.on_test_side[item.entry]),
            }

        cards = [list(map(card, items)) for items in grids]
        return snapshot(session, [card["id"] for grid in cards for card in grid]) | {"grids": cards}


def _found(state: State, by: str, value: str) -> tuple[Integers, int]:
    """Places in the pile for `like` and `guess`, and otherwise entries. Also the number of test
    images that match, but are held back for the spot check."""
    pile = state.pile
    if by == "like":
        id, *click = value.split()
        if not (copies := pile.resolver.copies(parse_id(id) or 0)):
            return np.empty(0, int), 0
        row = pile.catalog.rows[copies[0]]
        found = pile.most_like_spot(row, *map(float, click)) if click else pile.most_like(row)
        return found[state.is_open[found]], 0
    if by == "guess":
        return state.guessed_as(value), 0
    if by == "class":
        return state.labeled_as(value), 0
    wanted = class_name(value).casefold()
    matches = np.array([wanted in name for name in pile.searchable_names])
    is_held = state.split.on_test_side & ~state.has_label[pile.catalog.rows]
    return np.flatnonzero(matches & ~is_held), int(np.sum(matches & is_held))
