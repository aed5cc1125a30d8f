"""data/dinov2_tokens.npy holds what Transformers' facebook/dinov2-small gives for `photograph()`:
the class token and every 64th patch token, after the final layer norm."""

import shutil
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

import selftaught
from selftaught.core import paths
from selftaught.core.arrays import unit_length
from selftaught.core.blocks import LOCAL
from selftaught.core.errors import UserError
from selftaught.core.params import Params, load_params
from selftaught.estimators import SelfTaughtClassifier
from selftaught.features.autoencoder_inputs import new_source
from selftaught.features.backbone import network
from selftaught.features.backbone import transformer as graph
from selftaught.features.backbone.dinov2 import LAYERS, quantized, unquantized
from selftaught.features.backbone.network import Backbone
from selftaught.features.backbone.token_grid import restored
from selftaught.features.backbone.weights import DEFAULT, PINNED, load_weights
from selftaught.features.sources import saved_source
from selftaught.io.images.packing import pack
from tests.helpers import QUICK, assert_refused, posix_only, search_path
from tests.support.drawn import SOURCES, save_textures
from tests.support.project import Project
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
        restored(Backbone(quantized(weights)).tokens(photograph()).values)[:, 1],
        expected,
        atol=0.08,
    )


@pytest.mark.slow
def test_the_real_weights_give_transformers_tokens(real_weights):
    expected = np.load(Path(__file__).parents[1] / "data/dinov2_tokens.npy")
    for weights, lowest in ((real_weights, 0.9999), (quantized(real_weights), 0.98)):
        tokens = Backbone(weights).exact_tokens(photograph())[::64, 1]
        assert cosines(tokens * weights["norm_gain"] + weights["norm_b"], expected).min() > lowest


@pytest.mark.slow
def test_rounding_does_not_grow_on_a_plain_background(real_weights):
    """Else an export, which computes in floats, would not keep an inspection's limit."""
    image, weights = np.full((336, 336, 3), 255, np.uint8), quantized(real_weights)
    image[56:280, 56:280] = photograph()
    both = (Backbone(w).exact_tokens(image)[:, 1] for w in (weights, unquantized(weights)))
    assert cosines(*both).mean() > 0.99


@pytest.mark.slow
def test_cores_that_share_a_lone_image_change_no_bit(real_weights):
    backbone = Backbone(quantized(real_weights))
    alone, among_others = (
        list(LOCAL.map(backbone.exact_tokens, [photograph()] * n)) for n in (1, 2)
    )
    np.testing.assert_array_equal(alone[0], among_others[0])


FORKING = """
import os, signal, sys, numpy
from selftaught.features.backbone.network import Backbone
from selftaught.features.backbone.weights import load_weights
backbone, image = Backbone(load_weights(sys.argv[1])), numpy.full((224, 224, 3), 9, "u1")
before = backbone.exact_tokens(image)
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(30)
assert (backbone.exact_tokens(image) == before).all()
"""


@posix_only
def test_a_forked_worker_answers_and_ends(tiny_backbone, tmp_path):
    """As under a web server that loads the model first."""
    assert (
        Project(tmp_path).run("python", "-c", FORKING, tiny_backbone, check=False).returncode == 0
    )


def test_no_sum_saturates_on_a_processor_without_vnni(tiny_backbone):
    """It adds two neighbouring products of a byte and a weight in 16 bits."""
    arrays = quantized(load_weights(str(tiny_backbone)))
    for W in (arrays[f"{layer}_W"].astype(int) for layer in LAYERS):
        assert 255 * np.abs(W[:, ::2] + W[:, 1::2]).max() < 2**15


