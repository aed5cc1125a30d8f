"""dvc.yaml lists just what each stage uses: DVC reruns on nothing else."""

import ast
import re
from dataclasses import fields

import pytest

from benchmarks.project import ROOT, STAGES
from selftaught.autoencoder.objective import Objective
from selftaught.config.params import Params, read_yaml

PIPELINE = read_yaml(ROOT / "dvc.yaml")["stages"]
KEYS = ROOT / "src/selftaught/config/keys.py"  # declaring a parameter changes no result
SPY = """
import runpy, sys
sys.addaudithook(lambda event, details: event == "open" and print(details[0], file=sys.stderr))
runpy.run_module(sys.argv[1], run_name="__main__")
"""


def imported_files(path, found):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            for module in (node.module, *(f"{node.module}.{name.name}" for name in node.names)):
                files = [ROOT / "src" / f"{module.replace('.', '/')}.py"]
                if module == "selftaught.tasks":  # which imports a task by its name
                    files = ROOT.glob("src/selftaught/tasks/**/*.py")
                for file in (
                    file for file in files if file.exists() and file not in found | {KEYS}
                ):
                    found.add(file)
                    imported_files(file, found)
    return found


def task_code(*names):
    """All of it, or the functions of these names."""
    files = *ROOT.glob("src/selftaught/tasks/**/*.py"), ROOT / "src/selftaught/heads/kinds.py"
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef))
    return "".join(ast.unparse(node) for node in functions if not names or node.name in names)


def script(stage):
    return ROOT / "stages" / f"{stage}.py"


@pytest.mark.parametrize("stage", STAGES[:-1])
def test_parameters(stage):
    """Those that the script reads, or the steps of the pipeline that it calls, or the tasks."""
    functions = {
        node.name: ast.unparse(node)
        for path in ROOT.glob("src/selftaught/pipeline/*.py")
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
        and path.stem not in ("project", "tracking")
    }
    text = script(stage).read_text("utf-8")
    while called := [name for name in functions if re.search(rf"(?<![.\w]){name}[(.]", text)]:
        text += "".join(functions.pop(name) for name in called)
    if "task_for(" in text or "task_of(" in text:
        text += task_code("prepared", "task_for") if ".prepared(" in text else task_code()
    used = re.findall(r"(?<!\.)\b(?:(?:self|lesson)\.)*params\.(\w+)", text)
    used = [{"patterns": "exclude", "normal": "normal_class"}.get(key, key) for key in used]
    used += ["count"] * ("several_labels" in used)  # which it implies
    if "fields(Objective)" in text:
        used += [field.name for field in fields(Objective) if field.name != "linear_decoder"]
    assert set(PIPELINE[stage]["params"]) == set(used)


def test_every_parameter_has_a_stage():
    *lists, last = (stage["params"] for stage in PIPELINE.values())
    assert {key for keys in lists for key in keys} == {*Params.model_fields}
    assert last == [{"params.yaml": None}]


def test_the_declarations_hold_no_code():
    assert not any(
        isinstance(n, ast.FunctionDef | ast.Lambda)
        for n in ast.walk(ast.parse(KEYS.read_text("utf-8")))
    )


@pytest.mark.parametrize("stage", STAGES)
def test_code(stage):
    listed = [ROOT / name for name in PIPELINE[stage]["deps"] if name.startswith(("src", "stages"))]
    used = imported_files(script(stage), {script(stage)})
    assert [file for file in used if not any(map(file.is_relative_to, listed))] == []
    assert [path for path in listed if not any(file.is_relative_to(path) for file in used)] == []


@pytest.mark.slow
def test_data(new_project):
    """What each stage really opens."""
    project = new_project()
    for stage in STAGES:
        opened = set(project.run("python", "-c", SPY, f"stages.{stage}").stderr.split())
        opened = {name for name in opened if re.match(r"data/(?!cache|sources|label_ids)", name)}
        listed = {name for name in PIPELINE[stage]["deps"] if name.startswith("data/")}
        assert {name for name in opened if not name.endswith(".partial")} == listed, stage
        assert all((project / name).exists() for name in PIPELINE[stage]["outs"])
