"""Sending pictures to the folders of their classes."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

from selftaught.core.errors import UserError, itemised, warn
from selftaught.core.progress import reported
from selftaught.formats.folders import MIXED, SORTED
from selftaught.formats.stack import Picture
from selftaught.inference.answers import Answers
from selftaught.inference.model import Model
from selftaught.inference.shelves import Shelves, in_turn, shelves_for
from selftaught.labels.assignment import Tags
from selftaught.tasks.answer import Answer


@dataclass
class Sorter:
    model: Model
    labels: Mapping[int | None, Tags]  # the user's own, by id
    into: Path
    min_confidence: float
    as_link: bool
    is_trial: bool  # nothing is written
    is_in_source: bool  # so what `into` holds is learned from, unless it is marked
    added: Counter[str] = field(default_factory=Counter)
    kept: int = 0
    misplaced: list[str] = field(default_factory=list)
    unreadable: int = 0
    _copies: dict[str, list[Path]] = field(default_factory=dict)  # by their original

    def sort(self, pictures: Sequence[Picture]) -> Iterator[tuple[str, str]]:
        """Each file that is added, with its new place."""
        answers = Answers(self.model, pictures, details=True)
        with nullcontext() if self.is_trial else in_turn(self.into):
            self._mark(pictures)
            self._release({picture.path for picture in pictures})
            for answer in chain.from_iterable(reported("sorting", answers, len(pictures))):
                try:
                    yield from self._shelve(answer)
                except FileNotFoundError as error:
                    if error.filename != answer.name:
                        raise
                    warn(f"{answer.name}: was removed before it could be sorted.")
                    self.unreadable += 1
        self.unreadable += answers.unreadable

    def summary(self) -> str:
        verb = "Would add" if self.is_trial else "Added"
        lines = [f"{verb} {self.added.total():,} images to {self.into}"]
        lines += [f"  {count:>7,}  {name}" for name, count in sorted(self.added.items())]
        lines += [f"{self.kept:,} were there already."] * bool(self.kept)
        if count := len(self.misplaced):
            heading = f"{count:,} of them lie in another folder than they would get now, and stay:"
            lines.append(itemised(heading, self.misplaced))
        return "\n".join(lines)

    @cached_property
    def _shelves(self) -> Shelves:
        return Shelves(self.into)

    def _mark(self, pictures: Sequence[Picture]) -> None:
        """So that its guesses are never read as labels. That would hide the user's own pictures."""
        if self._copies or (self.into / SORTED).exists():
            return
        own = self._shelves.own_picture([Path(picture.path) for picture in pictures])
        if own and self.is_in_source:
            raise UserError(
                f"--into: {self.into} is part of the project's source and has pictures of its own, "
                f"such as {own}. Guesses among them would count as labels. Name a new folder."
            )
        if not self.is_trial:
            (self.into / (MIXED if own else SORTED)).touch()

    def _release(self, again: Set[str]) -> None:
        """A watched file that is touched or renamed comes again, and has its copy already."""
        for name in [name for name in self._copies if name in again or not os.path.exists(name)]:
            for copy in self._copies.pop(name):
                self._shelves.release(copy)

    def _shelve(self, answer: Answer) -> Iterator[tuple[str, str]]:
        original, tags = Path(answer.name), self.labels.get(answer.id)
        names = shelves_for(tags, answer, self.min_confidence, self.model.predictor)
        copies = self._copies[answer.name] = self._shelves.claim_copies(original, names)
        for copy in copies:
            names.remove(name := copy.parent.name if copy.parent.name in names else names[0])
            self.kept += 1
            self.misplaced += [f"{copy} would go to {name}"] * (copy.parent != self.into / name)
        for name in names:
            place = self._shelves.free_place(name, original.name)
            if not self.is_trial:
                self._shelves.put(original, place, as_link=self.as_link)
            copies.append(place)
            self.added[name] += 1
            yield answer.name, str(place)
