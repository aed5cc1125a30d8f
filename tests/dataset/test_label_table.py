"""data/labels.csv."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from selftaught.core.errors import UserError
from selftaught.dataset.catalog import Collection
from selftaught.dataset.label_assignment import assign_labels
from selftaught.dataset.label_id_updates import after_a_run
from selftaught.dataset.label_ids import LabelIds, load_label_ids, save_label_ids
from selftaught.io.annotations.label_rows import HEADER, LabelRow, id_text, label_rows, label_table
from selftaught.io.class_names import class_name
from selftaught.io.csv_table import read_text
from tests.helpers import collect
from tests.support.drawn import save_folders

PATH = Path("labels.csv")
texts = st.text(min_size=1) | st.sampled_from(["=1+1", "'=a", "-", "NA", "007", 'a,"b";c', "a\rb"])
names = texts.map(lambda text: class_name(text).strip()).filter(lambda t: t and "\0" not in t)
rows = st.builds(
    LabelRow,
    st.just(0),
    names.map("{}.png".format),
    names.filter(lambda text: not text[0].isdigit() or text == "007") | st.just(""),
    st.sampled_from(["", "train", "test"]),
    st.none() | st.integers(0, 2**64 - 1),
    st.just(False),
    st.just(()),
    st.none(),
    st.just(""),
    st.just(""),
)


def without_lines(text):
    return [row._replace(line=0) for row in label_rows(label_table(PATH, text))]


@given(
    st.lists(rows, max_size=5),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from(["", "Pets, May; June\r\n", "My labels\r\n\r\n", "sep=;\r\n"]),
    st.permutations(range(4)),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_it_survives_a_spreadsheet(written, separator, start, order, quoting):
    header, *cells = csv.reader(
        io.StringIO(label_table(PATH, HEADER).edited({}, [row.cells() for row in written]), "")
    )
    lines = [[name.title() for name in header], *cells, [""] * 4]
    saved = io.StringIO(newline="")
    writer = csv.writer(saved, delimiter=separator, quoting=quoting)
    writer.writerows([*(line[i] for i in order), ""] for line in lines)
    assert without_lines(start + saved.getvalue()) == written


@given(st.lists(rows, min_size=1, max_size=3))
def test_an_edit_leaves_the_other_lines_alone(added):
    text = 'Label;File;Note\r\ncat;"a.png";mine\r\n\r\ndog;b.png;hm\r\nowl;c.png'
    edited = label_table(PATH, text).edited(
        {4: LabelRow(0, "b.png", "fox", "test", 1).cells()}, [row.cells() for row in added]
    )
    kept = 'Label;File;Note;set;id\r\ncat;"a.png";mine\r\n\r\n'
    kept += "fox;b.png;hm;test;i0000000000000001\r\nowl;c.png\r\n"
    assert edited.startswith(kept)
    assert without_lines(edited)[3:] == added


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\na,b.png,cat", "line 2 has more values"),
        ("file,label,set\na.png,cat,tset", "line 2 has set 'tset'"),
        ('file,label\na.png,"cat\nb.png,dog\n', "line 2 is not valid CSV"),
        ("name,kind\na.png,cat", "no header"),
        ("file,label,label\n", "two columns"),
    ],
)
def test_a_doubtful_table_names_the_cause(text, message):
    with pytest.raises(UserError, match=message):
        without_lines(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_table_reads_the_same_as_excel_and_powershell_save_it(tmp_path, encoding):
    (tmp_path / "labels.csv").write_text("file,label\na.png,rayé", encoding)
    assert without_lines(read_text(tmp_path / "labels.csv")) == [LabelRow(0, "a.png", "rayé")]


@pytest.fixture
def images(tmp_path, mnist, monkeypatch):
    """Entries 0 to 3 are pictures of the source, 4 is one of the other, and 5 to 7 an array's."""
    save_folders(tmp_path / "pile", mnist[0][:4], ["", "", "cat", "dog"])
    save_folders(tmp_path / "more", mnist[0][4:5], ["x"])
    np.save(tmp_path / "more/digits.npy", mnist[0][5:8])
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path


def resolve(images, lines, memory=None):
    collector = collect(images / "pile", images / "more")[1]
    resolver = Collection(collector.catalog(), collector.ids).resolver
    rows = label_rows(label_table(PATH, HEADER + lines))
    matched, notes = resolver.match(rows, load_label_ids(memory) if memory else LabelIds(), PATH)
    labels = assign_labels(resolver.listing, resolver.ids, matched, [], several=False)
    if memory:
        save_label_ids(memory, after_a_run(load_label_ids(memory), resolver, rows, labels.matched))
    return [*np.append(labels.classes, "")[labels.labels]], notes, resolver.ids


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("00000.png", 0),
        ("./00001.png", 1),
        ("00001", 1),
        ("00001.PNG", 1),
        ("00002.png", 2),
        ("cat\\00002.png", 2),
        ("../pile/dog/00003.png", 3),
        ("{}/pile/dog/00003.png", 3),
        ("C:\\Users\\me\\pile\\dog\\00003.png", 3),
        ("x/00000.png", 4),
        ("digits.npy[1]", 6),
        ("{}/more/digits.npy[2]", 7),
    ],
)
def test_a_row_can_name_any_image(images, name, entry):
    assert resolve(images, f"{name.format(images)},owl")[0].index("owl") == entry


def test_a_row_overrides_a_folder_and_an_empty_label_withdraws(images):
    assert resolve(images, "")[0][:4] == ["", "", "cat", "dog"]
    assert resolve(images, "cat/00002.png,dog\ndog/00003.png,\n")[0][:4] == ["", "", "dog", ""]


def test_every_bad_row_is_reported_with_its_line(images, mnist):
    other = save_folders(images / "other/pile", mnist[0][9:10], [""]) / "00000.png"
    lines = ["typo.png,a", "00000,a", "00001.png,a", "", "00001.png,b", "digits.npy[3],a"]
    with pytest.raises(UserError) as error:
        resolve(images, "\n".join([*lines, f"{other},a"]))
    told = ["line 2: typo.png matches no", "line 3: 00000 matches several", "line 7:", "line 8:"]
    assert all(text in str(error.value) for text in told)
    with pytest.raises(UserError, match="line 2 and line 4 contradict"):
        resolve(images, "\n".join(lines[2:5]))


@pytest.mark.parametrize("has_id", [False, True])
def test_a_label_follows_its_image_and_outlives_it(images, has_id):
    line = "00000.png,owl,," + id_text(int(resolve(images, "")[2][0])) * has_id
    memory = None if has_id else images / "ids.csv"
    resolve(images, line, memory)

    (images / "pile/00000.png").rename(images / "pile/dog/z.png")
    (images / "pile/00001.png").rename(images / "pile/00000.png")
    labels, notes, _ = resolve(images, line, memory)
    assert labels[:4] == ["", "cat", "dog", "owl"]
    assert "line 2: 00000.png is now another image" in notes[0]

    for name in ("dog/z.png", "00000.png"):
        (images / "pile" / name).rename(images / Path(name).name)
    (images / "more/x/00000.png").unlink()
    assert "line 2: 00000.png matches no image now" in resolve(images, line, memory)[1][0]
    (images / "z.png").rename(images / "pile/back.png")
    assert resolve(images, line, memory)[0][0] == "owl"


def test_a_changed_image_whose_look_is_not_known_is_asked_about(images):
    with pytest.raises(UserError, match=r"line 2: 00000\.png may be the same picture edited"):
        resolve(images, "00000.png,owl,," + id_text(123))
