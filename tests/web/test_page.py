"""The labelling page, in real Chromium."""

import http.client
import json
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from selftaught.core import paths
from selftaught.core.params import load_params
from tests.support.project import Project, ask_page, family, kill, labelling_page, saving
from tests.web.browsing import cleared, name, names, press, ready, rows, saved

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def served(pile_project, tmp_path_factory):
    project = Project(
        shutil.copytree(pile_project.root, tmp_path_factory.mktemp("page") / "digits")
    )
    with labelling_page(project) as (project.address, _):
        yield project


@pytest.fixture
def project(served):
    return cleared(served)


def prefill(project, count, wrong=()):
    files = sorted(Path(load_params(project / paths.PARAMS).source).glob("[0-9]*"))[:count]
    lines = (
        f"{f.name},{(int(f.name[-5]) + (i in wrong)) % 3},train\n" for i, f in enumerate(files)
    )
    (project / paths.LABELS).write_text("file,label,set\n" + "".join(lines))
    if hasattr(project, "address"):  # it remembers if an earlier test changed these very rows
        ask_page(project.address, "lost", restore=False)
    return files


def truths(page):
    return [file[-5] for file in names(page)]


def test_from_nothing_to_an_accuracy_by_keyboard_alone(project, page):
    page.goto(project.address)
    for digits in zip(*[iter(truths(page))] * 6, strict=True):
        name(page, max(digits, key=digits.count))
    saved(page)
    assert len(rows(project)) == 48

    press(page, "Escape", "Shift+Enter")
    expect(page.locator("h2").first).to_have_text("Label what matters most")
    expect(page.locator("[data-state=guessed]")).to_have_count(12)
    page.wait_for_timeout(500)  # guesses that nobody can have seen are not confirmed
    press(page, truths(page)[0], "Alt+s", "Enter", "Shift+Enter")
    expect(page.locator("#progress")).to_contain_text("59 of 400")
    assert {row["set"] for row in rows(project)} == {"train"}

    page.get_by_role("link", name="Accuracy").press("Enter")
    expect(page.locator("[data-state=open]")).to_have_count(12)
    press(page, *truths(page), "Shift+Enter")
    expect(page.locator(".panel")).to_contain_text("from 12 test images")
    expect(page.locator(".panel")).to_contain_text("Too few")
    assert page.locator("#classes kbd").all_inner_texts() == ["1", "2", "0"]
    assert [row["set"] for row in rows(project)[59:]] == ["test"] * 12
    assert (
        "59 train, 12 test"
        in project.stages("split_labeled_unlabeled", "split_labeled_unlabeled").stdout
    )


def test_ranges_undo_renaming_and_merging(project, page):
    page.goto(project.address + "#browse")
    hostile = '=<b>"a",b</b>'
    press(page, "Shift+ArrowRight", "Shift+ArrowRight")
    name(page, hostile)
    name(page, "other")
    press(page, "1", "Control+z")
    saved(page)
    expect(page.locator("#progress")).to_contain_text("4 of 400")
    assert [row["label"] for row in rows(project)] == [f"'{hostile}"] * 3 + ["other"]
    expect(page.locator(".give span").first).to_have_text(hostile)

    page.get_by_label("Rename, merge or delete other").click()
    page.keyboard.type(hostile + "\n")
    page.get_by_role("button", name="Merge", exact=True).click()
    expect(page.locator("#classes li")).to_have_count(1)
    assert len({row["label"] for row in rows(project)}) == 1
    press(page, "Control+z")
    expect(page.locator("#classes li")).to_have_count(2)
    assert rows(project)[3]["label"] == "other"


def test_the_large_view_labels_only_what_it_shows_and_takes_a_typed_class(project, page):
    prefill(project, 9)
    page.goto(project.address + "#browse?value=10")
    press(page, "Shift+ArrowRight", "1", " ", "Control+z")
    expect(page.locator("#viewer")).to_be_hidden()
    press(page, " ")
    page.locator("#frame").click()
    name(page, "typed")
    saved(page)
    assert [row["label"] for row in rows(project)[9:]] == ["typed"]
    assert ",typed,14,14,0,0" in (project / paths.MARKS).read_text()
    for key, label in (("1", "1"), ("Delete", "")):  # the label follows its only mark
        page.locator("#frame").click()
        press(page, key)
        saved(page)
        assert labels(project)[9:] == [label]
        assert [row["label"] for row in rows(project, paths.MARKS)] == [label] * bool(label)


