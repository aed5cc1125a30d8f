"""The HTTP API of `selftaught serve`: POST /predict and GET /health."""

import threading
from typing import IO

from flask import Flask, Response, jsonify, request
from werkzeug.exceptions import HTTPException

from selftaught.core.errors import UserError, explained, warn
from selftaught.serving.model_runner import ModelRunner
from selftaught.serving.record import Record, now

LONGEST_NAME = 500


def application(runner: ModelRunner, record: Record | None = None) -> Flask:
    """Return the Flask app. With a `record`, no picture is answered until its row is written."""
    app = Flask(__name__, static_folder=None)
    recording = threading.Lock()

    @app.get("/health")
    def health() -> Response:
        model = runner.current()
        word, sentences = runner.drift()
        about = {"status": "ok", "classes": model.classes.tolist(), "model": model.id}
        return jsonify(about | {"changed": word if model.detects_drift else None, "why": sentences})

    @app.post("/predict")
    def predict() -> tuple[Response, int]:
        name, stream = _picture()
        row, model, answer, error = runner.predict(now(), name[:LONGEST_NAME], stream)
        if record:
            try:
                with recording:
                    record.append([row])
            except (UserError, OSError) as fault:
                message = f"{explained(fault)} No picture is answered without its row."
                warn(message)
                return jsonify(error=message, model=model.id), 503
        if not answer:
            return jsonify(error=error, model=model.id), 400
        shares = zip(model.classes.tolist(), answer.probabilities.tolist(), strict=True)
        body = answer.as_json() | {
            "probabilities": dict(shares),
            "model": model.id,
            "changed": row.changed if model.detects_drift else None,
        }
        return jsonify(body), 200

    @app.errorhandler(UserError)
    def bad_form(error: UserError) -> tuple[Response, int]:
        return jsonify(error=str(error)), 400

    @app.errorhandler(HTTPException)
    def bad_request(error: HTTPException) -> tuple[Response, int]:
        return jsonify(error=f"{error.name}. Use POST /predict, or GET /health."), error.code or 500

    return app


def _picture() -> tuple[str, IO[bytes]]:
    """Return the name and the unread stream of the request's body, or of a form's one file."""
    name = request.args.get("file", "")
    if request.mimetype != "multipart/form-data":
        return name, request.stream
    request.max_form_parts = 20  # each may be held in memory
    files = [file for _, file in request.files.items(multi=True)]
    if len(files) != 1:
        raise UserError(f"The form has {len(files)} files. Send one picture a request.")
    return name or files[0].filename or "", files[0].stream
