"""Paths as tuples of names, and the rule that chooses among pictures of the same name.

This needs no listing of the images, so it also serves while a source is still being opened.
`name_matching.py` says how a name is matched to an image after that.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

from selftaught.io.class_names import composed

Candidate = TypeVar("Candidate")


def split_path(path: str) -> tuple[str, ...]:
    """Return the names in a path from any operating system, with one spelling for each accent."""
    names = composed(path).replace("\\", "/").split("/")
    return tuple(name for name in names if name not in ("", "."))


def sharing_most_folders(
    folders: Sequence[str], candidates: Mapping[Candidate, Sequence[str]]
) -> list[Candidate]:
    """Return the pictures that a mask or a file of labels in these `folders` most likely describes.

    `candidates` gives the folders of each picture that has the right name. MVTec AD, for example,
    numbers each class from 000. The one that shares most folders wins, whatever their order and
    letter case, and then one that has no other folders. A tie gives several, in the order given.
    """
    wanted = Counter(name.lower() for name in folders)
    scores = {}
    for candidate, own_folders in candidates.items():
        own = Counter(name.lower() for name in own_folders)
        scores[candidate] = (own & wanted).total(), own <= wanted
    best = max(scores.values())
    return [candidate for candidate, score in scores.items() if score == best]
