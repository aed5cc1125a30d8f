"""The page follows the project, whoever changes it: groups, images, settings and the model."""

import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from selftaught.core import paths
from tests.evaluation.test_leakage import SMALL, drawn_object
from tests.helpers import stages_run
from tests.support.project import Project, labelling_page
from tests.web.browsing import name, names, press, rows, saved

pytestmark = pytest.mark.slow

LONG = {"timeout": 180_000}
GROUPS, SHOTS = 36, 5


def save_shots(pile, numbers):
    for number in numbers:
        for shot in range(SHOTS):
            picture = Image.fromarray((drawn_object(number) * (0.8 + 0.1 * shot)).astype(np.uint8))
            picture.save(pile / f"thing{number}_{shot}.png")


def truth(file):
    """Nothing in the picture tells it."""
    return "ab"[int(file.removeprefix("thing").partition("_")[0]) % 2]


@pytest.fixture(scope="module")
def labeled(tmp_path_factory):
    """Labeled as the page does it: every row asks for the side that its image is on."""
    (pile := tmp_path_factory.mktemp("shots") / "pile").mkdir()
    save_shots(pile, range(GROUPS))
    project = Project.create(pile.parent / "shots", "--source", pile, "--backbone", "none", **SMALL)
    project.set(group_by=None).run("dvc", "repro", "extract_features")
    files, catalog = sorted(p.name for p in pile.iterdir()), project.arrays(paths.CATALOG)
    on_test_side = np.isin(catalog["rows"], project.arrays(paths.UNLABELED)["test_side"])
    sides = dict(
        zip(catalog["files"].astype(str), np.where(on_test_side, "test", "train"), strict=True)
    )
    lines = (f"{f},{truth(f)},{sides[f]}\n" for f in files if f[-5] != "4" or sides[f] == "test")
    (project / paths.LABELS).write_text("".join(["file,label,set\n", *lines]))
    project.pile = pile
    return project


@pytest.fixture
def project(labeled, borrow):
    with labelling_page(borrow(labeled)) as (labeled.address, _):
        yield labeled


def test_look_alikes_become_groups_and_the_test_is_fair_again(project, page):
    before = rows(project)
    page.goto(project.address + "#accuracy")
    expect(page.locator("#step")).to_contain_text("Look at the pairs")
    assert page.locator(".pairs img").count() > 0
    page.get_by_role("button", name="Yes, keep look-alikes together").click()
    expect(page.locator(".panel")).to_contain_text("groups had images in both sets", **LONG)
    groups = {(row["group"], row["file"][:-6]) for row in rows(project, paths.GROUPS)}
    assert len(groups) == len({group for group, _ in groups}) == GROUPS
    assert int(page.locator(".figure").inner_text().partition("%")[0]) < 80
    assert rows(project) == before

    press(page, "Shift+Enter")  # with new shots of the groups that are now tested on
    page.locator(".card").first.click()
    name(page, truth(names(page)[0]))
    saved(page)
    assert stages_run(project) == ("split_labeled_unlabeled", "train_softmax", "evaluate")
    figures, pool = project.metrics(), project.arrays(paths.UNLABELED)
    assert figures["n_test_groups"] >= 10
    assert figures["n_train"] + figures["n_test"] == len(before) + 1
    tested = project.arrays(paths.TEST)["groups"]
    assert not np.isin(tested, pool["groups"][pool["training_side"]]).any()


def table(page):
    expect(page.get_by_text("The folders")).to_be_visible(**LONG)
    lines = (line.split("\t") for line in page.locator("#folders tr").all_inner_texts())
    return {name: int(count.split()[0]) for name, _, count in lines if count != "0 images"}


def sorted_into(page, folder):
    page.get_by_label("Copy the images into").fill(str(folder))
    page.get_by_role("button", name="Sort", exact=True).click()
    expect(page.locator(".report")).to_be_visible(**LONG)
    counts = {path.name: len(list(path.glob("*.png"))) for path in folder.iterdir()}
    return {name: count for name, count in counts.items() if count}


def test_finish_follows_images_settings_and_the_terminal(project, page, tmp_path):
    page.goto(project.address + "#finish")
    project.run("dvc", "repro")
    assert sum(table(page).values()) == GROUPS * SHOTS

    page.route("**/api/plan*", lambda _: None)  # held back, so that the click finds the old table
    save_shots(project.pile, [100, 101])
    project.set(group_by=r"(thing\d+)_")
    page.get_by_label("Copy the images into").fill(str(tmp_path / "early"))
    page.get_by_role("button", name="Sort").click()
    page.unroute("**/api/plan*")
    expect(page.locator("#messages")).to_contain_text("nothing was sorted")
    page.get_by_role("button", name="OK").click()
    expect(page.locator("#progress")).to_contain_text(f"of {(GROUPS + 2) * SHOTS} images", **LONG)
    assert len(set(project.arrays(paths.UNLABELED)["groups"])) <= GROUPS + 2
    page.get_by_role("button", name="Train").click(**LONG)
    assert table(page) == sorted_into(page, tmp_path / "sorted")
    assert sum(table(page).values()) == (GROUPS + 2) * SHOTS and not (tmp_path / "early").exists()

    page.goto(project.address + "#browse?by=class&value=a")
    *corrected, moved = names(page)[:3]
    (tmp_path / "sorted/mine").mkdir()
    shutil.move(tmp_path / "sorted/a" / moved, tmp_path / "sorted/mine")
    press(
        page, *[next(row["key"] for row in rows(project, paths.CLASSES) if row["label"] == "b")] * 3
    )
    saved(page)
    page.get_by_role("link", name="Finish").click()
    page.get_by_role("button", name="Train").click()
    planned = table(page)
    assert sorted_into(page, tmp_path / "sorted") == planned | {"b": planned["b"] - 1, "mine": 1}
    assert all((tmp_path / "sorted/b" / file).exists() for file in corrected)
    assert "--" not in page.locator("main").inner_text()


def test_finish_shows_a_run_once_dvc_has_recorded_it(project, page):
    """DVC writes dvc.lock last, and its process cannot always be seen, as in a container."""
    project.run("dvc", "repro")
    record = (project / paths.DVC_LOCK).rename(project / "unwritten.lock")
    page.goto(project.address + "#finish")
    expect(page.get_by_role("button", name="Train")).to_be_visible(**LONG)
    record.rename(project / paths.DVC_LOCK)
    expect(page.get_by_text("The folders")).to_be_visible()


def test_a_broken_setting_is_explained_and_no_stale_figure_is_shown(project, page):
    page.goto(project.address + "#accuracy")
    expect(page.locator(".panel")).to_be_visible()
    project.set(false_alarms=7)
    expect(page.locator("#messages")).to_contain_text("false_alarms is 7")
    expect(page.locator(".panel")).to_have_count(0)
    project.set(false_alarms=0.05, softmax_max_iter=99)
    expect(page.locator(".panel")).to_be_visible()
    expect(page.locator(".message")).to_have_count(0)
