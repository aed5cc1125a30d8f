"""Looking at a user's images: saying what was understood, and choosing settings that suit them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from selftaught.cli.presets import PATCH_FEATURES, Values, preset_values
from selftaught.collection.listing import listing_of, own_labels
from selftaught.collection.sample import sample_of
from selftaught.core.errors import UserError, listing
from selftaught.labels.importing import imported
from selftaught.labels.names import Names
from selftaught.labels.table import HEADER, Row, parse_table
from selftaught.project import paths
from selftaught.readers.download import needs_download
from selftaught.readers.labels import natural_order
from selftaught.readers.source import Source, open_source

LARGEST_SIZE = 64  # for features from pixels
TEST_FRACTION = 0.25


class Survey:
    def __init__(
        self,
        source: Path | None,
        unlabeled: Path | None,
        exclude: Sequence[str],
        tables: Sequence[Path],
    ) -> None:
        self.is_own, self.exclude, self.rows = bool(source), list(exclude), list[Row]()
        self.sources: list[Source] = []
        self.has_test_set = self.needs_labels = False
        if source and not needs_download(source):
            self.sources = [
                open_source(source, with_labels=True, leave_out=unlabeled, exclude=exclude)
            ]
        if unlabeled:
            others = open_source(unlabeled, with_labels=False, leave_out=source, exclude=exclude)
            print(f"{unlabeled}: {len(others):,} unlabeled images")
            self.sources += [others] if self.sources else []
        if self.sources:
            self._read_labels(tables)
        elif tables:
            raise UserError("--labels: needs --source, with the images that the table names.")

    def label_table(self) -> str:
        return parse_table(paths.LABELS, HEADER).edited({}, self.rows)

    def settings(self, preset: str | None, backbone: str | None) -> Values:
        values: Values = preset_values(preset or "default") | {"exclude": self.exclude}
        if not self.is_own:
            return values
        values |= {
            "unlabeled_source": paths.NO_SOURCE,
            "labeled_classes": None,
            "unlabeled_classes": None,
            "split_method": "provided" if self.has_test_set or not self.sources else "by_content",
            "test_fraction": TEST_FRACTION,
            "labels_per_class": None,
            "prepare": "none",
        }
        if not self.sources:  # not downloaded yet, and in MNIST's format
            return values | ({} if preset else _pixel_settings(28))

        sample = sample_of(self.sources, 0 if self.has_test_set else TEST_FRACTION, values["seed"])
        values |= {"color": sample.has_colour, "pixel_range": sample.pixel_range}
        values["image_size"] = size = int(np.clip(sample.side, 2, LARGEST_SIZE))
        if sample.is_all_test_side:
            values["test_fraction"] = 0
        values |= (
            {"deskew": values["deskew"] and sample.are_glyphs} if preset else _pixel_settings(size)
        )
        if values["patch_size"]:
            values["patch_size"] = min(values["patch_size"], size)
        return values

    def _read_labels(self, tables: Sequence[Path]) -> None:
        own, files = own_labels(self.sources), listing_of(self.sources)
        labels = np.array([*own.classes.tolist(), ""], object)[own.labels]
        is_test, names = own.is_test.copy(), Names(files, any_prefix=True)
        matched = imported(tables, names, own.is_test)
        for name, (row, entry) in zip(
            Names(files).shortest([e for _, e in matched]), matched, strict=True
        ):
            self.rows.append(row._replace(file=name))
            labels[entry] = row.label
            is_test[entry] = row.set == "test" if row.set else is_test[entry]

        self.has_test_set = bool(np.any(is_test & (labels != "")))
        self.needs_labels = len(set(labels[~is_test]) - {""}) < 2
        print(f"{self.sources[0].root}: {files.source_count:,} images")
        shown = (np.arange(len(labels)) < files.source_count) | (labels != "")
        sides = {"training": ~is_test, "test": is_test} if self.has_test_set else {"all": shown}
        for side, chosen in sides.items():
            print(f"  {side}: {_counts(labels[chosen & shown].tolist())}")


def _counts(labels: Sequence[str]) -> str:
    counts = Counter(labels)
    unlabeled = counts.pop("", 0)
    classes = listing(f"{name} {counts[name]:,}" for name in sorted(counts, key=natural_order))
    parts = [f"{counts.total():,} labeled ({classes})"] if counts else []
    return ", ".join([*parts, *[f"{unlabeled:,} unlabeled"] * bool(unlabeled)]) or "none"


def _pixel_settings(image_size: int) -> Values:
    """Small images are usually cut out around their subject. In a photograph it moves about."""
    if image_size < LARGEST_SIZE:
        return PATCH_FEATURES | {"pool_grid": 4}
    return PATCH_FEATURES | {"patch_size": 7, "pool_grid": 2}
