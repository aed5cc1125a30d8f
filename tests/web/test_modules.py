"""The shape of the page's JavaScript."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import selftaught.web
from selftaught.tasks import FOLDERS

STATIC = Path(selftaught.web.__file__).resolve().parent / "static"
IMPORTS = {
    module: {
        (module.parent / name).resolve()
        for name in re.findall(r'(?:from|import) "(\.[^"]+)"', module.read_text())
    }
    for module in STATIC.rglob("*.js")
}


def test_no_import_is_circular_or_missing():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(IMPORTS)


def test_each_task_has_a_module_that_the_shared_ones_do_not_import():
    assert {STATIC / "tasks" / f"{name}.js" for name in FOLDERS.values()} <= set(IMPORTS)
    for module, imported in IMPORTS.items():
        if module.parent.name != "tasks":
            assert not [each for each in imported if each.parent.name == "tasks"], module
