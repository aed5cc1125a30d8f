"""Surveying a user's images and labels before any training, and saying what was understood."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import numpy as np

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError, short_list
from selftaught.core.params import Params
from selftaught.core.shell import quoted
from selftaught.dataset.sources import read_sources
from selftaught.evaluation.metrics import ENOUGH_TEST_IMAGES
from selftaught.io.annotations.masks import plain_marks
from selftaught.io.annotations.matching import match_documents
from selftaught.io.annotations.reading import read_document
from selftaught.io.annotations.statements import Document, ImportOptions, reporting_format_errors
from selftaught.io.class_names import class_name, natural_order
from selftaught.io.images.folder_layout import is_good
from selftaught.io.images.listing import NO_LABEL, Listing, listing_of
from selftaught.io.images.source import Source
from selftaught.io.name_matching import NameMatcher
from selftaught.pipeline.name_patterns import class_folders

# The parameters that say which images there are.
SOURCE_KEYS = ("source", "unlabeled_source", "exclude", "pages", "fps", "class_folders")
MANY_MARKS = 3  # of one class on an image, which suggest counting
# If a smaller share of the labels says `test`, those rows only add to a test set that is drawn.
SMALLEST_TEST_SHARE = 0.05

# A file or folder of labels, or a function that makes their document for a listing.
LabelSource = Path | Callable[[Listing], Document]


class Survey:
    """The images that `params` name, with the labels that folders and label files give them.

    `sources` stand in for the paths in `params`, for images that are no one file or folder.
    """

    def __init__(
        self,
        params: Params,
        labels: Sequence[LabelSource],
        options: ImportOptions,
        sources: list[Source] | None = None,
        outlines: bool = False,
    ) -> None:
        self.params = params
        self.sources = sources or read_sources(params)
        found = listing_of(self.sources)
        documents = [
            (each, read_document(each, found, options, outlines))
            if isinstance(each, Path)
            else (Path("labels"), each(found))
            for each in labels
        ]
        self.imported = match_documents(documents, found, options)

        self.class_folders: list[str] | None = None
        has_only_pictures = not found.counts[found.origins == 0].any()
        if not sources and Path(params.source).is_dir() and has_only_pictures:
            self.class_folders = self._chosen_class_folders(found)
            settled = params.model_copy(update={"class_folders": self.class_folders})
            with redirect_stderr(StringIO()):  # the first reading has made its remarks
                self.sources = read_sources(settled)
        self.other_folders = [
            name for name in found.classes.tolist() if name not in (self.class_folders or ())
        ]
        self.listing = listing_of(self.sources)
        if not outlines:  # those come only from the files that the user names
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
        enough = min(ENOUGH_TEST_IMAGES, SMALLEST_TEST_SHARE * self.is_labeled.sum())
        is_provided = self.listing.is_test[tested].any()
        self.has_test_set = bool(tested.any() and (tested.sum() >= enough or is_provided))

    def training_counts(self) -> Counter[str]:
        """Return the number of images of each class, outside any given test set."""
        return self._counts(~self.is_test)

    @property
    def has_training_marks(self) -> bool:
        """True if an image outside any given test set has a mark."""
        return any(not self.is_test[entry] for entry in self._marked_entries())

    @property
    def has_many_marks(self) -> bool:
        """True if most marked images have several marks of one class."""
        most = [
            max(Counter(s.label for s in self.imported.by_entry[entry] if s.box).values())
            for entry in self._marked_entries()
        ]
        return 2 * sum(count >= MANY_MARKS for count in most) > len(most)

    def describe(self) -> None:
        """Print how many images and labels there are, and which folders are classes."""
        print(f"{self.sources[0].root}: {self.listing.source_count:,} images")
        is_shown = (np.arange(len(self.labels)) < self.listing.source_count) | self.is_labeled
        if self.has_test_set:
            print(f"  training: {self._described(is_shown & ~self.is_test)}")
            print(f"  test: {self._described(is_shown & self.is_test)}")
        else:
            print(f"  all: {self._described(is_shown)}")
        has_other_folders = self.class_folders is not None and self.other_folders
        if self.class_folders:
            print(f"  Folders taken for classes: {short_list(self.class_folders, 8)}")
        if has_other_folders:
            print(f"  Folders not taken for classes: {short_list(self.other_folders, 8)}")
        if self.class_folders or has_other_folders:
            print("  To change that, edit class_folders in params.yaml.")
        for other in self.sources[1:]:
            print(f"{other.root}: {len(other):,} more images to learn features from")

    def propose_task(self, params: Params) -> None:
        """Print a hint if the labels suggest counting or inspection, and `params` do not."""
        counts = self.training_counts()
        if params.outline and self.sources[0].masks and not self.imported.by_entry:
            print("The source has masks. To learn from them, name their folder with --labels.")
        if self.has_many_marks and not params.uses_marks_alone:
            print(
                "Most images have several marks of a class. To count them, start again "
                "with --count."
            )
        for name, count in counts.most_common(1):
            is_mostly_good = is_good(name) and 2 * count > counts.total()
            if is_mostly_good and not (params.normal or params.several_labels):
                print(
                    f"Most labels are {name}. To find small defects and new kinds, start again "
                    f"with --normal {quoted(name)}."
                )

    def _described(self, is_chosen: Array) -> str:
        parts = []
        if counts := self._counts(is_chosen):
            names = sorted(counts, key=natural_order)
            classes = short_list(f"{name} {counts[name]:,}" for name in names)
            parts.append(f"{np.sum(is_chosen & self.is_labeled):,} labeled ({classes})")
        if unlabeled := np.sum(is_chosen & ~self.is_labeled):
            parts.append(f"{unlabeled:,} unlabeled")
        return ", ".join(parts) or "none"

    def _chosen_class_folders(self, found: Listing) -> list[str]:
        """Return the folders that are classes: those that the user lists, or their names tell."""
        if self.params.class_folders is None:
            labels = {entry: self.imported.labels_of(entry) for entry in self.imported.by_entry}
            return class_folders(found, {entry: each for entry, each in labels.items() if each})
        present: list[str] = found.classes.tolist()
        listed = {class_name(str(name)) for name in self.params.class_folders}
        if absent := listed.difference(present):
            raise UserError(
                f"--class-folders: {self.params.source} has no pictures in a folder called "
                f"{short_list(sorted(absent))}. Check the spelling."
            )
        return present

    def _marked_entries(self) -> set[int]:
        by_entry = self.imported.by_entry
        return {entry for entry in by_entry if any(s.box for s in by_entry[entry])}

    def _add_masks(self) -> None:
        """Turn the masks in a folder of their own into marks on labeled pictures that have none."""
        source = self.sources[0]
        matcher = NameMatcher(self.listing)
        by_entry = self.imported.by_entry
        marked = self._marked_entries()
        for mask in source.masks:
            name = "/".join(mask.picture)
            entries = matcher.entries(name) if mask.has_own_folder else []
            if not entries or entries[0] in marked:
                continue
            entry = entries[0]
            has_row = entry in by_entry and self.imported.labels_of(entry)
            if has_row or self.listing.labels[entry] != NO_LABEL:
                path = source.root.joinpath(*mask.path)
                with reporting_format_errors(path):
                    if marks := plain_marks(path, name, ""):
                        by_entry.setdefault(entry, []).extend(marks)

    def _counts(self, is_chosen: Array) -> Counter[str]:
        return Counter(
            name for entry in np.flatnonzero(is_chosen).tolist() for name in self.labels[entry]
        )
