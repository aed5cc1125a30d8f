import json

import pytest

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.params import Params, load_params, read_yaml
from selftaught.pipeline.presets import PRESETS, preset_values
from selftaught.project.setup.presets import apply_preset
from selftaught.project.stages import running as stage
from tests.support.project import ROOT

SHIPPED = (ROOT / "params.yaml").read_text("utf-8")


@pytest.fixture
def params_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths.PARAMS.write_text(SHIPPED, "utf-8")
    return paths.PARAMS


def comments(text):
    return [line.partition("#")[2] for line in text.splitlines()]


def test_the_shipped_file_holds_the_defaults(params_file):
    assert read_yaml(params_file) == Params().model_dump()


def test_values_mean_what_they_mean_to_dvc(params_file):
    params_file.write_text("weight_decay: 1e-05\nlabeled_classes: [no, on]\npatch_size:\n")
    params = load_params()
    assert (params.weight_decay, params.labeled_classes) == (1e-5, ["no", "on"])
    assert params.patch_size is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bta: 5", "bta is not a parameter. Did you mean beta"),
        ("l1: 0.1", "l1 is not a parameter.*declare it in"),
        ("rho: 1.5", "rho is 1.5. It must be less than 1"),
        ("hidden_size: 0", "hidden_size is 0"),
        ("hidden_size: true", "hidden_size is True"),
        ("beta: .nan", "beta is nan"),
        ("beta:", "beta is empty"),
        ("color: yes", "true or false"),
        ("preprocessing: whiten", "'zca'"),
        ("labeled_classes: 3", "must be a list"),
        ("beta: 1\nbeta: 2", "line 2"),
        ("[1, 2]", "key: value"),
        ("exclude: [*.png]", "quotes"),
        ("pixel_range: [5, 1]", "black, then a higher white"),
        ("spread_labels: true", "share none"),
        ("spread_labels: true\nunlabeled_source: data/sources/photos", "photographs"),
    ],
)
def test_bad_settings_are_explained(params_file, text, message):
    params_file.write_text(text)
    with pytest.raises(UserError, match=message):
        load_params()


def save_pipeline(own, others):
    stages = {"test_params": {"params": own}, "other": {"params": others}}
    paths.PIPELINE.write_text(json.dumps({"stages": stages}))


@pytest.mark.parametrize("listed", [["beta"], [{"params.yaml": None}]])
def test_a_stage_fails_if_its_parameters_change_under_it(params_file, listed):
    save_pipeline(listed, others=list(Params.model_fields))
    with pytest.raises(SystemExit, match="beta changed"):
        stage.run_stage(lambda _: params_file.write_text(SHIPPED.replace("beta: 3", "beta: 4")))


def test_a_parameter_that_no_stage_lists_stops_the_run(params_file):
    save_pipeline([{"params.yaml": None}], others=[k for k in Params.model_fields if k != "rho"])
    with pytest.raises(SystemExit, match=r"no stage lists rho.*To add a parameter"):
        stage.run_stage(lambda _: pytest.fail("it ran"))


@pytest.mark.parametrize("name", PRESETS)
def test_presets_keep_the_comments_and_undo_each_other(params_file, name):
    apply_preset("few-labels")
    apply_preset(name)
    assert load_params() == Params(**preset_values(name))
    assert comments(params_file.read_text("utf-8")) == comments(SHIPPED)
    apply_preset("default")
    assert params_file.read_text("utf-8") == SHIPPED


def test_a_preset_keeps_the_settings_of_own_data(params_file, capsys):
    params_file.write_text("source: /mine\nlabeled_classes: [a, b]\nunlabeled_classes:\nbeta: 1\n")
    apply_preset("few-labels")
    params = load_params()
    assert (params.source, params.labeled_classes) == ("/mine", ["a", "b"])
    assert (params.labels_per_class, params.spread_labels) == (None, True)
    assert "beta: 1 -> 5" in capsys.readouterr().out


def test_a_preset_keeps_what_init_chose_and_deletes_no_key(params_file):
    params_file.write_text(
        "source: /steel\nunlabeled_classes:\npatch_size: 7\npool_grid: 2\nmine: 1\n"
    )
    apply_preset("few-labels")
    values = read_yaml(params_file)
    assert [values[key] for key in ("deskew", "patch_size", "pool_grid", "mine")] == [
        False,
        7,
        2,
        1,
    ]


def test_an_unknown_preset_lists_the_others(params_file):
    with pytest.raises(UserError, match="default, textbook, edges"):
        apply_preset("edge")
