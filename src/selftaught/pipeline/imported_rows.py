"""From imported labels straight to the rows that a new project's tables would hold."""

from collections import defaultdict
from itertools import chain

import numpy as np

from selftaught.core.errors import UserError, itemised, warn
from selftaught.dataset.catalog import Collection
from selftaught.dataset.user_rows import UserRows
from selftaught.io.annotations.label_rows import LabelRow
from selftaught.io.annotations.matching import Imported
from selftaught.io.class_names import composed
from selftaught.io.images.listing import NO_LABEL
from selftaught.pipeline.survey import Survey


def imported_rows(survey: Survey, collection: Collection, is_multilabel: bool) -> UserRows:
    """Return the rows of labels, groups and marks that a survey's imported labels amount to."""
    catalog = collection.catalog
    imported = _in_catalog(survey, collection)
    entries = sorted(imported.by_entry)
    disputed = _disputed_ids(imported, collection)
    labels: dict[int, list[LabelRow]] = {}  # these three by id, so that duplicates count once
    groups: dict[int, LabelRow] = {}
    marks: dict[int, list[LabelRow]] = {}
    for entry, file in zip(entries, collection.resolver.names.shortest(entries), strict=True):
        id = int(collection.ids[entry])
        row = LabelRow(0, file, "", id=id)
        if group := imported.group_of(entry):
            groups[id] = row._replace(label=f"group {composed(group)}")
        if id in disputed:
            continue

        own = catalog.labels[entry]
        from_folder = [] if own == NO_LABEL else [str(catalog.classes[own])]
        classes = imported.labels_of(entry) or from_folder
        statements = imported.by_entry[entry]
        side = max(each.set for each in statements)
        if classes != from_folder:
            unknown = {name for each in statements for name in each.unknown if is_multilabel}
            is_checked = any(each.checked for each in statements)
            row = row._replace(checked=is_checked, unknown=tuple(sorted(unknown - set(classes))))
        if classes != from_folder or side:
            labels[id] = [row._replace(label=name, set=side) for name in classes or [""]]
        if boxes := dict.fromkeys(imported.marks_of(entry, classes)):
            marks[id] = [LabelRow(0, file, name, id=id, box=box, shape=s) for name, box, s in boxes]
    return UserRows([*chain(*labels.values())], [*groups.values()], [*chain(*marks.values())])


def _in_catalog(survey: Survey, collection: Collection) -> Imported:
    """Return the imported labels by the catalog's entries, which lack unreadable pictures, and with
    their boxes in pixels."""
    catalog = collection.catalog
    entries = np.arange(len(catalog.labels))
    entry_of = {name: entry for entry, name in enumerate(catalog.names(entries))}
    surveyed = survey.imported.by_entry
    names = survey.listing.names(np.array(list(surveyed), int))
    if unreadable := [name for name in names if name not in entry_of]:
        heading = "These pictures have labels, but cannot be read. Mend them, or remove the labels:"
        raise UserError(itemised(heading, unreadable))
    by_entry = {entry_of[name]: each for name, each in zip(names, surveyed.values(), strict=True)}
    if not by_entry:
        return survey.imported
    sizes = catalog.sizes[catalog.files_of(entries)].astype(int)
    return Imported(by_entry, survey.imported.has_several).in_pixels(catalog, sizes)


def _disputed_ids(imported: Imported, collection: Collection) -> set[int]:
    """Return the ids of the pictures whose duplicates have different labels, and warn of them."""
    labels_by_id = defaultdict[int, dict[tuple[str, ...], int]](dict)
    for entry in imported.by_entry:
        if labels := imported.labels_of(entry):
            labels_by_id[int(collection.ids[entry])][tuple(labels)] = entry
    disputed = {id: list(each.values()) for id, each in labels_by_id.items() if len(each) > 1}
    if disputed:
        names = [" and ".join(collection.catalog.names(each)) for each in disputed.values()]
        warn(itemised("These copies have different labels, so neither is taken:", names, 5))
    return set(disputed)
