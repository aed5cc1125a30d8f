"""Marks and several labels on the page. The tests set the guesses, so as to know where they are."""

import shutil

import pytest
from playwright.sync_api import expect

from selftaught.core import paths
from tests.support.project import Project, ask_page, labelling_page
from tests.web.browsing import (
    cleared,
    click,
    drag,
    move_to,
    name,
    names,
    press,
    ready,
    rows,
    saved,
    shown,
)

pytestmark = pytest.mark.slow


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
        shown(page)


def tables(project, page):
    """Each row's label and unknown classes, and each mark."""
    saved(page)
    return (
        [(row["label"], row.get("unknown", "")) for row in rows(project)],
        [(row["label"], int(row["x"]), int(row["y"])) for row in rows(project, paths.MARKS)],
    )


def tag(page):
    return page.locator(".card .tag").first


def test_a_class_goes_with_its_last_mark(project, page):
    guessing(project, page)
    for spot, key in (((5, 5), "1"), ((20, 20), "1"), ((5, 5), "2")):
        click(page, spot)
        press(page, key)
    expect(tag(page)).to_have_text("open + short · draft")
    click(page, (20, 20))
    page.locator("#viewer .give", has_text="spur").click()
    click(page, (5, 5))
    page.get_by_role("button", name="Delete ring").click()
    assert tables(project, page) == ([], [])
    press(page, "Enter")
    assert tables(project, page) == ([("spur", "")], [("spur", 20, 20)])


def test_a_rejected_guess_stays_away_and_the_others_stay(project, page):
    guessing(project, page, ["open", 5, 5], ["short", 20, 20], ["spur", 5, 20])
    click(page, (5, 5))
    press(page, "Delete", "Control+z")
    expect(page.locator("#frame .guess")).to_have_count(3)
    click(page, (5, 5))
    press(page, "Delete", "Delete")
    for spot, key in (((20, 5), "2"), ((6, 21), "1")):  # a second short, and a mark beside a guess
        click(page, spot)
        press(page, key)
    saved(page)
    page.reload()
    press(page, " ")
    expect(page.locator("#frame .guess")).to_have_text(["short?", "spur?"])
    click(page, (20, 20))
    page.locator("#viewer").get_by_text("Accept this ring").click()
    expect(page.locator("#frame .guess")).to_have_text(["spur?"])
    assert tables(project, page) == ([], [])
    press(page, "Enter")
    marks = [("open", 6, 21), ("short", 20, 5), ("short", 20, 20), ("spur", 5, 20)]
    assert sorted(tables(project, page)[1]) == marks


def test_review_changes_only_the_classes_that_its_button_names(project, page):
    card = ask_page(project.address, "label", at="review")["grids"][0][0]
    (project / paths.LABELS).write_text(f"file,label,unknown\n{card['file']},open,spur\n")

    def doubting(route):
        body = ask_page(project.address, "browse", at="doubt", by="class", value="open")
        found = [["open", None, None], ["short", None, None]]
        body["grids"][0][0] |= {"doubted": ["open"], "found": found, "guess": "open, short"}
        route.fulfill(json=body | {"grids": [[], body["grids"][0], [], []], "totals": [0, 1, 0, 0]})

    page.route("**/api/review*", doubting)
    page.goto(project.address + "#review")
    expect(page.locator(".card .choices button")).to_have_text(["Keep without short", "Add short"])
    press(page, "Enter", "Alt+c")
    assert tables(project, page)[0] == [("open", "spur"), ("short", "spur")]


def test_a_dispute_on_several_classes_is_settled_whole(project, page):
    card = ask_page(project.address, "label", at="disputed")["grids"][0][0]
    answers = ("open", 1), ("short", 1), ("open", 2), ("spur", 2)
    lines = [f"{card['file']},{label},{card['id']},{side}" for label, side in answers]
    (project / paths.LABELS).write_text("\n".join(["file,label,id,disputed", *lines, ""]))
    page.goto(project.address)
    page.get_by_text("Keep answer 2: open + spur").click()
    assert sorted(tables(project, page)[0]) == [("open", ""), ("spur", "")]
    assert not any(row["disputed"] for row in rows(project))


def test_a_class_that_is_typed_into_the_table_is_unknown_in_earlier_images(project, page):
    guessing(project, page, large=False)
    first, second, *_ = names(page)
    press(page, "1", "Enter")
    saved(page)
    with (project / paths.LABELS).open("a") as table:
        table.write(f"{second},typed\n")
    expect(page.locator("#classes li")).to_have_count(4)
    assert {row["file"]: row["unknown"] or "" for row in rows(project)} == {
        first: "typed",
        second: "",
    }