def test_hunting_reviewing_and_a_narrow_window(project, page):
    files = prefill(project, 90, wrong=[5])
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(project.address + "#review")
    expect(page.locator(".card .name").first).to_have_text(files[5].name)
    before = rows(project)
    press(page, "Enter")
    expect(page.locator("#messages")).to_contain_text("Choose with one of its buttons")
    assert rows(project) == before
    page.locator(".card").first.get_by_text(f"Change to {files[5].name[-5]}").click()
    saved(page)
    assert rows(project)[5]["label"] == files[5].name[-5]

    page.goto(project.address + "#browse?value=onerror")
    expect(page.locator(".card .name")).to_have_text(["<img src=x onerror=alert(1)>000-0.png"])
    press(page, " ")
    expect(page.locator("#caption")).to_contain_text("<img src=x")
    expect(page.locator("#viewer").get_by_role("button", name="Close")).to_be_in_viewport(ratio=1)
    expect(page.locator("#viewer img").first).to_have_js_property("naturalWidth", 28)
    press(page, "Alt+m")
    expect(page.locator("h2").first).to_have_text("More like this")
    assert set(truths(page)[:10]) == {"0"}
    for view in (
        "groups",
        "label",
        "browse?by=guess&value=1",
        "browse?by=class&value=2",
        "review",
        "accuracy",
    ):
        page.goto(f"{project.address}#{view}")
        page.reload()
        ready(page)
        assert page.locator(".card").count() > 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_label_that_cannot_be_saved_says_so_and_survives_a_kill(project, page):
    with labelling_page(project, fresh=True) as (address, server):
        page.goto(address + "#browse")
        name(page, "first")
        saved(page)
        kill(family(server))
        press(page, "1")
        expect(page.locator("[data-state=failed]")).to_contain_text("not saved")
    port = urlsplit(address).port
    with labelling_page(project) as (elsewhere, _):
        page.goto(elsewhere)
        expect(page.locator("#messages")).to_contain_text(f"label --port {port}")
    assert len(rows(project)) == 1
    with labelling_page(project, "--port", port) as (address, _):
        page.goto(address)
        expect(page.locator("#progress")).to_contain_text("2 of 400")


def test_a_broken_table_is_explained_and_never_overwritten(project, page):
    page.goto(project.address + "#browse")
    ready(page)
    second = page.locator(".card .name").nth(1).inner_text()
    (project / paths.LABELS).write_text('file,label\n001-1.png,"mine\n002-2.png,2\n')
    name(page, "cat")
    expect(page.locator("#messages")).to_contain_text("line 2")
    (project / paths.LABELS).write_text(f"file,label,note\n{second},mine,kept\n")
    saved(page)
    assert [(row["label"], row["note"]) for row in rows(project)] == [("mine", "kept"), ("cat", "")]


def test_a_held_key_labels_one_image_and_a_stale_tab_overwrites_nothing(project, page):
    prefill(project, 9)
    page.goto(project.address + "#browse?value=10")
    other = page.context.new_page()
    other.route(
        "**/api/summary*",
        lambda route: route.abort() if other.locator(".card").count() else route.continue_(),
    )
    other.goto(project.address + "#browse?value=10")
    ready(other)
    ready(page)
    for _ in range(5):
        page.keyboard.down("1")
    saved(page)
    assert [row["label"] for row in rows(project)[9:]] == ["1"]
    press(other, "2")
    expect(other.locator("#messages")).to_contain_text("changed elsewhere")
    assert [row["label"] for row in rows(project)[9:]] == ["1"]


def test_a_slow_server_saves_each_label_once_and_in_order(project, page):
    prefill(project, 9)
    page.goto(project.address + "#browse?value=10")
    held = []
    page.route("**/api/save*", held.append)
    press(page, "1", "2", "Control+z", "0")
    expect(page.locator("#status")).to_have_text("Still saving…")
    page.unroute_all(behavior="ignoreErrors")
    saved(page)
    assert [row["label"] for row in rows(project)[9:]] == ["1", "0"]


