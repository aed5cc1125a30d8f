"""What each view of the page shows, as JSON. These routes are private."""

import threading
from base64 import b64encode
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from selftaught.active_learning.progress import labelling_progress
from selftaught.active_learning.state import LabellingState, Suggestion
from selftaught.core.arrays import Integers
from selftaught.io.annotations.label_rows import id_text, parse_id
from selftaught.io.class_names import class_name
from selftaught.io.images.listing import NO_LABEL
from selftaught.project.labels.grouping import name_look_alikes
from selftaught.tasks.answer import Size, peak
from selftaught.web.app_state import AppState
from selftaught.web.jobs import Job
from selftaught.web.pictures import drawn_heat
from selftaught.web.saving import Json, snapshot

Chosen = TypeVar("Chosen")

BATCH, PAGE, SPOTS, GROUPS, GROUP_SIZE = 12, 48, 24, 8, 6
REMEMBERED = 100


class Visit(NamedTuple):
    """What was chosen for one visit to a view, and under which pile and classes."""

    chosen: Any
    serial: int
    classes: set[str]

    def holds_for(self, state: LabellingState) -> bool:
        return self.serial == state.pile.serial and self.classes <= state.classes


class Views:
    """Each public method answers the request of its name.

    `at` names one visit to a view. Its images are chosen once, so that labelling them shifts no
    page, and a reload shows the same ones.
    """

    def __init__(self, app_state: AppState) -> None:
        self.app_state, self._lock = app_state, threading.Lock()
        self._visits = OrderedDict[object, Visit]()

    def label(self, at: str, skipped: Sequence[str] = ()) -> Json:
        state, ids = self._state(), _ids(skipped)
        count = state.task.batch_size(len(state.train.classes))

        def batch() -> list[list[Suggestion]]:
            begun = [entry for entry in state.to_finish if int(state.split.ids[entry]) not in ids]
            new = state.batch(count - min(len(begun), count // 2), ids)
            again = state.guessed(np.array(begun[: count - len(new)], int))
            return [again + [new[n] for n in state.task.arranged([item.guess for item in new])]]

        return self._answer(state, self._kept(state, ("label", at), batch, state.guessed))

    def groups(self, at: str, turn: int = 0) -> Json:
        state = self._state()

        def rows() -> list[list[Suggestion]]:
            groups = state.groups(GROUPS, abs(turn))
            shares = (f"{len(group) / sum(map(len, groups)):.0%} of the pile" for group in groups)
            return [
                [
                    Suggestion(entry, reason=share)
                    for entry in state.pile.entries(group[:GROUP_SIZE])
                ]
                for group, share in zip(groups, shares, strict=True)
            ]

        return self._answer(state, self._kept(state, ("groups", at), rows, _plain))

    def oddest(self, at: str, skipped: Sequence[str] = (), usual: bool = False) -> Json:
        """Always the oddest that are left. A place in their order would shift with every label."""
        state = self._state()
        pile, order = state.pile, state.pile.oddest()
        left = order[state.open(_ids(skipped))[order]][:: -1 if usual else 1]
        (items,) = self._kept(
            state, ("oddest", at), lambda: [state.items(left[:SPOTS])], state.guessed
        )
        answer = self._answer(state, [items])
        maps = pile.oddness.maps(pile.catalog.rows[[item.entry for item in items]])
        for card, heights in zip(answer["grids"][0], maps, strict=True):
            card["spot"] = peak(heights, card["size"])
        return answer | {"total": int(state.is_open.sum()), "isPart": len(order) < len(pile.rows)}

    def browse(self, at: str, by: str, value: str, start: int = 0) -> Json:
        state, name = self._state(), ("browse", at, by, value)
        if not ((visit := self._visits.get(name)) and visit.holds_for(state)):
            start = 0  # a place in the old list means nothing in the new
        found, held = self._once(state, name, lambda: _found(state, by, value))
        page = found[max(0, start) :][:PAGE]
        items = state.items(page) if by in ("like", "guess") else _plain(page)
        about = {"start": start, "total": len(found), "size": PAGE, "held": held}
        return self._answer(state, [items]) | about

    def review(self, at: str, pages: int = 1) -> Json:
        state = self._state()
        parts = self._once(
            state,
            ("review", at),
            lambda: [state.contradicted, state.twins, _plain(state.pile.entries(state.strangest))],
        )
        answer = self._answer(state, [part[: pages * PAGE] for part in parts])
        return answer | {"totals": list(map(len, parts))}

    def accuracy(self, at: str) -> Json:
        is_current, state = self.app_state.is_current(), self._state()
        if not is_current:  # the features may have been learned from what are now test images
            return self._answer(state, []) | {"isWaiting": True}
        grids = self._kept(
            state, ("accuracy", at), lambda: [_plain(state.spot_check()[:BATCH])], _plain, "test"
        )
        return self._answer(state, grids, side="test") | labelling_progress(state)

    def group(self) -> Json:
        """The user agrees that look-alikes show one thing."""

        def work(job: Job) -> str:
            name_look_alikes(self._state())
            return self.app_state.catch_up(job)

        return self.app_state.start("prepare", "Grouping the look-alikes", work).shown()

    def _state(self) -> LabellingState:
        return self.app_state.opened.session.state()

    def _once(
        self, state: LabellingState, name: tuple[str, ...], choose: Callable[[], Chosen]
    ) -> Chosen:
        """Anew only if the pile has changed, or a class is gone."""
        if not ((visit := self._visits.get(name)) and visit.holds_for(state)):
            visit = Visit(choose(), state.pile.serial, state.classes)
            with self._lock:
                self._visits[name] = visit
                if len(self._visits) > REMEMBERED:
                    self._visits.popitem(last=False)
        return cast(Chosen, visit.chosen)

    def _kept(
        self,
        state: LabellingState,
        name: tuple[str, ...],
        choose: Callable[[], list[list[Suggestion]]],
        describe: Callable[[Integers], list[Suggestion]],
        side: str = "train",
    ) -> list[list[Suggestion]]:
        """Grids that somebody is working through keep their images even then, with new guesses.
        Only those go that have left the pile, or the side."""

        def again(old: dict[int, Suggestion]) -> list[Suggestion]:
            entries = [entry for id in old for entry in state.pile.resolver.copies(id)[:1]]
            kept = [e for e in entries if state.split.on_test_side[e] == (side == "test")]
            items = describe(np.array(kept, int))
            return [i._replace(reason=old[int(state.split.ids[i.entry])].reason) for i in items]

        def by_id() -> list[dict[int, Suggestion]]:
            grids = list(map(again, visit.chosen)) if (visit := self._visits.get(name)) else []
            grids = grids if any(grids) else choose()
            return [{int(state.split.ids[item.entry]): item for item in grid} for grid in grids]

        if not any(grids := self._once(state, name, by_id)):
            self._visits.pop(name, None)  # there may be some next time
        return [list(grid.values()) for grid in grids]

    def _answer(
        self, state: LabellingState, grids: Sequence[Iterable[Suggestion]], side: str = "train"
    ) -> Json:
        """`side` is the set of a new label. An image that was picked out must not be tested on."""
        session, catalog = self.app_state.opened.session, state.pile.catalog
        names = session.tables.resolver.names

        def card(item: Suggestion) -> Json:
            id, own = int(state.split.ids[item.entry]), catalog.labels[item.entry]
            is_labeled = bool(state.label_of(item.entry))
            (whole,) = catalog.names([item.entry])
            size = catalog.sizes[catalog.files_of([item.entry])[0]].tolist()
            return _evidence(item, size) | {
                "id": id_text(id),
                "name": class_name(catalog.names([item.entry], short=True)[0]),
                "file": class_name(names.shortest(names.entries(whole)[:1] or [item.entry])[0]),
                "own": str(catalog.classes[own]) if is_labeled and own != NO_LABEL else "",
                "guess": item.guess,
                "found": [[found.label, found.x, found.y] for found in item.found],
                "size": size,
                "cause": item.cause,
                "reason": item.reason,
                "set": "" if is_labeled else side,
                "doubted": state.label_of(item.entry) if item.is_doubted else "",
                "isTest": bool(state.split.on_test_side[item.entry]),
            }

        cards = [list(map(card, items)) for items in grids]
        return snapshot(session, [card["id"] for grid in cards for card in grid]) | {"grids": cards}


def _evidence(item: Suggestion, size: Size) -> Json:
    if item.heat is None:
        return {}
    picture = b64encode(drawn_heat(item.heat)).decode()
    return {"map": f"data:image/png;base64,{picture}", "spot": peak(item.heat, size)}


def _plain(entries: Integers) -> list[Suggestion]:
    return list(map(Suggestion, entries.tolist()))


def _ids(texts: Sequence[str]) -> set[int]:
    return {id for id in map(parse_id, texts) if id is not None}


def _found(state: LabellingState, by: str, value: str) -> tuple[Integers, int]:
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
