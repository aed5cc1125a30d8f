"""Inspection and several labels, from `init` to the page, the export and the report.

They share one file so that one process trains each project once.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import selftaught
from selftaught.cli.models import model_runner
from selftaught.core import paths
from selftaught.serving.http_app import application
from tests.helpers import SMALL_TOKENS, assert_refused, csv_rows, stages_run
from tests.support.openvino_runner import openvino_runner
from tests.support.project import ROOT, Project, ask_page, labelling_page
from tests.support.washers import save_washers, washer
from tests.web.browsing import names, press, ready, saved, shown

pytestmark = pytest.mark.slow


def copied(project, tmp_path):
    return Project(shutil.copytree(project.root, tmp_path / "copy"))


def parts(project):
    return project.root.parent / "parts"


def is_near(row, position):
    return np.hypot(int(row["x"]) - position[0], int(row["y"]) - position[1]) < 24


def test_good_parts_alone_find_defects_and_say_where(inspected, tmp_path):
    metrics, command = inspected.metrics(), ("selftaught", "predict", parts(inspected) / "test")
    assert metrics["auroc"] > 0.97 and metrics["missed"] < 0.1 and metrics["false_alarms"] < 0.25
    assert (metrics["n_test_good"], metrics["n_test_bad"]) == (12, 12)
    rows = csv_rows(inspected.run(*command, "--details", "--maps", tmp_path).stdout)
    assert list(rows[0])[-5:] == ["unfamiliar", "oddness", "x", "y", "reason"]
    assert all((float(r["oddness"]) > metrics["limit"]) == (r["label"] == "_odd") for r in rows)
    assert (
        sum(
            is_near(r, inspected.places[Path(r["file"]).name][Path(r["file"]).parent.name])
            for r in rows[12:]
        )
        >= 11
    )
    assert len(list(tmp_path.glob("*.map.png"))) == 24
    assert list(csv_rows(inspected.run(*command, "--scores").stdout)[0]) == ["file", "good", "_odd"]
    oddest = csv_rows(inspected.run("selftaught", "oddest", "-n", 10).stdout)
    assert {Path(row["file"]).name for row in oddest} <= set(inspected.places)


def test_a_few_labels_name_a_defect_and_a_new_kind_stays_odd(inspected, tmp_path):
    project = copied(inspected, tmp_path)
    (project / paths.LABELS).write_text(
        "file,label,set\n" + "".join(f"20{i}.png,hole,train\n" for i in range(4))
    )
    assert stages_run(project) == ("split_labeled_unlabeled", "train_softmax", "evaluate")
    save_washers(tmp_path / "new", [(), ["hole"], ["stain"]], first=500)
    project.run("selftaught", "sort", tmp_path / "new", "--into", tmp_path / "sorted")
    folders = {path.stem: path.parent.name for path in (tmp_path / "sorted").glob("*/*.png")}
    assert folders == {"500": "good", "501": "hole", "502": "_odd"}


def test_ten_images_with_clicks_find_each_class_and_its_position(marked, tmp_path):
    assert marked.metrics()["mean_average_precision"] > 0.95
    positions = save_washers(tmp_path / "new", [(), ["hole"], ["hole", "scratch"]], first=500)
    rows = csv_rows(marked.run("selftaught", "predict", tmp_path / "new", "--details").stdout)
    found = sorted((Path(row["file"]).stem, row["label"]) for row in rows)
    assert found == [("500", "_none"), ("501", "hole"), ("502", "hole"), ("502", "scratch")]
    assert all(is_near(row, positions[Path(row["file"]).name][row["label"]]) for row in rows[1:])
    for added in (4, 0):
        result = marked.run("selftaught", "sort", tmp_path / "new", "--into", tmp_path / "sorted")
        assert f"Added {added} images" in result.stdout
    assert sorted((p.stem, p.parent.name) for p in (tmp_path / "sorted").glob("*/*.png")) == found
    model = selftaught.load_model(marked / paths.MODEL)
    assert model.predict(sorted((tmp_path / "new").iterdir())).tolist() == [
        [],
        ["hole"],
        ["hole", "scratch"],
    ]


def test_labels_leave_and_return_and_models_are_compared(marked, tmp_path):
    project = copied(marked, tmp_path)
    project.run("git", "commit", "-am", "Run", check=False)
    project.run("git", "add", ".")
    project.run("git", "commit", "-m", "Results")
    assert "could be chance" in project.run("selftaught", "compare", "HEAD").stdout
    (out := tmp_path / "coco.json").write_text(
        project.run("selftaught", "labels", "export", "--format", "coco").stdout
    )
    assert "0 new, 30 known already" in project.run("selftaught", "labels", "import", out).stdout
    out.write_text(out.read_text().replace("scratch", "crack"))
    assert "--overwrite replaces" in project.run("selftaught", "labels", "import", out).stdout
    assert not project.run("git", "status", "--porcelain").stdout


def test_the_page_opens_on_the_oddest_and_a_spot_finds_more(inspected, page, tmp_path):
    save_washers(tmp_path / "pile", [["hole"]] * 3 + [["stain"]] * 3 + [()] * 10, first=600)
    project = copied(inspected, tmp_path).set(unlabeled_source=str(tmp_path / "pile"))
    project.run("dvc", "repro", "extract_features")
    with labelling_page(project) as (address, _):
        page.goto(address)
        ready(page)
        assert sorted(names(page)[:6]) == [f"60{i}.png" for i in range(6)]
        page.locator(".card", has_text="600.png").click()
        press(page, "Alt+o")
        expect(page.locator("#map")).to_be_visible()
        box = page.locator("#frame .spot").bounding_box()
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        press(page, "Alt+m")
        expect(page.locator("h2").first).to_have_text("More like this spot")
        assert sorted(page.locator(".card .name").all_inner_texts()[:3]) == [
            "600.png",
            "601.png",
            "602.png",
        ]


def test_an_inspection_from_the_oddest_to_its_report(real_weights, page, tmp_path):
    """One bad part is labeled good, and no bad part is tested."""
    positions = save_washers(tmp_path / "pile", [["hole"]] * 2 + [()] * 29, first=600)
    save_washers(tmp_path / "parts/train/good", [()] * 30)
    save_washers(tmp_path / "parts/test/good", [()] * 3, first=100)
    options = "--source", tmp_path / "parts", "--unlabeled", tmp_path / "pile", "--normal", "good"
    project = Project.create(tmp_path / "washers", *options, **SMALL_TOKENS)
    (project / paths.LABELS).write_text("file,label,set\n600.png,good,train\n")
    project.run("dvc", "repro")

    def given(column="label"):
        rows = csv_rows((project / paths.LABELS).read_text())
        return {row["file"]: row[column] for row in rows if row["label"]}

    with labelling_page(project) as (address, _):
        page.goto(address + "#review")
        card = page.locator(".card").first
        expect(card).to_contain_text("600.png", timeout=120_000)
        expect(card.locator(".overlay img")).not_to_have_js_property("naturalWidth", 0)
        picture, ring = (card.locator(part).bounding_box() for part in (".overlay", ".spot"))
        spot = {
            k: (ring[k] + ring["width"] / 2 - picture[k]) * 224 / picture["width"] for k in "xy"
        }
        assert is_near(spot, positions["600.png"]["hole"])
        card.get_by_text("Keep good").click()
        saved(page)
        assert given("checked") == {"600.png": "yes"}
        press(page, "Control+z")

        page.set_viewport_size({"width": 1280, "height": 2000})
        page.get_by_role("link", name="Oddest").click()
        expect(page.locator(".card").first).to_contain_text("odd? (for a spot)")
        first = names(page)
        project.set(false_alarms=0.06)  # the pile is opened anew, as when it follows a sample
        waits = (page.wait_for_timeout(200) for _ in range(300))
        assert any(ask_page(address, "summary")["isCurrent"] for _ in waits)
        page.reload()
        assert names(page) == first
        guessed = page.locator(".card", has_text="good?").locator(".name").all_inner_texts()
        page.wait_for_timeout(1000)  # guesses that nobody can have seen are not confirmed
        press(page, "Shift+Enter")
        expect(page.locator("#messages")).to_contain_text("Odd is no class")
        assert names(page) == first
        page.get_by_text("Skip the rest").click()
        expect(page.locator(".card")).to_have_count(6)
        assert sorted(first + names(page)) == list(positions)[1:] and len(guessed) > 12
        assert given() == dict.fromkeys(["600.png", *guessed], "good")

        page.get_by_role("link", name="Accuracy").click()
        expect(page.locator(".panel p").first).to_contain_text("Misses are not known")
        page.get_by_role("link", name="Finish").click()
        page.get_by_role("button", name="Train").click()
        expect(page.locator(".panel p").first).to_contain_text("Misses are not", timeout=180_000)
        assert "_unsure" not in page.locator("main").inner_text()
        page.get_by_label("20%").click()
        expect(page.get_by_role("button", name="Sort", exact=True)).to_be_hidden()
        rejected = [int(cell.split()[-1]) for cell in page.locator("#limits td").all_inner_texts()]
        assert rejected == sorted(rejected) and rejected[-1] > 0
        page.get_by_role("button", name="Train with this limit").click()
        expect(page.locator("#cost")).to_contain_text("up to 20%", timeout=180_000)
        assert project.metrics()["false_alarms_promised"] == 0.2
        page.get_by_role("button", name="Write a report").click()
        page.goto(
            address.split("/?")[0] + page.get_by_text("Open the report").get_attribute("href")
        )
        expect(page.locator(".caution").first).to_contain_text("Misses are not known")
        expect(page.locator(".caution").first).to_have_css("border-left-width", "4px")


def test_a_bad_test_part_that_is_labeled_good_is_doubted_with_its_map(inspected, tmp_path):
    project = copied(inspected, tmp_path)
    wrong = [
        next((parts(inspected) / "test" / kind).iterdir()).name for kind in ("hole", "scratch")
    ]
    (project / paths.LABELS).write_text("file,label\n" + "".join(f"{f},good\n" for f in wrong))
    told = project.run("selftaught", "suspects", "--maps", tmp_path / "maps").stdout
    assert {(Path(row["file"]).name, row["guess"]) for row in csv_rows(told)} == {
        (file, "") for file in wrong
    }
    assert len(list((tmp_path / "maps").iterdir())) == 2


def test_keys_switch_classes_and_clicks_become_marks(marked, page, tmp_path):
    project = copied(marked, tmp_path)

    def rows(path):
        return [row for row in csv_rows((project / path).read_text()) if row["file"] == name]

    with labelling_page(project) as (address, _):
        page.goto(address)
        ready(page)
        card = page.locator(".card").filter(has=page.get_by_text("hole?", exact=True)).first
        name = card.locator(".name").inner_text()
        card.click()
        press(page, " ")
        expect(page.locator("#frame .guess")).to_have_text("hole?")
        shown(page)
        box = page.locator("#frame").bounding_box()
        page.mouse.move(box["x"] + box["width"] / 4, box["y"] + box["height"] / 4)
        page.keyboard.down("Shift")
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.mouse.up()
        page.keyboard.up("Shift")
        press(page, "2")
        saved(page)
        assert rows(paths.LABELS) + rows(paths.MARKS) == []
        assert ["scratch", "mark", "56.0 56.0 56.0 56.0"] in [
            list(row.values())[1:4] for row in rows(paths.DRAFTS)
        ]
        press(page, "2")
        page.get_by_role("button", name="Remove", exact=True).click()
        expect(page.locator("#frame .mark")).to_have_count(0)
        press(page, "Enter")
        saved(page)
        assert [(r["label"], r.get("unknown", "")) for r in rows(paths.LABELS)] == [("hole", "")]
        assert [is_near(row, marked.places[name]["hole"]) for row in rows(paths.MARKS)] == [True]
        press(page, "Control+z", "Control+z", "Control+z")
        saved(page)
        assert rows(paths.LABELS) + rows(paths.MARKS) == []
        press(page, "Escape")
        page.keyboard.type("hole\n")
        page.get_by_title("Switch “scratch” on or off").first.click()
        press(page, "Enter")
        saved(page)
        assert [row["label"] for row in rows(paths.LABELS)] == ["hole", "scratch"]
        for view in ("review", "accuracy", "browse?by=guess&value=hole", "groups"):
            page.goto(f"{address}#{view}")
            ready(page)
            expect(page.locator("main [role=alert]")).to_have_count(0)
        expect(page.locator(".card").first).to_be_visible()


@pytest.mark.parametrize("name", ["inspected", "marked"])
def test_an_export_answers_alike_in_two_runtimes_and_in_the_docs_example(name, request, tmp_path):
    project, picture = request.getfixturevalue(name), washer(700, ["hole"])[0].resize((300, 260))
    picture.save(tmp_path / "part.png")
    save_washers(tmp_path / "some", [(), ["hole"], ["scratch"]] * 2, first=800)
    (tmp_path / "some/cut.png").write_bytes(b"")
    assert (
        "6 of 6"
        in project.run(
            "selftaught", "export", tmp_path / "model.onnx", "--check-on", tmp_path / "some"
        ).stdout
    )
    (answer,) = selftaught.load_model(project / paths.MODEL).details(picture)
    outputs = openvino_runner(tmp_path / "model.onnx")(np.asarray(picture.convert("RGB"))[None])
    np.testing.assert_allclose(outputs[0][0], answer.probabilities, atol=0.1)
    assert max(outputs, key=np.ndim).shape[-2:] == answer.maps.shape[1:] == (11, 13)
    example = re.search(
        r"(?s)```python\n(import json.*?)```", (ROOT / "docs/deployment.md").read_text()
    )[1]
    assert answer.label in Project(tmp_path).run("python", "-c", example).stdout


def test_another_provider_gives_the_same_answers_or_a_clear_refusal(marked, inspected):
    pictures = [washer(700, own)[0] for own in ((), ["hole"])]
    for project in (marked, inspected):
        usual, floats = (selftaught.load_model(project / paths.MODEL, p) for p in (None, "cpu"))
        np.testing.assert_allclose(*(m.predict_proba(pictures) for m in (usual, floats)), atol=0.05)
    with pytest.raises(ValueError, match="provider: TPU cannot be used"):
        selftaught.load_model(marked / paths.MODEL, "TPU")


@pytest.mark.parametrize("name", ["inspected", "marked"])
def test_the_report_needs_no_other_file_and_must_be_current(name, request, tmp_path, page):
    project = copied(request.getfixturevalue(name), tmp_path)
    project.run("selftaught", "report")
    page.set_content((project / "report.html").read_text())
    expect(page.locator("body")).to_contain_text(f"{project.metrics()['n_test']} test images")
    assert page.evaluate(
        "[...document.images].every(i => i.src.startsWith('data:') && i.naturalWidth)"
    )
    assert_refused(
        project.set(softmax_weight_decay=0.2).run("selftaught", "report", check=False), "dvc repro"
    )


def test_the_server_says_where_the_defect_is(inspected):
    runner = model_runner(inspected / paths.MODEL, pages=None, provider=None)
    content = (parts(inspected) / "test/hole/200.png").read_bytes()
    answer = application(runner).test_client().post("/predict", data=content).json
    assert answer["label"] == "_odd" and is_near(answer, inspected.places["200.png"]["hole"])


@pytest.mark.parametrize("name", ["inspected", "marked"])
def test_testing_a_model_file_gives_the_figures_of_evaluate(name, request, tmp_path):
    project = request.getfixturevalue(name)
    labels = ["--labels", project.root.parent / "clicks.csv"] * (name == "marked")
    command = "selftaught", "test", parts(project), *labels, "--model", project / paths.MODEL
    result = Project(tmp_path).run(*command, "--json")
    assert f"{project.metrics()['n_train']} pictures are left out" in result.stderr
    figures = json.loads(result.stdout)
    assert figures.pop("model") == selftaught.load_model(project / paths.MODEL).id
    assert figures == pytest.approx({key: project.metrics()[key] for key in figures}, abs=1e-3)
    assert not list(tmp_path.iterdir())


def test_the_report_is_of_the_earlier_model_after_going_back(marked, tmp_path):
    project, id = copied(marked, tmp_path), selftaught.load_model(marked / paths.MODEL).id
    project.commit("Results")
    project.run("git", "tag", "day-1")
    with (project / paths.LABELS).open("a") as file:
        file.writelines(f"{file},hole\n" for file in list(marked.places)[-4:])
    project.run("dvc", "repro")
    project.run("git", "checkout", "day-1", "--", "dvc.lock", "params.yaml", "metrics", "plots")
    assert_refused(project.run("selftaught", "report", check=False), "dvc repro")
    project.run("dvc", "checkout")
    assert "have changed since" in project.run("selftaught", "report").stderr
    assert id in (project / "report.html").read_text()
