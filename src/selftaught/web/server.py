"""The server. Only this machine can reach it, and only the page that has its token can use it."""

import logging
import mimetypes
import secrets
import socket
from inspect import getmembers, ismethod
from pathlib import Path

from flask import Flask, Response, abort, jsonify, render_template, request
from werkzeug.serving import BaseWSGIServer, make_server

from selftaught.core import paths
from selftaught.core.code_version import fingerprint
from selftaught.core.errors import UserError, explained
from selftaught.core.storage import save_text
from selftaught.io.annotations.label_rows import parse_id
from selftaught.web.app_state import AppState
from selftaught.web.finish import REPORT, Finish
from selftaught.web.pictures import SIDES, THUMBNAIL_SIDE, anomaly_map_png, picture
from selftaught.web.saving import Saving
from selftaught.web.views import Views

HOST = "127.0.0.1"
USUAL_PORT = 8642
LAST_PORT = paths.JOURNAL / "port"  # the browser keeps unsaved labels by address
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
REPORT_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    "frame-ancestors 'none'"
}


def listen(port: int | None) -> socket.socket:
    """Bind the given port. Without one, bind the last that was used, or else any free one."""
    last = LAST_PORT.read_text() if LAST_PORT.exists() else ""
    usual = int(last) if last.isdecimal() else USUAL_PORT
    try:
        return socket.create_server((HOST, usual if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return listen(0)
        raise UserError(f"--port {port}: cannot be used ({error}). Choose another.") from None


def serve(listener: socket.socket, app_state: AppState) -> tuple[BaseWSGIServer, str]:
    """Return the server, ready to run, and the page's address."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    port = listener.getsockname()[1]
    token = secrets.token_urlsafe(24)
    save_text(LAST_PORT, str(port))
    app = _app(app_state)
    _guard(app, port, token)
    server = make_server(HOST, port, app, threaded=True, fd=listener.fileno())
    return server, f"http://{HOST}:{port}/?token={token}"


def _guard(app: Flask, port: int, token: str) -> None:
    hosts = {f"{name}:{port}" for name in (HOST, "localhost")}
    origins = {None, *(f"http://{host}" for host in hosts)}

    @app.before_request
    def refuse_other_sites() -> None:
        # Another site can point its own name at this address, or send a request from its page.
        if request.headers.get("Host") not in hosts or request.headers.get("Origin") not in origins:
            abort(403, "This page answers only at its own address.")
        given = request.args.get("token", "").encode()
        if request.endpoint != "static" and not secrets.compare_digest(given, token.encode()):
            abort(403, "Open the address that `selftaught label` printed, with its token.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response


def _app(app_state: AppState) -> Flask:
    app = Flask(__name__, template_folder="static")
    app.config["MAX_CONTENT_LENGTH"] = 2**26
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may give another
    routes = {}
    for handlers in (Views(app_state), Saving(app_state), Finish(app_state)):
        for name, method in getmembers(handlers, ismethod):
            if not name.startswith("_"):
                routes[name] = method

    @app.get("/")
    def page() -> str:
        project = Path.cwd()
        return render_template("index.html", name=project.name, key=fingerprint(bytes(project)))

    @app.get("/image/<id>")
    def image(id: str) -> Response:
        session, view, since = app_state.opened
        copies = session.pile.resolver.copies(parse_id(id) or 0)
        if not copies:
            abort(404)
        side = next((SIDES[name] for name in SIDES if name in request.args), THUMBNAIL_SIDE)
        if "map" in request.args:
            return Response(anomaly_map_png(session.pile, copies[0]), mimetype="image/png")
        content, kind = picture(session.pile, copies[0], side, view, since)
        return Response(content, mimetype=kind, headers={"Cache-Control": "private, max-age=3600"})

    @app.get("/report")
    def report() -> Response:
        if not REPORT.exists():
            abort(404)
        return Response(REPORT.read_bytes(), headers=REPORT_HEADERS)

    @app.post("/api/<name>")
    def api(name: str) -> tuple[Response, int]:
        try:
            version = app_state.version()  # first, so that it is never newer than the answer
            return jsonify(routes[name](**request.get_json()) | {"version": version}), 200
        except (UserError, OSError) as error:  # the user can mend these, and the page tries again
            return jsonify(error=explained(error)), 409
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            return jsonify(error=f"This request makes no sense here ({error!r:.100})."), 400

    return app
