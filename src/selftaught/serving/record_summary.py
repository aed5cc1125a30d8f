"""The totals of a record, by part, hour, class and model.

A prediction is one row. A part is one file name with one content, however often it was answered: it
counts in the hour of its first prediction, with the answer of its last. A frame that a watch filed
beside an equal one is a part of its own.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import NamedTuple

from selftaught.core.errors import UserError
from selftaught.serving.record import SEPARATOR, Record, RecordRow, unescaped
from selftaught.tasks.answer import Decision

COUNT_LABEL = re.compile(r"(\d+) (.+)")
SHARE_LABEL = re.compile(r"(\d+\.\d+)% (.+)")


class Outcome(NamedTuple):
    """What the totals need of one prediction."""

    label: str
    decision: str
    is_count: bool
    is_inspected: bool
    has_drifted: bool


class Part(NamedTuple):
    """What is kept of a part while the record is read. Hashes stand for texts, to save memory."""

    hour: datetime
    outcome: Outcome
    model_and_folder: int
    destination: int


@dataclass
class Tally:
    """The totals of some parts."""

    parts: int = 0
    decisions: Counter[str] = field(default_factory=Counter)
    classes: Counter[str] = field(default_factory=Counter)  # without the unsure and unfamiliar
    objects: Counter[str] = field(default_factory=Counter)  # the sum of the counts, by class
    shares: dict[str, list[float]] = field(default_factory=dict)  # by class: percents' sum, parts
    inspected: int = 0
    drifted: int = 0

    @property
    def decided(self) -> int:
        """The number of parts that are recorded as passed or rejected."""
        return self.decisions[Decision.PASS] + self.decisions[Decision.REJECT]

    def add(self, outcome: Outcome, parts: int) -> None:
        """Add so many parts with the same outcome."""
        self.parts += parts
        self.decisions[outcome.decision] += parts
        if outcome.is_inspected:
            self.inspected += parts
        if outcome.has_drifted:
            self.drifted += parts
        labels = unescaped(outcome.label).split(SEPARATOR) if outcome.label else []
        for label in labels:
            match = COUNT_LABEL.fullmatch(label) if outcome.is_count else None
            if match:
                self.objects[match[2]] += parts * int(match[1])
            elif outcome.is_count and (match := SHARE_LABEL.fullmatch(label)):
                total, count = self.shares.get(match[2], (0, 0))
                self.shares[match[2]] = [total + parts * float(match[1]), count + parts]
            elif outcome.decision not in (Decision.UNSURE, Decision.UNFAMILIAR):
                self.classes[label] += parts


@dataclass
class Period:
    """Consecutive predictions with the same model, or the same kind of drift."""

    name: str
    first: str
    last: str
    predictions: int = 1


@dataclass
class RecordSummary:
    """All that the report of a record shows."""

    predictions: int = 0
    total: Tally = field(default_factory=Tally)
    hours: dict[datetime, Tally] = field(default_factory=lambda: defaultdict(Tally))
    models: list[Period] = field(default_factory=list)
    drifts: list[Period] = field(default_factory=list)


def summary_of(record: Record) -> RecordSummary:
    """Sum up a record in one pass over its rows."""
    summary = RecordSummary()
    # A record may have millions of parts, so they share their hours and outcomes.
    hour_of = cache(_hour)
    shared: dict[Outcome, Outcome] = {}
    parts: dict[int, Part] = {}
    counts = Counter[tuple[datetime, Outcome]]()
    for row in record.rows():
        summary.predictions += 1
        _extend(summary.models, row.model, row.time)
        if row.label:  # an unreadable file does not end a drift
            _extend(summary.drifts, row.changed, row.time)
        try:
            hour = hour_of(row.time[:13], row.time[-6:])
        except ValueError:
            raise UserError(
                f"{record.path}: has a time that selftaught did not write ({row.time[:40]}). If a "
                "spreadsheet has saved it, give the original."
            ) from None
        outcome = _outcome(row)
        folder = row.destination.rpartition("/")[0]
        part = Part(
            hour,
            shared.setdefault(outcome, outcome),
            model_and_folder=hash((row.model, folder)),
            destination=hash(row.destination),
        )
        key = hash((row.file, row.sha256))
        earlier = parts.get(key)
        if earlier and not _lies_beside(part, earlier):
            counts[earlier.hour, earlier.outcome] -= 1
            part = part._replace(hour=earlier.hour)
        parts[key] = part
        counts[part.hour, part.outcome] += 1

    for (hour, outcome), count in sorted((+counts).items()):
        summary.total.add(outcome, count)
        summary.hours[hour].add(outcome, count)
    summary.drifts = [period for period in summary.drifts if period.name]
    return summary


def _lies_beside(part: Part, earlier: Part) -> bool:
    """Return whether one model put both into one folder. Sorting again never does that."""
    is_same_folder = part.model_and_folder == earlier.model_and_folder
    return is_same_folder and part.destination != earlier.destination


def _outcome(row: RecordRow) -> Outcome:
    is_count = not row.confidence
    if row.decision == Decision.NOT_RECORDED:  # then counts had a confidence, but were never filed
        is_count = not (row.destination or row.oddness)
    decision = row.decision if row.label else Decision.UNREADABLE
    return Outcome(row.label, decision, is_count, bool(row.oddness), bool(row.changed))


def _hour(start: str, ending: str) -> datetime:
    offset = re.search(r"[+-]\d\d:?\d\d$", ending)
    return datetime.fromisoformat(f"{start}:00{offset[0] if offset else 'Z'}")


def _extend(periods: list[Period], name: str, time: str) -> None:
    if periods and periods[-1].name == name:
        periods[-1].last = time
        periods[-1].predictions += 1
    else:
        periods.append(Period(name, time, time))
