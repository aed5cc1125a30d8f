"""Sending pictures to the folders of their classes."""

import os
import shutil
import stat
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from hashlib import sha256
from io import BytesIO
from pathlib import Path

from PIL import Image

from selftaught.core.errors import UserError, itemised, warn
from selftaught.core.file_state import stamp_of
from selftaught.core.hashing import file_sha256
from selftaught.core.progress import with_progress
from selftaught.dataset.label_assignment import Tags
from selftaught.inference.answers import Answers
from selftaught.inference.model import Model
from selftaught.io.images.folders import MIXED, SORTED
from selftaught.io.images.picture_files import Unreadable, file_and_page, read_picture
from selftaught.io.images.stack import Picture
from selftaught.io.images.video import is_frame
from selftaught.serving.output_folder import OutputFolder, folders_for
from selftaught.serving.output_index import Copies, OutputIndex
from selftaught.serving.record import RecordRow, as_recorded, now
from selftaught.tasks.answer import Answer, Decision

Move = tuple[str, str]  # a file, and its new path


@dataclass
class Sorter:
    """Copies pictures into the output folder, records them, and counts what it has done."""

    output: OutputFolder
    labels: Mapping[int | None, Tags]  # the user's own, by id
    min_confidence: float
    is_in_source: bool = False  # so the output is learned from, unless it is marked
    as_link: bool = False
    is_dry_run: bool = False  # nothing is written
    added: Counter[str] = field(default_factory=Counter)
    kept: int = 0
    moved: int = 0
    misplaced: list[str] = field(default_factory=list)
    unreadable: int = 0

    def sort(self, model: Model, pictures: Sequence[Picture]) -> Generator[Move, None, None]:
        """Answer and record every picture, and yield each copy that is added or moved."""
        output = self.output
        stamps = {each.path: stamp_of(_file_of(each.path)) for each in pictures}
        files = {path: as_recorded(os.path.abspath(path)) for path in stamps}
        with nullcontext() if self.is_dry_run else output.locked():
            index = OutputIndex(output)
            answers = Answers(model, pictures)
            all_files = set(files.values())
            self.mark(list(map(Path, stamps)), index)
            index.scan(include_recorded=True)
            for block in with_progress("sorting", answers, len(pictures)):
                for answer, drift in zip(block, answers.changed, strict=True):
                    original = Path(answer.name + ".png" * is_frame(answer.name))
                    file = files.pop(answer.name)
                    content = None
                    with suppress(OSError, Unreadable):
                        content = _content(answer.name)
                    if content is None or stamp_of(_file_of(answer.name)) != stamps[answer.name]:
                        warn(f"{original}: changed or went while it was judged. Sort it again.")
                        self.unreadable += 1
                        continue
                    row = RecordRow(now(), file, sha256(content).hexdigest(), model=model.id)
                    folders = self.folders(answer, model)
                    copies = index.claim((file, row.sha256), len(content), folders, all_files)
                    decision = answer.decision(self.min_confidence)
                    row = row.with_answer(answer, drift, decision)._replace(file=copies.file)
                    destinations = self.file_picture(row, original, content, folders, copies)
                    yield from ((answer.name, str(destination)) for destination in destinations)
            self.unreadable += answers.unreadable
            if not self.is_dry_run:  # the files that are left got no answer
                rows = (
                    RecordRow(now(), file, _hash(path), model=model.id)
                    for path, file in files.items()
                )
                output.record.append([row._replace(decision=Decision.UNREADABLE) for row in rows])

    def folders(self, answer: Answer, model: Model) -> list[str]:
        """Return the folders of a picture, by the user's label or else by the model's answer."""
        return folders_for(
            self.labels.get(answer.id), answer, self.min_confidence, model.classes.tolist()
        )

    def mark(self, originals: Sequence[Path] = (), index: OutputIndex | None = None) -> None:
        """Mark the output folder, so that its guesses are never read as labels.

        That would hide any pictures of the user's own in it, so such a folder is marked as
        mixed."""
        root = self.output.root
        if not (root / SORTED).exists():
            own = (index or OutputIndex(self.output)).own_picture(originals)
            if own and self.is_in_source:
                raise UserError(
                    f"--into: {root} is part of the project's source and has pictures of its own, "
                    f"such as {own}. Guesses among them would count as labels. Name a new folder."
                )
            if not self.is_dry_run:
                (root / (MIXED if own else SORTED)).touch()

    def file_picture(
        self,
        row: RecordRow,
        original: Path,
        content: bytes,
        folders: Sequence[str],
        copies: Copies,
        *,
        is_urgent: bool = False,
    ) -> list[Path]:
        """Record a prediction, bring the picture's copies into `folders`, and return new ones."""
        output = self.output
        wanted = list(folders)
        right, wrong = list[Path](), list[Path]()
        for copy in copies.own:
            if copy.parent.name in wanted:
                wanted.remove(copy.parent.name)
                right.append(copy)
            else:
                wrong.append(copy)
        for copy in copies.others[: len(wanted)]:
            name = copy.parent.name if copy.parent.name in wanted else wanted[0]
            wanted.remove(name)
            if copy.parent != output.root / name:
                self.misplaced.append(f"{copy} would go to {name}")
        destinations = [output.free_path(name, original.name) for name in wanted]

        if not self.is_dry_run:
            row = row._replace(destination=output.destination_cell([*right, *destinations]))
            self._write(row, original, content, destinations, wrong, is_urgent)
        self.kept += len(folders) - len(destinations)
        self.moved += len(wrong)
        self.added.update(wanted[len(wrong) :])
        return destinations

    def summary(self) -> str:
        """Return a few lines for the user on what was added, moved and kept."""
        add, move = ("Would add", "Would move") if self.is_dry_run else ("Added", "Moved")
        lines = [f"{add} {self.added.total():,} images to {self.output.root}"]
        lines += [f"  {count:>7,}  {name}" for name, count in sorted(self.added.items())]
        if self.moved:
            lines.append(f"{move} {self.moved:,} out of folders where they no longer belong.")
        if self.kept:
            lines.append(f"{self.kept:,} were there already.")
        if count := len(self.misplaced):
            heading = f"{count:,} of them are not known to lie where `sort` put them, and stay:"
            lines.append(itemised(heading, self.misplaced))
        return "\n".join(lines)

    def _write(
        self,
        row: RecordRow,
        original: Path,
        content: bytes,
        destinations: Sequence[Path],
        wrong: Sequence[Path],
        is_urgent: bool,
    ) -> None:
        """Write the row and the new copies, and delete the `wrong` ones.

        No copy appears before its row, and no row before a copy has found room on the disk."""
        output = self.output
        rows = [row]  # empty once it is written
        as_link = self.as_link and original.exists()  # a video's frame is no file to link to

        def commit_row() -> None:
            if rows:
                for copy in wrong:  # their bytes are the original's
                    _delete(copy)
            output.record.append(rows, is_urgent=is_urgent)
            rows.clear()

        for destination in destinations:
            with output.placing(original if as_link else content, destination, is_urgent=is_urgent):
                commit_row()
            if not (as_link or is_urgent):
                with suppress(OSError):
                    shutil.copystat(original, destination)
        if rows:
            commit_row()


def _delete(copy: Path) -> None:
    if copy.is_file() and not copy.is_symlink():
        copy.chmod(copy.stat().st_mode | stat.S_IWUSR)  # Windows deletes no read-only file
    copy.unlink(missing_ok=True)


def _file_of(name: str) -> str:
    return file_and_page(name)[0] if is_frame(name) else name


def _content(name: str) -> bytes:
    """A file's bytes or, for a video's frame, those of a PNG."""
    if not is_frame(name):
        return Path(name).read_bytes()
    png = BytesIO()
    Image.fromarray(read_picture(name).values).save(png, "png", compress_level=1)
    return png.getvalue()


def _hash(path: str) -> str:
    try:
        return file_sha256(path)
    except OSError:
        return ""
