"""What a record says, in one pass over it."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from operator import itemgetter

from selftaught.core.errors import UserError
from selftaught.line.record import BETWEEN, Record, unguarded


@dataclass
class Tally:
    parts: int = 0
    rejects: int = 0
    unreadable: int = 0
    changed: int = 0


@dataclass
class Spell:
    """Rows in a row that agree on something."""

    name: str
    first: str
    last: str
    parts: int


@dataclass
class Summary:
    total: Tally = field(default_factory=Tally)
    hours: dict[datetime, Tally] = field(default_factory=lambda: defaultdict(Tally))
    classes: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    models: list[Spell] = field(default_factory=list)
    changes: list[Spell] = field(default_factory=list)
    passing: set[str] = field(default_factory=set)  # the normal classes, if it is of inspection


def summary_of(record: Record) -> Summary:
    summary, counts = Summary(), Counter[tuple[str, ...]]()
    calmest: dict[tuple[str, str], float] = {}  # the least oddness of each model's each label
    try:
        for (model, changed), rows in groupby(record.cells(), itemgetter(6, 7)):
            first, parts = "", 0
            for time, _, _, label, _, oddness, *_ in rows:
                first, parts = first or time, parts + 1
                counts[time[:13], time[-6:], label, model, changed] += 1
                if oddness and (level := float(oddness)) < calmest.get((model, label), 1e30):
                    calmest[model, label] = level
            _extend(summary.models, Spell(model, first, time, parts))
            if changed or label or parts > 1:  # an unreadable file does not end a change
                _extend(summary.changes, Spell(changed, first, time, parts))
        hours = {key: _hour(*key) for key in {key[:2] for key in counts}}
    except UserError:
        raise
    except ValueError as error:
        raise UserError(
            f"{record.path}: has a time or a number that selftaught did not write ({error}). If a "
            "spreadsheet has saved it, give the original."
        ) from None

    normal = _normal_classes(calmest, counts)
    for (hour, offset, cell, model, changed), count in counts.items():
        labels = unguarded(cell).split(BETWEEN) if cell else []
        by_class = (summary.classes[label] for label in labels)
        for tally in (summary.total, summary.hours[hours[hour, offset]], *by_class):
            tally.parts += count
            tally.rejects += count * bool(cell and normal.get(model, cell) != cell)
            tally.unreadable += count * (not cell)
            tally.changed += count * bool(changed)
    summary.hours = dict(sorted(summary.hours.items()))
    summary.classes = dict(sorted(summary.classes.items(), key=lambda pair: -pair[1].parts))
    summary.changes = [spell for spell in summary.changes if spell.name]
    summary.passing = {unguarded(label) for label in normal.values() if label}
    return summary


def _hour(start: str, ending: str) -> datetime:
    offset = re.search(r"[+-]\d\d:?\d\d$", ending)
    return datetime.fromisoformat(f"{start}:00{offset[0] if offset else 'Z'}")


def _extend(spells: list[Spell], spell: Spell) -> None:
    if spells and spells[-1].name == spell.name:
        spells[-1].last, spells[-1].parts = spell.last, spells[-1].parts + spell.parts
    else:
        spells.append(spell)


def _normal_classes(
    calmest: dict[tuple[str, str], float], counts: Counter[tuple[str, ...]]
) -> dict[str, str]:
    """For each model that inspects, the label of its least odd part. One that ran briefly may
    have passed none, so what a model that ran longer rejects is not taken."""
    parts, normal, rejected = Counter[str](), dict[str, str](), set[str]()
    for key, count in counts.items():
        parts[key[3]] += count
    for model, _ in parts.most_common():
        if own := {label: level for (id, label), level in calmest.items() if id == model}:
            likely = [name for name in own if not name.startswith("_") and name not in rejected]
            normal[model] = min(likely, key=own.__getitem__, default="")
            rejected |= set(own) - set(normal.values())
    return normal
