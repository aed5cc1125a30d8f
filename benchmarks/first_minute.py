"""How soon labelling can start on a large pile of photographs that nothing has read yet."""

import os
import signal
import time
from functools import partial

from PIL import Image

from benchmarks.measure import table, timed
from tests.support.drawn import SOURCES
from tests.support.project import Project, ask_page, labelling_page

IMAGES, DIFFERENT = 50_000, 2000  # the rest are links, which cost as much to list and less disk


def main(scratch):
    photos = [Image.open(path).convert("RGB") for path in sorted(SOURCES.glob("photos/*.png"))]
    (pile := scratch / "pile").mkdir()
    for number in range(IMAGES):
        if number < DIFFERENT:
            photos[number % len(photos)].rotate(number / 7).resize((1024, 768)).save(
                pile / f"{number}.jpg"
            )
        else:
            os.link(pile / f"{number % DIFFERENT}.jpg", pile / f"{number}.jpg")
    seconds, project = timed(Project.create, scratch / "project", "--source", pile)
    start = time.perf_counter()
    with labelling_page(project) as (address, process):
        ask = partial(ask_page, address)
        sample, _ = ask("summary")["images"], ask("groups", at="")
        waited = time.perf_counter() - start
        os.killpg(process.pid, signal.SIGINT)
        process.wait()
    header = "Photographs", "`init`, s", "`label` to the first view, s", "Images on offer by then"
    table(header, [(f"{IMAGES:,}", f"{seconds:.0f}", f"{waited:.0f}", sample)])
