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
GRACE_SECONDS, SILENT_SECONDS = 30, 2  # for requests in flight, unless their client has stalled
BUFFER_BYTES = 2**16  # of a connection. A longer body waits in a temporary file


def serve_until(stop: threading.Event, app: Any, listener: socket.socket) -> None:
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
    server.channel_class, channels = _Channel, server.active_channels.values()

    def step() -> None:
        wasyncore.loop(0.2, use_poll=True, map=sockets, count=1)

    while not stop.is_set():
        step()
        if len(sockets) > MOST_CONNECTIONS:
            idle = [channel for channel in channels if not _is_answering(channel)]
            if idle:
                min(idle, key=lambda channel: channel.last_activity).handle_close()
    server.accepting, end = False, time.monotonic() + GRACE_SECONDS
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
    def execute(self) -> None:
        own: Any = self
        error, limit = own.request.error, f"Send at most {MAX_UPLOAD_BYTES // 2**20} MB."
        cause = f"{error.reason}. {limit if error.code == 413 else error.body}"
        body = json.dumps({"error": cause}).encode()
        own.status, own.content_length = f"{error.code} {error.reason}", len(body)
        own.response_headers.append(("Content-Type", "application/json"))
        own.set_close_on_finish()
        own.channel.has_refused = True
        own.write(body)


class _Channel(HTTPChannel):
    """To close a connection on which a body is still coming would reset it, and lose the refusal.
    So the rest is read and dropped, until the client hangs up."""

    error_task_class = _Refusal
    has_refused = is_draining = False

    def send_continue(self) -> None:
        if not (self.request and self.request.error):
            super().send_continue()

    def received(self, data: bytes) -> bool:
        return not self.has_refused and super().received(data)

    def handle_close(self) -> None:
        own: Any = self
        if not (self.has_refused and self.will_close and self.connected) or self.is_draining:
            return super().handle_close()
        self.is_draining, self.will_close = True, False
        with suppress(OSError):
            own.socket.shutdown(socket.SHUT_WR)
