"""The page's changes among other writers: no label is lost, and none comes back unasked."""

import json
import random
import shutil
from itertools import count
from pathlib import Path

import pytest

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.dataset.catalog import Collection
from selftaught.io.annotations.label_rows import id_text
from selftaught.project.git import Repository
from selftaught.project.labels import store
from selftaught.project.labels.editing import Editor
from selftaught.project.labels.log import Change
from selftaught.project.labels.sheets import CLASSES, LABELS, MARKS, label_value
from selftaught.project.labels.store import LabelStore
from selftaught.project.setup import template
from selftaught.project.setup.former_journal import JOURNAL, take_in_journal
from tests.helpers import collect
from tests.support.drawn import save_folders

NAMES = "cat", "dog", "owl"


class Bench:
    def __init__(self, resolver, several=False):
        self.resolver, self.several, self.operations = resolver, several, map(str, count())
        self.files = {id_text(int(id)): f"{n:05}.png" for n, id in enumerate(resolver.ids)}
        self.keys = list(self.files)
        self.restart()
        self.editor.register(NAMES)

    def restart(self):
        self.store = LabelStore(self.resolver, self.several)
        self.editor = Editor(self.store)

    def change(self, key, old, new):
        return Change(LABELS, key, *(n and label_value(self.files[key], [n]) for n in (old, new)))

    def send(self, *changes, known=None):
        return self.editor.change(next(self.operations), changes, known)

    def labels(self):
        self.store.rows()
        return {key: v["labels"][0] for key, v in self.store.values(LABELS).items()}


@pytest.fixture
def resolver(tmp_path, mnist, monkeypatch):
    collector = collect(save_folders(tmp_path / "pile", mnist[0][:6], [""] * 6))[1]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(store, "QUIET_SECONDS", 0)
    template.write_files(tmp_path, template.starting_files())
    return Collection(collector.catalog(), collector.ids).resolver


@pytest.fixture
def bench(resolver):
    return Bench(resolver)


@pytest.mark.parametrize("seed", range(12))
def test_two_stale_tabs_retries_undos_and_restarts_match_a_plain_dictionary(bench, seed):
    rng, truth, tabs, sent = random.Random(seed), {}, [{}, {}], []

    def apply(key, old, new):
        if truth.get(key) != old or old == new:
            return None
        truth[key] = new
        return key, new, old

    for step in range(60):
        tab, key = rng.choice(tabs), rng.choice(bench.keys)
        action = rng.choice(["label"] * 5 + ["look", "retry", "undo", "restart", "edit"])
        if action == "label":
            change = bench.change(key, old := tab.get(key), new := rng.choice(NAMES))
            bench.editor.change(f"step {step}", [change])
            sent.append((f"step {step}", change, apply(key, old, new)))
            tab[key] = truth.get(key)
        elif action == "look":
            tab |= truth
        elif action == "retry" and sent:
            operation, change, _ = rng.choice(sent)
            bench.editor.change(operation, [change])
        elif action == "undo" and sent:
            operation, _, inverse = rng.choice(sent)
            bench.editor.undo(f"step {step}", operation)
            inverse and apply(*inverse)
        elif action == "restart":
            bench.restart()
        elif action == "edit" and not truth.get(key):
            with paths.LABELS.open("a") as file:
                file.write(f"{bench.files[key]},owl\n")
            truth[key] = "owl"
        assert bench.labels() == {key: label for key, label in truth.items() if label}
    assert not bench.store.vanished


@pytest.mark.parametrize("restore", [True, False])
def test_labels_that_an_older_copy_lacks_wait_for_the_users_answer(bench, restore):
    first, second, *_ = bench.keys
    bench.send(bench.change(first, None, "cat"))
    older = paths.LABELS.read_text()
    bench.send(bench.change(second, None, "dog"))
    paths.LABELS.write_text(older)
    bench.restart()
    assert bench.labels() == {first: "cat"}
    assert bench.store.settle(restore) == 1
    assert bench.labels() == {first: "cat"} | ({second: "dog"} if restore else {})
    assert not bench.store.vanished


@pytest.mark.parametrize("kept", [0, 7, 20, 70])
def test_a_table_that_is_caught_half_written_loses_nothing(bench, kept):
    bench.send(*(bench.change(key, None, "cat") for key in bench.keys[:5]))
    paths.LABELS.write_text(paths.LABELS.read_text()[:kept])
    bench.send(bench.change(bench.keys[5], None, "dog"))
    assert sorted(bench.labels().values()) == ["cat"] * 5 + ["dog"]


