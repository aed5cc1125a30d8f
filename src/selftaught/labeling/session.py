"""A pile and its label file. The file is the only record, so any program may change it."""

import threading

import numpy as np

from selftaught.core.errors import UserError, listing
from selftaught.labeling.pile import Pile
from selftaught.labeling.state import State
from selftaught.labels.editing import LabelFile, Mark
from selftaught.labels.table import read_text
from selftaught.workflow.split import split_images


class Session:
    def __init__(self, pile: Pile, file: LabelFile) -> None:
        self.pile, self.file = pile, file
        self._lock = threading.Lock()
        self._latest: tuple[str, State] | None = None

    def state(self) -> State:
        """For the file as it is now."""
        with self._lock:
            text = read_text(self.file.path)
            if not self._latest or self._latest[0] != text:
                rows, pile = self.file.parsed(text)[1], self.pile
                split = split_images(pile.resolver, rows, self.file.memory, pile.params)
                self._latest = text, State(pile, split)
            return self._latest[1]

    def rename(self, old: str, new: str) -> dict[int, Mark | None]:
        """To a name that a class already has, this merges the two. Returns what would undo it."""
        if self.pile.params.labeled_classes is not None:
            raise UserError(
                "params.yaml lists the classes. Set labeled_classes to null to rename one."
            )
        labels = self.state().labels
        entries = np.isin(labels.labels, np.flatnonzero(labels.classes == old))
        return self.file.write(dict.fromkeys(self.pile.resolver.ids[entries].tolist(), Mark(new)))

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
