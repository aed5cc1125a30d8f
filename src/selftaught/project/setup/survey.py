"""Looking at a user's images and labels, and saying what was understood."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError, short_list
from selftaught.core.params import Params
from selftaught.dataset.groups import NO_GROUP, named_groups
from selftaught.dataset.sources import read_sources
from selftaught.dataset.test_assignment import hash_uniform
from selftaught.evaluation.metrics import ENOUGH_TEST_IMAGES
from selftaught.io.annotations.boxes import box_in_pixels
from selftaught.io.annotations.label_rows import LabelRow
from selftaught.io.annotations.masks import plain_marks
from selftaught.io.annotations.matching import match_documents
from selftaught.io.annotations.reading import read_document
from selftaught.io.annotations.statements import ImportOptions, reporting_format_errors
from selftaught.io.class_names import class_name, natural_order
from selftaught.io.images.listing import NO_LABEL, listing_of
from selftaught.io.name_matching import NameMatcher
from selftaught.project.labels.importing import identified
from selftaught.project.setup.name_patterns import class_folders

MEASURED, SEVERAL = 100, 3  # images that tell a thing's size, and marks that suggest counting
FEW_TESTED = (
    0.05  # of the labels: rows that say test only add to the test set, and are not all of it
)


class Survey:
    """`params` say where the images are, and how to read them."""

    def __init__(self, params: Params, files: Sequence[Path], options: ImportOptions) -> None:
        self.params, self.sources = params, read_sources(params)
        found = listing_of(self.sources)
        documents = [(path, read_document(path, found, options)) for path in files]
        self.imported = match_documents(documents, found, options)

        self.class_folders: list[str] | None = None
        if Path(params.source).is_dir() and not found.counts[found.origins == 0].any():
            tabled = {
                e: labels for e in self.imported.by_entry if (labels := self.imported.labels_of(e))
            }
            self.class_folders = class_folders(found, tabled)
            if params.class_folders is not None:
                self.class_folders = found.classes.tolist()
                if absent := {class_name(str(n)) for n in params.class_folders} - {
                    *self.class_folders
                }:
                    raise UserError(
                        f"--class-folders: {params.source} has no pictures in a folder called "
                        f"{short_list(sorted(absent))}. Check the spelling."
                    )
            with redirect_stderr(StringIO()):  # it has made its remarks
                self.sources = read_sources(
                    params.model_copy(update={"class_folders": self.class_folders})
                )
        self.other_folders = [
            name for name in found.classes.tolist() if name not in (self.class_folders or ())
        ]
        self.listing = listing_of(self.sources)
        self._add_masks()

        self.labels = [
            [str(self.listing.classes[own])] if own != NO_LABEL else []
            for own in self.listing.labels.tolist()
        ]
        self.is_test = self.listing.is_test.copy()
        for entry, statements in self.imported.by_entry.items():
            self.labels[entry] = self.imported.labels_of(entry) or self.labels[entry]
            if side := max(statement.set for statement in statements):
                self.is_test[entry] = side == "test"
        self.is_labeled = np.array(list(map(bool, self.labels)))
        tested = self.is_test & self.is_labeled
        is_large = tested.sum() >= min(ENOUGH_TEST_IMAGES, FEW_TESTED * self.is_labeled.sum())
        self.has_test_set = bool(tested.any() and (is_large or self.listing.is_test[tested].any()))

    def training_counts(self) -> Counter[str]:
        return self._counts(~self.is_test)

    @property
    def has_training_marks(self) -> bool:
        return any(
            s.box and not self.is_test[e]
            for e, said in self.imported.by_entry.items()
            for s in said
        )

    def training_marks(
        self, seed: int, fraction: float, group_by: str | None
    ) -> dict[str, list[Array]]:
        """By class, the boxes on each of some images, in shares of the image's side. A `fraction`
        of the images will be drawn for the test."""
        by_entry, found = self.imported.by_entry, defaultdict(list)
        marked = [e for e, said in by_entry.items() if any(s.box for s in said)]
        entries = [entry for entry in sorted(marked) if not self.is_test[entry]][:MEASURED]
        with redirect_stderr(StringIO()):  # the import will tell of unreadable ones
            ids, sizes = identified(self.sources, entries, self.params)
        stated = ((max(s.group for s in by_entry[entry]), entry) for entry in entries)
        rows = [(LabelRow(0, "", f"group {group}"), entry) for group, entry in stated if group]
        named = named_groups(self.listing, rows, group_by)
        is_free = hash_uniform(np.where(named == NO_GROUP, ids, named), seed) >= fraction
        for entry in (entry for entry in entries if sizes[entry].all() and is_free[entry]):
            for name in self.labels[entry]:
                own = (s for s in by_entry[entry] if s.box and s.label in (name, ""))
                if boxes := [box_in_pixels(statement, sizes[entry]) for statement in own]:
                    found[name].append(np.array(boxes) / np.sqrt(sizes[entry].prod()))
        return found

    @property
    def has_many_marks(self) -> bool:
        """Whether most marked images have several of one class."""
        each = (Counter(s.label for s in said if s.box) for said in self.imported.by_entry.values())
        most = [max(counts.values()) for counts in each if counts]
        return 2 * sum(count >= SEVERAL for count in most) > len(most)

    def describe(self) -> None:
        print(f"{self.sources[0].root}: {self.listing.source_count:,} images")
        shown = (np.arange(len(self.labels)) < self.listing.source_count) | self.is_labeled
        sides = (
            {"training": ~self.is_test, "test": self.is_test}
            if self.has_test_set
            else {"all": shown}
        )
        for side, chosen in sides.items():
            counts, unlabeled = (
                self._counts(chosen & shown),
                np.sum(chosen & shown & ~self.is_labeled),
            )
            classes = short_list(
                f"{name} {counts[name]:,}" for name in sorted(counts, key=natural_order)
            )
            parts = [f"{np.sum(chosen & self.is_labeled):,} labeled ({classes})"] * bool(counts)
            parts += [f"{unlabeled:,} unlabeled"] * bool(unlabeled)
            print(f"  {side}: {', '.join(parts) or 'none'}")
        if self.class_folders:
            print(f"  Folders taken for classes: {short_list(self.class_folders, 8)}")
        if self.class_folders is not None and self.other_folders:
            print(f"  Folders not taken for classes: {short_list(self.other_folders, 8)}")
        if self.class_folders or (self.class_folders is not None and self.other_folders):
            print("  To change that, edit class_folders in params.yaml.")
        for other in self.sources[1:]:
            print(f"{other.root}: {len(other):,} more images to learn features from")

    def _add_masks(self) -> None:
        """Those in a folder of their own become marks on the labeled pictures that have none."""
        source, names, by_entry = self.sources[0], NameMatcher(self.listing), self.imported.by_entry
        marked = {entry for entry, said in by_entry.items() if any(s.box for s in said)}
        for mask in (mask for mask in source.masks if mask.has_own_folder):
            for entry in set(names.entries(name := "/".join(mask.picture))[:1]) - marked:
                has_row = entry in by_entry and self.imported.labels_of(entry)
                if has_row or self.listing.labels[entry] != NO_LABEL:
                    with reporting_format_errors(path := source.root.joinpath(*mask.path)):
                        if marks := plain_marks(path, name, ""):
                            by_entry.setdefault(entry, []).extend(marks)

    def _counts(self, is_chosen: Array) -> Counter[str]:
        return Counter(
            name for entry in np.flatnonzero(is_chosen).tolist() for name in self.labels[entry]
        )
