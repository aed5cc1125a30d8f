"""Gathering a source and its unlabeled images into one array of bytes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from selftaught.core.arrays import Array, Bytes
from selftaught.core.errors import UserError, listing, warn
from selftaught.core.progress import progress
from selftaught.data.catalog import NO_LABEL, SHRUNK, TILE, WHOLE, Catalog
from selftaught.images.limits import MAX_CLASSES, MAX_MODEL_SIDE
from selftaught.images.pictures import read_picture
from selftaught.images.view import View
from selftaught.readers.decoding import Batch, count_images, decode
from selftaught.readers.labels import natural_order
from selftaught.readers.stack import Entry, Picture

TILE_BUDGET = 2**26  # bytes, shared out among the unlabeled images; each may have at least one
MAX_TILES = 512  # of one image
NEARLY_BLACK = 16


class Collector:
    """Run through `blocks`; then `catalog` and `skipped` describe what was read."""

    def __init__(
        self, source: Sequence[Entry], unlabeled: Sequence[Entry], size: int | None, color: bool
    ) -> None:
        self.source, self.unlabeled, self.keeps_size = source, unlabeled, size is None
        self.classes = class_names(source)
        height, width = (size, size) if size else _first_size(source)
        self.view = View(height, width, 3 if color else 1)
        self.skipped: list[str] = []
        self._columns: dict[str, list[Array]] = defaultdict(list)
        self._sizes: Counter[tuple[int, ...]] = Counter()

    def blocks(self) -> Iterator[Bytes]:
        total, done = count_images(self.source) + count_images(self.unlabeled), 0
        with progress("images", total) as report:
            for batch, block in self._batches():
                for picture, message in batch.unreadable:
                    if picture.label:
                        raise UserError(message)
                    self.skipped.append(message)
                done += len(batch.images) + len(batch.unreadable)
                report(done, "")
                yield block
        if self.unlabeled and not any(map(len, self._columns["roles"])):
            raise UserError(f"unlabeled_source: has no readable image. {self.skipped[-1]}")

    def _batches(self) -> Iterator[tuple[Batch, Bytes]]:
        brightest = 0
        for batch in decode(self.source, self.view, full_size=self.keeps_size):
            self._describe(batch)
            brightest = max(brightest, batch.images.max(initial=0))
            yield batch, batch.images
        if 0 < brightest <= NEARLY_BLACK:
            warn(f"source: no pixel is brighter than {brightest} of 255. Scale them to 0–255.")

        share = TILE_BUDGET // (np.prod(self.view.shape) * max(1, count_images(self.unlabeled)))
        # Patches should be at the scale of the source's images: shrunk only if those were.
        tiles = (
            int(np.clip(share, 1, MAX_TILES)) if list(self._sizes) == [self.view.shape[:2]] else 0
        )
        for batch in decode(self.unlabeled, self.view, tiles=tiles):
            roles = np.full(len(batch.images), WHOLE, np.int8)
            roles[[i for i, pieces in enumerate(batch.tiles) if len(pieces)]] = SHRUNK
            block = np.concatenate([batch.images, *batch.tiles])
            self._columns["roles"] += [roles, np.full(len(block) - len(roles), TILE, np.int8)]
            yield batch, block

    def _describe(self, batch: Batch) -> None:
        self._sizes.update(batch.sizes)
        if self.keeps_size:
            for name, (height, width) in zip(batch.names, batch.sizes, strict=True):
                if (height, width) != self.view.shape[:2]:
                    raise UserError(
                        f"image_size: is null, but {name} is {width}×{height} and the first image "
                        f"is {self.view.width}×{self.view.height}. Set it, to 32 for example."
                    )
        places = {name: place for place, name in enumerate(self.classes)}
        names = [name for name, label in zip(batch.names, batch.labels, strict=True) if label]
        columns: dict[str, Array] = {
            "labels": np.array([places.get(label, NO_LABEL) for label in batch.labels], np.int16),
            "keys": np.array(batch.keys, np.uint64),
            "is_test": np.array(batch.is_test, bool),
            "names": np.array([name.encode(errors="backslashreplace") for name in names], bytes),
        }
        for name, values in columns.items():
            self._columns[name].append(values)

    def catalog(self) -> Catalog:
        columns = {name: np.concatenate(parts) for name, parts in self._columns.items() if parts}
        return Catalog(
            classes=np.array(self.classes, str),
            source_size=np.array(self._sizes.most_common(1)[0][0]),
            **{"roles": np.empty(0, np.int8), **columns},
        )


def class_names(source: Sequence[Entry]) -> list[str]:
    names = sorted({name for entry in source for name in entry.label_set}, key=natural_order)
    if not 2 <= len(names) <= MAX_CLASSES:
        raise UserError(
            f"source: needs from 2 to {MAX_CLASSES:,} classes, and has {len(names):,} "
            f"({listing(names, 5) or 'no labels'}). Give it a subfolder for each class, "
            "a label column, or labels beside its images."
        )
    spellings = Counter(name.strip().casefold() for name in names)
    if twins := [name for name in names if len(name) > 1 < spellings[name.strip().casefold()]]:
        warn(f"source: {listing(twins)} differ only in letter case, and count as separate classes.")
    return names


def _first_size(source: Sequence[Entry]) -> tuple[int, ...]:
    first = next(entry for entry in source if entry.label_set)
    shape = read_picture(first.path).shape if isinstance(first, Picture) else first.image_shape
    if shape[0] * shape[1] > MAX_MODEL_SIDE**2:
        raise UserError(
            f"image_size: is null, but the images are {shape[1]}×{shape[0]}, past the limit of "
            f"{MAX_MODEL_SIDE}×{MAX_MODEL_SIDE}. Set it, to 48 for example."
        )
    return shape[:2]