def labels(project):
    return [row["label"] for row in rows(project)]


@pytest.mark.parametrize("delay", [0, 450])
def test_letters_and_signs_only_type_however_fast(project, page, delay):
    page.goto(project.address + "#label")
    files, words = names(page), ["t-shirt", "nut", "a4 sheet", "su", "?+x"][: 2 if delay else 5]
    for word in words:
        page.keyboard.type(word, delay=delay)
        expect(page.get_by_label("Class name")).to_have_value(word)
        press(page, "Enter")
        expect(page.get_by_label("Name of the new class")).to_have_value(word)
        assert word not in (project / paths.CLASSES).read_text()
        press(page, "Enter")
    page.keyboard.type("T-s\n")  # which is completed
    saved(page)
    expected = list(zip(files, [*words, "t-shirt"], strict=False))
    assert [(row["file"], row["label"]) for row in rows(project)] == expected
    assert names(page) == files and not page.locator("[data-state=skipped]").count()


def test_a_key_too_many_or_held_makes_no_class_and_deletes_no_label(project, page):
    prefill(project, 9)
    before = rows(project)
    page.goto(project.address + "#browse?by=class&value=1")
    press(page, "x", "Backspace", "Backspace", "x")
    for _ in range(4):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    expect(page.locator("#new-class")).to_be_visible()
    press(page, "Escape", "Escape")
    expect(page.get_by_label("Class name")).to_have_value("")
    assert rows(project) == before and len(rows(project, paths.CLASSES)) == 3


def test_an_input_method_composes_a_name(project, page):
    page.goto(project.address + "#label")
    file = names(page)[2]
    page.locator(".card").nth(2).click()
    browser = page.context.new_cdp_session(page)
    for text in ("ㅎ", "흐", "흠"):
        browser.send(
            "Input.imeSetComposition", {"text": text, "selectionStart": 1, "selectionEnd": 1}
        )
    browser.send("Input.insertText", {"text": "흠"})
    press(page, "Enter", "Enter")
    saved(page)
    assert [(row["file"], row["label"]) for row in rows(project)] == [(file, "흠")]


def test_a_dispute_comes_first_and_either_answer_settles_it(project, page):
    (cards,) = ask_page(project.address, "browse", at="", by="name", value="01")["grids"]
    one, other = cards[:2]
    lines = [f"{one['file']},cat,{one['id']},1", f"{one['file']},dog,{one['id']},2"]
    lines += [f"{other['file']},{label},{other['id']}," for label in ("cat", "dog")]  # by Git alone
    (project / paths.LABELS).write_text("\n".join(["file,label,id,disputed", *lines, ""]))
    page.goto(project.address)
    expect(page.locator("h2").first).to_have_text("People disagree")
    first, second = (page.locator(".card", has_text=card["name"]) for card in (one, other))
    first.get_by_text("Keep answer 2: dog").click()
    saved(page)
    press(page, "Control+z")
    saved(page)
    assert sorted((row["label"], row["disputed"]) for row in rows(project) if row["disputed"]) == [
        ("cat", "1"),
        ("dog", "2"),
    ]
    first.get_by_text("Keep answer 2: dog").click()
    second.get_by_text("Keep answer 1: cat").click()
    saved(page)
    assert sorted((row["label"], row["id"], row["disputed"]) for row in rows(project)) == [
        ("cat", other["id"], ""),
        ("dog", one["id"], ""),
    ]
    expect(page.locator("#disputes")).to_be_hidden()


def test_the_page_says_which_share_it_offers(project, page):
    with labelling_page(project, "--share", "2/3") as (address, _):
        page.goto(address + "#label")
        expect(page.locator("#share")).to_contain_text("share 2 of 3")
        ready(page)
        ids = page.locator(".card").evaluate_all("cards => cards.map(card => card.image.id)")
    assert {int(id[1:], 16) % 3 for id in ids} == {1}


