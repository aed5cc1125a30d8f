"""`selftaught serve`."""

import socket
import sys
from pathlib import Path
from typing import Any

from selftaught.cli.models import on_duty
from selftaught.core.errors import UserError
from selftaught.line.connections import serve_until
from selftaught.line.duty import introduced
from selftaught.line.record import Record
from selftaught.line.serving import application
from selftaught.line.stopping import until_signalled


def serve(host: str, port: int, record: Path | None, **choice: Any) -> None:
    duty, kept = on_duty(**choice), Record(record) if record else None
    if kept:
        kept.append()
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise UserError(
            f"--host {host} --port {port}: cannot be used ({error}). Choose another."
        ) from None
    with until_signalled() as stop:
        address = f"http://{host}:{listener.getsockname()[1]}/predict"
        print(f"Serving {introduced(duty.current())}", file=sys.stderr)
        print(f"POST pictures to {address}. Ctrl-C stops.", flush=True)
        serve_until(stop, application(duty, kept), listener)
