"""The labelling page, in real Chromium."""

import csv
import http.client
import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.project import Project, labelling_page
from selftaught.project import paths
from selftaught.project.params import load_params
from tests.helpers import missing

pytestmark = pytest.mark.slow
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("Chromium, for the page's tests")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def served(pile_project, tmp_path_factory):
    project = Project(
        shutil.copytree(pile_project.root, tmp_path_factory.mktemp("page") / "digits")
    )
    with labelling_page(project) as (project.address, _):
        yield project


@pytest.fixture
def project(served):
    (served / paths.LABELS).write_text("file,label\n")
    return served


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "dialog",
            lambda dialog: (dialog.type == "alert" and errors.append(dialog), dialog.accept()),
        )
        yield page
    assert errors == []


def rows(project):
    with (project / paths.LABELS).open(newline="") as file:
        return list(csv.DictReader(file))


def prefill(project, count, wrong=()):
    files = sorted(Path(load_params(project / paths.PARAMS).source).glob("0*"))[:count]
    lines = (
        f"{f.name},{(int(f.name[-5]) + (i in wrong)) % 3},train\n" for i, f in enumerate(files)
    )
    (project / paths.LABELS).write_text("file,label,set\n" + "".join(lines))
    return files


def press(page, *keys):
    for key in keys:
        ready(page)
        page.keyboard.press(key)


