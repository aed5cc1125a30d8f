"""How problems reach the user: one short message, never a traceback."""

import errno
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

OUT_OF_MEMORY = (
    "error: out of memory. Close other programs, or lower image_size, hidden_size or patch_count."
)
NO_PRIVILEGE = 1314  # Windows' error number
CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)  # what Git writes where it cannot merge a file


class UserError(ValueError):
    """Bad input. The message names the file or key, the cause and the remedy."""


def warn(message: str) -> None:
    """Print a warning to standard error."""
    print(f"warning: {message}", file=sys.stderr)


def itemised(heading: str, items: Sequence[str], limit: int = 20) -> str:
    """Return a heading, followed by the first `limit` items on lines of their own."""
    more = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return "\n  ".join([heading, *items[:limit], *more])


def short_list(items: Iterable[object], limit: int = 12) -> str:
    """Return the first `limit` items on one line, for a message that has to stay short."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def is_in_use(error: OSError) -> bool:
    """Return whether Windows has refused a writable file because another program has it open."""
    files = [name for name in (error.filename, error.filename2) if name and os.path.isfile(name)]
    is_refused = sys.platform == "win32" and isinstance(error, PermissionError)
    return is_refused and bool(files) and all(os.access(name, os.W_OK) for name in files)


def explained(error: UserError | OSError) -> str:
    """Return an error's message, with a remedy added to the operating system's."""
    if not isinstance(error, OSError):
        return str(error)
    where = f"{error.filename}: " if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{where}the disk is full. Free some space and run again."
    if getattr(error, "winerror", None) == NO_PRIVILEGE:
        return f"{where}Windows allows links only in Developer Mode. Turn that on, or omit --link."
    if is_in_use(error):
        return f"{where}is open in another program, such as Excel. Close it there, and try again."
    return f"{where}{error.strerror or error}. Check the path and its permissions."


@contextmanager
def short_errors() -> Iterator[None]:
    """Turn the failures that a user can mend into a message and a non-zero exit."""
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"error: {explained(error)}")
    except MemoryError:
        sys.exit(OUT_OF_MEMORY)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)


def write_utf8() -> None:
    """Make the standard streams take any name of a file or class, also in a pipe on Windows."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def shorten_early_errors() -> None:
    """Report Ctrl-C and a lack of memory briefly, even while the modules are being imported."""

    def report(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        causes = (error, error.__cause__, error.__context__)
        if any(isinstance(cause, KeyboardInterrupt) for cause in causes):
            print("interrupted", file=sys.stderr)
        elif any(isinstance(cause, MemoryError) for cause in causes):
            print(OUT_OF_MEMORY, file=sys.stderr)
        else:
            sys.__excepthook__(kind, error, trace)

    sys.excepthook = report
