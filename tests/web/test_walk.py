"""A seeded random walk of keys, clicks, reloads and merges, for each task.

After every step the tables are compared with what was in view before it. The guesses are set by
the test, so that there are rings from the first step on.
"""

import random
import re
import zlib

import pytest
from playwright.sync_api import expect

from selftaught.core import paths
from selftaught.core.params import load_params
from tests.support.beads import tray
from tests.support.project import Project, labelling_page
from tests.web.browsing import cleared, click, name, press, ready, rows, saved, shown

pytestmark = pytest.mark.slow

SIDE, STEPS = 224, 45
SPOTS = [(x, y) for x in (40, 110, 180) for y in (40, 110, 180)]
OPTIONS = {
    "multiclass": [],
    "anomaly": ["--normal", "good"],
    "multilabel": ["--several-labels"],
    "counting": ["--count"],
}
READ_RINGS = f"""rings => rings.map(ring => [
    ...[ring.style.left, ring.style.top].map(share => Math.round(parseFloat(share) * {SIDE / 100})),
    ring.matches(".guess")])"""


@pytest.fixture(scope="module", params=OPTIONS)
def served(request, tmp_path_factory, tiny_backbone):
    home = tmp_path_factory.mktemp("walk")
    (home / "pile").mkdir()
    for seed in range(10):
        tray(seed, {"amber": 4}, (SIDE, SIDE))[0].save(home / "pile" / f"{seed}.png")
    options = "--source", home / "pile", "--backbone", tiny_backbone, *OPTIONS[request.param]
    small = {"detail": 400, "hidden_size": 16, "warmup_steps": 20, "patch_count": 2000}
    project = Project.create(home / "walk", *options, **small)
    project.task = request.param
    project.run("dvc", "repro", "extract_features")
    with labelling_page(project) as (project.address, _):
        yield project


