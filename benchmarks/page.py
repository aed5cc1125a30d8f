"""docs/benchmarks.md has a place for each benchmark whose figures the manual gives."""

import re
import sys
from contextlib import contextmanager, redirect_stdout
from types import SimpleNamespace

from selftaught.core.storage import save_text
from tests.support.project import ROOT

PAGE = ROOT / "docs/benchmarks.md"


def write(name, text):
    place = re.compile(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)")
    save_text(
        PAGE, place.sub(lambda m: f"{m[1]}\n{text.strip()}\n\n{m[2]}", PAGE.read_text("utf-8"))
    )


@contextmanager
def written(name):
    """What the block prints also goes to its place."""
    parts, screen = [], sys.stdout
    both = SimpleNamespace(write=lambda t: parts.append(t) or screen.write(t), flush=screen.flush)
    with redirect_stdout(both):
        yield
    write(name, "".join(parts))