@pytest.mark.parametrize("restore", [True, False])
@pytest.mark.parametrize("by_page", [True, False])
def test_a_shortened_last_label_may_be_meant_and_is_asked_about(bench, restore, by_page):
    if by_page:
        bench.editor.register(["scratches"])
        bench.send(*(bench.change(key, None, "scratches") for key in bench.keys[:3]))
    else:
        paths.LABELS.write_text("file,label\n" + "".join(f"0000{n}.png,scratches\n" for n in "012"))
        bench.labels()
    whole = paths.LABELS.read_text()
    paths.LABELS.write_text(typed := whole[: whole.index("scratches") + len("scratch")])
    bench.restart()
    with pytest.raises(UserError, match=r"(?s)line 2 .* labels restore.* labels forget"):
        bench.store.whole_rows()
    assert paths.LABELS.read_text() == typed

    bench.store.settle(restore)
    bench.restart()
    assert list(bench.labels().values()) == (["scratches"] * 3 if restore else ["scratch"])
    assert paths.LABELS.read_text() == (whole if restore else typed)
    assert not bench.store.vanished


def test_a_rename_takes_the_marks_along_and_two_classes_of_marks_are_refused(bench):
    key = bench.keys[0]
    one, two = (
        {"file": "00000.png", "marks": [[n, 1.0, 2.0, 0.0, 0.0] for n in NAMES[:k]]} for k in (1, 2)
    )
    assert not bench.send(bench.change(key, None, "cat"), Change(MARKS, key, None, one)).refused
    assert bench.send(Change(MARKS, key, one, two)).refused
    assert bench.send(bench.change(key, "cat", "dog")).refused
    bench.editor.rename("rename", "cat", "lynx", merge=False)
    assert bench.labels() == {key: "lynx"}
    assert "00000.png,lynx,1,2,0,0" in paths.MARKS.read_text()


def test_a_later_class_is_unknown_for_the_images_already_labeled(resolver):
    bench = Bench(resolver, several=True)
    first, second, *_ = bench.keys
    bench.send(bench.change(first, None, "cat"), known=NAMES)
    bench.send(Change(CLASSES, "fox", None, {"key": ""}), known=NAMES)
    bench.send(bench.change(second, None, "dog"), known=NAMES)  # from a tab that has not seen it
    assert [row.unknown for row in bench.store.rows().labels] == [
        ("fox",),
        ("fox",),
    ]


def test_a_rollback_is_put_back_with_keys_unknowns_and_images_that_have_no_class(resolver):
    bench = Bench(resolver, several=True)
    first, second, *_ = bench.keys
    bench.send(bench.change(first, None, "cat"), known=NAMES)
    older = {path: path.read_text() for path in (paths.LABELS, paths.CLASSES)}
    bench.send(Change(CLASSES, "fox", None, {"key": "9"}), known=NAMES)
    bench.send(bench.change(second, None, "_none"), known=[*NAMES, "fox"])
    newer = [path.read_text() for path in older]
    for path, text in older.items():
        path.write_text(text)
    assert bench.editor.rename("too soon", "cat", "lynx", merge=False).refused
    assert bench.store.settle(True) == 2
    assert [path.read_text() for path in older] == newer


def test_an_undo_does_not_delete_what_another_tab_has_finished(resolver):
    bench, key = Bench(resolver, several=True), id_text(int(resolver.ids[0]))
    begun, done = (label_value("00000.png", ["cat"], unknown=own) for own in (NAMES[1:], ()))
    bench.editor.change("begin", [Change(LABELS, key, None, begun)], NAMES)
    bench.send(Change(LABELS, key, begun, done), known=NAMES)
    assert bench.editor.undo("undo", "begin").refused
    assert bench.labels() == {key: "cat"}


def test_nobody_has_looked_for_a_typed_class_in_earlier_images_even_without_the_page(resolver):
    bench, key = Bench(resolver, several=True), id_text(int(resolver.ids[0]))
    bench.send(Change(LABELS, key, None, label_value("00000.png", ["cat"])), known=NAMES)
    with paths.LABELS.open("a") as table:
        table.write("00001.png,cat\n00002.png,typed\n")
    bench.restart()
    assert [row.unknown for row in bench.store.whole_rows().labels] == [("typed",), (), ()]


