"""The ids that a project's lossy pictures keep from before 0.5.0, when all of a file counted.

Labels name these ids, and the test set is drawn by them. `selftaught upgrade` writes the table.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from selftaught.core import paths
from selftaught.core.storage import save_csv

ID = r"i([0-9a-f]{16})"


def former_ids() -> Mapping[int, int]:
    """Return each picture's former id, by the id of its coded content. Most projects have none."""
    path = paths.FORMER_IDS.absolute()
    return _read(path, path.stat().st_mtime_ns) if path.is_file() else {}


def save_former_ids(ids: Mapping[int, int]) -> None:
    """Write the table that `former_ids` reads."""
    rows = ((f"i{id:016x}", f"i{former:016x}") for id, former in sorted(ids.items()))
    save_csv(paths.FORMER_IDS, ("id", "former"), rows)


@lru_cache(1)
def _read(path: Path, modified: int) -> dict[int, int]:
    pairs = re.findall(rf"{ID}\W+{ID}", path.read_text("utf-8"))
    return {int(id, 16): int(former, 16) for id, former in pairs}
