"""Counting on the page, from an unlabeled pile to a trained model."""

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.beads import tray
from benchmarks.project import Project, ask_page, labelling_page
from selftaught.core import paths
from tests.web.browsing import cleared, name, press, ready, rows, saved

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
    press(page, "Enter")
    return served


def shown(page):
    expect(page.locator("#viewer")).to_be_visible()
    expect(page.locator("#frame > img").first).to_have_js_property("naturalWidth", SIDE)
    return page.locator(".card[aria-selected=true] .name").text_content()


def click(page, *points):
    box = page.locator("#frame").bounding_box()
    for x, y in points:
        page.mouse.click(box["x"] + x * box["width"] / SIDE, box["y"] + y * box["height"] / SIDE)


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
    press(page, "Enter")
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
    assert len(marks(project, page, second)) == BEADS - 1
    press(page, "u")
    expect(page.locator("#frame .guess")).to_have_count(BEADS)
    assert marks(project, page, second) == []
    press(page, "Enter")
    found = np.array([mark[1:] for mark in marks(project, page, second)])
    assert np.linalg.norm(true[:BEADS, None] - found, axis=2).min(axis=1).max() < 10
    assert sorted(labels(project, page)) == sorted([(first, "amber", ""), (second, "amber", "")])

    expect(page.locator("#caption")).not_to_contain_text(f" {second}")
    page.goto(project.address + "#finish")
    page.get_by_role("button", name="Train").click()
    expect(page.get_by_text("now counts any pictures")).to_be_visible(timeout=180_000)
    assert "cv_count_error" in project.metrics()
    told = project.run("selftaught", "predict", project.root.parent / "pile" / first).stdout
    assert told.splitlines()[1].endswith(f",amber,{BEADS},false")


def test_a_begun_image_is_kept_and_teaches_nothing(project, page):
    first = shown(page)
    click(page, (5, 5))
    expect(page.get_by_text("First say what you count")).to_be_visible()
    name(page, "amber")
    click(page, *project.truth[first][:3])
    press(page, "Escape", "Shift+Enter")
    ready(page)
    assert (len(marks(project, page, first)), labels(project, page)) == (3, [])
    assert (
        "confirmed as finished" in ask_page(project.address, "plan", min_confidence=0)["obstacle"]
    )
    page.reload()
    expect(page.locator(".card .tag").first).to_have_text("3 amber so far")


def test_a_new_class_reopens_finished_images_and_an_empty_one_counts(project, page):
    first = finish_first(project, page)
    second = shown(page)
    name(page, "blue")
    assert labels(project, page) == [(first, "amber", "blue")]
    press(page, "e")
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
