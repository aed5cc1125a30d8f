"""data/dinov2_tokens.npy holds what Transformers' facebook/dinov2-small gives for `photograph()`:
the class token and every 64th patch token, after the final layer norm."""

import shutil
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import selftaught
from benchmarks.drawn import SOURCES, save_textures
from benchmarks.project import Project
from selftaught.backbone import graph
from selftaught.backbone.dinov2 import quantized
from selftaught.backbone.network import Backbone, restored
from selftaught.backbone.weights import DEFAULT, load_weights
from selftaught.core.errors import UserError
from selftaught.estimators import SelfTaughtClassifier
from selftaught.features.embedding import unit_length
from selftaught.project import paths
from selftaught.project.params import load_params
from tests.helpers import QUICK, assert_refused
from tests.tiny_backbone import plain_tokens, save_tiny_backbone


def photograph():
    channels = [Image.open(SOURCES / f"photos/{n}.png") for n in ("astronaut", "camera", "brick")]
    return np.dstack([np.asarray(channel)[:448:2, :448:2] for channel in channels])


def cosines(a, b):
    return np.vecdot(unit_length(a), unit_length(b))


@pytest.mark.parametrize("gated", [False, True])
def test_the_graph_is_the_plain_network(tmp_path, gated):
    weights = load_weights(str(save_tiny_backbone(tmp_path, gated)))
    expected = plain_tokens(tmp_path, photograph())
    np.testing.assert_allclose(
        Backbone(weights).exact_tokens(photograph())[:, 1], expected, atol=1e-3
    )
    np.testing.assert_allclose(
        restored(Backbone(quantized(weights)).tokens(photograph()))[:, 1], expected, atol=0.08
    )


@pytest.mark.slow
def test_the_real_weights_give_transformers_tokens(real_weights):
    expected = np.load(Path(__file__).parent / "data/dinov2_tokens.npy")
    for weights, lowest in ((real_weights, 0.9999), (quantized(real_weights), 0.97)):
        tokens = Backbone(weights).exact_tokens(photograph())[::64, 1]
        assert cosines(tokens * weights["norm_gain"] + weights["norm_b"], expected).min() > lowest


def test_the_cache_spares_the_network_and_changes_nothing(tiny_backbone, tmp_path, monkeypatch):
    weights = quantized(load_weights(str(tiny_backbone)))
    first = Backbone(weights, tmp_path).tokens(photograph())
    assert np.array_equal(first, Backbone(weights).tokens(photograph()))
    other = Backbone(weights | {"up_b": weights["up_b"] + 1}, tmp_path).tokens(photograph())
    assert not np.array_equal(first, other)
    monkeypatch.delattr(graph, "compiled")
    assert np.array_equal(first, Backbone(weights, tmp_path).tokens(photograph()))


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", None, "there is no .*config.json"),
        ("config.json", '{"model_type": "vit"}', "model_type is vit"),
        ("model.safetensors", "<html>", "damaged or no DINOv2"),
    ],
)
def test_a_wrong_folder_is_explained(tmp_path, file, content, message):
    path = save_tiny_backbone(tmp_path) / file
    path.write_text(content) if content else path.unlink()
    with pytest.raises(UserError, match=message):
        load_weights(str(tmp_path))


def test_the_estimator_takes_a_backbone(tiny_backbone, mnist):
    X, y = mnist[0][mnist[1] < 2][:150].reshape(150, -1), mnist[1][mnist[1] < 2][:150].astype(int)
    settings = {"backbone": str(tiny_backbone), "classifier": "ridge", "spread_labels": True}
    model = SelfTaughtClassifier(**QUICK, **settings, patch_count=2000, pool_grid=1)
    assert (
        model.fit(X[:100], np.where(np.arange(100) < 10, y[:100], -1)).score(X[100:], y[100:]) > 0.9
    )


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        body = (self.server.folder / self.path.rpartition("/")[2]).read_bytes()
        self.send_response(403 if self.server.fault == "forbidden" else 200)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", f'"{len(body)}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tiny_backbone, tmp_path):
    """A server on this machine that has the tiny network under every name."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.fault = tiny_backbone, None
        address = f"http://127.0.0.1:{server.server_port}"
        server.variables = {
            "HF_ENDPOINT": address,
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def textures(tmp_path_factory):
    save_textures(folder := tmp_path_factory.mktemp("textures"), labels=3)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "words"), [("forbidden", "not be downloaded"), ("wrong", "checksum")]
)
def test_without_good_weights_init_keeps_to_pixels_and_says_so(
    hub, textures, tmp_path, fault, words
):
    hub.fault, init = fault, ("selftaught", "init", "--source", textures / "labeled")
    told = Project(tmp_path).run(*init, "new", **hub.variables).stderr
    assert words in told and "from pixels" in told
    assert load_params(tmp_path / "new/params.yaml").backbone is None
    assert not list(tmp_path.rglob("*.safetensors"))
    assert_refused(
        Project(tmp_path).run(*init, "asked", "--backbone", DEFAULT, check=False, **hub.variables),
        words,
    )


@pytest.mark.slow
def test_weights_are_fetched_once(hub, textures, tmp_path):
    init = "selftaught", "init", "--source", textures / "labeled", "--backbone", "some/model"
    assert "Downloading" in Project(tmp_path).run(*init, "first", **hub.variables).stderr
    hub.fault = "forbidden"
    assert Project(tmp_path).run(*init, "second", **hub.variables).stderr == ""


@pytest.mark.slow
def test_the_network_runs_once_an_image_and_the_model_stands_alone(
    tiny_backbone, textures, tmp_path
):
    folder = shutil.copytree(tiny_backbone, tmp_path / "weights")
    options = "--source", textures / "labeled", "--backbone", folder
    project = Project.create(tmp_path / "project", *options, **QUICK)
    project.stages()
    assert {"backbone_accuracy", "untrained_accuracy"} <= set(project.metrics())
    (cache,) = (project / "data/cache").glob("tokens-*")
    with closing(sqlite3.connect(cache)) as connection:
        assert connection.execute("SELECT count(*) FROM results").fetchone() == (
            len(np.load(project / paths.IDS)),
        )

    model = (project / paths.MODEL).read_bytes()
    cache.write_bytes(b"damaged" * 1000)
    project.stages("fit_preprocessing", "train_softmax")
    assert (project / paths.MODEL).read_bytes() == model

    shutil.rmtree(folder)
    rows = [line.split(",") for line in (project / paths.PREDICTIONS).read_text().split()[1:]]
    said = selftaught.load_model(project / paths.MODEL).predict([row[0] for row in rows])
    assert said.tolist() == [row[1] for row in rows]

    (project / "src/selftaught/backbone/graph.py").unlink()
    project.set(beta=5).stages("train_autoencoder")


@pytest.mark.slow
def test_with_the_real_weights_three_labels_a_class_are_enough(real_weights, textures, tmp_path):
    source = shutil.copytree(textures / "labeled", tmp_path / "source")
    for path in source.glob("test/*/000[2-9]?.png"):
        path.unlink()
    project = Project.create(tmp_path / "project", "--source", source, warmup_steps=100)
    project.stages()
    assert load_params(project / paths.PARAMS).backbone == DEFAULT
    assert project.metrics()["balanced_accuracy"] > 0.85

    files = next(source.glob("train/brick/*")), SOURCES / "photos/astronaut.png"
    rows = project.run(
        "selftaught", "predict", "--details", *files, HF_HUB_OFFLINE="1"
    ).stdout.split()
    assert [row.split(",")[-1] for row in rows] == ["unfamiliar", "false", "true"]
