"""From the end of a stroke to the outlines that follow it, in Chromium, on the weeds."""

import shutil
from time import perf_counter

import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy import ndimage

from benchmarks.measure import table
from tests.support.project import Project, labelling_page
from tests.web.browsing import drag, name, press, shown

IMAGES, PAINTED = 16, 10


def main(scratch, things):
    (scratch / "pile").mkdir()
    for path in sorted((things / "weeds/images").iterdir())[:IMAGES]:
        shutil.copy(path, scratch / "pile")
    given = "--source", scratch / "pile", "--outline"
    project = Project.create(scratch / "project", *given, test_fraction=0)
    project.run("dvc", "repro", "extract_features")

    def stroke(page, is_inside):
        depth = ndimage.distance_transform_edt(np.pad(is_inside, 1))[1:-1, 1:-1]
        y, x = np.unravel_index(depth.argmax(), depth.shape)
        expect(page.locator("#pointing")).not_to_contain_text("following")
        with page.expect_response(lambda response: "/api/outlines" in response.url):
            drag(page, (x - depth.max() / 2, y), (x + depth.max() / 2, y))
            start, used = perf_counter(), sum(server.cpu_times()[:2])
        expect(page.locator("#pointing")).not_to_contain_text("following")
        seconds = perf_counter() - start, sum(server.cpu_times()[:2]) - used
        expect(page.locator("#frame canvas.guessed")).to_have_count(1)
        return seconds

    times = []  # by image, and then by stroke
    with labelling_page(project) as (address, process), sync_playwright() as playwright:
        server = psutil.Process(process.pid)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address + "#browse")
        press(page, " ")
        for _ in range(PAINTED):
            mask = np.asarray(Image.open(things / "weeds/masks" / f"{shown(page)[:-4]}.png"))
            times.append([])
            for value, label in enumerate(("crop", "weed"), 1):
                if np.any(mask == value):
                    name(page, label)
                    times[-1].append(stroke(page, mask == value))
            page.get_by_label("Paint background").check()
            times[-1].append(stroke(page, mask == 0))
            press(page, "ArrowRight")
    first, *others = np.vstack(times)
    columns = first, np.median(others, axis=0), np.median(times[-1], axis=0), np.max(others, axis=0)
    header = "Seconds", "The first stroke", "Later ones, median", "On the tenth image", "At most"
    rows = zip(("On the clock", "Of the server's CPU"), np.transpose(columns), strict=True)
    table(header, [[title, *(f"{seconds:.1f}" for seconds in row)] for title, row in rows])