def test_a_row_that_is_named_becomes_drafts_and_an_enter_too_many_finishes_none(project, page):
    page.goto(project.address + "#groups")
    name(page, "open")
    press(page, "Enter")
    expect(page.locator("#drafts")).to_have_text("6 drafts to finish")
    named = page.locator("[data-state=draft] .name").all_inner_texts()
    assert tables(project, page) == ([], [])
    page.get_by_role("link", name="Label", exact=True).click()
    expect(page.locator("h2").first).to_have_text("Label what matters most")
    assert names(page)[:6] == named


def test_one_spot_holds_one_guess(project, page):
    guessing(project, page, ["short", 9, 9], ["open", 9, 9], ["spur", 20, 9])
    expect(page.locator("#frame .guess")).to_have_text(["short?", "spur?"])
    page.locator("#viewer").get_by_role("button", name="Finish").click()
    assert tables(project, page) == (
        [("short", ""), ("spur", "")],
        [("short", 9, 9), ("spur", 20, 9)],
    )


def test_a_key_too_many_removes_no_marks(project, page):
    guessing(project, page)
    for spot in ((5, 5), (12, 12), (20, 20)):
        click(page, spot)
        press(page, "1")
    press(page, "1")
    expect(page.locator("#question")).to_contain_text("Remove 3 marks?")
    press(page, "Enter")
    click(page, (5, 5))
    press(page, "Delete", "Delete", "Enter", "Escape", "Delete")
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
    press(page, "1", "2", "2")
    expect(page.locator(".tag").first).to_have_text("open + spur? · draft")
    press(page, "3", "3", "Enter", "Alt+n", " ")
    shown(page)
    page.locator("#viewer").get_by_role("button", name="No class").click()
    assert tables(project, page)[0] == [("open", ""), ("_none", ""), ("_none", "")]


def test_boxes_clicks_and_a_zoom_during_a_drag(project, page):
    page.set_viewport_size({"width": 360, "height": 640})
    guessing(project, page)
    for button in (
        "#viewer .give >> nth=2",
        *(f"#viewer [data-command={each}]" for each in ("confirm", "none", "remove")),
    ):
        expect(page.locator(button)).to_be_in_viewport(ratio=1)
    drag(page, (3, 3), (20, 20))
    expect(page.locator("#frame .ring")).to_have_count(0)
    page.get_by_label("Draw boxes").click()
    move_to(page, 8, 8)
    page.mouse.down()
    move_to(page, 14, 14)
    page.mouse.wheel(0, -200)
    expect(page.locator("#zoom")).not_to_have_text("1×")
    move_to(page, 18, 18)
    page.mouse.up()
    press(page, "1")
    click(page, (13, 13))
    press(page, "2", "Enter")
    saved(page)
    assert [list(row.values())[1:6] for row in rows(project, paths.MARKS)] == [
        ["short", "8", "8", "10", "10"]
    ]
    click(page, (13, 13))
    click(page, (13, 13))  # the second means a spot inside the box
    press(page, "Enter")
    expect(page.locator("#messages")).to_contain_text("no class yet")
    press(page, "3", "Enter")
    assert tables(project, page)[1] == [("short", 8, 8), ("spur", 13, 13)]


def test_a_later_class_is_asked_about_in_every_earlier_image(project, page):
    (project / paths.CLASSES).write_text("label,key\nopen,1\n")
    page.goto(project.address + "#accuracy")
    tested = names(page)
    press(page, "1", "Enter", "Alt+n")
    page.get_by_role("link", name="Label", exact=True).click()
    expect(page.locator("h2").first).to_have_text("Label what matters most")
    first, second, third, *_ = names(page)
    press(page, "1", "ArrowRight", "Alt+n")
    name(page, "fox")
    page.wait_for_timeout(500)  # cards that nobody can have seen are not confirmed
    press(page, "Shift+Enter")
    expect(page.locator(".card", has_text=third)).to_have_count(0)
    unknown = {row["file"]: row["unknown"] for row in rows(project)}
    assert unknown == dict.fromkeys([*tested[:2], first, second], "fox") | {third: ""}
    assert {first, second} == set(names(page)[:2])
    press(page, "Alt+n", "Alt+n")

    page.get_by_role("link", name="Accuracy").click()
    expect(page.locator("#step")).to_contain_text("Finish 2 test images")
    expect(page.locator("#step")).to_contain_text("1 of them do not count")
    assert names(page)[:2] == tested[:2]
    press(page, "Enter", "Enter")
    saved(page)
    assert {row["unknown"] for row in rows(project)} == {""}
