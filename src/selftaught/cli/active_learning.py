"""`selftaught suggest` and `selftaught suspects`: the page's choices, as CSV."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from selftaught.core.arrays import top_indices
from selftaught.core.blocks import Rows
from selftaught.core.errors import UserError, warn
from selftaught.core.storage import atomic_path, write_csv
from selftaught.inference.overlays import as_picture, overlay
from selftaught.io.images.packing import unpack
from selftaught.project.labels.session import open_session
from selftaught.tasks.answer import peak

MOST_SUGGESTIONS = 2000


def suggest(count: int) -> None:
    if not 1 <= count <= MOST_SUGGESTIONS:
        raise UserError(f"-n: is {count}. Ask for 1 to {MOST_SUGGESTIONS:,} images at a time.")
    session = open_session()
    items = session.state().batch(count)
    names = session.pile.catalog.names(np.array([item.entry for item in items], int))
    rows = [(name, item.guess, item.reason) for name, item in zip(names, items, strict=True)]
    write_csv(sys.stdout, [("file", "guess", "reason"), *rows])
    if len(items) < count:
        warn(f"Only {len(items):,} training images have no label.")


def suspects(maps: Path | None) -> None:
    state = open_session().state()
    items = [*state.twins, *state.contradicted]
    names = state.pile.catalog.names(np.array([item.entry for item in items], int))
    rows = [
        (n, state.label_of(i.entry), i.guess, i.reason) for n, i in zip(names, items, strict=True)
    ]
    write_csv(sys.stdout, [("file", "label", "guess", "reason"), *rows])
    for number, (name, item) in enumerate(zip(names, items, strict=True), 1):
        if maps and item.heat is not None:
            image = state.pile.store.images.pixels.array[state.pile.catalog.rows[item.entry]]
            picture = as_picture(unpack(image)).convert("RGBA")
            with atomic_path(maps / f"{number}-{Path(name).stem[:100]}.map.png") as partial:
                Image.alpha_composite(picture, overlay(item.heat, picture.size)).save(
                    partial, "png"
                )
    if state.obstacle:
        warn(f"No label can be doubted yet. {state.obstacle}")


def oddest(count: int) -> None:
    if count < 1:
        raise UserError(f"-n: is {count}. Ask for 1 image or more.")
    if not (pile := open_session().pile).has_spots:
        raise UserError("oddest: needs a backbone. Make a project with `init --backbone NAME`.")
    rows, oddness, catalog = (
        np.union1d(pile.pool.training_side, pile.pool.test_side),
        pile.oddness,
        pile.catalog,
    )
    blocks = (oddness.features(block.read()) for block in Rows(rows).blocks(2048))
    levels = np.concatenate(list(map(oddness.patch_scorer.oddness_in, blocks)))
    write_csv(sys.stdout, [("file", "oddness", "x", "y")])
    for block in Rows(top_indices(levels, count)).blocks(64):
        entries = pile.entry_of[rows[places := block.read()]]
        spots = map(
            peak, oddness.maps(rows[places]), catalog.sizes[catalog.files_of(entries)].tolist()
        )
        columns = zip(catalog.names(entries), levels[places], spots, strict=True)
        write_csv(sys.stdout, ((name, f"{level:.4f}", *spot) for name, level, spot in columns))
