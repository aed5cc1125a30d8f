"""`sort` on files that are there already, and the record that it keeps."""

import errno
import os
import shutil
from datetime import datetime
from hashlib import sha256
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from selftaught import load_model
from selftaught.dataset.label_assignment import Tags
from selftaught.io.images.stack import Picture
from selftaught.serving.output_folder import OutputFolder
from selftaught.serving.record import Record, RecordRow, as_recorded, unescaped
from selftaught.serving.sorting import Sorter
from tests.helpers import csv_rows, run_command


def filed():
    return sorted(path.relative_to("out").as_posix() for path in Path("out").glob("*/*"))


def rows():
    return csv_rows(Path("out/record.csv").read_text())


@pytest.fixture
def sort(models):
    """Sorts in/ with these labels of the user's for every picture."""

    class Always(dict):
        def get(self, _):
            return self["tags"]

    def run(*names, **options):
        tags = Tags(frozenset(names), frozenset()) if names else None
        sorter = Sorter(OutputFolder(Path("out")), Always(tags=tags), 0, **options)
        pictures = [Picture(str(path)) for path in sorted(Path("in").iterdir())]
        list(sorter.sort(load_model(models[0]), pictures))
        return sorter.summary()

    Path("in").mkdir()
    return run


def test_each_prediction_gets_a_row_and_so_does_a_broken_file(models, frames, digits, sort):
    for name, content in (("=a.png", frames[0]), ("b|c.png", frames[1]), ("cut.png", b"no")):
        Path("in", name).write_bytes(content)
    for _ in range(2):
        with pytest.raises(SystemExit, match="1 of the files could not be read"):
            run_command("sort", "in", "--into", "out", "--model", models[0])
    found = rows()
    header = "time,file,sha256,label,confidence,oddness,model,changed,destination,decision"
    assert ",".join(found[0]) == header
    assert [row["label"] for row in found] == [*digits[1][400:402], ""] * 2
    assert [row["decision"] == "unreadable" for row in found] == [False, False, True] * 2
    for row in found:
        assert row["model"] == sha256(models[0].read_bytes()).hexdigest()[:12]
        assert row["sha256"] == sha256(Path(row["file"]).read_bytes()).hexdigest()
        assert datetime.fromisoformat(row["time"]).tzinfo
    assert sorted(row["destination"] for row in found) == sorted(["", *filed()] * 2)


def test_a_corrected_label_moves_the_copy_unless_the_user_has(sort, frames):
    for name, content in zip(
        ("a", "moved", "edited", "same"), (*frames[:3], frames[0]), strict=True
    ):
        Path(f"in/{name}.png").write_bytes(content)
    sort("cat")
    Path("out/mine").mkdir()
    os.rename("out/cat/moved.png", "out/mine/moved.png")
    Path("out/cat/edited.png").write_bytes(frames[9])
    before = filed(), rows()
    assert "Would move 2" in sort("dog", is_dry_run=True) and (filed(), rows()) == before
    assert "Moved 2" in sort("dog")
    expected = ["cat/edited.png", "dog/a.png", "dog/edited.png", "dog/same.png", "mine/moved.png"]
    assert filed() == expected and len(rows()) == 8

    os.rename("out/dog/a.png", "out/cat/a.png")  # back to where `sort` once had it
    os.rename("in/edited.png", "in/renamed.png")
    for name in ("dog", "bird", "bird"):
        sort(name)
    assert filed() == ["bird/renamed.png", "bird/same.png", "cat/a.png", *expected[::4]]


def test_with_several_labels_the_folders_follow_and_older_copies_stay(sort, frames):
    Path("in/a.png").write_bytes(frames[0])
    for names in (["x", "y"], ["y", "z"], ["z"]):
        sort(*names)
        assert filed() == [f"{name}/a.png" for name in names]
    assert [row["destination"] for row in rows()] == [
        "x/a.png|y/a.png",
        "y/a.png|z/a.png",
        "z/a.png",
    ]
    os.remove("out/record.csv")  # as a folder of an earlier release
    assert "z/a.png would go to x" in sort("x") and filed() == ["z/a.png"]


def test_a_link_follows_a_name_that_is_used_again(sort, frames, digits):
    for name in "01":
        Path("in/latest.png").write_bytes(frames[digits[1][400:].tolist().index(name)])
        sort(as_link=True)
        assert filed() == [f"{name}/latest.png"]
    assert [row["label"] for row in rows()] == ["0", "1"]


def test_a_file_that_changes_after_its_answer_is_not_filed(sort, frames, monkeypatch, capsys):
    from selftaught.inference.model import Model

    def answer_batch(model, block, **options):
        if block[1] != [(1, 1)]:
            Path("in/a.png").write_bytes(frames[1])
        return real(model, block, **options)

    real = Model.answer_batch
    monkeypatch.setattr(Model, "answer_batch", answer_batch)
    Path("in/a.png").write_bytes(frames[0])
    sort()
    assert filed() == rows() == [] and "changed or went" in capsys.readouterr().err


def test_a_full_disk_is_named_and_leaves_neither_half_a_row_nor_half_a_copy(frames, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "full")

    with (output := OutputFolder(Path("out"))).locked():
        output.record.append()
        monkeypatch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match=r"out/record\.csv"):
            output.record.append([RecordRow("t", "f", "s")])
        placing = output.placing(frames[0], Path("out/0/a.png"), is_urgent=True)
        with pytest.raises(OSError, match=r"out/0/a\.png"), placing:
            pass
    assert rows() == filed() == list(Path("out").glob("*partial*")) == []


def test_a_table_of_the_users_own_is_not_written_to(sort, frames):
    Path("in/a.png").write_bytes(frames[0])
    Path("out").mkdir()
    Path("out/record.csv").write_text("mine\n")
    with pytest.raises(ValueError, match="is no record"):
        sort()
    assert Path("out/record.csv").read_text() == "mine\n" and filed() == []


def test_a_name_that_is_used_again_gets_the_next_number():
    Path("out/a").mkdir(parents=True)
    output = OutputFolder(Path("out"))
    names = [output.free_path("a", "x.png").name for _ in range(40)]
    assert names == ["x.png", *(f"x-{number}.png" for number in range(2, 41))]


@given(names=st.lists(st.text(st.characters(exclude_characters="\0")), min_size=1, max_size=3))
def test_any_name_comes_back_from_the_record_also_after_a_broken_row(names, tmp_path_factory):
    record = Record((folder := tmp_path_factory.mktemp("record")) / "record.csv")
    record.append()
    with record.path.open("a") as file:
        file.write('2027,"cut, sho')
    record.append([RecordRow("t", name, "s") for name in names])
    assert [unescaped(row.file) for row in record.rows()] == list(map(as_recorded, names))
    assert record.broken == 1 and record.latest("t", names[0], "s")
    assert not record.latest("u", names[0], "s")
    shutil.rmtree(folder)
