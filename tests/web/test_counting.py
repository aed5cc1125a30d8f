"""Counting on the page, from an unlabeled pile to a trained model."""

from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from selftaught.core import paths
from tests.helpers import csv_rows
from tests.support.beads import tray
from tests.support.project import Project, ask_page, labelling_page
from tests.web.browsing import cleared, click, drag, name, press, ready, rows, saved, shown

pytestmark = pytest.mark.slow

SIDE, BEADS = 224, 8


@pytest.fixture(scope="module")
def served(tmp_path_factory, tiny_backbone):
    home, truth = tmp_path_factory.mktemp("beads"), {}
    (home / "pile").mkdir()
    for seed in range(12):
        picture, marks = tray(seed, {"amber": BEADS, "blue": 2}, (SIDE, SIDE))
        picture.save(home / "pile" / f"{seed}.png")
        truth[f"{seed}.png"] = SIDE * np.array([mark[1:] for mark in marks])
    options = "--source", home / "pile", "--count", "--backbone", tiny_backbone
    small = {"detail": 400, "hidden_size": 16, "warmup_steps": 20, "patch_count": 2000}
    project = Project.create(home / "beads", *options, **small)
    project.truth = truth
    project.run("dvc", "repro", "extract_features")
    with labelling_page(project) as (project.address, _):
        yield project


@pytest.fixture
def project(served, page):
    cleared(served)
    page.goto(served.address + "#label")
    press(page, " ")
    return served


def marks(project, page, file):
    saved(page)
    own = [row for row in rows(project, paths.MARKS) if row["file"] == file]
    return [(row["label"], float(row["x"]), float(row["y"])) for row in own]


def labels(project, page):
    saved(page)
    return [(r["file"], r["label"], r.get("unknown", "")) for r in rows(project) if r["label"]]


def finish_first(project, page):
    first = shown(page)
    name(page, "amber")
    click(page, *project.truth[first][:BEADS])
    press(page, "Enter", "ArrowRight")
    expect(page.locator("#frame .guess")).to_have_count(BEADS)
    return first


def test_clicks_teach_the_next_rings_and_a_model(project, page):
    first = finish_first(project, page)
    positions = [mark[1:] for mark in marks(project, page, first)]
    np.testing.assert_allclose(positions, project.truth[first][:BEADS], atol=1.5)
    assert labels(project, page) == [(first, "amber", "")]

    second = shown(page)
    true = project.truth[second]
    assert (second != first, marks(project, page, second)) == (True, [])
    ring = page.locator("#frame .guess").first.bounding_box()
    page.mouse.click(ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2)
    saved(page)
    page.reload()
    press(page, "ArrowRight", "ArrowLeft")
    expect(page.locator(".tag").first).to_have_text(f"{BEADS - 1} amber? · draft")
    press(page, "Alt+r", " ")
    expect(page.locator("#frame .guess")).to_have_count(BEADS)
    assert marks(project, page, shown(page)) == []
    press(page, "Enter", "Enter", "Enter")  # those too many finish no other image
    found = np.array([mark[1:] for mark in marks(project, page, second)])
    assert np.linalg.norm(true[:BEADS, None] - found, axis=2).min(axis=1).max() < 10
    assert sorted(labels(project, page)) == sorted([(first, "amber", ""), (second, "amber", "")])

    press(page, " ")
    page.goto(project.address + "#finish")
    page.get_by_role("button", name="Train").click()
    expect(page.locator(".result")).to_have_count(12, timeout=180_000)
    with page.expect_download() as download:
        page.get_by_text("Download the counts").click()
    counts = {Path(row["file"]).name: row for row in csv_rows(download.value.path().read_text())}
    assert {file for file, row in counts.items() if row["counted_by"] == "you"} == {first, second}
    for result in page.locator(".result").all():
        assert result.locator(".ring").count() == int(
            counts[result.locator(".name").inner_text()]["count"]
        )
    assert "cv_count_error" in project.metrics()
    told = project.run("selftaught", "predict", project.root.parent / "pile" / first).stdout
    assert told.splitlines()[1].endswith(f",amber,{BEADS},false")


