"""`serve`, on this machine's loopback."""

import json
import re
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from hashlib import sha256
from http.client import HTTPConnection
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from selftaught import load_model
from selftaught.cli.models import model_runner
from selftaught.core import paths
from selftaught.core.limits import MAX_UPLOAD_BYTES
from selftaught.serving import model_runner as model_runner_module
from selftaught.serving.http_app import application
from selftaught.serving.http_server import MOST_CONNECTIONS
from selftaught.serving.record import Record
from tests.helpers import posix_only
from tests.support.project import Project


@pytest.fixture
def client(models):
    shutil.copy(models[0], "model.npz")
    serving = model_runner(Path("model.npz"), pages=None, provider=None)
    return application(serving, Record(Path("record.csv"))).test_client


@pytest.fixture
def server(models):
    command = "selftaught", "serve", "--port", 0, "--model", models[0], "--record", "record.csv"
    with Project(Path.cwd()).start(*command) as process:
        try:
            process.port = int(re.search(r":(\d+)/predict", process.stdout.readline())[1])
            yield process
        finally:
            process.kill()


def post(port, body, **headers):
    (connection := HTTPConnection("127.0.0.1", port, timeout=20)).request(
        "POST", "/predict", body, headers
    )
    with connection.getresponse() as response:
        return response.status, json.load(response)


def test_each_answer_names_its_model_and_has_its_row(client, models, frames, digits):
    answer = client().post("/predict?file=part-7", data=frames[0]).json
    assert (answer["label"], answer["model"]) == (digits[1][400], load_model(models[0]).id)
    assert client().post("/predict", data={"f": (BytesIO(frames[0]), "a.png")}).json == answer
    assert client().post("/predict", data=frames[0][:60]).status_code == 400
    shutil.copy(models[1], "model.npz")
    assert client().get("/health").json["model"] == load_model(models[1]).id
    assert client().post("/predict", data=frames[0]).json["label"] in ("zero", "one")
    rows = list(Record(Path("record.csv")).rows())
    assert [(row.file, bool(row.label)) for row in rows[:3]] == [
        ("part-7", True),
        ("a.png", True),
        ("", False),
    ]
    assert rows[3].sha256 == sha256(frames[0]).hexdigest() and rows[3].model != rows[0].model

    Path("record.csv").unlink()
    Path("record.csv").mkdir()
    assert client().post("/predict", data=frames[0]).status_code == 503


@pytest.mark.parametrize("given", [None, "data/models/model.npz", "link.npz"])
def test_an_experiment_does_not_put_its_model_into_service(models, given):
    Path("dvc.yaml").touch()
    paths.MODEL.parent.mkdir(parents=True)
    shutil.copy(models[0], paths.MODEL)
    Path("link.npz").symlink_to(paths.MODEL)
    runner = model_runner(given and Path(given), pages=None, provider=None)
    shutil.copy(models[1], paths.MODEL)
    assert runner.current().id == load_model(models[0]).id


def test_health_and_the_record_tell_of_drift_until_it_ends(client, frames):
    rng = np.random.default_rng(0)
    for _ in range(20):
        Image.fromarray(rng.integers(256, size=(28, 28), dtype=np.uint8)).save(
            f := BytesIO(), "png"
        )
        answer = client().post("/predict", data=f.getvalue()).json
    health = client().get("/health").json
    assert answer["changed"] == health["changed"] == "darker" and "Since 2" in health["why"][0]
    for content in frames[:20]:
        client().post("/predict", data=content)
    assert client().get("/health").json["changed"] == ""
    words = [row.changed for row in Record(Path("record.csv")).rows()]
    assert (words[0], words[19], words[39]) == ("", "darker", "")


def test_pictures_are_decoded_one_at_a_time(client, frames, monkeypatch):
    def decode(*arguments):
        events.append("start")
        time.sleep(0.02)
        events.append("end")
        return real(*arguments)

    real, events = model_runner_module.decode_content, []
    monkeypatch.setattr(model_runner_module, "decode_content", decode)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda body: client().post("/predict", data=body), frames[:4]))
    assert events == ["start", "end"] * 4


@pytest.mark.slow
def test_stalled_clients_block_nobody_and_too_much_is_refused_in_json(server, frames):
    with ExitStack() as stack:
        for _ in range(2 * MOST_CONNECTIONS + 20):
            stalled = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            stalled.sendall(b"POST /predict HTTP/1.1\r\nContent-Length: 99\r\n\r\nx")
        assert post(server.port, frames[0])[0] == 200
    large, length = bytes(MAX_UPLOAD_BYTES + 1), {"Content-Length": MAX_UPLOAD_BYTES + 1}
    asking = length | {"Expect": "100-continue"}
    for body, headers in ((large, {}), (iter([large] * 2), {}), (b"", length), (b"", asking)):
        status, answer = post(server.port, body, **headers)
        assert status == 413 and "64 MB" in answer["error"]
    assert post(server.port, b"")[0] == 400


@pytest.mark.slow
@posix_only
def test_sigterm_lets_the_request_in_flight_finish(server, frames):
    def slowly():
        yield frames[0][:50]
        time.sleep(0.3)
        server.send_signal(signal.SIGTERM)
        time.sleep(0.5)
        yield frames[0][50:]

    assert post(server.port, slowly())[0] == 200
    assert server.wait(10) == 0 and len(list(Record(Path("record.csv")).rows())) == 1