@pytest.mark.parametrize(
    ("unknown", "marked", "after"),
    [
        (["dog"], ["cat"], []),
        (["cat"], [], ["cat"]),
        (["dog"], ["cat", "dog"], ["cat"]),  # marking the one class had only begun
    ],
)
def test_a_merge_finishes_no_image_and_reopens_none(resolver, unknown, marked, after):
    bench, key = Bench(resolver, several=True), id_text(int(resolver.ids[0]))
    marks = {"file": "00000.png", "marks": [[name, len(name), 1, 0, 0] for name in marked]}
    value = label_value("00000.png", ["cat"], unknown=unknown)
    bench.send(
        Change(LABELS, key, None, value), Change(MARKS, key, None, marks if marked else None)
    )
    assert not bench.editor.rename("merge", "dog", "cat", merge=True).refused
    assert bench.store.values(LABELS)[key]["unknown"] == after


def test_a_table_with_fewer_columns_and_no_last_newline_is_left_alone(bench):
    bench.send(*(bench.change(key, None, "cat") for key in bench.keys[:3]))
    paths.LABELS.write_text(text := "file,label\n00002.png,cat\n00001.png,cat\n00000.png,cat")
    assert len(bench.labels()) == 3 and paths.LABELS.read_text() == text


@pytest.mark.parametrize("name", ["3.0", "1,0", "nan", "-1.0", "NA"])
def test_a_class_reads_back_as_it_was_typed(bench, name):
    bench.send(Change(CLASSES, name, None, {"key": ""}), bench.change(bench.keys[0], None, name))
    assert bench.labels() == {bench.keys[0]: name}
    assert name in bench.store.values(CLASSES)


@pytest.mark.parametrize("path", [paths.LABELS, paths.GROUPS])
@pytest.mark.parametrize("cut", ["rows", "empty", "padded"])
def test_rows_that_only_git_knew_are_guarded_too(bench, path, cut):
    whole = path.read_text() + "".join(f"{file},longer\n" for file in bench.files.values())
    path.write_text(whole)
    bench.store.close()
    shutil.rmtree(paths.JOURNAL)  # as in a fresh clone
    Repository.create(Path.cwd()).commit("Start", [path.as_posix()])
    start = whole[: whole.index("00003")]
    path.write_text({"rows": start, "empty": "", "padded": start + "00003.png,lo\0\0\0"}[cut])
    bench.restart()
    if cut == "rows":
        with pytest.raises(UserError, match="3 images are gone"):
            bench.store.whole_rows()
        bench.store.settle(restore=True)
    bench.store.whole_rows()
    assert path.read_text() == whole


def test_a_merge_conflict_is_called_one(bench):
    paths.LABELS.write_text("file,label\n<<<<<<< HEAD\n00000.png,cat\n=======\n>>>>>>> theirs\n")
    with pytest.raises(UserError, match="merge conflict"):
        bench.store.whole_rows()


def test_the_journal_of_release_4_goes_on_guarding(bench):
    first, second, third, *_ = bench.keys
    bench.store.close()
    paths.LABEL_LOG.unlink()
    entries = []
    for key in (first, second, third):
        change = bench.change(key, None, "cat")
        entries += [{"operation": key, "time": 1, "changes": [change], "refused": []}]
    entries += [{"settled": [[LABELS, first], [LABELS, second]]}]  # the third was cut off
    JOURNAL.write_text("".join(f"\n{json.dumps(entry)}" for entry in entries))
    paths.LABELS.write_text(f"file,label,id\n00000.png,cat,{first}\n")
    take_in_journal(Repository.create(Path.cwd()))
    bench.restart()
    assert bench.labels() == {first: "cat", third: "cat"}
    assert bench.store.settle(restore=True) == 1 and len(bench.labels()) == 3


def test_following_reads_the_tables_only_when_one_was_touched(bench, monkeypatch):
    bench.store.follow()
    reads, content = [], store._content
    monkeypatch.setattr(store, "_content", lambda path: reads.append(path) or content(path))
    bench.store.follow()
    assert not reads

    paths.LABELS.write_text("file,label\n00000.png,cat\n")
    with monkeypatch.context() as during_an_experiment:
        during_an_experiment.setattr(store, "is_moving_files", lambda: True)
        with pytest.raises(store.Busy):
            bench.store.follow()
    bench.store.follow()
    assert bench.store.values(LABELS)[bench.keys[0]]["labels"] == ["cat"]


@pytest.mark.parametrize("new", ["", "hound"])
def test_a_count_from_before_a_rename_does_not_bring_the_class_back(bench, new):
    paths.LABELS.write_text("file,label\n00000.png,dog\n00001.png,typed\n")
    seen = list(bench.labels().values())
    bench.editor.rename("rename", "dog", new, merge=False)
    bench.editor.register(["good"], seen)
    assert set(bench.store.values("classes")) == {"cat", "owl", "typed", "good", new} - {""}
