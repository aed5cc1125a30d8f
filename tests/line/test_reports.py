"""`report --record`, and `test`."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.drawn import save_folders
from selftaught import load_model
from selftaught.line.record import Record, Row
from selftaught.line.summary import Spell, Tally, summary_of
from tests.helpers import run_command


@pytest.fixture
def record():
    said = [
        ("08:59", "good", "0.1", "old", ""),
        ("09:00", "<b>hole", "0.5", "old", ""),
        ("09:01", "_odd", "0.6", "old", "darker"),
        ("09:02", "", "", "old", ""),
        ("09:03", "good", "0.2", "old", "darker"),
        ("10:00", "<b>hole", "0.4", "new", ""),  # all that this model has seen
    ]
    (record := Record(Path("record.csv"))).append(
        [
            Row(f"2027-01-04T{time}:00+01:00", "f", "s", label, "1", oddness, model, changed)
            for time, label, oddness, model, changed in said
        ]
    )
    return record


def test_a_record_is_summed_up_by_hour_class_model_and_change(record):
    summary = summary_of(record)
    assert summary.total == Tally(6, 3, 1, 2) and summary.passing == {"good"}
    hours = {hour.hour: tally for hour, tally in summary.hours.items()}
    assert hours == {8: Tally(1), 9: Tally(4, 2, 1, 2), 10: Tally(1, 1)}
    assert {name: t.parts for name, t in summary.classes.items()} == {
        "good": 2,
        "<b>hole": 2,
        "_odd": 1,
    }
    assert [(spell.name, spell.parts) for spell in summary.models] == [("old", 5), ("new", 1)]
    times = (f"2027-01-04T09:0{minute}:00+01:00" for minute in (1, 3))
    assert summary.changes == [Spell("darker", *times, 2)]


def test_its_page_needs_no_project_and_a_resaved_record_is_refused(record):
    run_command("report", "--record", record.path)
    page = Path("report.html").read_text()
    assert "&lt;b&gt;hole" in page and "<b>hole" not in page and "darker than" in page
    record.path.write_text(record.path.read_text().replace("2027-01-04T", "04/01/2027 "))
    with pytest.raises(SystemExit, match="spreadsheet"):
        run_command("report", "--record", record.path)


def test_folders_a_table_and_an_array_give_the_figures_of_predict(models, digits, capsys):
    images, names = digits[0][400:440], digits[1][400:440].copy()
    names[:4] = np.where(names[:4] == "0", "1", "0")
    files = sorted(save_folders(Path("new"), images, names).rglob("*.png"))
    Image.open(files[0]).save(files[0].with_name("copy.png"))
    table = "".join(f"{path.name},{path.parent.name}\n" for path in files)
    Path("labels.csv").write_text("file,label\n" + table)
    np.savez("array.npz", images=images, labels=names.astype(int))
    expected = np.mean(load_model(models[0]).predict(images) == names)
    assert 0.8 < expected <= 0.9
    for given in (["new"], ["new", "--labels", "labels.csv"], ["array.npz"]):
        run_command("test", *given, "--model", models[0], "--json")
        figures = json.loads(capsys.readouterr().out)
        assert (figures["n_test"], figures["accuracy"]) == (40, pytest.approx(expected))
    with pytest.raises(SystemExit, match="has no labels"):
        run_command("test", files[0], "--model", models[0])
