"""The seven stages. Run one with `python -m stages.NAME` from the project's root."""

import sys
from pathlib import Path

# A queued experiment must run the code that was queued, not an installed copy.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

from selftaught.core.errors import shorten_early_errors

shorten_early_errors()