def test_a_draft_is_kept_and_teaches_nothing(project, page):
    first = shown(page)
    click(page, (5, 5))
    expect(page.get_by_text("First say what you count")).to_be_visible()
    name(page, "amber")
    click(page, *project.truth[first][:3])
    press(page, "Escape", "Shift+Enter")
    ready(page)
    assert (len(marks(project, page, first)), labels(project, page)) == (0, [])
    assert (
        "confirmed as finished" in ask_page(project.address, "plan", min_confidence=0)["obstacle"]
    )
    page.reload()
    expect(page.locator(".card .tag").first).to_have_text("3 amber · draft")
    expect(page.locator("#progress")).to_contain_text("0 of 12")


def test_a_new_class_reopens_finished_images_and_an_empty_one_counts(project, page):
    first = finish_first(project, page)
    second = shown(page)
    name(page, "blue")
    assert labels(project, page) == [(first, "amber", "blue")]
    press(page, "Alt+n", "ArrowRight")
    expect(page.locator("#caption")).to_contain_text(f" {first}")
    click(page, project.truth[shown(page)][BEADS])
    assert sorted(labels(project, page)) == sorted(
        [(first, "amber", "blue"), (second, "_none", "")]
    )
    click(page, project.truth[first][BEADS + 1])
    press(page, "Enter")
    assert [row[1:] for row in labels(project, page) if row[0] == first] == [
        ("amber", ""),
        ("blue", ""),
    ]
    assert [mark[0] for mark in marks(project, page, first)].count("blue") == 2


def test_a_drag_moves_the_picture_and_a_slip_is_a_click(project, page):
    first = shown(page)
    name(page, "amber")
    press(page, "PageUp", "PageUp")
    before = page.locator("#stage").evaluate("stage => stage.scrollTop")
    drag(page, (112, 130), (112, 100))
    assert page.locator("#stage").evaluate("stage => stage.scrollTop") > before
    assert not page.locator("#frame .ring").count()
    drag(page, (112, 130), (113, 130))  # about 6 pixels of the screen
    press(page, "Enter")
    saved(page)
    assert [list(row.values())[:6] for row in rows(project, paths.MARKS)] == [
        [first, "amber", "112", "130", "0", "0"]
    ]


def test_a_doubted_count_changes_only_by_a_button_or_a_finished_recount(project, page):
    first = finish_first(project, page)

    def doubting(route):
        body = ask_page(project.address, "browse", at="doubt", by="class", value="amber")
        body["grids"][0][0]["doubted"] = ["amber"]
        route.fulfill(json=body | {"grids": [[], body["grids"][0], [], []], "totals": [0, 1, 0, 0]})

    page.route("**/api/review*", doubting)
    page.goto(project.address + "#review")
    page.get_by_role("button", name="Count again").click()
    before = rows(project), marks(project, page, shown(page))
    press(page, "Enter")
    click(page, project.truth[first][BEADS])
    saved(page)
    assert (rows(project), marks(project, page, first)) == before
    press(page, "Enter")
    assert len(marks(project, page, first)) == BEADS + 1 and not rows(project)[0].get("checked")
    press(page, "Control+z", "Control+z", "Escape")
    page.locator(".card").get_by_text(f"Keep {BEADS} amber").click()
    assert sorted(marks(project, page, first)) == sorted(before[1])
    assert rows(project)[0]["checked"] == "yes"


@pytest.mark.parametrize("side", [1, 2])
def test_each_side_of_a_disputed_count_can_be_kept(project, page, side):
    card = ask_page(project.address, "label", at="disputed")["grids"][0][0]
    answers = {1: [20, 60], 2: [20, 100, 140]}
    lines = [f"{card['file']},amber,{x},50,{card['id']},{n}" for n in answers for x in answers[n]]
    (project / paths.MARKS).write_text("\n".join(["file,label,x,y,id,disputed", *lines, ""]))
    (project / paths.LABELS).write_text(f"file,label,id\n{card['file']},amber,{card['id']}\n")
    page.goto(project.address + "#review")
    expect(page.locator("h2").first).to_have_text("People disagree")
    press(page, " ")
    expect(page.locator("#frame .guess")).to_have_text(["1", "2", "2"])
    button = page.locator("#viewer").get_by_text(f"Keep answer {side}: {side + 1} amber")
    button.click()
    saved(page)
    press(page, "Control+z")
    saved(page)
    assert [row["disputed"] for row in rows(project, paths.MARKS)] == list("11222")
    button.click()
    assert sorted(x for _, x, _ in marks(project, page, card["file"])) == answers[side]
    assert not any(row["disputed"] for row in rows(project, paths.MARKS))
