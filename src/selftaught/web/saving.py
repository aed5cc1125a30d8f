"""The page's requests that change the tables, and the one that keeps it in step with them."""

import time
from collections.abc import Sequence
from typing import Any

from selftaught.active_learning.progress import too_few_test_images
from selftaught.active_learning.state import LabellingState
from selftaught.core.limits import MAX_PICTURE_PIXELS
from selftaught.core.params import load_params, set_param
from selftaught.io.annotations.label_rows import NONE, id_text, parse_id
from selftaught.io.annotations.shapes import is_shape, is_stroke
from selftaught.io.class_names import class_name
from selftaught.project.labels.log import Change, Outcome, Refusal, Value
from selftaught.project.labels.session import Session
from selftaught.project.labels.sheets import CLASSES, DRAFTS, LABELS, MARKS, label_value
from selftaught.web.app_state import AppState

Json = dict[str, Any]

LONGEST_NAME, LONGEST_PATH = 200, 4096


class Saving:
    """Each public method answers the request of its name."""

    def __init__(self, app_state: AppState) -> None:
        self.app_state = app_state

    def summary(self, images: Sequence[str] = (), attended: bool = True) -> Json:
        """Return the counts, classes and notices, and the values of the `images` on the page."""
        if attended:
            self.app_state.attended = time.monotonic()
        session, job = self.app_state.opened.session, self.app_state.job
        state, params = session.state(), session.pile.params
        is_current = self.app_state.is_current()
        normal = [params.normal] if params.normal and is_current else []  # else it may be renamed
        session.editor.register(normal, [*state.counts(), *_disputed_classes(session, state)])
        notices = session.notices()
        if not session.is_sample:
            notices.append(too_few_test_images(state))
        return snapshot(session, images) | {
            "counts": list(state.counts().items()),
            "images": len(state.has_label),
            "labeled": int(state.has_label.sum()),
            "notices": list(filter(None, notices)),
            "lost": _lost(session),
            "isSample": session.is_sample,
            "isCurrent": is_current,
            "drafts": len(draft_entries(session)),
            "disputes": len(state.labels.disputes),
            "share": session.share._asdict(),
            "task": state.task.name,
            "start": state.task.first_view(state.train),
            "isCounted": session.pile.params.count,
            "hasSpots": session.pile.has_spots,
            "job": job and job.as_json(),
        }

    def save(
        self,
        id: str,
        changes: Sequence[Json] = (),
        undo: str = "",
        rename: Json | None = None,
        known: Sequence[str] = (),
    ) -> Json:
        """Make the changes, or undo an earlier save, or rename a class. `id` names this save."""
        session = self.app_state.opened.session
        if undo:
            outcome = session.editor.undo(str(id), str(undo))
        elif rename:
            old, new = str(rename["old"]), _name(rename["new"])
            if why := _why_not_rename(session, old, bool(new) and not rename["merge"]):
                outcome = Outcome([], [Refusal(CLASSES, old, why)])
            else:
                outcome = session.editor.rename(str(id), old, new, bool(rename["merge"]))
        else:
            seen = list(map(str, known)) if session.store.is_multilabel else None
            outcome = session.editor.change(str(id), [_change(session, **c) for c in changes], seen)
        if undo or rename:
            _follow_normal_class(outcome.changes)
        refused = [refusal._asdict() for refusal in outcome.refused]
        about = {"refused": refused, "made": len(outcome.changes)}
        return snapshot(session, [change["key"] for change in changes]) | about

    def lost(self, restore: bool) -> Json:
        """Put back the rows that have vanished, or accept that they are gone."""
        return {"images": self.app_state.opened.session.store.settle(bool(restore))}


def snapshot(session: Session, images: Sequence[str]) -> Json:
    """Return the tables' values for some images. Of two answers, the page believes the later."""
    store = session.store
    with store.frozen():
        found = {
            name: {key: store.values(name).get(key) for key in images}
            for name in (LABELS, MARKS, DRAFTS)
        }
        return {
            "stamp": time.time(),
            "values": found,
            "classes": list(store.values(CLASSES).items()),
        }