def test_the_search_and_the_menus_keep_the_focus(project, page):
    prefill(project, 30)
    before = (project / paths.LABELS).read_text()
    page.goto(project.address + "#browse")
    page.get_by_label("File name").fill("01")
    press(page, "Enter", "Backspace", "2")
    expect(page.get_by_label("File name")).to_have_value("02")
    page.get_by_label("By class").focus()
    page.get_by_label("By class").select_option("1")
    expect(page.locator("h2").first).to_have_text("Labeled “1”")
    press(page, "Backspace", "2")
    expect(page.locator("h2").first).to_have_text("Labeled “2”")
    assert (project / paths.LABELS).read_text() == before


@pytest.mark.parametrize("width", [400, 820, 1200])
def test_typing_a_class_scrolls_nothing_away(project, page, width):
    (project / paths.CLASSES).write_text("label,key\n" + "".join(f"c{n},\n" for n in range(30)))
    page.set_viewport_size({"width": width, "height": 600})
    page.goto(project.address + "#browse")
    file = names(page)[40]
    page.locator(".card").nth(40).click()
    height = page.evaluate("scrollY")
    page.keyboard.type("late")
    assert page.evaluate("scrollY") == height > 0
    page.evaluate("scrollTo(0, 0)")
    press(page, "Enter", "Enter")
    expect(page.locator("#messages")).to_contain_text("out of sight")
    assert "late" not in (project / paths.CLASSES).read_text()
    press(page, "Enter", "Enter")
    saved(page)
    assert [(row["file"], row["label"]) for row in rows(project)] == [(file, "late")]


def rename(page, old, new):
    ready(page)
    page.get_by_label(f"Rename, merge or delete {old}").click()
    page.keyboard.type(new + "\n")


def test_a_slow_rename_is_waited_for_and_every_tab_follows_it(project, page):
    count = sum(file.name[-5] == "1" for file in prefill(project, 30))
    other = page.context.new_page()
    other.goto(project.address + "#label")
    batch = names(other)
    assert "1?" in other.locator(".tag").all_inner_texts()
    page.goto(project.address + "#browse?by=class&value=1")
    lost = []  # it is saved, but no answer comes
    page.route("**/api/save*", lambda route: lost.append(route.fetch()), times=1)
    rename(page, "1", "one")
    expect(page.locator("#status")).to_have_text("Still saving…")
    expect(page.locator("h2").first).to_have_text("Labeled “one”")
    assert len(names(page)) == labels(project).count("one") == count
    expect(page.locator(".message.bad")).to_have_count(0)
    expect(other.get_by_text("one?", exact=True).first).to_be_visible()
    assert names(other) == batch and "1?" not in other.locator(".tag").all_inner_texts()


def test_a_refused_undo_does_not_say_that_it_was_undone(project, page):
    page.goto(project.address + "#browse?value=10")
    name(page, "cat")
    saved(page)
    table = project / paths.LABELS
    table.write_text(table.read_text().replace("cat", "dog"))
    press(page, "Control+z")
    expect(page.locator("#messages")).to_contain_text("changed elsewhere")
    saved(page)
    assert "Undid" not in page.locator("#messages").inner_text() and labels(project) == ["dog"]


def test_a_stale_save_brings_back_no_deleted_label_or_class_unasked(project, page):
    page.goto(project.address + "#browse?value=10")
    name(page, "cat")
    name(page, "dog")
    saved(page)
    older = {path: (project / path).read_text() for path in (paths.LABELS, paths.CLASSES)}
    press(page, "ArrowLeft", "ArrowLeft", "Delete")
    page.get_by_label("Rename, merge or delete dog").click()
    page.get_by_role("button", name="Delete the class").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.locator("#classes li")).to_have_count(1)
    for stale in ([paths.LABELS], older):
        for path in stale:
            (project / path).write_text(older[path])
        page.get_by_role("button", name="Put them back").click()
        expect(page.get_by_role("button", name="Put them back")).to_have_count(0)
        assert labels(project) == ["", ""]
        assert [row["label"] for row in rows(project, paths.CLASSES)] == ["cat"]


