import re

from playwright.sync_api import expect

from selftaught.core import paths
from tests.helpers import csv_rows
from tests.support.project import ask_page

expect.set_options(timeout=20_000)


def press(page, *keys):
    for key in keys:
        ready(page)
        page.keyboard.press(key)


def ready(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def saved(page):
    expect(page.locator("#status")).to_have_text(re.compile("^(Saved)?$"))
    expect(page.locator("[data-state=saving], [data-state=failed]")).to_have_count(0)


def name(page, text):
    """Types a class's name, and agrees to make it if it is new."""
    ready(page)
    page.keyboard.type(text + "\n")
    if page.locator("#new-class").is_visible():
        expect(page.get_by_label("Name of the new class")).to_have_value(text)
        page.keyboard.press("Enter")


def shown(page):
    """Waits for the large view's picture, and returns its name."""
    expect(page.locator("#frame")).to_be_visible()
    return page.locator(".card[aria-selected=true] .name").text_content()


def move_to(page, x, y):
    """Moves the mouse to a pixel of the large view's picture."""
    box = page.locator("#frame").bounding_box()
    scale = box["width"] / page.locator("#frame > img").first.evaluate("each => each.naturalWidth")
    page.mouse.move(box["x"] + x * scale, box["y"] + y * scale)


def click(page, *points):
    for point in points:
        move_to(page, *point)
        page.mouse.down()
        page.mouse.up()


def drag(page, start, end):
    move_to(page, *start)
    page.mouse.down()
    move_to(page, *end)
    page.mouse.up()


def names(page):
    ready(page)
    return page.locator(".card .name").all_inner_texts()


def rows(project, table=paths.LABELS):
    return csv_rows((project / table).read_text())


def cleared(project):
    """A served project, without what an earlier test gave it."""
    (project / paths.DRAFTS).write_text("file,label,kind,shape,id\n")
    (project / paths.LABELS).write_text("file,label\n")
    (project / paths.MARKS).write_text("file,label,x,y,width,height\n")
    (project / paths.CLASSES).write_text("label,key\n")
    ask_page(project.address, "lost", restore=False)
    return project