def draft_entries(session: Session) -> list[int]:
    """Return an entry for each image of the pile that has a draft, the oldest draft first."""
    with session.store.frozen():
        ids = [parse_id(key) or 0 for key in session.store.values(DRAFTS)]
    return [entry for id in ids for entry in session.pile.resolver.copies(id)[:1]]


def _disputed_classes(session: Session, state: LabellingState) -> list[str]:
    """The classes in the answers that people disagree on, which may have no other label."""
    keys = [id_text(int(state.split.ids[entry])) for entry in state.labels.disputes]
    with session.store.frozen():
        sheets = session.store.sheets[LABELS], session.store.sheets[MARKS]
        return sorted({n for s in sheets for key in keys for n in s.classes_in(s.values.get(key))})


def _follow_normal_class(changes: Sequence[Change]) -> None:
    """If these changes have renamed the class of good parts, rename it in params.yaml too."""
    removed = [change.key for change in changes if change.sheet == CLASSES and not change.new]
    added = [change.key for change in changes if change.sheet == CLASSES and not change.old]
    if removed and added and load_params().normal in removed:
        set_param("normal_class", added[0])


def _lost(session: Session) -> list[str]:
    """The files whose rows have vanished."""
    with session.store.frozen():
        return sorted(set(session.store.vanished.values()))


def _why_not_rename(session: Session, name: str, lives_on: bool) -> str:
    """`lives_on` is false if the class is to be deleted, or merged into another."""
    if not lives_on and name == load_params().normal:
        return "it is the class of good parts. Rename it, or merge the other class into it"
    if session.pile.params.labeled_classes is not None:
        return "params.yaml lists the classes. Set labeled_classes to null to change one"
    if session.is_sample and name in session.store.resolver.listing.classes:
        return "a folder's class can be changed once all the images have been read"
    return ""


def _change(session: Session, sheet: str, key: str, old: Value, new: Value) -> Change:
    if sheet == CLASSES and _name(key):
        return Change(sheet, _name(key), old, new and {"key": str(new["key"])[:1]})
    if sheet not in (LABELS, MARKS, DRAFTS) or (id := parse_id(key)) is None:
        raise ValueError(key)
    if new and not 0 < len(new["file"]) <= LONGEST_PATH:
        raise ValueError(new)
    known = session.store.values(CLASSES)

    def spelled(text: str) -> str:
        return text if text in known else _name(text)

    if sheet in (MARKS, DRAFTS):
        item = _mark if sheet == MARKS else _draft_item
        marks = [item(spelled(label), rest) for label, *rest in new["marks"]] if new else []
        value = {"file": class_name(new["file"]), "marks": marks} if new and marks else None
        return Change(sheet, key, old and {"marks": list(map(list, old["marks"]))}, value)
    old = old and {name: list(map(str, old.get(name, ()))) for name in ("labels", "unknown")}
    if not new:
        return Change(sheet, key, old, None)
    labels, unknown = (set(map(spelled, new.get(name, ()))) for name in ("labels", "unknown"))
    is_one = len(labels) == 1 or (
        session.store.is_multilabel and labels and not labels & {"", NONE}
    )
    if new["set"] not in ("", "train", "test") or not is_one:
        raise ValueError(new)
    # However old its card is, a label moves no image to the other side.
    side = new["set"] if (new["set"] == "test") == session.is_test_image(id) else ""
    value = label_value(class_name(new["file"]), labels, side, bool(new["checked"]), unknown)
    return Change(sheet, key, old, value)


def _mark(label: str, box: Sequence[Any]) -> list[object]:
    x, y, width, height = map(float, box[:4])
    shape = box[4:]  # of an outline or a stroke
    if shape[1:] or not all(is_shape(s) and (label != NONE or is_stroke(s)) for s in shape):
        raise ValueError(shape)
    if not (label and all(0 <= value < MAX_PICTURE_PIXELS for value in (x, y, width, height))):
        raise ValueError(box)
    return [label, x, y, width, height, *shape]


def _draft_item(label: str, rest: Sequence[Any]) -> list[object]:
    kind, *shape = rest
    if not kind.isalpha():
        raise ValueError(kind)
    return [label, kind, *map(float, shape)]


def _name(text: str) -> str:
    if len(text) > LONGEST_NAME:
        raise ValueError(text)
    return class_name(" ".join(text.replace("\0", "").split()))
