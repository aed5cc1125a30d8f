"""`report --record`, and `test`."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from selftaught import load_model
from selftaught.cli.models import model_runner
from selftaught.serving.http_app import application
from selftaught.serving.record import Record, RecordRow
from selftaught.serving.record_summary import Period, summary_of
from selftaught.tasks.answer import Answer, Found
from selftaught.tasks.counting.predictor import CountAnswer
from tests.helpers import csv_rows, run_command
from tests.support.drawn import save_folders
from tests.support.project import ROOT
from tests.support.washers import save_washers

DATA = ROOT / "tests/data"  # release 0.4.0 wrote its records. Their folder names are shortened


def table(record):
    """The rows of the report's last table, by their first cell and their headings."""
    run_command("report", "--record", record)
    last = Path("record.html").read_text().rpartition("<table")[2]
    rows = (
        re.findall(r"(?s)<t[hd][^>]*>(.*?)(?: <small>.*?)?</t", row)
        for row in last.split("<tr")[1:]
    )
    (_, *headings), *body = rows
    return {first: dict(zip(headings, rest, strict=True)) for first, *rest in body}


@pytest.fixture
def inspection():
    """A model file, and a folder of six parts for it."""
    save_washers(Path("parts"), [[], ["hole"], [], ["scratch"], [], ["stain"]], 90)
    return DATA / "model_v3_inspection.npz", Path("parts").absolute()


@pytest.fixture
def record():
    said = [
        ("08:59", "a", "good", "old", "", "pass"),
        ("09:00", "b", "<b>hole", "old", "", "reject"),
        ("09:01", "c", "_odd", "old", "darker", "reject"),
        ("09:02", "d", "", "old", "", "unreadable"),
        ("09:03", "e", "good", "old", "darker", "pass"),
        ("10:00", "f", "<b>hole", "new", "", "reject"),
        ("11:00", "c", "good", "new", "", "pass"),
    ]
    (record := Record(Path("record.csv"))).append(
        [
            RecordRow(
                f"2027-01-04T{time}:00+01:00",
                file,
                "s",
                label,
                "1",
                "1",
                model,
                drift,
                "",
                decision,
            )
            for time, file, label, model, drift, decision in said
        ]
    )
    return record


def test_a_record_is_summed_up_by_part_hour_class_model_and_drift(record):
    summary = summary_of(record)
    assert (summary.predictions, summary.total.parts, summary.total.drifted) == (7, 6, 1)
    assert {hour.hour: tally.decisions for hour, tally in summary.hours.items()} == {
        8: {"pass": 1},
        9: {"pass": 2, "reject": 1, "unreadable": 1},
        10: {"reject": 1},
    }
    assert summary.total.classes == {"good": 3, "<b>hole": 2}
    assert [(period.name, period.predictions) for period in summary.models] == [
        ("old", 5),
        ("new", 2),
    ]
    times = (f"2027-01-04T09:0{minute}:00+01:00" for minute in (1, 3))
    assert summary.drifts == [Period("darker", *times, 2)]


def test_its_page_spares_the_models_report_and_a_resaved_record_is_refused(record):
    Path("report.html").write_text("the model's")
    assert table(record.path)["All"]["Rejects"] == "2"
    page = Path("record.html").read_text()
    assert "&lt;b&gt;hole" in page and "<b>hole" not in page and "darker than" in page
    assert Path("report.html").read_text() == "the model's"
    record.path.write_text(record.path.read_text().replace("2027-01-04T", "04/01/2027 "))
    with pytest.raises(SystemExit, match="spreadsheet"):
        run_command("report", "--record", record.path)
    with pytest.raises(SystemExit, match="No such file"):
        run_command("report", "--record", "missing.csv")


def test_the_part_with_the_lowest_anomaly_score_may_be_the_one_reject():
    rows = [RecordRow("2027-01-04T09:00", "dent", "s", "dent", "1", "0.1", decision="reject")]
    rows += [
        RecordRow("2027-01-04T09:00", str(n), "s", "ok", "1", "0.2", decision="pass")
        for n in range(50)
    ]
    Record(Path("record.csv")).append(rows)
    assert table("record.csv")["All"]["Rejects"] == "1"


