"""Looking at a user's images: saying what was understood, and choosing settings that suit them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from selftaught.backbone.dinov2 import SIDE
from selftaught.backbone.weights import DEFAULT, load_weights
from selftaught.cli.presets import PATCH_FEATURES, RIDGE, TOKEN_FEATURES, Values, preset_values
from selftaught.collection.listing import listing_of, own_labels
from selftaught.collection.sample import sample_of
from selftaught.core.errors import UserError, listing, warn
from selftaught.labels.importing import imported
from selftaught.labels.names import Names
from selftaught.labels.table import HEADER, Row, parse_table
from selftaught.project import paths
from selftaught.readers.download import needs_download
from selftaught.readers.labels import natural_order
from selftaught.readers.source import Source, open_source

LARGEST_SIZE = 64  # for features from pixels
TEST_FRACTION = 0.25
OWN_DATA: Values = {
    "unlabeled_source": paths.NO_SOURCE,
    "labeled_classes": None,
    "unlabeled_classes": None,
    "test_fraction": TEST_FRACTION,
    "labels_per_class": None,
    "prepare": "none",
}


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
        side, are_glyphs = 28, True  # as in the shipped sources
        if self.is_own:
            values |= OWN_DATA | {"spread_labels": values["spread_labels"] or not preset}
            values["split_method"] = (
                "by_content" if self.sources and not self.has_test_set else "provided"
            )
        if self.sources:
            sample = sample_of(
                self.sources, 0 if self.has_test_set else TEST_FRACTION, values["seed"]
            )
            side, are_glyphs = max(2, sample.side), sample.are_glyphs
            values |= {"color": sample.has_colour, "pixel_range": sample.pixel_range}
            values["test_fraction"] = 0 if sample.is_all_test_side else TEST_FRACTION
            values["deskew"] &= are_glyphs

        if name := _backbone(backbone, is_wanted=not (are_glyphs or preset)):
            values |= TOKEN_FEATURES | {"backbone": name}
        elif self.is_own and not preset:
            values |= _pixel_settings(side, are_glyphs)
        if self.sources:
            # The backbone enlarges small images itself. Kept small, they take less disk.
            largest = SIDE if name else LARGEST_SIZE
            values["image_size"] = SIDE if name and side > SIDE // 2 else min(side, largest)
            values["patch_size"] = values["patch_size"] and min(values["patch_size"], side)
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


def _backbone(given: str | None, is_wanted: bool) -> str | None:
    """Its weights are fetched now, so that the project can run offline."""
    if given:
        if given.lower() == "none":
            return None
        folder = Path(given).expanduser()
        given = str(folder.resolve()) if folder.is_dir() else given
        load_weights(given)
        return given
    if not is_wanted:
        return None
    try:
        load_weights(DEFAULT)
    except UserError as error:
        warn(f"{error}\nSo this project learns from pixels alone, which is less accurate.")
        return None
    print(f"Features will be learned on top of {DEFAULT}. `--backbone none` keeps to pixels.")
    return DEFAULT


def _pixel_settings(side: int, are_glyphs: bool) -> Values:
    """Small images are usually cut out around their subject. In a photograph it moves about."""
    shape = {"pool_grid": 4} if side < LARGEST_SIZE else {"patch_size": 7, "pool_grid": 2}
    # Labels spread well among glyphs. Elsewhere neighbours often share only their background.
    return PATCH_FEATURES | shape | ({} if are_glyphs else RIDGE)
