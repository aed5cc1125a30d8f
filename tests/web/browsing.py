from playwright.sync_api import expect

from benchmarks.project import ask_page
from selftaught.core import paths
from tests.helpers import csv_rows

expect.set_options(timeout=20_000)


def press(page, *keys):
    for key in keys:
        ready(page)
        page.keyboard.press(key)
        expect(page.locator("body[data-letter]")).to_have_count(0)  # a shortcut waits a moment


def ready(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def saved(page):
    expect(page.locator("#status")).to_have_text("Saved")
    expect(page.locator("[data-state=saving], [data-state=failed]")).to_have_count(0)


def name(page, text):
    press(page, "n")
    page.keyboard.type(text + "\n")


def names(page):
    ready(page)
    return page.locator(".card .name").all_inner_texts()


def rows(project, table=paths.LABELS):
    return csv_rows((project / table).read_text())


def cleared(project):
    """A served project, without what an earlier test gave it."""
    (project / paths.LABELS).write_text("file,label\n")
    (project / paths.MARKS).write_text("file,label,x,y,width,height\n")
    (project / paths.CLASSES).write_text("label,key\n")
    ask_page(project.address, "lost", restore=False)
    return project
