"""A project's tables of labels, with whatever was taken from them by accident put back."""

from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from selftaught.config import paths
from selftaught.core.errors import warn
from selftaught.formats.listing import NO_LABEL
from selftaught.labels.editing import CLASSES, LABELS, MARKS, Editor
from selftaught.labels.groups import group_rows
from selftaught.labels.ledger import Ledger
from selftaught.labels.memory import Memory, recall, save_memory
from selftaught.labels.other_writers import Dvc
from selftaught.labels.remembering import with_looks
from selftaught.labels.resolve import Resolver
from selftaught.labels.rows import id_text
from selftaught.labels.sheets import ClassSheet, LabelSheet, MarkSheet, Values, label_value
from selftaught.labels.table import read_text
from selftaught.pipeline.split import Given


class Tables:
    def __init__(self, resolver: Resolver, several: bool, *, in_stage: bool = False) -> None:
        self.resolver = resolver
        self.labels = LabelSheet(paths.LABELS, resolver, self.memory, several)
        self.marks = MarkSheet(paths.MARKS, resolver, self.memory)
        sheets = {CLASSES: ClassSheet(paths.CLASSES), LABELS: self.labels, MARKS: self.marks}
        self.ledger = Ledger(sheets, paths.JOURNAL, Dvc(Path(), in_stage))
        self.editor = Editor(self.ledger, lru_cache(1)(self.own_labels), several)
        self._groups = lru_cache(1)(partial(group_rows, paths.GROUPS))
        self._recall = lru_cache(1)(lambda modified: recall(paths.LABEL_IDS))

    def memory(self) -> Memory:
        return self._recall(paths.LABEL_IDS.exists() and paths.LABEL_IDS.stat().st_mtime_ns)

    def given(self, texts: Mapping[str, str] | None = None) -> Given:
        """As the files are now, or by the ledger's `texts`."""
        texts = texts or {LABELS: read_text(paths.LABELS), MARKS: read_text(paths.MARKS)}
        labels, marks = self.labels.rows(texts[LABELS]), self.marks.rows(texts[MARKS])
        return Given(labels, self._groups(read_text(paths.GROUPS)), marks, self.memory())

    def note_looks(self) -> None:
        """For new rows: a camera may overwrite their pictures before the next run."""
        save_memory(paths.LABEL_IDS, with_looks(self.memory(), self.resolver, self.given().rows()))

    def own_labels(self) -> Values:
        """Those of folders and arrays, as the rows that would say the same."""
        own, ids = self.resolver.listing, self.resolver.ids
        entries = np.flatnonzero((own.labels != NO_LABEL) & (ids != 0))
        files = self.resolver.names.shortest(entries.tolist())
        columns = ids[entries].tolist(), files, own.classes[own.labels[entries]].tolist()
        return {
            id_text(id): label_value(file, [name]) for id, file, name in zip(*columns, strict=True)
        }

    def mend(self) -> None:
        """For whatever reads the tables without the page, which asks its own questions."""
        if not paths.JOURNAL.is_dir():
            return
        self.ledger.read()
        if count := self.ledger.restored:
            warn(f"{paths.LABELS}: {count:,} saved changes had vanished, and are back.")
        if lost := {key for _, key in self.ledger.lost}:
            warn(
                f"The labels or marks that were saved for {len(lost):,} images are gone. "
                "`selftaught labels restore` puts them back. If you meant to remove them, "
                "`selftaught labels forget` ends this warning."
            )