def test_an_inspection_records_pass_or_reject_however_unsure_the_name(inspection):
    model, folder = inspection
    run_command("sort", folder, "--into", "out", "--model", model, "--min-confidence", 1)
    client = application(
        model_runner(model, pages=None, provider=None), Record(Path("out/record.csv"))
    )
    for file in sorted(folder.iterdir()):
        client.test_client().post("/predict", query_string={"file": file}, data=file.read_bytes())
    rows = csv_rows(Path("out/record.csv").read_text())
    expected = ["pass" if row["label"] == "good" else "reject" for row in rows]
    assert [row["decision"] for row in rows] == expected and len(set(expected)) == 2
    assert table("out/record.csv")["All"]["Rejects"] == str(expected.count("reject") // 2)


def test_a_second_model_is_reported_and_no_part_counts_twice(models, frames):
    Path("in").mkdir()
    for number, content in enumerate(frames[:30]):
        Path(f"in/{number}.png").write_bytes(content)
    Image.fromarray(np.random.default_rng(0).integers(256, size=(28, 28), dtype="u1")).save(
        "in/x.png"
    )
    with np.load(models[0]) as arrays:  # another file with the same answers, so nothing moves
        np.savez_compressed("same.npz", **arrays)
    confidences = load_model(models[1]).predict_proba(frames[:30]).max(axis=1)
    used = models[0], "same.npz", models[1]
    for model in used:
        options = "--model", model, "--min-confidence", np.median(confidences)
        run_command("sort", "in", "--into", "out", *options)
    summary = summary_of(Record(Path("out/record.csv")))
    assert [(s.name, s.predictions) for s in summary.models] == [
        (load_model(m).id, 31) for m in used
    ]
    filed = Counter(path.parent.name.strip("_") for path in Path("out").glob("*/*"))
    assert filed.keys() == {"zero", "one", "unsure", "unfamiliar"}
    shown = {name.lower(): int(cell) for name, cell in table("out/record.csv")["All"].items()}
    assert shown == {"parts": 31, "unreadable": 0, "while changed": 0, **filed}


def test_counts_are_added_up_and_a_class_with_a_number_stays_a_class():
    def row(name, counts):
        fields = [Found(name, 0.9)], "", 0, np.ones(1)
        answer = CountAnswer(*fields, totals=counts) if counts else Answer(*fields)
        return RecordRow("2027-01-04T09:00", name, "s").with_answer(answer, "", "")

    counted = [row("a", {"pear": 6, "red apple": 0}), row("b", {"pear": 8, "red apple": 3})]
    Record(Path("record.csv")).append([*counted, row("2 euro", None)])
    shown = table("record.csv")["2027-01-04 09:00"]
    assert (shown["pear"], shown["red apple"], shown["2 euro"]) == ("14", "3", "1")
    assert not {"6 pear", "euro"} & shown.keys()


def test_a_record_of_release_4_opens_and_takes_new_rows(inspection):
    old, (model, folder) = (DATA / "record_v4_inspection.csv").read_bytes(), inspection
    Path("out").mkdir()
    Path("out/record.csv").write_bytes(old)
    shown = table("out/record.csv")["All"]
    assert (shown["Parts"], shown["Rejects"], shown["Unreadable"]) == ("7", "not recorded", "1")
    assert Path("out/record.csv").read_bytes() == old

    run_command("sort", folder, "--into", "out", "--model", model)
    assert Path("out/record.csv").read_bytes().startswith(old.replace(b"\n", b",decision\n", 1))
    decisions = [row["decision"] for row in csv_rows(Path("out/record.csv").read_text())]
    assert decisions[:7] == [None] * 7 and set(decisions[7:]) == {"pass", "reject"}
    shown = table("out/record.csv")["All"]
    assert (shown["Parts"], shown["Rejects"]) == ("13", str(decisions.count("reject")))
    assert "For 6 parts the decision is not recorded" in Path("record.html").read_text()


def test_the_counts_of_release_4_are_added_up():
    shutil.copy(DATA / "record_v4_counting.csv", "record.csv")
    assert summary_of(Record(Path("record.csv"))).total.objects == {"amber": 8, "blue": 3}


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
