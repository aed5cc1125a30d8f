"""`selftaught suggest`, `suspects` and `oddest`: active learning's next batch, label issues and the
highest anomaly scores, as CSV."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from selftaught.active_learning.share import Share
from selftaught.core.arrays import top_indices
from selftaught.core.blocks import Rows
from selftaught.core.errors import UserError, warn
from selftaught.core.storage import atomic_path, write_csv
from selftaught.inference.overlays import as_picture, overlay
from selftaught.io.images.packing import unpack
from selftaught.project.labels.session import open_session
from selftaught.tasks.answer import peak

MOST_SUGGESTIONS = 2000


def suggest(count: int, share: tuple[int, int]) -> None:
    """Write the next `count` images to label, each with a guess, a reason and a cell to fill."""
    if not 1 <= count <= MOST_SUGGESTIONS:
        raise UserError(f"-n: is {count}. Ask for 1 to {MOST_SUGGESTIONS:,} images at a time.")
    session = open_session(Share(*share))
    items = session.state().batch(count)
    names = session.pile.catalog.names(np.array([item.entry for item in items], int))
    rows = [(name, item.guess, item.reason, "") for name, item in zip(names, items, strict=True)]
    write_csv(sys.stdout, [("file", "guess", "reason", "label"), *rows])
    if len(items) < count:
        warn(f"Only {len(items):,} training images have no label.")


def suspects(maps: Path | None) -> None:
    """Write the labels that look wrong, and draw any heat maps into the folder `maps`."""
    state = open_session().state()
    catalog = state.pile.catalog
    items = [*state.disputes, *state.conflicting_duplicates, *state.label_issues]
    names = catalog.names(np.array([item.entry for item in items], int))
    rows = [
        (name, state.label_of(item.entry), item.guess, item.reason)
        for name, item in zip(names, items, strict=True)
    ]
    write_csv(sys.stdout, [("file", "label", "guess", "reason"), *rows])
    for number, (name, item) in enumerate(zip(names, items, strict=True), 1):
        if maps and item.heat is not None:
            image = state.pile.store.images.pixels.array[catalog.rows[item.entry]]
            picture = as_picture(unpack(image)).convert("RGBA")
            picture = Image.alpha_composite(picture, overlay(item.heat, picture.size))
            with atomic_path(maps / f"{number}-{Path(name).stem[:100]}.map.png") as partial:
                picture.save(partial, "png")
    if state.obstacle:
        warn(f"No label can be doubted yet. {state.obstacle}")


def oddest(count: int) -> None:
    """Write the `count` images with the highest anomaly scores, and where each one's peak is."""
    if count < 1:
        raise UserError(f"-n: is {count}. Ask for 1 image or more.")
    pile = open_session().pile
    if not pile.has_spots:
        raise UserError("oddest: needs a backbone. Make a project with `init --backbone NAME`.")
    anomalies, catalog = pile.anomalies, pile.catalog
    rows = np.union1d(pile.pool.training_side, pile.pool.test_side)
    features = (anomalies.features(block.read()) for block in Rows(rows).blocks(2048))
    scores = np.concatenate(list(map(anomalies.patch_scorer.scores_in, features)))
    write_csv(sys.stdout, [("file", "oddness", "x", "y")])
    for block in Rows(top_indices(scores, count)).blocks(64):
        indices = block.read()
        entries = pile.entry_of[rows[indices]]
        sizes = catalog.sizes[catalog.files_of(entries)].tolist()
        positions = map(peak, anomalies.anomaly_maps(rows[indices]), sizes)
        columns = zip(catalog.names(entries), scores[indices], positions, strict=True)
        write_csv(sys.stdout, ((name, f"{score:.4f}", *xy) for name, score, xy in columns))
