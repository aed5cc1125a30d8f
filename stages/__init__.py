"""The seven stages. Run one with `python -m stages.NAME` from the project's root."""

# In this repository only: a queued experiment must run the code that was queued.
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))
# End of what is in this repository only.

from selftaught.core.errors import shorten_early_errors
from selftaught.core.startup import begin_imports

shorten_early_errors()
begin_imports()
