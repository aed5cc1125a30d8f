"""Sending pictures to the folders of their classes."""

import os
import shutil
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from selftaught.core.errors import UserError, itemised, warn
from selftaught.core.file_state import stamp_of
from selftaught.core.hashing import file_sha256
from selftaught.core.progress import reported
from selftaught.dataset.label_assignment import Tags
from selftaught.inference.answers import Answers
from selftaught.inference.model import Model
from selftaught.io.images.folders import MIXED, SORTED
from selftaught.io.images.stack import Picture
from selftaught.serving.output_folder import OutputFolder, folders_for
from selftaught.serving.output_index import Copies, OutputIndex
from selftaught.serving.record import RecordRow, as_recorded, now
from selftaught.tasks.answer import Answer, Decision

Move = tuple[str, str]  # a file, and its new place


@dataclass
class Sorter:
    output: OutputFolder
    labels: Mapping[int | None, Tags]  # the user's own, by id
    min_confidence: float
    is_in_source: bool = False  # so what the shelves hold is learned from, unless they are marked
    as_link: bool = False
    is_trial: bool = False  # nothing is written
    added: Counter[str] = field(default_factory=Counter)
    kept: int = 0
    moved: int = 0
    misplaced: list[str] = field(default_factory=list)
    unreadable: int = 0

    def sort(self, model: Model, pictures: Sequence[Picture]) -> Generator[Move, None, None]:
        """Judge and record every picture, and yield each copy that is added or moved."""
        output, stamps = self.output, {each.path: stamp_of(each.path) for each in pictures}
        files = {path: as_recorded(os.path.abspath(path)) for path in stamps}
        with nullcontext() if self.is_trial else output.in_turn():
            stock, answers, every = (
                OutputIndex(output),
                Answers(model, pictures),
                set(files.values()),
            )
            self.mark(list(map(Path, stamps)), stock)
            stock.look(at_recorded=True)
            for block in reported("sorting", answers, len(pictures)):
                for answer, changed in zip(block, answers.changed, strict=True):
                    original, file = Path(answer.name), files.pop(answer.name)
                    content = None
                    with suppress(OSError):
                        content = original.read_bytes()
                    if content is None or stamp_of(original) != stamps[answer.name]:
                        warn(f"{original}: changed or went while it was judged. Sort it again.")
                        self.unreadable += 1
                        continue
                    row = RecordRow(now(), file, sha256(content).hexdigest(), model=model.id)
                    folders = self.folders(model, answer)
                    copies = stock.claim((file, row.sha256), len(content), folders, every)
                    decision = answer.decision(self.min_confidence)
                    row = row.saying(answer, changed, decision)._replace(file=copies.file)
                    places = self.shelve(row, original, content, folders, copies)
                    yield from ((answer.name, str(place)) for place in places)
            self.unreadable += answers.unreadable
            if not self.is_trial:
                rows = (
                    RecordRow(now(), file, _hash(path), model=model.id)
                    for path, file in files.items()
                )
                output.record.append([row._replace(decision=Decision.UNREADABLE) for row in rows])

    def folders(self, model: Model, answer: Answer) -> list[str]:
        return folders_for(self.labels.get(answer.id), answer, self.min_confidence)

    def mark(self, originals: Sequence[Path] = (), stock: OutputIndex | None = None) -> None:
        """So that its guesses are never read as labels. That would hide the user's own pictures."""
        root = self.output.root
        if not (root / SORTED).exists():
            own = (stock or OutputIndex(self.output)).own_picture(originals)
            if own and self.is_in_source:
                raise UserError(
                    f"--into: {root} is part of the project's source and has pictures of its own, "
                    f"such as {own}. Guesses among them would count as labels. Name a new folder."
                )
            if not self.is_trial:
                (root / (MIXED if own else SORTED)).touch()

    def shelve(
        self,
        row: RecordRow,
        original: Path,
        content: bytes,
        folders: Sequence[str],
        copies: Copies,
        *,
        is_urgent: bool = False,
    ) -> list[Path]:
        """Record a judgement, bring the picture's copies into `folders`, and return new ones."""
        output, wanted = self.output, list(folders)
        right, wrong = list[Path](), list[Path]()
        for copy in copies.own:
            if copy.parent.name in wanted:
                wanted.remove(copy.parent.name)
                right.append(copy)
            else:
                wrong.append(copy)
        for copy in copies.others[: len(wanted)]:
            wanted.remove(name := copy.parent.name if copy.parent.name in wanted else wanted[0])
            self.misplaced += [f"{copy} would go to {name}"] * (copy.parent != output.root / name)
        places = [output.free_place(name, original.name) for name in wanted]

        if not self.is_trial:
            row = row._replace(destination=output.spelled([*right, *places]))
            self._write(row, original, content, places, wrong, is_urgent)
        self.kept += len(folders) - len(places)
        self.moved += len(wrong)
        self.added.update(wanted[len(wrong) :])
        return places

    def summary(self) -> str:
        add, move = ("Would add", "Would move") if self.is_trial else ("Added", "Moved")
        lines = [f"{add} {self.added.total():,} images to {self.output.root}"]
        lines += [f"  {count:>7,}  {name}" for name, count in sorted(self.added.items())]
        if self.moved:
            lines.append(f"{move} {self.moved:,} out of folders where they no longer belong.")
        lines += [f"{self.kept:,} were there already."] * bool(self.kept)
        if count := len(self.misplaced):
            heading = f"{count:,} of them are not known to lie where `sort` put them, and stay:"
            lines.append(itemised(heading, self.misplaced))
        return "\n".join(lines)

    def _write(
        self,
        row: RecordRow,
        original: Path,
        content: bytes,
        places: Sequence[Path],
        wrong: Sequence[Path],
        is_urgent: bool,
    ) -> None:
        """No copy appears before its row, and no row before a copy has found room on the disk."""
        output, rows = self.output, [row]

        def account() -> None:
            for copy in wrong if rows else ():  # their bytes are the original's
                copy.unlink(missing_ok=True)
            output.record.append(rows, is_urgent=is_urgent)
            rows.clear()

        for place in places:
            with output.putting(original if self.as_link else content, place, is_urgent=is_urgent):
                account()
            if not (self.as_link or is_urgent):
                with suppress(OSError):
                    shutil.copystat(original, place)
        if rows:
            account()


def _hash(path: str) -> str:
    try:
        return file_sha256(path)
    except OSError:
        return ""
