"""dvc.yaml lists just what each stage uses: DVC reruns on nothing else."""

import ast
import re

import pytest

from benchmarks.project import ROOT, STAGES
from selftaught.project import paths
from selftaught.project.params import Params, read_yaml

PIPELINE = read_yaml(ROOT / "dvc.yaml")["stages"]
SHARED = {*ROOT.glob("src/selftaught/core/*.py"), *ROOT.glob("src/selftaught/project/*.py")}


def imported_files(path, found):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            for module in (node.module, *(f"{node.module}.{name.name}" for name in node.names)):
                file = ROOT / "src" / f"{module.replace('.', '/')}.py"
                if file.exists() and file not in found:
                    found.add(file)
                    imported_files(file, found)
    return found


def script(stage):
    return ROOT / "stages" / f"{stage}.py"


@pytest.mark.parametrize("stage", STAGES)
def test_parameters(stage):
    used = re.findall(r"(?<!\.)\bparams\.(\w+)", script(stage).read_text("utf-8"))
    assert set(PIPELINE[stage]["params"]) == set(used)


def test_every_parameter_has_a_stage():
    assert {key for stage in PIPELINE.values() for key in stage["params"]} == {*Params.model_fields}


@pytest.mark.parametrize("stage", STAGES)
def test_code(stage):
    listed = [ROOT / name for name in PIPELINE[stage]["deps"] if name.startswith(("src", "stages"))]
    files = {file for path in listed for file in (path.glob("*.py") if path.is_dir() else [path])}
    files = {file for file in files if file.name != "__init__.py"}
    assert files | SHARED == imported_files(script(stage), {script(stage)}) | SHARED


@pytest.mark.parametrize("stage", STAGES)
def test_data(stage):
    text = script(stage).read_text("utf-8").replace("stored_images(", "paths.IMAGES(")
    used = {str(getattr(paths, name)) for name in re.findall(r"paths\.([A-Z_]+)", text)}
    listed = {*PIPELINE[stage]["deps"], *PIPELINE[stage]["outs"]}
    used.discard(paths.NO_SOURCE)
    assert {n for n in listed if n.startswith("data/")} == {
        n for n in used if n.startswith("data/")
    }
