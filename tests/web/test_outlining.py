"""Outlining on the page, from strokes to a finished image."""

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy import ndimage

from selftaught.core import paths
from tests.io.annotations.test_shapes import drawn
from tests.support.project import Project, labelling_page
from tests.support.spots import save_spots, spots
from tests.web.browsing import click, drag, name, press, rows, saved, shown

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory, tiny_backbone):
    home = save_spots(tmp_path_factory.mktemp("spots"), 8)
    options = "--source", home / "images", "--outline", "--count", "--backbone", tiny_backbone
    project = Project.create(home / "spots", *options, detail=64, magnification=1.0)
    project.run("dvc", "repro", "extract_features")
    with labelling_page(project) as (project.address, _):
        yield project


def paint_inside(page, is_inside):
    y, x = np.unravel_index(
        ndimage.distance_transform_edt(np.pad(is_inside, 1)).argmax(), (130, 130)
    )
    drag(page, (x - 3, y - 1), (x + 1, y - 1))
    return x - 1, y - 1


def test_strokes_teach_and_finishing_saves_the_outlines(project, page):
    def marks():
        saved(page)
        return [
            (row["label"], row["shape"].partition(" ")[0]) for row in rows(project, paths.MARKS)
        ]

    page.goto(project.address + "#label")
    press(page, " ")
    mask = spots(int(shown(page).removesuffix(".png")))[1]
    for label, text in enumerate(("mould", "rust"), 1):
        name(page, text)
        spot = paint_inside(page, mask == label)
    page.get_by_label("Paint background").check()
    x, y = paint_inside(page, mask == 0)
    strokes = [("mould", "stroke"), ("rust", "stroke"), ("_none", "stroke")]
    assert (marks(), rows(project)) == (strokes, [])

    page.get_by_label("Eraser").check()
    drag(page, (x, y - 2), (x, y + 2))
    assert marks() == strokes[:2]
    press(page, "Control+z")
    assert marks() == strokes
    expect(page.locator("#frame canvas.guessed")).to_have_count(1)
    page.get_by_label("Hide outlines").check()
    expect(page.locator("#frame canvas")).to_have_count(0)
    page.get_by_label("Hide outlines").uncheck()

    # Two clicks in one spot split it. A click on a ring takes that away.
    left, right = (spot[0] - 5, spot[1]), (spot[0] + 5, spot[1])
    name(page, "rust")
    page.get_by_label("Click each thing").check()
    click(page, left, (x, y), (x, y), right)
    assert marks() == [*strokes, ("rust", ""), ("rust", "")]
    expect(page.locator("#frame .ring")).to_have_count(2)

    expect(page.locator("#pointing")).to_contain_text("Enter saves")
    press(page, "Enter")
    assert set(marks()) == {("mould", "mask"), ("rust", "mask")}
    assert [(row["label"], row.get("unknown", "")) for row in rows(project)] == [
        ("mould", ""),
        ("rust", ""),
    ]
    pieces = {"mould": [], "rust": []}
    for row in rows(project, paths.MARKS):
        box = [float(row[key]) for key in ("x", "y", "width", "height")]
        pieces[row["label"]].append(drawn([(box, row["shape"])], mask.shape))
    for label, own in enumerate(pieces.values(), 1):
        found, true = np.any(own, axis=0), mask == label
        assert np.sum(found & true) / np.sum(found | true) > 0.6
    clicked = [(piece[left[::-1]], piece[right[::-1]]) for piece in pieces["rust"]]
    assert sorted(filter(any, clicked)) == [(False, True), (True, False)]

    press(page, "ArrowRight")
    expect(page.locator("#frame canvas.guessed")).to_have_count(1)
    press(page, "Escape")
    page.get_by_role("link", name="Finish").click()
    page.get_by_role("button", name="Train").click()
    expect(page.locator("#totals")).to_contain_text("% mould", timeout=300_000)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the areas").click()
    assert len(download.value.path().read_text().splitlines()) == 1 + 8 * 2