def test_review_counts_its_cards_and_only_the_same_answer_is_checked(project, page):
    prefill(project, 300, wrong=range(1, 300, 4))
    page.goto(project.address + "#review")
    doubted = page.get_by_role("listbox", name="Labels in doubt").locator(".card")
    expect(doubted).to_have_count(48)
    total = int(re.search(r"48 of (\d+) images", page.locator("main").inner_text())[1])
    page.get_by_role("button", name="Show more").first.click()
    expect(doubted).to_have_count(min(total, 96))

    def row(file):
        return next(row for row in rows(project) if row["file"] == file)

    first, second, *_ = names(page)
    doubted.first.get_by_text(f"Keep {row(first)['label']}").click()
    (slip,) = set("012") - {second[-5], row(second)["label"]}
    press(page, slip)
    saved(page)
    assert (row(first)["checked"], row(second)["label"], row(second)["checked"]) == (
        "yes",
        slip,
        "",
    )
    page.get_by_role("button", name="Look again").click()
    expect(doubted.filter(has_text=first)).to_have_count(0)
    assert second in names(page)


def test_the_next_step_is_one_that_is_left(project, page):
    prefill(project, 90)
    page.goto(project.address + "#accuracy")
    expect(page.locator("#step")).to_contain_text("spot check below")
    assert "helping" not in page.locator(".panel").inner_text()
    left = [card["name"] for card in ask_page(project.address, "label", at="left")["grids"][0][:5]]
    files = Path(load_params(project / paths.PARAMS).source).iterdir()
    lines = [f"{file.name},{file.name[-5]}\n" for file in files if file.name not in left]
    (project / paths.LABELS).write_text("".join(["file,label\n", *lines]))
    expect(page.locator("#step")).to_contain_text("too few to teach it much. Train")
    assert "helping" not in page.locator(".panel").inner_text()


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
    (cards,) = json.loads(
        request(project, "/api/browse?{}", {"at": "", "by": "name", "value": ""})[1]
    )["grids"]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda card: request(project, "/api/save?{}", saving(card, "a")), cards)
        assert {status for status, _ in results} == {200}
    assert {row["id"] for row in rows(project)} == {card["id"] for card in cards}


@pytest.mark.parametrize("command", ["run -S softmax_weight_decay=1e-3", "apply older"])
def test_labels_given_during_an_experiment_are_all_in_the_table(pile_project, tmp_path, command):
    project = Project(shutil.copytree(pile_project.root, tmp_path / "digits"))
    prefill(project, 9)
    if "apply" in command:
        project.run("dvc", "exp", "run", "--name", "older")
    with labelling_page(project) as (project.address, _):
        (cards,) = ask_page(project.address, "browse", at="", by="name", value="")["grids"]
        waiting, given = [card for card in cards if card["file"] > "010"], set()
        with project.start("dvc", "exp", *command.split()) as dvc:
            while dvc.poll() is None and waiting:
                # While DVC reads the table a save may be put off, and the page would try again.
                if request(project, "/api/save?{}", saving(waiting[-1], "1"))[0] == 200:
                    given.add(waiting.pop()["id"])
                time.sleep(0.2)
            assert dvc.wait() == 0, dvc.stderr.read()
        assert ask_page(project.address, "summary")["lost"] == []
    assert given and given <= {row["id"] for row in rows(project)}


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
        ("/api/save?{}", {"id": "a", "changes": [{"sheet": "other"}]}, {}, 400),
    ],
)
def test_only_its_own_page_is_served(project, path, body, headers, status):
    assert urlsplit(project.address).hostname == "127.0.0.1"
    assert request(project, path, body, **headers)[0] == status


def test_labelling_starts_on_a_sample_and_the_pipeline_does_not_depend_on_it(
    pile_project, page, tmp_path
):
    project = Project.create(tmp_path / "fresh", "--source", pile_project.root.parent / "pile")
    shutil.copy(pile_project / paths.PARAMS, project.root)
    with labelling_page(project) as (address, _):
        page.goto(address)
        expect(page.locator("#progress")).to_contain_text("in a first sample")
        name(page, "early")
        expect(page.locator("#progress")).to_have_text("6 of 400 images labeled", timeout=90_000)
    assert [row["label"] for row in rows(project)] == ["early"] * 6
    assert (project / paths.LEARNED.features).read_bytes() == (
        pile_project / paths.LEARNED.features
    ).read_bytes()
