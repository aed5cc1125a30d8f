"""Whether the project's model has learned the labels as they are now."""

from contextlib import redirect_stderr
from io import StringIO

import numpy as np

from selftaught.config import paths
from selftaught.config.params import Params, load_params
from selftaught.core.errors import UserError
from selftaught.core.storage import load_arrays
from selftaught.dataset.sets import LabeledSet
from selftaught.formats.listing import NO_LABEL, Listing, listing_of
from selftaught.pipeline.project import require_project
from selftaught.pipeline.sources import has_sources, read_sources
from selftaught.pipeline.split import load_collection, split_images
from selftaught.pipeline.tables import Tables


def require_learned(labels_digest: str, otherwise: str = "", *, with_test: bool = False) -> None:
    """Stops if the model with this digest is older than the labels. `with_test` asks the same of
    the stored test set. `otherwise` is the command's way to go on all the same."""
    if not _can_tell():
        return
    stale = UserError(f"{paths.MODEL}: is older than the labels. Run `dvc repro` first{otherwise}.")
    collection, params = load_collection(), load_params()
    (tables := Tables(collection.resolver, params.several_labels)).mend()
    given, ids = tables.given(), collection.row_ids
    try:
        train, test = split_images(collection, given, params).labeled_sets()
    except UserError:  # the last run could use its rows, so these are newer
        raise stale from None
    if labels_digest != train.digest(ids) or _folders_have_changed(collection.catalog, params):
        raise stale
    if with_test and test.digest(ids) != LabeledSet(**load_arrays(paths.TEST)).digest(ids):
        raise stale


def _can_tell() -> bool:
    """Not for a model that was pulled alone, or whose project belongs to other code."""
    try:
        require_project()
    except UserError:
        return False
    return paths.CATALOG.exists() and paths.IDS.exists()


def _folders_have_changed(known: Listing, params: Params) -> bool:
    """Since the images were read. New unlabeled ones are what a model is for."""

    def labeled(listing: Listing) -> set[tuple[str, str]]:
        entries = np.flatnonzero(listing.labels != NO_LABEL)
        names = listing.classes[listing.labels[entries]].tolist()
        return set(zip(listing.names(entries, short=True), names, strict=True))

    if not has_sources(params):
        return False
    with redirect_stderr(StringIO()):  # its remarks belong to `dvc repro`
        return labeled(listing_of(read_sources(params))) != labeled(known)
