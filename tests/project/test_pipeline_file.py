"""dvc.yaml lists all that each stage uses: DVC reruns on nothing else."""

import re

import grimp
import pytest

from selftaught.core import paths
from selftaught.core.params import Params, read_yaml
from tests.helpers import assert_refused
from tests.support.project import ROOT, STAGES, stage_command

PIPELINE = read_yaml(ROOT / "dvc.yaml")["stages"]
SPY = """
import runpy, sys
sys.addaudithook(lambda event, details: event == "open" and print(details[0], file=sys.stderr))
runpy.run_module(sys.argv[1], run_name="__main__")
"""


@pytest.fixture(scope="module")
def imports():
    return grimp.build_graph(
        "selftaught", "stages", exclude_type_checking_imports=True, cache_dir=None
    )


def test_every_parameter_has_a_stage():
    *lists, last = (stage["params"] for stage in PIPELINE.values())
    assert {key for keys in lists for key in keys} == {*Params.model_fields}
    assert last == [{"params.yaml": None}]


@pytest.mark.slow
def test_a_stage_cannot_use_a_parameter_that_it_does_not_list(new_project):
    pipeline = (project := new_project()) / "dvc.yaml"
    pipeline.write_text(pipeline.read_text().replace("[seed, labeled_classes", "[labeled_classes"))
    project.run(*stage_command(STAGES[0]))
    assert_refused(project.run(*stage_command(STAGES[1]), check=False), STAGES[1], "uses seed")


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_depends_on_the_folders_that_it_imports(imports, stage):
    modules = imports.find_upstream_modules(f"stages.{stage}")
    if "selftaught.tasks" in modules:  # which imports a task by its name
        for module in imports.find_descendants("selftaught.tasks"):
            modules |= imports.find_upstream_modules(module)
    folders = {f"src/selftaught/{name.split('.')[1]}" for name in modules - {"selftaught"}}
    listed = {name for name in PIPELINE[stage]["deps"] if name.startswith(("src", "stages"))}
    assert listed == {*folders, f"stages/{stage}.py"}


@pytest.mark.slow
def test_data(new_project):
    """What each stage really opens."""
    project = new_project()
    for stage in STAGES:
        opened = set(project.run("python", "-c", SPY, f"stages.{stage}").stderr.split())
        # The label store also guards the classes' keys, and keeps its log.
        not_inputs = "cache|sources|classes|journal"
        opened = {name for name in opened if re.match(rf"data/(?!{not_inputs})", name)}
        listed = {name for name in PIPELINE[stage]["deps"] if name.startswith("data/")}
        opened = {name for name in opened if not name.endswith(".partial")}
        for_originals = {paths.CATALOG.as_posix(), paths.VIEW.as_posix()}  # which counting reads
        assert listed - for_originals <= opened <= listed, stage
        assert all((project / name).exists() for name in PIPELINE[stage]["outs"])
