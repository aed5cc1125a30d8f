"""Which code is running: for the project's lock file, caches, checkpoints and cluster workers."""

from functools import cache
from hashlib import sha256
from pathlib import Path

LIBRARY = Path(__file__).parents[1]
SHIPPED = "_template"  # the folder in which a wheel carries what `init` copies


def fingerprint(content: bytes) -> str:
    """Return a short hash of some text. It ignores line endings, which Git may change."""
    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


@cache  # a process goes on running the code that it first imported
def code_digest(*folders: str, library: Path = LIBRARY) -> str:
    """Return a hash of the modules in some of the library's folders, or in all of them."""
    lines = []
    for folder in folders or [""]:
        names = sorted(p.relative_to(library).as_posix() for p in (library / folder).rglob("*.py"))
        if not names:
            raise FileNotFoundError(2, "holds none of selftaught's code", str(library / folder))
        own = (name for name in names if not name.startswith(SHIPPED))
        lines += [f"{name} {fingerprint((library / name).read_bytes())}" for name in own]
    return fingerprint("\n".join(lines).encode())
