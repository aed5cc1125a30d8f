"""What the names of folders and files suggest: which are classes, and which are one group."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise

import numpy as np
from PIL import Image

from selftaught.io.images.folder_layout import WHEN_OR_WHERE
from selftaught.io.images.listing import NO_LABEL, Listing

ROBOFLOW = r"([^/]+)\.rf\.[0-9a-f]{16,}\.\w+$"  # the copies that it makes of one photograph
SUGGESTED = (r"(.+)[-_ ][^-_ /]+$", r"[-_ ]([^/]+)\.\w+$", r"([^-_ /]+)[-_ ][^/]*$")
BURST_SECONDS = 2
EXIF, TAKEN = 0x8769, 0x9003


def class_folders(listing: Listing, tabled: Mapping[int, Sequence[str]]) -> list[str]:
    """Return the folders that are classes, rather than dates or locations.

    `tabled` has the labels that imported files give to some entries.
    """
    folders = listing.classes.tolist()
    said = {label for labels in tabled.values() for label in labels}
    covered = {
        folders[listing.labels[entry]] for entry in tabled if listing.labels[entry] != NO_LABEL
    }
    if covered and said.isdisjoint(folders):  # the table has its own classes
        return []
    are_numbers = all(re.fullmatch(r"\d+", name) for name in folders) and not all(
        map(WHEN_OR_WHERE.fullmatch, folders)
    )
    return [
        name for name in folders if name in said or are_numbers or not WHEN_OR_WHERE.fullmatch(name)
    ]


def proven_group_by(names: Sequence[str]) -> str | None:
    """Return a `group_by` if the file names prove that some are copies of one photograph."""
    return ROBOFLOW if max(_group_sizes(ROBOFLOW, names), default=0) > 1 else None


def suggested_group_by(names: Sequence[str], classes: int) -> str | None:
    """Return a `group_by` that puts most images in small groups, and in more of them than there
    are classes."""
    for pattern in SUGGESTED:
        sizes = _group_sizes(pattern, names)
        shared = [size for size in sizes if size > 1]
        if len(shared) >= max(8, 2 * classes) and sum(shared) > len(names) / 2:
            return pattern
    return None


def _group_sizes(pattern: str, names: Sequence[str]) -> list[int]:
    matches = (re.search(pattern, name) for name in names)
    return list(Counter(match[1] for match in matches if match).values())


def bursts(paths: Sequence[str]) -> list[int] | None:
    """Return the number of each picture's burst, if most were taken in bursts, in this order."""

    def numbered(some: Sequence[str]) -> list[int] | None:
        times = list(map(_capture_time, some))
        follows = [
            bool(a and b and abs((b - a).total_seconds()) <= BURST_SECONDS)
            for a, b in pairwise(times)
        ]
        is_bursty = len(follows) >= 10 and 0.4 < np.mean(follows) < 0.97
        return np.cumsum([False, *np.logical_not(follows)]).tolist() if is_bursty else None

    # A few pictures tell whether it is worth opening them all.
    return numbered(paths[:200]) and numbered(paths)


def _capture_time(path: str) -> datetime | None:
    with suppress(Exception), Image.open(path, formats=["JPEG"]) as image:  # any may be damaged
        return datetime.strptime(image.getexif().get_ifd(EXIF)[TAKEN], "%Y:%m:%d %H:%M:%S")
    return None
