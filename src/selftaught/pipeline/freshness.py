"""The project's labels as they are now, and whether its model has learned them."""

import os
from collections.abc import Iterable
from contextlib import redirect_stderr
from io import StringIO

import numpy as np

from selftaught.config import paths
from selftaught.config.params import Params, load_params
from selftaught.core.errors import UserError
from selftaught.formats.listing import NO_LABEL, Listing, listing_of
from selftaught.inference.model import Model
from selftaught.labels.assignment import Tags
from selftaught.pipeline.sources import open_sources
from selftaught.pipeline.split import load_collection, split_images
from selftaught.pipeline.tables import Tables


def labels_by_id(trained: Model | None) -> dict[int | None, Tags]:
    """Stops if a model is given that is older than they are."""
    stale = UserError(
        f"{paths.MODEL}: is older than the labels. Run `dvc repro` first or, to use it all the "
        "same, name it with --model."
    )
    if trained and not trained.labels_digest:
        raise stale
    collection, params = load_collection(), load_params()
    (tables := Tables(collection.resolver, params.several_labels)).mend()
    split = split_images(collection, tables.given(), params)
    if trained and (
        trained.labels_digest != split.labeled_sets()[0].digest(collection.row_ids)
        or _folders_have_changed(collection.catalog, params)
    ):
        raise stale
    return split.labels_by_id()


def _folders_have_changed(known: Listing, params: Params) -> bool:
    """Since the images were read. New unlabeled ones are what `sort` is for."""

    def labeled(listing: Listing) -> Iterable[tuple[str, str]]:
        entries = np.flatnonzero(listing.labels != NO_LABEL)
        names = listing.classes[listing.labels[entries]].tolist()
        return zip(listing.names(entries, short=True), names, strict=True)

    if not all(map(os.path.exists, (params.source, params.unlabeled_source))):
        return False
    with redirect_stderr(StringIO()):  # its remarks belong to `dvc repro`
        now = listing_of(open_sources(params))
    return set(labeled(now)) != set(labeled(known))
