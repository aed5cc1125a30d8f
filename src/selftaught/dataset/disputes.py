"""The images on which two people disagree, after their tables were merged."""

from collections import Counter
from collections.abc import Mapping, Sequence

from selftaught.io.annotations.label_rows import LabelRow

RowsByEntry = Mapping[int, Sequence[LabelRow]]


def find_disputes(labels: RowsByEntry, marks: RowsByEntry, several: bool) -> dict[int, list[str]]:
    """Return the answers that were given for each such entry, in words."""
    found = {}
    for entry in {**labels, **marks}:
        rows = [*labels.get(entry, ()), *marks.get(entry, ())]
        if len(rows) < 2:
            continue
        answers = _marked_answers(labels.get(entry, ())) or _marked_answers(marks.get(entry, ()))
        # We write no contradiction, so one among rows with ids has come through Git as well.
        if not (answers or several) and all(row.id for row in rows):
            answers = sorted({row.label for row in rows if row.label or not marks.get(entry)})
        if len(answers) > 1:
            found[entry] = [answer or "no label" for answer in answers]
    return found


def _marked_answers(rows: Sequence[LabelRow]) -> list[str]:
    """What each side has said, if the `disputed` column still has both."""
    sides = sorted({row.disputed for row in rows} - {""})
    return [_in_words([r for r in rows if r.disputed == side]) for side in sides if len(sides) > 1]


def _in_words(rows: Sequence[LabelRow]) -> str:
    counts = sorted(Counter(row.label for row in rows).items())
    return ", ".join(f"{count} × {name}" if rows[0].box else name for name, count in counts)