def ready(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def saved(page):
    expect(page.locator("#status")).to_have_text("Saved")
    expect(page.locator("[data-state=saving], [data-state=failed]")).to_have_count(0)


def truths(page):
    ready(page)
    return [name[-5] for name in page.locator(".card .name").all_inner_texts()]


def test_from_nothing_to_an_accuracy_by_keyboard_alone(project, page):
    page.goto(project.address)
    for digits in zip(*[iter(truths(page))] * 6, strict=True):
        page.keyboard.type(max(digits, key=digits.count) + "\n")
    saved(page)
    assert len(rows(project)) == 48

    press(page, "Escape", "Shift+Enter")
    expect(page.locator("h2").first).to_have_text("Label what matters most")
    expect(page.locator("[data-state=guessed]")).to_have_count(12)
    press(page, truths(page)[0], "s", "Enter", "Shift+Enter")
    expect(page.locator("#progress")).to_contain_text("59 of 400")
    assert {row["set"] for row in rows(project)} == {"train"}

    page.get_by_role("link", name="Accuracy").press("Enter")
    expect(page.locator("[data-state=open]")).to_have_count(12)
    press(page, *truths(page), "Shift+Enter")
    expect(page.locator(".panel")).to_contain_text("from 12 test images")
    expect(page.locator(".panel")).to_contain_text("Too few")
    assert [row["set"] for row in rows(project)[59:]] == ["test"] * 12
    assert (
        "59 train, 12 test"
        in project.stages("split_labeled_unlabeled", "split_labeled_unlabeled").stdout
    )


def test_ranges_undo_renaming_and_merging(project, page):
    page.goto(project.address + "#browse")
    hostile = '=<b>"a",b</b>'
    press(page, "Shift+ArrowRight", "Shift+ArrowRight", "n")
    page.keyboard.type(hostile + "\n")
    press(page, "n")
    page.keyboard.type("other\n")
    press(page, "1", "u")
    expect(page.locator("#progress")).to_contain_text("4 of 400")
    assert [row["label"] for row in rows(project)] == [f"'{hostile}"] * 3 + ["other"]
    expect(page.locator(".give span").first).to_have_text(hostile)

    page.get_by_label("Rename or merge other").click()
    page.keyboard.type(hostile + "\n")
    expect(page.locator("#classes li")).to_have_count(1)
    assert len({row["label"] for row in rows(project)}) == 1
    press(page, "u")
    expect(page.locator("#classes li")).to_have_count(2)
    assert rows(project)[3]["label"] == "other"


def test_hunting_reviewing_and_a_narrow_window(project, page):
    files = prefill(project, 90, wrong=[5])
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(project.address + "#review")
    expect(page.locator(".card .name").first).to_have_text(files[5].name)
    press(page, "Enter")
    saved(page)
    assert rows(project)[5]["label"] == files[5].name[-5]

    page.goto(project.address + "#browse/name/onerror")
    expect(page.locator(".card .name")).to_have_text(["<img src=x onerror=alert(1)>000-0.png"])
    press(page, " ")
    expect(page.locator("#viewer p")).to_contain_text("<img src=x")
    expect(page.locator("#viewer img")).to_have_js_property("naturalWidth", 28)
    press(page, "m")
    expect(page.locator("h2").first).to_have_text("More like this")
    assert set(truths(page)[:10]) == {"0"}
    for view in ("groups", "label", "browse/guess/1", "browse/class/2", "review", "accuracy"):
        page.goto(f"{project.address}#{view}")
        page.reload()
        ready(page)
        assert page.locator(".card").count() > 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_label_that_cannot_be_saved_says_so_and_survives_a_kill(project, page):
    with labelling_page(project) as (address, server):
        page.goto(address + "#browse")
        press(page, "n")
        page.keyboard.type("first\n")
        saved(page)
        os.killpg(server.pid, signal.SIGKILL)
        press(page, "1")
        expect(page.locator("[data-state=failed]")).to_contain_text("not saved")
    assert len(rows(project)) == 1
    with labelling_page(project, "--port", urlsplit(address).port) as (address, _):
        page.goto(address)
        expect(page.locator("#progress")).to_contain_text("2 of 400")


def test_a_broken_table_is_explained_and_never_overwritten(project, page):
    page.goto(project.address + "#browse")
    ready(page)
    (project / paths.LABELS).write_text('file,label\n001-1.png,"mine\n002-2.png,2\n')
    press(page, "n")
    page.keyboard.type("cat\n")
    expect(page.locator("#trouble")).to_contain_text("line 2")
    (project / paths.LABELS).write_text("file,label,note\n002-2.png,mine,kept\n")
    saved(page)
    assert [(row["label"], row["note"]) for row in rows(project)] == [("mine", "kept"), ("cat", "")]


def request(project, path, body=None, **headers):
    address = urlsplit(project.address)
    connection = http.client.HTTPConnection(address.netloc)
    headers |= {"Content-Type": "application/json"}
    connection.request(
        "GET" if body is None else "POST",
        path.format(address.query),
        json.dumps(body) if body is not None else None,
        headers,
    )
    response = connection.getresponse()
    return response.status, response.read()


def test_many_writers_lose_nothing(project):
    cards = json.loads(request(project, "/api/browse?{}", {"by": "name", "value": ""})[1])["cards"]
    marks = ({"marks": {card["id"]: ["a", "train"]}} for card in cards)
    with ThreadPoolExecutor(8) as pool:
        assert {
            status for status, _ in pool.map(lambda m: request(project, "/api/mark?{}", m), marks)
        } == {200}
    assert {row["id"] for row in rows(project)} == {card["id"] for card in cards}


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/?{}", None, {}, 200),
        ("/", None, {}, 403),
        ("/?token=wrong", None, {}, 403),
        ("/api/summary", {}, {}, 403),
        ("/image/i0000000000000000", None, {}, 403),
        ("/?{}", None, {"Host": "other.example"}, 403),
        ("/api/summary?{}", {}, {"Origin": "http://other.example"}, 403),
        ("/image/..%2Fparams.yaml?{}", None, {}, 404),
        ("/static/../server.py?{}", None, {}, 404),
        ("/api/mark?{}", {"marks": {"i0000000000000000": ["a", ""]}}, {}, 400),
    ],
)
def test_only_its_own_page_is_served(project, path, body, headers, status):
    assert urlsplit(project.address).hostname == "127.0.0.1"
    assert request(project, path, body, **headers)[0] == status
