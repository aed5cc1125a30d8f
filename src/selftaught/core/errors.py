"""How problems reach the user: one short message, never a traceback."""

import errno
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(ValueError):
    """Bad input. The message names the file or key, the cause and the remedy."""


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


def listing(items: Iterable[object], limit: int = 12) -> str:
    """The first few items, for a message that has to stay short."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


@contextmanager
def short_errors() -> Iterator[None]:
    """Turn the failures that a user can mend into a message and a non-zero exit."""
    try:
        yield
    except UserError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            sys.exit(f"error: {where}the disk is full. Free some space and run again.")
        sys.exit(f"error: {where}{error.strerror or error}. Check the path and its permissions.")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
