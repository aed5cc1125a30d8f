from playwright.sync_api import expect

expect.set_options(timeout=20_000)


def press(page, *keys):
    for key in keys:
        ready(page)
        page.keyboard.press(key)


def ready(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def saved(page):
    expect(page.locator("#status")).to_have_text("Saved")
    expect(page.locator("[data-state=saving], [data-state=failed]")).to_have_count(0)
