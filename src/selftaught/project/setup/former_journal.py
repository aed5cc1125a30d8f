"""Taking the journal of a release before 0.5.0 into the log, so that its changes stay guarded."""

import json
from collections import defaultdict
from contextlib import closing, suppress
from math import inf

from selftaught.core import paths
from selftaught.io.csv_table import read_text
from selftaught.project.git import Repository
from selftaught.project.labels.applied import committed_text
from selftaught.project.labels.log import Change, Log, Outcome
from selftaught.project.labels.sheets import SHEETS

JOURNAL = paths.JOURNAL / "changes.jsonl"  # beside it lie the tables as they were last seen whole
Place = tuple[str, str]  # a sheet's name, and a key in it


def take_in_journal(repository: Repository) -> None:
    """Start the log from the old journal, if there is one. The old files stay."""
    if not JOURNAL.exists():
        return
    timed, unsettled = _read_journal()
    head = repository.commit_at("HEAD")
    with closing(Log(paths.LABEL_LOG)) as log, log.transaction():
        for name, sheet in SHEETS.items():
            if log.state(name) or not sheet.path.exists():
                continue
            text, copy = read_text(sheet.path), paths.JOURNAL / sheet.path.name
            is_committed = text == committed_text(repository, "HEAD", sheet.path)
            log.save_snapshot(name, text if is_committed or not copy.exists() else read_text(copy))
            log.save_state(name, "", repository.id_of("HEAD"))

            # Whoever committed the table has said what it should hold.
            since = head.commit_time + 1 if head and is_committed else -inf
            trails = [trail for (own, _), trail in timed.items() if own == name]
            made = [change for trail in trails for time, change in trail if time >= since]
            log.record(f"journal of {name}", Outcome(made, []), is_written=True)
        unwritten = [timed[place][-1][1] for place in sorted(unsettled & timed.keys())]
        if not log.outcome("end of the journal"):
            log.record("end of the journal", Outcome(unwritten, []))


def _read_journal() -> tuple[dict[Place, list[tuple[float, Change]]], set[Place]]:
    """Each place's changes with their times, and the places whose table may never have got them."""
    timed, unsettled = defaultdict[Place, list[tuple[float, Change]]](list), set[Place]()
    for line in JOURNAL.read_bytes().splitlines():
        with suppress(ValueError, TypeError, KeyError):  # blank, or torn by a power cut
            entry = json.loads(line)
            for change in map(Change._make, entry.get("changes", ())):
                timed[change.sheet, change.key].append((entry["time"], change))
                unsettled.add((change.sheet, change.key))
            unsettled.update(map(tuple, entry.get("unsettled", ())))
            unsettled.difference_update(map(tuple, entry.get("settled", ())))
            for sheet, key in entry.get("forgotten", ()):
                timed.pop((sheet, key), None)
    return timed, unsettled
