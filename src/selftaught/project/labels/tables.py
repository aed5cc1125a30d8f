"""A project's tables of labels, with whatever was taken from them by accident put back."""

import os
from codecs import BOM_UTF8
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from selftaught.core import paths
from selftaught.core.errors import UserError, warn
from selftaught.core.storage import atomic_path
from selftaught.dataset.groups import group_rows
from selftaught.dataset.label_id_updates import with_looks
from selftaught.dataset.label_ids import LabelIds, load_label_ids, save_label_ids
from selftaught.dataset.row_matching import Resolver
from selftaught.dataset.splitting import UserRows
from selftaught.io.annotations.label_rows import id_text
from selftaught.io.csv_table import read_text
from selftaught.io.images.listing import NO_LABEL
from selftaught.project.labels.applied import STASH, Applied
from selftaught.project.labels.editing import CLASSES, LABELS, MARKS, Editor
from selftaught.project.labels.ledger import Ledger
from selftaught.project.labels.other_writers import Dvc
from selftaught.project.labels.sheets import ClassSheet, LabelSheet, MarkSheet, Values, label_value
from selftaught.project.labels.three_way import undone

NEEDED_COLUMNS = {paths.GROUPS: ("file", "group"), paths.CLASSES: ("label",)}


class Tables:
    def __init__(self, resolver: Resolver, several: bool, *, in_stage: bool = False) -> None:
        self.resolver = resolver
        self.labels = LabelSheet(paths.LABELS, resolver, self.memory, several)
        self.marks = MarkSheet(paths.MARKS, resolver, self.memory)
        sheets = {CLASSES: ClassSheet(paths.CLASSES), LABELS: self.labels, MARKS: self.marks}
        self.ledger = Ledger(sheets, paths.JOURNAL, Dvc(Path(), in_stage), undo_applies)
        self.editor = Editor(self.ledger, lru_cache(1)(self.own_labels), several)
        self._groups = lru_cache(1)(partial(group_rows, paths.GROUPS))
        self._recall = lru_cache(1)(lambda modified: load_label_ids(paths.LABEL_IDS))

    def memory(self) -> LabelIds:
        return self._recall(paths.LABEL_IDS.exists() and paths.LABEL_IDS.stat().st_mtime_ns)

    def given(self, texts: Mapping[str, str] | None = None) -> UserRows:
        """As the files are now, or by the ledger's `texts`."""
        texts = texts or {LABELS: read_text(paths.LABELS), MARKS: read_text(paths.MARKS)}
        labels, marks = self.labels.rows(texts[LABELS]), self.marks.rows(texts[MARKS])
        return UserRows(labels, self._groups(read_text(paths.GROUPS)), marks, self.memory())

    def note_looks(self) -> None:
        """For new rows: a camera may overwrite their pictures before the next run."""
        save_label_ids(
            paths.LABEL_IDS, with_looks(self.memory(), self.resolver, self.given().rows())
        )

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
        is_read_only = not os.access(paths.LABELS.parent, os.W_OK)
        if is_read_only or not (paths.JOURNAL.is_dir() or Applied(Path())):
            return
        self.ledger.read()
        if count := self.ledger.restored:
            warn(f"{paths.LABELS}: {count:,} saved changes had vanished, and are back.")
        if lost := {key for _, key in self.ledger.lost}:
            warn(
                f"The changes that were saved for {len(lost):,} images or classes are gone. "
                "`selftaught labels restore` puts them back. If you meant to undo them, "
                "`selftaught labels forget` ends this warning."
            )


def undo_applies() -> None:
    """An experiment brings its settings and its model. The tables stay the user's."""
    if not (applied := Applied(Path())):
        return
    contents = {}
    for path, replacements in applied.replacements().items():
        content = present = path.read_bytes() if path.exists() else b""
        for before, after in replacements:
            is_untouched = content == after or not content.strip()  # or caught being saved
            content = before if is_untouched else _merged(path, before, after, content)
        if content != present:
            contents[path] = content
    for path, content in contents.items():
        with atomic_path(path.resolve()) as partial:
            partial.write_bytes(content)
        warn(f"{path}: `dvc exp apply` had replaced it by the experiment's. Yours is back.")
    applied.settle()


def _merged(path: Path, *contents: bytes) -> bytes:
    try:
        texts = [content.decode("utf-8-sig") for content in contents]
    except UnicodeDecodeError:
        raise UserError(
            f'{path}: is not UTF-8 text, now or before `dvc exp apply`. Save it as "CSV UTF-8". '
            f"`git show {STASH}:{path.as_posix()}` shows the earlier one."
        ) from None
    return undone(path, NEEDED_COLUMNS.get(path, ("file", "label")), *texts).encode(
        "utf-8-sig" if contents[-1].startswith(BOM_UTF8) else "utf-8"
    )
