"""`selftaught serve`: answering pictures over HTTP."""

import socket
import sys
from pathlib import Path
from typing import Any

from selftaught.cli.models import model_runner
from selftaught.core.errors import UserError
from selftaught.serving.http_app import application
from selftaught.serving.http_server import serve_until
from selftaught.serving.model_runner import describe_model
from selftaught.serving.record import Record
from selftaught.serving.stopping import until_signalled


def serve(host: str, port: int, record: Path | None, **model_options: Any) -> None:
    """Serve a model until Ctrl-C or SIGTERM, adding a row to the `record` for each picture."""
    runner = model_runner(**model_options)
    opened_record = Record(record) if record else None
    if opened_record:
        opened_record.append()  # so that a record that cannot be written fails now
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise UserError(
            f"--host {host} --port {port}: cannot be used ({error}). Choose another."
        ) from None
    with until_signalled() as stop:
        address = f"http://{host}:{listener.getsockname()[1]}/predict"
        print(f"Serving {describe_model(runner.current())}", file=sys.stderr)
        print(f"POST pictures to {address}. Ctrl-C stops.", flush=True)
        serve_until(stop, application(runner, opened_record), listener)
