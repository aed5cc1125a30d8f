"""The server. Only this machine can reach it, and only the page that has its token can use it."""

import logging
import secrets
import socket
import time
from pathlib import Path

from flask import Flask, Response, abort, jsonify, render_template, request
from werkzeug.serving import BaseWSGIServer, make_server

from selftaught.core.errors import UserError, explained
from selftaught.images.values import PixelRange
from selftaught.labeling.session import Session
from selftaught.labels.table import parse_id
from selftaught.web.pictures import LARGE, SMALL, picture
from selftaught.web.views import Views

HOST = "127.0.0.1"
USUAL_PORT = 8642  # the browser keeps unsaved labels by address, so try the same one each time
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return listen(0)
        raise UserError(f"--port {port}: cannot be used ({error}). Choose another.") from None


def serve(
    listener: socket.socket, session: Session, pixel_range: PixelRange | None
) -> tuple[BaseWSGIServer, str]:
    """The server, ready to run, and the page's address."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    app = _app(session, pixel_range)
    _guard(app, port, token)
    server = make_server(HOST, port, app, threaded=True, fd=listener.fileno())
    return server, f"http://{HOST}:{port}/?token={token}"


def _guard(app: Flask, port: int, token: str) -> None:
    hosts = {f"{name}:{port}" for name in (HOST, "localhost")}
    origins = {None, *(f"http://{host}" for host in hosts)}

    @app.before_request
    def refuse_strangers() -> None:
        # Another site can point its own name at this address, or send a request from its page.
        if request.headers.get("Host") not in hosts or request.headers.get("Origin") not in origins:
            abort(403, "This page answers only at its own address.")
        given = request.args.get("token", "").encode()
        if request.endpoint != "static" and not secrets.compare_digest(given, token.encode()):
            abort(403, "Open the address that `selftaught label` printed, with its token.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response


def _app(session: Session, pixel_range: PixelRange | None) -> Flask:
    app, views, started = Flask(__name__, template_folder="static"), Views(session), time.time()
    app.config["MAX_CONTENT_LENGTH"] = 2**26

    @app.get("/")
    def page() -> str:
        return render_template("index.html", project=Path.cwd())

    @app.get("/image/<id>")
    def image(id: str) -> Response:
        if (number := parse_id(id)) is None or not (copies := session.pile.resolver.copies(number)):
            abort(404)
        side = LARGE if "large" in request.args else SMALL
        content, kind = picture(session.pile, copies[0], side, pixel_range, started)
        return Response(content, mimetype=kind, headers={"Cache-Control": "private, max-age=3600"})

    @app.post("/api/<any(summary, batch, groups, browse, review, check, mark, rename):name>")
    def api(name: str) -> tuple[Response, int]:
        try:
            return jsonify(getattr(views, name)(**request.get_json())), 200
        except (UserError, OSError) as error:  # the user can mend these, and the page tries again
            return jsonify(error=explained(error)), 409
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            return jsonify(error=f"This request makes no sense here ({error!r:.100})."), 400

    return app
