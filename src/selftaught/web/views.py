"""What each part of the page shows, as JSON. These routes are private."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from selftaught.core.errors import UserError
from selftaught.labeling.session import Session
from selftaught.labeling.standing import standing
from selftaught.labeling.state import Item, State
from selftaught.labels.editing import Mark
from selftaught.labels.table import id_text, parse_id
from selftaught.readers.labels import class_name

Json = dict[str, Any]

BATCH, PAGE, GROUPS, GROUP_SIZE = 12, 48, 8, 6
LONGEST_NAME = 200


class Views:
    """Each public method answers the request of its name."""

    def __init__(self, session: Session) -> None:
        self.session, self.pile = session, session.pile

    def summary(self) -> Json:
        state = self.session.state()
        return {
            "classes": list(state.counts().items()),
            "images": len(state.has_label),
            "labeled": int(state.has_label.sum()),
            "notices": self.session.notices(),
        }

    def batch(self, skipped: Sequence[str] = ()) -> Json:
        state = self.session.state()
        items = state.batch(
            max(BATCH, min(len(state.train.classes), PAGE)), list(map(self._id, skipped))
        )
        return {"cards": self._cards(state, sorted(items, key=lambda item: item.guess))}

    def groups(self, turn: int = 0) -> Json:
        state = self.session.state()
        groups = state.groups(GROUPS, abs(turn))
        shown = (self._cards(state, state.items(group[:GROUP_SIZE])) for group in groups)
        shares = (len(group) / sum(map(len, groups)) for group in groups)
        return {"groups": [{"cards": c, "share": s} for c, s in zip(shown, shares, strict=True)]}

    def browse(self, by: str, value: str, start: int = 0) -> Json:
        state, pile, page = self.session.state(), self.pile, slice(start, start + PAGE)
        if by in ("like", "guess"):
            if by == "like":
                found = pile.most_like(pile.catalog.rows[pile.resolver.copies(self._id(value))[0]])
                found = found[state.is_open[found]]
            else:
                found = state.guessed_as(value)
            return {"cards": self._cards(state, state.items(found[page])), "total": len(found)}
        if by == "class":
            found = state.labeled[
                (state.labels.classes == value)[state.labels.labels[state.labeled]]
            ]
        else:
            wanted = class_name(value).casefold()
            found = np.flatnonzero([wanted in name for name in pile.searchable_names])
        return {"cards": self._cards(state, map(Item, found[page].tolist())), "total": len(found)}

    def review(self) -> Json:
        state = self.session.state()
        strangest = [item._replace(guess="") for item in state.items(self.pile.strangest[:PAGE])]
        parts = {"twins": state.twins, "contradicted": state.contradicted, "strangest": strangest}
        return {name: self._cards(state, items[:PAGE]) for name, items in parts.items()}

    def check(self) -> Json:
        state, params = self.session.state(), self.pile.params
        cards = self._cards(state, map(Item, state.spot_check()[:BATCH].tolist()))
        is_plainer = params.spread_labels and params.classifier == "softmax"
        return standing(state) | {
            "cards": [c | {"set": "test"} for c in cards],
            "is_plainer": is_plainer,
        }

    def mark(self, marks: dict[str, list[Any] | None]) -> Json:
        """Each id gets a label and a set, or loses its row."""
        checked = {self._id(id): mark and _mark(*mark) for id, mark in marks.items()}
        return _undo(self.session.file.write({id: mark or None for id, mark in checked.items()}))

    def rename(self, old: str, new: str) -> Json:
        if not (name := _mark(new, None).label):
            raise UserError("A class needs a name.")
        return _undo(self.session.rename(old, name))

    def _id(self, text: str) -> int:
        if (id := parse_id(text)) is None or not self.pile.resolver.copies(id):
            raise LookupError(text)
        return id

    def _cards(self, state: State, items: Iterable[Item]) -> list[Json]:
        items = list(items)
        names = self.pile.catalog.names(np.array([item.entry for item in items], int), short=True)
        return [
            {
                "id": id_text(int(self.pile.resolver.ids[entry])),
                "name": class_name(name),
                "label": state.label_of(entry),
                "guess": guess,
                "reason": reason,
                # An image that was picked out, not drawn at random, must never be tested on.
                "set": None if state.label_of(entry) else "train",
            }
            for (entry, guess, reason), name in zip(items, names, strict=True)
        ]


def _mark(label: str, side: str | None) -> Mark:
    if side not in (None, "", "train", "test") or len(label) > LONGEST_NAME:
        raise ValueError(label)
    return Mark(class_name(" ".join(label.replace("\0", "").split())), side)


def _undo(marks: dict[int, Mark | None]) -> Json:
    return {"undo": {id_text(id): mark for id, mark in marks.items()}}
