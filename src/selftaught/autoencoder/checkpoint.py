"""Saving the state of training now and then, so that an interrupted run can carry on."""

import sys
import time
from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from selftaught.autoencoder.training import Settings, State
from selftaught.core.errors import warn
from selftaught.core.hashing import files_digest
from selftaught.core.identity import code_digest
from selftaught.core.storage import Damaged, discard, load_arrays, save_arrays

INTERVAL_SECONDS = 15.0


class Checkpoint:
    """One file, which is good only for the settings, data and code that wrote it."""

    def __init__(
        self, path: Path, settings: Settings, data: Sequence[Path], code: Sequence[Path]
    ) -> None:
        self.path, self.data = path, data
        # Hashed now, while the files still hold the code that is running.
        self.recipe = repr(settings) + code_digest() + files_digest(code)
        self.due = time.monotonic() + INTERVAL_SECONDS

    @cached_property
    def key(self) -> str:
        """Hashed late, so that a short run never reads its data for this."""
        return sha256((self.recipe + files_digest(self.data)).encode()).hexdigest()

    def load(self) -> State | None:
        if not self.path.exists():
            return None
        try:
            arrays = load_arrays(self.path)  # the archive's checksums catch damage
            state = State(
                arrays["theta"], arrays["moments"], arrays["trend"], arrays["curve"].tolist()
            )
            key = str(arrays["key"])
        except (Damaged, KeyError):
            warn(f"{self.path}: is damaged, so training starts afresh.")
            return None
        if key != self.key:
            warn(f"{self.path}: is from other data, settings or code, so training starts afresh.")
            return None
        print(f"Resuming from a checkpoint at step {len(state.curve):,}.", file=sys.stderr)
        return state

    def save_if_due(self, state: State) -> None:
        if time.monotonic() >= self.due:
            save_arrays(self.path, {"key": self.key, **vars(state)})
            self.due = time.monotonic() + INTERVAL_SECONDS

    def remove(self) -> None:
        discard(self.path)