class Walker:
    """Works in the large view. Each `step_` method does one thing, and checks what came of it."""

    def __init__(self, project, page, seed):
        self.project, self.page, self.rng = project, page, random.Random(seed)
        self.is_counting = project.task == "counting"
        self.has_drafts = project.task in ("counting", "multilabel")
        self.made = 0
        page.route("**/api/browse*", self.guessing)
        page.goto(project.address + "#browse")
        self.open(0)

    def guessing(self, route):
        body = route.fetch().json()
        classes = sorted(label for label, _ in body["classes"])
        for card in body["grids"][0]:
            rng = random.Random(zlib.crc32(card["id"].encode()))
            spots = rng.sample(SPOTS, 3 if self.has_drafts else 1)
            card["found"] = [[rng.choice(classes), *spot] for spot in spots]
            card["guess"] = card["found"][0][0]
        route.fulfill(json=body)

    def open(self, index):
        ready(self.page)
        if self.page.locator("#viewer").is_visible():
            press(self.page, " ")
        self.page.locator(".card").nth(index).click()
        press(self.page, " ")
        self.index, self.file = index, shown(self.page)

    def keys(self):
        return {row["label"]: row["key"] for row in rows(self.project, paths.CLASSES)}

    def tables(self):
        """By file: its classes, those that are unknown, and its marks."""
        saved(self.page)
        found = {}
        for row in filter(lambda row: row["label"], rows(self.project)):
            classes, unknown, _ = found.setdefault(row["file"], (set(), set(), set()))
            classes |= {row["label"]} - {"_none"}
            unknown |= set(filter(None, (row.get("unknown") or "").split("|")))
        for row in rows(self.project, paths.MARKS):
            found[row["file"]][2].add((row["label"], int(row["x"]), int(row["y"])))
        return found

    def rings(self):
        """By position: whether the ring is a guess."""
        found = self.page.locator("#frame :is(.mark, .guess)").evaluate_all(READ_RINGS)
        return {(x, y): is_guess for x, y, is_guess in found}

    def tag(self):
        saved(self.page)
        return self.page.locator("#caption .tag").text_content()

    def classes_in_view(self):
        return set(re.findall(r"\w+", self.tag().partition("·")[0])) & set(self.keys())

    def assert_finished_as(self, classes, spots):
        after = self.tables()
        own_classes, unknown, marks = after.pop(self.file)
        assert (own_classes, unknown, {mark[1:] for mark in marks}) == (classes, set(), set(spots))
        assert {label for label, *_ in marks} <= classes
        assert after == {file: each for file, each in self.before.items() if file != self.file}

    def step_move(self):
        self.open(self.rng.randrange(self.page.locator(".card").count()))
        assert self.tables() == self.before

    def step_reload(self):
        seen = self.rings(), self.tag()
        self.page.reload()
        self.open(self.index)
        assert ((self.rings(), self.tag()), self.tables()) == (seen, self.before)

    def step_add_ring(self):
        rings, own = self.rings(), self.before.get(self.file)
        if not (free := [spot for spot in SPOTS if spot not in rings]):
            return
        spot, label = self.rng.choice(free), self.rng.choice(sorted(self.keys()))
        if not self.has_drafts and own:
            (label,) = own[0]
        if self.is_counting:
            name(self.page, label)
        click(self.page, spot)
        if not self.is_counting:
            name(self.page, label)
        if self.has_drafts:
            assert (self.rings(), self.tables()) == (rings | {spot: False}, self.before)
        else:
            self.assert_finished_as({label}, [spot, *(each for each in rings if not rings[each])])

    def step_remove_ring(self):
        if not (rings := self.rings()):
            return
        spot = self.rng.choice(sorted(rings))
        click(self.page, spot)
        if not self.is_counting:
            press(self.page, "Delete")
        is_guess = rings.pop(spot)
        if self.has_drafts or is_guess:
            assert (self.rings(), self.tables()) == (rings, self.before)
        elif rings:
            self.assert_finished_as(self.before[self.file][0], rings)
        else:
            assert self.file not in self.tables()

    def step_accept_ring(self):
        rings = self.rings()
        if self.project.task == "multilabel" and any(rings.values()):
            spot = self.rng.choice(sorted(filter(rings.get, rings)))
            click(self.page, spot)
            press(self.page, "Enter")
            assert (self.rings(), self.tables()) == (rings | {spot: False}, self.before)

    def step_digit(self):
        label, key = self.rng.choice(sorted(self.keys().items()))
        marked = [spot for spot, is_guess in self.rings().items() if not is_guess]
        press(self.page, key)
        if self.page.locator("#question").is_visible():
            press(self.page, "Enter")  # which cancels
        if self.has_drafts:
            assert self.tables() == self.before
        else:
            self.assert_finished_as({label}, marked)
            self.open(self.index)

    def step_finish(self):
        classes, rings = self.classes_in_view(), self.rings()
        press(self.page, *["Enter"] * self.rng.randint(1, 3))
        if classes or self.project.task == "multilabel":
            self.assert_finished_as(classes, rings)
            assert self.rings() == dict.fromkeys(rings, False)
        else:
            assert self.tables() == self.before

    def step_undo(self):
        seen = self.rings(), self.tag()
        self.step_add_ring()
        if self.rings() != seen[0]:
            saved(self.page)
            press(self.page, "Control+z")
            assert (self.tables(), (self.rings(), self.tag())) == (self.before, seen)

    def step_stray_letters(self):
        seen = self.rings(), self.tag()
        self.page.keyboard.type("x" + "".join(self.rng.sample("usenamro -1", 5)))
        press(self.page, "Escape")
        assert (self.tables(), (self.rings(), self.tag())) == (self.before, seen)

    def step_mistype_and_merge(self):
        """The tables end as if the right name had been typed, and no draft is finished."""
        self.made += 1
        typo, right = f"typo{self.made}", self.rng.choice(sorted(self.keys()))
        press(self.page, " ")
        expect(self.page.locator("#viewer")).to_be_hidden()
        name(self.page, typo)
        expected = self.before
        if not self.has_drafts:
            marks = self.before.get(self.file, [(), (), ()])[2]
            own = {right}, set(), {(right, x, y) for _, x, y in marks}
            expected = self.before | {self.file: own}
        elif self.before:
            assert all(typo in unknown for _, unknown, _ in self.tables().values())
        saved(self.page)
        self.page.get_by_label(f"Rename, merge or delete {typo}").click()
        self.page.keyboard.type(right + "\n")
        self.page.get_by_role("button", name="Merge", exact=True).click()
        expect(self.page.get_by_label(f"Rename, merge or delete {typo}")).to_have_count(0)
        assert self.tables() == expected
        self.page.reload()
        self.open(self.index)

    def walk(self):
        weights = {"move": 4, "add_ring": 3, "remove_ring": 3, "finish": 3, "reload": 2}
        steps = [each[5:] for each in dir(self) if each.startswith("step_")]
        for step in self.rng.choices(steps, [weights.get(each, 1) for each in steps], k=STEPS):
            print(step, self.file)  # which pytest shows if the step fails
            self.before = self.tables()
            getattr(self, f"step_{step}")()
        expect(self.page.locator("#progress")).to_contain_text(f"{len(self.tables())} of 10")


def test_what_is_in_view_is_what_is_saved(served, page):
    (cleared(served) / paths.CLASSES).write_text("label,key\ngood,1\ndent,2\ncrack,3\n")
    walker = Walker(served, page, seed=served.task)
    walker.walk()
    assert len(walker.tables()) >= 3


@pytest.mark.parametrize("served", ["anomaly"], indirect=True)
def test_the_class_of_good_parts_can_be_renamed_but_not_deleted(served, page):
    page.goto(cleared(served).address + "#browse")
    name(page, "good")
    saved(page)
    expect(page.locator("#notices")).to_contain_text("The accuracy cannot be measured")
    page.get_by_label("Rename, merge or delete good").click()
    page.get_by_role("button", name="Delete the class").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.locator("#messages")).to_contain_text("class of good parts")
    page.get_by_label("Rename, merge or delete good").click()
    page.keyboard.type("no: fine #1\n")
    for normal in ("no: fine #1", "good"):
        expect(page.locator("#classes .give span")).to_have_text([normal])
        saved(page)
        assert load_params(served / paths.PARAMS).normal == rows(served)[0]["label"] == normal
        if normal != "good":
            press(page, "Control+z")
