"""`selftaught predict`."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from selftaught.cluster import available_workers
from selftaught.core.blocks import Rows, Workers
from selftaught.core.errors import UserError, warn
from selftaught.core.storage import write_csv
from selftaught.model import Model, load_model
from selftaught.readers.decoding import decode, warn_of_notes
from selftaught.readers.source import open_source
from selftaught.readers.stack import Entry


def predict(images: Sequence[Path], model: Path) -> None:
    loaded = load_model(model)
    entries = [entry for path in images for entry in open_source(path, with_labels=False).entries]
    with available_workers() as workers:
        unreadable = _write_predictions(loaded, entries, workers)
    if unreadable:
        raise UserError(f"{unreadable:,} of the files could not be read, and have no row.")


def _write_predictions(model: Model, entries: Sequence[Entry], workers: Workers) -> int:
    """Returns the number of unreadable files."""
    names: deque[str] = deque()
    unreadable = 0

    def blocks() -> Iterator[Rows]:
        nonlocal unreadable
        for batch in decode(entries, model.view):
            for message in batch.unreadable:
                warn(message)
                unreadable += 1
            warn_of_notes(batch.notes)
            names.extend(batch.names)
            yield from Rows(batch.images).blocks()

    write_csv(sys.stdout, [("file", "label", "confidence")])
    for probabilities in workers.map(model.probabilities, blocks()):
        best = zip(model.classes[probabilities.argmax(1)], probabilities.max(1), strict=True)
        write_csv(sys.stdout, [(names.popleft(), label, f"{share:.4f}") for label, share in best])
        sys.stdout.flush()
    return unreadable
