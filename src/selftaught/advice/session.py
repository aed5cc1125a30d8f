"""A pile and its tables of labels, which any program may change."""

import threading
from collections.abc import Sequence

from selftaught.advice.pile import Pile
from selftaught.advice.state import State
from selftaught.core.errors import listing
from selftaught.dataset.collection import Collection
from selftaught.labels.editing import CLASSES
from selftaught.labels.rows import Row
from selftaught.pipeline.split import Given, split_images
from selftaught.pipeline.tables import Tables


class Session:
    def __init__(self, pile: Pile, tables: Tables) -> None:
        """The tables may know of more images than the pile has, if that is a sample."""
        self.pile, self.tables, self.ledger = pile, tables, tables.ledger
        self.is_sample = tables.resolver is not pile.resolver
        self.editor = tables.editor
        self._lock = threading.Lock()
        self._latest: tuple[object, State] | None = None

    def state(self) -> State:
        """For the tables as they are now."""
        with self._lock:
            texts, pile = self.ledger.read(), self.pile
            given, classes = self.tables.given(texts), set(self.ledger.values(CLASSES))
            if not self._latest or self._latest[0] != (given, classes):
                seen = known_rows(given, self.tables, pile.collection) if self.is_sample else given
                split = split_images(pile.collection, seen, pile.params)
                self._latest = (given, classes), State(pile, split, classes)
            return self._latest[1]

    def is_test_image(self, id: int) -> bool:
        """By the latest state, since saving a label must not wait for a new one."""
        split = (self._latest[1] if self._latest else self.state()).split
        return bool(split.on_test_side[self.pile.resolver.copies(id)].any())

    def notices(self) -> list[str]:
        """Whatever keeps a label that is given here from being used."""
        params, notices = self.pile.params, list(self.state().labels.notes)
        if params.labeled_classes is not None:
            classes = listing(params.labeled_classes)
            notices.append(
                f"Only {classes} are learned: params.yaml lists them in labeled_classes."
            )
        if count := params.labels_per_class:
            notices.append(
                f"Only {count} labels a class are used: params.yaml sets labels_per_class."
            )
        return notices


def known_rows(given: Given, tables: Tables, sample: Collection) -> Given:
    """Those about a sample's images, with their ids: among fewer files, a name may mean another."""

    def known(rows: Sequence[Row]) -> list[Row]:
        found = (row._replace(id=tables.resolver.id_of(row, given.memory)) for row in rows)
        return [row for row in found if row.id and sample.resolver.copies(row.id)]

    return given._replace(
        labels=known(given.labels), groups=known(given.groups), marks=known(given.marks)
    )
