"""Whether the project's model has learned the labels as they are now."""

from contextlib import redirect_stderr
from io import StringIO

import numpy as np

from selftaught.core import paths
from selftaught.core.errors import UserError
from selftaught.core.params import Params, load_params
from selftaught.core.storage import load_arrays
from selftaught.dataset.row_matching import Resolver
from selftaught.dataset.sets import LabeledSet
from selftaught.dataset.sources import has_sources, read_sources
from selftaught.dataset.user_rows import UserRows, split_images
from selftaught.io.images.listing import NO_LABEL, Listing, listing_of
from selftaught.io.name_matching import NameMatcher
from selftaught.project.labels.store import LabelStore
from selftaught.project.stages.running import is_read, load_collection
from selftaught.project.workspace import require_project


def require_learned(labels_digest: str, otherwise: str = "", *, with_test: bool = False) -> None:
    """Stop if the model with this digest is older than the labels.

    `with_test` asks the same of the stored test set. `otherwise` ends the message, with the
    command's way to go on all the same.
    """
    if not _can_tell():
        return
    stale = UserError(f"{paths.MODEL}: is older than the labels. Run `dvc repro` first{otherwise}.")
    collection, params = load_collection(), load_params()
    given = LabelStore(collection.resolver, params.several_labels).whole_rows()
    ids = collection.row_ids
    try:
        train, test = split_images(collection, given, params).labeled_sets()
    except UserError:  # the last run could use its rows, so these are newer
        raise stale from None
    if labels_digest != train.digest(ids) or _has_new_labels(collection.resolver, given, params):
        raise stale
    if with_test and test.digest(ids) != LabeledSet(**load_arrays(paths.TEST)).digest(ids):
        raise stale


def _can_tell() -> bool:
    """Not for a model that was pulled alone, or whose project belongs to other code."""
    try:
        require_project()
    except UserError:
        return False
    return is_read()


def _has_new_labels(known: Resolver, given: UserRows, params: Params) -> bool:
    """In folders, or on pictures that the last run did not read. Unlabeled ones do not count."""

    def labeled(listing: Listing) -> set[tuple[str, str]]:
        entries = np.flatnonzero(listing.labels != NO_LABEL)
        names = listing.classes[listing.labels[entries]].tolist()
        return set(zip(listing.names(entries, short=True), names, strict=True))

    if not has_sources(params):
        return False
    with redirect_stderr(StringIO()):  # its remarks belong to `dvc repro`
        now = listing_of(read_sources(params))
    names = NameMatcher(now)
    unreadable = paths.SKIPPED.read_text("utf-8") if paths.SKIPPED.exists() else ""
    unread = (
        row
        for row in (*given.labels, *given.marks)
        if not (known.id_of(row, given.memory) or known.names.entries(row.file))
    )
    entries = [entry for row in unread for entry in names.entries(row.file)]
    is_named = any(f"{name}: " not in unreadable for name in now.names(np.array(entries, int)))
    return is_named or labeled(now) != labeled(known.listing)
