"""`dvc exp apply` takes no row of any table. DVC is real, and its pipeline is one line."""

import subprocess
from pathlib import Path

import pytest
from dvc.repo import Repo
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.project import environment
from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.project.labels.applied import require_all_labels
from selftaught.project.labels.tables import undo_applies
from selftaught.project.labels.three_way import undone
from selftaught.project.setup import template
from selftaught.project.setup.init import DVC_FILES

PIPELINE = b"stages: {copy: {cmd: cp params.yaml out, params: [n], outs: [out]}}"


def table(*rows):
    return "".join(f"{row}\n" for row in ("file,label", *rows))


def commit():
    subprocess.run("git add . && git commit -qm Work", shell=True, check=True)


@pytest.fixture
def apply(tmp_path, monkeypatch):
    """The experiments one and two know a.png as a cat, and b.png as a dog."""
    monkeypatch.chdir(tmp_path)
    for name, value in environment().items():
        monkeypatch.setenv(name, value)
    files = {"dvc.yaml": PIPELINE, "params.yaml": b"n: 0", ".gitignore": b"/out\n"}
    template.write_files(tmp_path, template.starting_files() | DVC_FILES | files)
    paths.LABELS.write_text(table("a.png,cat", "b.png,dog"))
    template.git("init")
    commit()
    for number, name in enumerate(("one", "two"), 1):
        with Repo() as repo:
            repo.experiments.run(name=name, params=[f"n={number}"])

    def apply(name):
        with Repo() as repo:
            repo.experiments.apply(name)

    return apply


@pytest.mark.parametrize("names", [["one"], ["one", "two"], ["one", "two", "one"]])
@pytest.mark.parametrize("is_committed", [False, True])
def test_the_tables_come_back_as_they_were(apply, names, is_committed):
    mine = {
        paths.LABELS: table("a.png,owl", "c.png,cat"),
        paths.GROUPS: "file,group\na.png,1\n",
        paths.MARKS: "file,label,x,y,width,height\na.png,owl,1,2,0,0\n",
    }
    for path, text in mine.items():
        path.write_text(text)
    Path("params.yaml").write_text("n: 0")
    if is_committed:
        Path("dvc.lock").unlink()
        commit()
    for name in names:
        apply(name)
    assert "owl" not in paths.LABELS.read_text()
    with pytest.raises(UserError, match="labels restore"):
        require_all_labels()

    undo_applies()
    assert {path: path.read_text() for path in mine} == mine
    require_all_labels()

    paths.LABELS.write_text(table("a.png,owl"))  # what is deleted afterwards stays out
    undo_applies()
    apply("two")
    undo_applies()
    assert paths.LABELS.read_text() == table("a.png,owl")


def test_rows_typed_between_and_after_applies_stay_too(apply):
    for row, name in (("c.png,owl", "one"), ("d.png,owl", "two")):
        paths.LABELS.write_text(table("a.png,cat", "b.png,dog", row))
        apply(name)
    paths.LABELS.write_bytes(b"\xef\xbb\xbflabel;file;note\r\nfox;a.png;\r\nowl;e.png;dark\r\n")
    undo_applies()
    assert paths.LABELS.read_text("utf-8-sig").split() == [
        *("label;file;note", "owl;c.png;", "owl;d.png;", "fox;a.png;", "owl;e.png;dark")
    ]


def test_applies_within_one_second_are_undone_in_their_order(apply):
    for step in range(6):
        paths.LABELS.write_text(table("a.png,cat", f"{step}.png,owl", *["b.png,dog"] * (step > 0)))
        apply("one")
    undo_applies()
    assert paths.LABELS.read_text() == table("a.png,cat", *(f"{n}.png,owl" for n in range(6)))


def test_an_emptied_table_takes_nothing_along(apply):
    paths.LABELS.write_text(mine := table("a.png,cat", "c.png,owl"))
    apply("one")
    paths.LABELS.write_text("")
    undo_applies()
    assert paths.LABELS.read_text() == mine


def test_an_apply_that_takes_nothing_stops_nothing(apply):
    apply("one")
    require_all_labels()


ROWS = st.sets(st.sampled_from([f"{n}.png,{label}" for n in "abc" for label in ("NA", '"x,y"')]))


@given(ROWS, ROWS, ROWS)
def test_a_row_is_kept_unless_one_side_removed_it(before, after, now):
    texts = (table(*sorted(rows)) for rows in (before, after, now))
    _, *rows = undone(paths.LABELS, ("file", "label"), *texts).splitlines()
    assert sorted(rows) == sorted((before | now) - (after - before) - (after - now))
