"""`selftaught serve`."""

import logging
import socket
from contextlib import suppress
from typing import Any

from flask import Flask, Response, jsonify, request
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from selftaught.cli.models import chosen_model
from selftaught.compute.machine import CORES
from selftaught.core.errors import UserError
from selftaught.core.limits import MAX_UPLOAD_BYTES
from selftaught.inference.model import Model


def serve(host: str, port: int, **choice: Any) -> None:
    app = application(chosen_model(**choice))
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise UserError(
            f"--host {host} --port {port}: cannot be used ({error}). Choose another."
        ) from None
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(
        app, sockets=[listener], threads=CORES + 1, max_request_body_size=MAX_UPLOAD_BYTES
    )
    print(
        f"POST pictures to http://{host}:{listener.getsockname()[1]}/predict. Ctrl-C stops.",
        flush=True,
    )
    with suppress(KeyboardInterrupt):
        server.run()


def application(model: Model) -> Flask:
    app, classes = Flask(__name__, static_folder=None), model.classes.tolist()

    @app.get("/health")
    def health() -> Response:
        return jsonify(status="ok", classes=classes)

    @app.post("/predict")
    def predict() -> Response:
        """The picture is the body, or the one file of a form."""
        is_form = request.mimetype == "multipart/form-data"
        files = (
            [file.read() for _, file in request.files.items(multi=True)]
            if is_form
            else [request.get_data()]
        )
        if len(files) != 1:
            raise UserError(f"The form has {len(files)} files. Send one picture a request.")
        (answer,) = model.details(files[0])
        probabilities = dict(zip(classes, answer.probabilities.tolist(), strict=True))
        found = [each._asdict() for each in answer.found]
        return jsonify(answer.rows()[0] | {"found": found, "probabilities": probabilities})

    @app.errorhandler(UserError)
    def bad_picture(error: UserError) -> tuple[Response, int]:
        return jsonify(error=str(error)), 400

    @app.errorhandler(HTTPException)
    def bad_request(error: HTTPException) -> tuple[Response, int]:
        return jsonify(error=f"{error.name}. Use POST /predict, or GET /health."), error.code or 500

    return app
