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
from selftaught.project.labels.grouping import group_near_duplicates
from selftaught.tasks.answer import Size, peak
from selftaught.tasks.predictor import stored_answers
from selftaught.tasks.training_data import Effort
from selftaught.web.app_state import AppState
from selftaught.web.jobs import Job
from selftaught.web.pictures import heat_map_png
from selftaught.web.saving import Json, draft_entries, snapshot

Chosen = TypeVar("Chosen")

SPOT_CHECK_SIZE = 12
PAGE_SIZE = 48
ANOMALIES_SHOWN = 24
CLUSTERS_SHOWN = 8
IMAGES_PER_CLUSTER = 6
VISITS_KEPT = 100


class Visit(NamedTuple):
    """What was chosen for one visit to a view, and under which pile and classes."""

    chosen: Any
    serial: int
    classes: set[str]

    def holds_for(self, state: LabellingState) -> bool:
        """Return whether the pile is still the same, and no class has gone."""
        return self.serial == state.pile.serial and self.classes <= state.classes


class Views:
    """The requests of the page's views. Each public method answers the request of its name.

    `at` names one visit to a view. Its images are chosen once, so that labelling them shifts no
    page, and a reload shows the same ones.
    """

    def __init__(self, app_state: AppState) -> None:
        self.app_state = app_state
        self._lock = threading.Lock()
        self._visits = OrderedDict[object, Visit]()

    def label(self, at: str, skipped: Sequence[str] = ()) -> Json:
        """Return a batch to label: drafts and unfinished images, then active learning's."""
        state = self._state()
        ids = _ids(skipped)
        count = state.task.batch_size(len(state.train.classes))

        def batch() -> list[list[Suggestion]]:
            drafts = [entry for entry in self._drafts() if not state.split.on_test_side[entry]]
            by_id = {int(state.split.ids[entry]): entry for entry in (*drafts, *state.to_finish)}
            begun = [entry for id, entry in by_id.items() if id not in ids]
            new = state.batch(count - min(len(begun), count // 2), {*ids, *by_id})
            again = state.guessed(np.array(begun[: count - len(new)], int))
            order = state.task.arranged([item.guess for item in new])
            return [again + [new[index] for index in order]]

        return self._response(state, self._stable_grids(state, ("label", at), batch, state.guessed))

    def groups(self, at: str, turn: int = 0) -> Json:
        """Return a row of typical images for each cluster of the pile. `turn` is the seed."""
        state = self._state()

        def rows() -> list[list[Suggestion]]:
            clusters = state.clusters(CLUSTERS_SHOWN, abs(turn))
            total = sum(map(len, clusters))
            grids = []
            for members in clusters:
                share = f"{len(members) / total:.0%} of the pile"
                entries = state.pile.entries(members[:IMAGES_PER_CLUSTER])
                grids.append([Suggestion(entry, reason=share) for entry in entries])
            return grids

        return self._response(
            state, self._stable_grids(state, ("groups", at), rows, _without_guesses)
        )

    def oddest(self, at: str, skipped: Sequence[str] = (), usual: bool = False) -> Json:
        """Return the unlabeled images with the highest anomaly scores, or the lowest if `usual`.

        There are no pages, since an index into their order would shift with every label."""
        state = self._state()
        pile = state.pile
        order = pile.most_anomalous()
        is_open = state.is_open_without(_ids(skipped))
        left = order[is_open[order]]
        if usual:
            left = left[::-1]
        (items,) = self._stable_grids(
            state,
            ("oddest", at),
            lambda: [state.suggestions(left[:ANOMALIES_SHOWN])],
            state.guessed,
        )
        answer = self._response(state, [items])
        maps = pile.anomalies.anomaly_maps(pile.catalog.rows[[item.entry for item in items]])
        for card, anomaly_map in zip(answer["grids"][0], maps, strict=True):
            card["spot"] = peak(anomaly_map, card["size"])
        return answer | {"total": int(state.is_open.sum()), "isPart": len(order) < len(pile.rows)}

    def browse(self, at: str, by: str, value: str, start: int = 0) -> Json:
        """Return one page of a search. `by` is like, guess, class or draft, or else name."""
        state = self._state()
        name = "browse", at, by, value
        visit = self._visits.get(name)
        if not (visit and visit.holds_for(state)):
            start = 0  # an index into the old list means nothing in the new

        def search() -> tuple[Integers, int]:
            if by == "draft":
                return np.array(self._drafts(), int), 0
            return _search(state, by, value)

        found, held = self._chosen_once(state, name, search)
        page = found[max(0, start) :][:PAGE_SIZE]
        items = state.suggestions(page) if by in ("like", "guess") else _without_guesses(page)
        about = {"start": start, "total": len(found), "size": PAGE_SIZE, "held": held}
        return self._response(state, [items]) | about

    def review(self, at: str, pages: int = 1) -> Json:
        """Return four grids: disputes, label issues, duplicates under two classes, and outliers."""
        state = self._state()
        parts = self._chosen_once(
            state,
            ("review", at),
            lambda: [
                state.disputes,
                state.label_issues,
                state.conflicting_duplicates,
                _without_guesses(state.pile.entries(state.outliers)),
            ],
        )
        answer = self._response(state, [part[: pages * PAGE_SIZE] for part in parts])
        return answer | {"totals": list(map(len, parts))}

    def accuracy(self, at: str) -> Json:
        """Return the test images to label next, the figures so far, and the next step."""
        is_current = self.app_state.is_current()
        state = self._state()
        if not is_current:  # the features may have been learned from what are now test images
            return self._response(state, []) | {"isWaiting": True}
        grids = self._stable_grids(
            state,
            ("accuracy", at),
            lambda: [_without_guesses(state.spot_check()[:SPOT_CHECK_SIZE])],
            _without_guesses,
            "test",
        )
        return self._response(state, grids, side="test") | labelling_progress(state)

    def outlines(self, id: str) -> Json:
        """Return the marks that finishing an image would save: the guessed outlines, corrected by
        its own. They are null while there is nothing to guess from.

        A test image's follow from its own strokes alone. The model's would test it on itself."""
        state = self._state()
        entry = state.pile.resolver.copies(parse_id(id) or 0)[0]
        marked = (e for _, e in state.labels.marks if state.split.ids[e] == state.split.ids[entry])
        own, task, params = state.split.alone(next(marked, entry)), state.task, state.pile.params
        if not state.split.on_test_side[entry]:
            predictor = state.predictor
        elif task.missing_labels(own, params):
            predictor = None
        else:
            predictor = task.fit(task.data(state.pile.feature_data, own), Effort.QUICK).predictor
        if not predictor:
            return {"marks": None}
        (answer,) = stored_answers(predictor, state.pile.store, own.rows)
        return {"marks": task.outlines(answer, own, params)}

    def group(self) -> Json:
        """Start making groups of the near-duplicates, which the user says show one object."""

        def work(job: Job) -> str:
            group_near_duplicates(self._state(), self.app_state.opened.session.store)
            return self.app_state.catch_up(job)

        return self.app_state.start("prepare", "Grouping the look-alikes", work).as_json()

    def _state(self) -> LabellingState:
        return self.app_state.opened.session.state()

    def _drafts(self) -> list[int]:
        return draft_entries(self.app_state.opened.session)

    def _chosen_once(
        self, state: LabellingState, name: tuple[str, ...], choose: Callable[[], Chosen]
    ) -> Chosen:
        """Return what was chosen for a visit. Choose anew if the pile changed or a class went."""
        visit = self._visits.get(name)
        if not (visit and visit.holds_for(state)):
            visit = Visit(choose(), state.pile.serial, state.classes)
            with self._lock:
                self._visits[name] = visit
                if len(self._visits) > VISITS_KEPT:
                    self._visits.popitem(last=False)
        return cast(Chosen, visit.chosen)

    def _stable_grids(
        self,
        state: LabellingState,
        name: tuple[str, ...],
        choose: Callable[[], list[list[Suggestion]]],
        describe: Callable[[Integers], list[Suggestion]],
        side: str = "train",
    ) -> list[list[Suggestion]]:
        """Return a visit's grids, which keep their images while somebody works through them.

        If the pile or the classes change, `describe` gives the same images new guesses. Only those
        go that have left the pile, or the `side`."""

        def again(old: dict[int, Suggestion]) -> list[Suggestion]:
            entries = [entry for id in old for entry in state.pile.resolver.copies(id)[:1]]
            kept = [e for e in entries if state.split.on_test_side[e] == (side == "test")]
            items = describe(np.array(kept, int))
            return [i._replace(reason=old[int(state.split.ids[i.entry])].reason) for i in items]

        def by_id() -> list[dict[int, Suggestion]]:
            visit = self._visits.get(name)
            grids = list(map(again, visit.chosen)) if visit else []
            if not any(grids):
                grids = choose()
            return [keyed_by_id(grid) for grid in grids]

        def keyed_by_id(grid: list[Suggestion]) -> dict[int, Suggestion]:
            return {int(state.split.ids[item.entry]): item for item in grid}

        grids = self._chosen_once(state, name, by_id)
        if not any(grids):
            self._visits.pop(name, None)  # there may be some next time
        return [list(grid.values()) for grid in grids]

    def _response(
        self, state: LabellingState, grids: Sequence[Iterable[Suggestion]], side: str = "train"
    ) -> Json:
        """Return the grids as cards, with the tables' current values for their images.

        `side` is the set of a new label. An image that was picked out must not be tested on."""
        session = self.app_state.opened.session
        catalog = state.pile.catalog
        names = session.store.resolver.names

        def card(item: Suggestion) -> Json:
            id = int(state.split.ids[item.entry])
            source_label = catalog.labels[item.entry]
            is_labeled = bool(state.label_of(item.entry))
            (full_name,) = catalog.names([item.entry])
            size = catalog.sizes[catalog.files_of([item.entry])[0]].tolist()
            return _evidence(item, size) | {
                "id": id_text(id),
                "name": class_name(catalog.names([item.entry], short=True)[0]),
                "file": class_name(names.shortest(names.entries(full_name)[:1] or [item.entry])[0]),
                "own": str(catalog.classes[source_label])
                if is_labeled and source_label != NO_LABEL
                else "",
                "guess": item.guess,
                "found": [[found.label, found.x, found.y] for found in item.found],
                "size": size,
                "cause": item.cause,
                "reason": item.reason,
                "set": "" if is_labeled else side,
                "doubted": sorted(state.labels.tags_of(item.entry).present)
                if item.is_label_issue
                else None,
                "isTest": bool(state.split.on_test_side[item.entry]),
            }

        cards = [list(map(card, items)) for items in grids]
        return snapshot(session, [card["id"] for grid in cards for card in grid]) | {"grids": cards}


def _evidence(item: Suggestion, size: Size) -> Json:
    """Return the heat map that speaks against a label, and its peak, if there is one."""
    if item.heat is None:
        return {}
    picture = b64encode(heat_map_png(item.heat)).decode()
    return {"map": f"data:image/png;base64,{picture}", "spot": peak(item.heat, size)}


def _without_guesses(entries: Integers) -> list[Suggestion]:
    return list(map(Suggestion, entries.tolist()))


def _ids(texts: Sequence[str]) -> set[int]:
    return {id for id in map(parse_id, texts) if id is not None}


def _search(state: LabellingState, by: str, value: str) -> tuple[Integers, int]:
    """Return the matches: indices of the pile for `like` and `guess`, and otherwise entries.

    Also return the number of test images that match, but are held back for the spot check."""
    pile = state.pile
    if by == "like":
        id, *click = value.split()
        copies = pile.resolver.copies(parse_id(id) or 0)
        if not copies:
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