def test_the_runtime_may_come_from_a_package_of_any_name(tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.metadata.Distribution.discover", lambda **_: iter(()))
    assert Backbone(load_weights(str(tiny_backbone)), tmp_path).tokens(photograph()).shape
    assert list(tmp_path.glob("tokens-*"))


def test_a_grid_of_any_shape_leads_back_to_the_pixels(tiny_backbone):
    backbone, image = Backbone(load_weights(str(tiny_backbone))), np.zeros((90, 500, 1), np.uint8)
    plain = backbone.tokens(pack(image, 30, (3, 10)))
    image[30:60, 350:400] = 255
    grid = backbone.tokens(pack(image, 30, (3, 10)))
    change = np.abs(restored(grid.patches) - restored(plain.patches)).sum(axis=(1, 2))
    assert grid.box(int(change.argmax()), image.shape) == (slice(30, 60), slice(350, 400))
    assert grid.box(0, (3, 10), around=2) == (slice(0, 3), slice(0, 5))


def test_several_labels_take_earlier_tokens_and_the_model_keeps_that(tiny_backbone, tmp_path):
    shared = {"backbone": str(tiny_backbone), "detail": 256, "labeled_classes": None}
    usual, early = (
        new_source(Params(**shared, several_labels=several), tmp_path) for several in (False, True)
    )
    first, second, reopened = (
        source.backbone.tokens(photograph()).values
        for source in (usual, early, saved_source(early.arrays()))
    )
    assert np.array_equal(second, reopened) and np.array_equal(first[:, 1], second[:, 1])
    assert not np.array_equal(first[:, 0], second[:, 0])


def test_weights_in_bfloat16_are_read(tmp_path):
    exact = load_weights(str(save_tiny_backbone(tmp_path)))
    tensors = load_file(file := tmp_path / "model.safetensors")
    save_file({name: part.astype(ml_dtypes.bfloat16) for name, part in tensors.items()}, file)
    show = (
        "from selftaught.features.backbone.weights import load_weights; "
        "print(load_weights('.')['up_W'][0, 0, 0])"
    )
    found = float(Project(tmp_path).run("python", "-c", show).stdout)
    assert found == pytest.approx(exact["up_W"][0, 0, 0], rel=0.02)


@pytest.mark.parametrize(
    ("other", "files"), [("processor", 2), ("_runtime", 1), ("code_digest", 1)]
)
def test_tokens_serve_only_the_machine_and_code_that_made_them(
    tiny_backbone, tmp_path, monkeypatch, other, files
):
    weights = quantized(load_weights(str(tiny_backbone)))
    Backbone(weights, tmp_path).tokens(photograph())
    (first,) = tmp_path.iterdir()
    monkeypatch.setattr(network, other, lambda *_: "other")
    Backbone(weights, tmp_path).tokens(photograph())
    assert len(list(tmp_path.iterdir())) == files and list(tmp_path.iterdir()) != [first]


def test_the_cache_spares_the_network_and_changes_nothing(tiny_backbone, tmp_path, monkeypatch):
    weights = quantized(load_weights(str(tiny_backbone)))
    first = Backbone(weights, tmp_path).tokens(photograph()).values
    assert np.array_equal(first, Backbone(weights).tokens(photograph()).values)
    other = Backbone(weights | {"up_b": weights["up_b"] + 1}, tmp_path).tokens(photograph()).values
    assert not np.array_equal(first, other)
    monkeypatch.delattr(graph, "compiled")
    assert np.array_equal(first, Backbone(weights, tmp_path).tokens(photograph()).values)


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
        revision = self.path.split("/")[-2]
        self.server.revisions.add(revision)
        self.send_header("X-Repo-Commit", revision.replace("main", "0" * 40))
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
        server.folder, server.fault, server.revisions = tiny_backbone, None, set()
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
def test_without_good_weights_init_stops_and_names_the_way_without(
    hub, textures, tmp_path, fault, words
):
    hub.fault, init = fault, ("selftaught", "init", "--source", textures / "labeled")
    told = Project(tmp_path).run(*init, "new", check=False, **hub.variables)
    assert_refused(told, words, "--backbone none")
    assert hub.revisions == {PINNED[DEFAULT][0]}
    assert not (tmp_path / "new").exists()
    assert len(list(tmp_path.glob("hub/*/blobs/*"))) == 2 * (fault == "wrong")  # none is deleted


def test_offline_mode_is_named_as_the_cause(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(UserError, match="HF_HUB_OFFLINE forbids the download"):
        load_weights(DEFAULT)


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
    changed_copies = len(project.arrays(paths.UNLABELED)["training_side"])
    with closing(sqlite3.connect(cache)) as connection:
        (count,) = connection.execute("SELECT count(*) FROM results").fetchone()
    assert count == len(np.load(project / paths.IDS)) + changed_copies

    model = (project / paths.MODEL).read_bytes()
    cache.write_bytes(b"damaged" * 1000)
    project.stages("fit_preprocessing", "train_softmax")
    assert (project / paths.MODEL).read_bytes() == model

    shutil.rmtree(folder)
    rows = [line.split(",") for line in (project / paths.PREDICTIONS).read_text().split()[1:]]
    said = selftaught.load_model(project / paths.MODEL).predict([row[0] for row in rows])
    assert said.tolist() == [row[1] for row in rows]

    (tmp_path / "onnx.py").write_text("raise ImportError")  # without which no network runs
    project.set(beta=5).stages("train_autoencoder", PYTHONPATH=search_path(tmp_path))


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


def test_training_takes_a_provider_and_keeps_its_tokens_apart(tiny_backbone, tmp_path, monkeypatch):
    def tokens():
        source = new_source(Params(backbone=str(tiny_backbone)), tmp_path)
        assert source.arrays()["backbone_qkv_W"].dtype == np.int8
        return restored(source.backbone.tokens(photograph()).values)[:, 1]

    usual = tokens()
    monkeypatch.setenv(network.PROVIDER, "CPU")
    assert cosines(tokens(), usual).min() > 0.99 and not np.array_equal(tokens(), usual)
    monkeypatch.setenv(network.PROVIDER, "TPU")
    with pytest.raises(UserError, match="TPU cannot be used"):
        tokens()
