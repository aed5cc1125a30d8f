"""Marks and several labels on the page. The tests set the guesses, so as to know where they are."""

import shutil

import pytest
from playwright.sync_api import expect

from benchmarks.project import Project, labelling_page
from selftaught.core import paths
from tests.web.browsing import cleared, name, names, press, ready, rows, saved

pytestmark = pytest.mark.slow

SIDE = 28


@pytest.fixture(scope="module")
def served(pile_project, tmp_path_factory):
    root = shutil.copytree(pile_project.root, tmp_path_factory.mktemp("marks") / "digits")
    project = Project(root).set(several_labels=True)
    project.run("dvc", "repro", "extract_features")
    with labelling_page(project) as (project.address, _):
        yield project


@pytest.fixture
def project(served):
    (cleared(served) / paths.CLASSES).write_text("label,key\nopen,1\nshort,2\nspur,3\n")
    return served


def guessing(project, page, *found, large=True):
    def answer(route):
        body = route.fetch().json()
        for card in body["grids"][0]:
            card |= {"found": found, "guess": ", ".join(label for label, *_ in found)}
        route.fulfill(json=body)

    page.route("**/api/label*", answer)
    page.goto(project.address + "#label")
    ready(page)
    if large:
        press(page, " ")
        expect(page.locator("#frame > img").first).to_have_js_property("naturalWidth", SIDE)


def move_to(page, x, y):
    box = page.locator("#frame").bounding_box()
    page.mouse.move(box["x"] + x * box["width"] / SIDE, box["y"] + y * box["height"] / SIDE)


def point(page, start, end=None):
    move_to(page, *start)
    page.mouse.down()
    move_to(page, *end or start)
    page.mouse.up()


def tables(project, page):
    """Each row's label and unknown classes, and each mark."""
    saved(page)
    return (
        [(row["label"], row.get("unknown", "")) for row in rows(project)],
        [(row["label"], int(row["x"]), int(row["y"])) for row in rows(project, paths.MARKS)],
    )


def test_a_class_goes_with_its_last_mark(project, page):
    guessing(project, page)
    for spot in ((5, 5), (20, 20)):
        point(page, spot)
        press(page, "1")
    point(page, (5, 5))
    press(page, "2")
    assert tables(project, page)[0] == [("open", "spur"), ("short", "spur")]
    point(page, (20, 20))
    page.locator("#viewer .give", has_text="spur").click()
    assert sorted(tables(project, page)[0]) == [("short", ""), ("spur", "")]
    point(page, (5, 5))
    page.get_by_role("button", name="Delete ring").click()
    assert tables(project, page) == ([("spur", "")], [("spur", 20, 20)])


def test_a_wrong_guess_can_be_deleted_or_corrected(project, page):
    guessing(project, page, ["open", 5, 5], ["short", 20, 20])
    point(page, (5, 5))
    press(page, "Delete", "u")
    expect(page.locator("#frame .guess")).to_have_count(2)
    point(page, (5, 5))
    press(page, "Delete", "Delete")
    expect(page.locator("#frame .guess")).to_have_text(["short?"])
    point(page, (20, 20))
    press(page, "3", "Enter")
    assert tables(project, page) == ([("spur", "")], [("spur", 20, 20)])


def test_one_spot_holds_one_guess(project, page):
    guessing(project, page, ["short", 9, 9], ["open", 9, 9], ["spur", 20, 9])
    expect(page.locator("#frame .guess")).to_have_text(["short?", "spur?"])
    page.get_by_role("button", name="Confirm", exact=True).click()
    assert tables(project, page) == (
        [("short", ""), ("spur", "")],
        [("short", 9, 9), ("spur", 20, 9)],
    )


def test_a_key_too_many_removes_no_marks(project, page):
    guessing(project, page)
    for spot in ((5, 5), (12, 12), (20, 20)):
        point(page, spot)
        press(page, "1")
    press(page, "1")
    expect(page.locator("#question")).to_contain_text("Remove 3 marks?")
    press(page, "Enter")
    point(page, (5, 5))
    press(page, "Delete", "Delete", "Escape", "Delete")
    expect(page.locator("#question")).to_contain_text("Remove 2 marks?")
    assert tables(project, page)[1] == [("open", 12, 12), ("open", 20, 20)]
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(page.locator(".card .mark")).to_have_count(0)
    assert tables(project, page) == ([("", "")], [])


def test_a_key_gives_a_guess_and_none_takes_one_step(project, page):
    guessing(
        project, page, *([label, None, None] for label in ("open", "short", "spur")), large=False
    )
    expect(page.locator(".tag").first).to_have_text("open? + short? + spur?")
    press(page, "1", "Shift+Digit2")
    expect(page.locator(".tag").first).to_have_text("open + spur?")
    press(page, "3", "3", "Enter", "e", " ")
    page.get_by_role("button", name="None", exact=True).click()
    assert tables(project, page)[0] == [("open", ""), ("_none", ""), ("_none", "")]


def test_boxes_clicks_and_a_zoom_during_a_drag(project, page):
    page.set_viewport_size({"width": 360, "height": 640})
    guessing(project, page)
    for button in ("#viewer .give >> nth=2", "#confirm", "#viewer-none", "#delete"):
        expect(page.locator(button)).to_be_in_viewport(ratio=1)
    move_to(page, 8, 8)
    page.mouse.down()
    move_to(page, 14, 14)
    page.mouse.wheel(0, -200)
    expect(page.locator("#zoom")).not_to_have_text("1×")
    move_to(page, 18, 18)
    page.mouse.up()
    press(page, "1")
    point(page, (13, 13))
    press(page, "2")
    saved(page)
    assert [list(row.values())[1:6] for row in rows(project, paths.MARKS)] == [
        ["short", "8", "8", "10", "10"]
    ]
    point(page, (13, 13))
    point(page, (13, 13))  # the second means a spot inside the box
    press(page, "Enter")
    expect(page.locator("#messages")).to_contain_text("no class yet")
    press(page, "3")
    assert tables(project, page)[1] == [("short", 8, 8), ("spur", 13, 13)]


def test_a_later_class_is_asked_about_in_every_earlier_image(project, page):
    (project / paths.CLASSES).write_text("label,key\nopen,1\n")
    page.goto(project.address + "#accuracy")
    tested = names(page)
    press(page, "1", "ArrowRight", "e")
    page.get_by_role("link", name="Label", exact=True).click()
    expect(page.locator("h2").first).to_have_text("Label what matters most")
    first, second, third, *_ = names(page)
    press(page, "1", "ArrowRight", "e")
    name(page, "fox")
    press(page, "Shift+Enter")
    expect(page.locator(".card", has_text=third)).to_have_count(0)
    unknown = {row["file"]: row["unknown"] for row in rows(project)}
    assert unknown == dict.fromkeys([*tested[:2], first, second], "fox") | {third: ""}
    assert {first, second} == set(names(page)[:2])
    press(page, "e", "e")

    page.get_by_role("link", name="Accuracy").click()
    expect(page.locator("#step")).to_contain_text("Finish 2 test images")
    expect(page.locator("#step")).to_contain_text("1 of them do not count")
    assert names(page)[:2] == tested[:2]
    press(page, "Enter", "Enter")
    saved(page)
    assert {row["unknown"] for row in rows(project)} == {""}
