"""Waitress, made to outlast stalled clients, to refuse in JSON, and to finish before it stops."""

import json
import logging
import socket
import threading
import time
from contextlib import suppress
from typing import Any

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ErrorTask

from selftaught.core.cpu import CORES
from selftaught.core.limits import MAX_UPLOAD_BYTES

MOST_CONNECTIONS = 200  # beyond these, the one that has been silent longest is closed
GRACE_SECONDS = 30  # for the requests in flight when the server is stopped
SILENT_SECONDS = 2  # after which a client counts as stalled, and is not waited for
BUFFER_BYTES = 2**16  # of a connection. A longer body waits in a temporary file


def serve_until(stop: threading.Event, app: Any, listener: socket.socket) -> None:
    """Serve a WSGI app until `stop` is set, and then let the requests in flight finish."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    sockets: dict[int, Any] = {}
    server: Any = create_server(
        app,
        sockets,
        sockets=[listener],
        threads=min(CORES, 16) + 4,  # /health gets one while others wait to decode
        connection_limit=2 * MOST_CONNECTIONS,
        max_request_body_size=MAX_UPLOAD_BYTES + 1,
        max_request_header_size=BUFFER_BYTES,
        inbuf_overflow=BUFFER_BYTES,
        recv_bytes=BUFFER_BYTES,
    )
    server.channel_class = _Channel
    channels = server.active_channels.values()

    def step() -> None:
        wasyncore.loop(0.2, use_poll=True, map=sockets, count=1)

    while not stop.is_set():
        step()
        if len(sockets) > MOST_CONNECTIONS:
            idle = [channel for channel in channels if not _is_answering(channel)]
            if idle:
                min(idle, key=lambda channel: channel.last_activity).handle_close()
    server.accepting = False
    end = time.monotonic() + GRACE_SECONDS
    step()
    while time.monotonic() < end and any(map(_is_in_flight, channels)):
        step()
    server.task_dispatcher.shutdown()
    wasyncore.close_all(sockets)


def _is_answering(channel: Any) -> bool:
    return bool(channel.requests)


def _is_in_flight(channel: Any) -> bool:
    is_lively = time.time() - channel.last_activity < SILENT_SECONDS
    return _is_answering(channel) or bool(is_lively and (channel.request or channel.writable()))


class _Refusal(ErrorTask):
    """Waitress's reply to a request that it cannot accept, as JSON."""

    def execute(self) -> None:
        untyped: Any = self
        error = untyped.request.error
        limit = f"Send at most {MAX_UPLOAD_BYTES // 2**20} MB."
        cause = f"{error.reason}. {limit if error.code == 413 else error.body}"
        body = json.dumps({"error": cause}).encode()
        untyped.status = f"{error.code} {error.reason}"
        untyped.content_length = len(body)
        untyped.response_headers.append(("Content-Type", "application/json"))
        untyped.set_close_on_finish()
        untyped.channel.has_refused = True
        untyped.write(body)


class _Channel(HTTPChannel):
    """A connection that, after a refusal, reads and drops the rest until the client hangs up.

    To close it while a body is still coming would reset it, and lose the refusal."""

    error_task_class = _Refusal
    has_refused = is_draining = False

    def send_continue(self) -> None:
        if not (self.request and self.request.error):
            super().send_continue()

    def received(self, data: bytes) -> bool:
        return not self.has_refused and super().received(data)

    def handle_close(self) -> None:
        untyped: Any = self
        if not (self.has_refused and self.will_close and self.connected) or self.is_draining:
            return super().handle_close()
        self.is_draining = True
        self.will_close = False
        with suppress(OSError):
            untyped.socket.shutdown(socket.SHUT_WR)
