"""`dvc exp apply` takes no row of any table. DVC is real, and its pipeline is one line."""

import subprocess
from pathlib import Path

import pytest
from dvc.repo import Repo
from hypothesis import given
from hypothesis import strategies as st

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.dataset.catalog import Collection
from selftaught.project.git import Repository
from selftaught.project.labels.applied import require_all_labels
from selftaught.project.labels.store import LabelStore
from selftaught.project.labels.three_way import merged
from selftaught.project.setup import template
from selftaught.project.setup.init import DVC_FILES
from tests.helpers import collect
from tests.support.drawn import save_folders
from tests.support.project import environment

PIPELINE = b"stages: {copy: {cmd: cp params.yaml out, params: [n], outs: [out]}}"


def table(*rows):
    return "".join(f"{row}\n" for row in ("file,label", *rows))


def commit():
    subprocess.run("git add . && git commit -qm Work", shell=True, check=True)


@pytest.fixture(scope="module")
def store(tmp_path_factory, mnist):
    pile = save_folders(tmp_path_factory.mktemp("pile"), mnist[0][:5], [""] * 5)
    for number, name in enumerate("abcde"):
        (pile / f"{number:05}.png").rename(pile / f"{name}.png")
    collector = collect(pile)[1]
    resolver = Collection(collector.catalog(), collector.ids).resolver
    return lambda: LabelStore(resolver, False)


@pytest.fixture
def apply(tmp_path, monkeypatch):
    """The experiments one and two know a.png as a cat, and b.png as a dog."""
    monkeypatch.chdir(tmp_path)
    for name, value in environment().items():
        monkeypatch.setenv(name, value)
    files = {"dvc.yaml": PIPELINE, "params.yaml": b"n: 0", ".gitignore": b"/out\n"}
    template.write_files(tmp_path, template.starting_files() | DVC_FILES | files)
    paths.LABELS.write_text(table("a.png,cat", "b.png,dog"))
    Repository.create(tmp_path)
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
def test_the_tables_come_back_as_they_were(apply, store, names, is_committed):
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

    store().rows()
    assert {path: path.read_text() for path in mine} == mine
    require_all_labels()

    paths.LABELS.write_text(table("a.png,owl"))  # what is deleted afterwards stays out
    assert store().settle(restore=False) == 2 - is_committed  # b.png's row is gone too
    apply("two")
    store().rows()
    assert paths.LABELS.read_text() == table("a.png,owl")


def test_rows_typed_between_and_after_applies_stay_too(apply, store):
    for row, name in (("c.png,owl", "one"), ("d.png,owl", "two")):
        paths.LABELS.write_text(table("a.png,cat", "b.png,dog", row))
        apply(name)
    paths.LABELS.write_bytes(b"\xef\xbb\xbflabel;file;note\r\nfox;a.png;\r\nowl;e.png;dark\r\n")
    store().rows()
    assert paths.LABELS.read_text("utf-8-sig").split() == [
        *("label;file;note", "fox;a.png;", "owl;e.png;dark", "owl;d.png;", "owl;c.png;")
    ]


def test_applies_within_one_second_are_undone_in_their_order(apply, store):
    for step in range(6):
        paths.LABELS.write_text(table("a.png,cat", f"{step}.png,owl", *["b.png,dog"] * (step > 0)))
        apply("one")
    store().rows()
    rows = table("a.png,cat", *(f"{n}.png,owl" for n in range(6))).split()
    assert sorted(paths.LABELS.read_text().split()) == sorted(rows)


def test_an_emptied_table_takes_nothing_along(apply, store):
    paths.LABELS.write_text(mine := table("a.png,cat", "c.png,owl"))
    apply("one")
    paths.LABELS.write_text("")
    store().rows()
    assert paths.LABELS.read_text() == mine


def test_an_apply_that_takes_nothing_stops_nothing(apply):
    apply("one")
    require_all_labels()


TABLES = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["NA", '"x,y"', "z"]))


@given(TABLES, TABLES, TABLES)
def test_a_merge_takes_each_sides_changes_and_keeps_both_answers_of_a_dispute(base, ours, theirs):
    texts = (table(*(f"{k}.png,{v}" for k, v in each.items())) for each in (base, ours, theirs))
    _, *rows = merged(paths.LABELS, *texts, keeps_disputes=True).splitlines()
    expected = []
    for key in "abc":
        old, *new = (each.get(key) for each in (base, ours, theirs))
        expected += [f"{key}.png,{label}" for label in (set(new) - {old} or {old}) if label]
    assert sorted(row.rstrip(",12") for row in rows) == sorted(expected)


def test_files_of_one_name_stay_apart_in_a_merge():
    rows = ["a/1.png,cat", "b/1.png,cat", "1.png,cat"]
    base, ours, theirs = (
        table(*rows),
        table("a/1.png,dog", *rows[1:]),
        table(*rows[::2], "b/1.png,owl"),
    )
    assert merged(paths.LABELS, base, ours, theirs) == table("a/1.png,dog", "b/1.png,owl", rows[2])


def test_rows_that_a_later_experiment_also_has_are_not_taken_for_deleted(apply, store):
    store().rows()
    paths.LABELS.write_text(mine := table("a.png,cat", "b.png,dog", "c.png,owl", "d.png,owl"))
    with Repo() as repo:
        repo.experiments.run(name="three", params=["n=3"], tmp_dir=True)
    apply("one")
    apply("three")
    store().rows()
    assert sorted(paths.LABELS.read_text().split()) == sorted(mine.split())
