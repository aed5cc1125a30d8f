"""Inferring classes, and the training and test sides, from the names of a source's folders.

The constants list names that people give to folders. docs/data.md has the rules.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from selftaught.core.errors import UserError, short_list
from selftaught.io.class_names import class_name
from selftaught.io.images.array_pairing import TEST_WORDS, TRAINING_WORDS, words
from selftaught.io.images.folders import PathParts

MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|nov(ember)?|dec(ember)?"
)
# Dates, cameras, batches and the like: folders that say when or where, and are no class.
WHEN_OR_WHERE = re.compile(
    r"(?i)((19|20)\d\d[-_. ]?(0\d|1[0-2])([-_. ]?[0-3]\d)?|\d\d?[-_.]\d\d?[-_.]\d{2,4})([-_. T].*)?"
    rf"|(\d\d?[-_. ]?)?({MONTH})[-_. ,]*\d{{2,4}}"
    rf"|(19|20)\d\d([-_ ]?[wq]\d\d?|[-_ ]({MONTH}))?"
    r"|[1-9]\d\d([a-z][a-z_\d]{4}|(?-i:_[A-Z_\d]{4}))|dcim|camera( roll)?|new folder.*"
    r"|val|validation|inbox|incoming|to[-_ ]?(sort|do)|new[-_ ]?(images|photos|pictures|data)"
    r"|(week|wk|kw|day|month|batch|lot|run|shift|session|site|station|cam|camera|line|card|upload"
    r"|fold|export|import|scan|part|patient|subject|video|clip)[-_. ]?(\d+|[-_. ][a-z])([-_. ].*)?"
)
GOOD_NAMES = (
    "good",
    "ok",
    "okay",
    "normal",
    "pass",
    "passed",
    "defectfree",
    "nodefect",
    "nondefective",
    "io",
)
# How a picture was taken or kept, or which of many objects it shows.
VIEWPOINT = re.compile(
    r"(?i)(top|bottom|side|front|back|rear|left|right|day|night|in(door|side)s?|out(door|side)s?"
    r"|near|far|close[-_ ]?up|raw|rgb|original|edited|cropped|augmented|old|new)s?([-_ ]?view)?"
    r"|\d+x?"
)

SIDE_WORDS = TRAINING_WORDS | TEST_WORDS
# Words that say nothing of what a folder's pictures show.
FILLERS = {"set", "data", "dataset", "split", "files", "seg", "dcim", "jpg", "jpeg", "png"}
FILLERS |= {"image", "images", "img", "imgs", "pictures", "pics", "photos"}
UNLABELED = {"unlabeled", "unlabelled", "unsorted", "unclassified", "nolabel", "tolabel", "pred"}
UNLABELED |= {"predict", "prediction", "unsure", "unfamiliar"}
JOINED_SIDE_WORD = re.compile(rf"({'|'.join(sorted(SIDE_WORDS))})(set|data|images)")


def is_good(name: str) -> bool:
    """Return whether a class's name means that there is no defect, as `good` and `OK` do."""
    return re.sub(r"[\W_\d]", "", name.lower()).removesuffix("front") in GOOD_NAMES


class FolderRole(NamedTuple):
    """The class and the side that a folder gives to the pictures in it."""

    label: str  # empty for none
    is_test: bool


def read_layout(
    root: Path, folders: Collection[PathParts], classes: Collection[str] | None = None
) -> dict[PathParts, FolderRole]:
    """Return the role of each of the `folders` below `root`.

    If the `classes` are known, no other folder is one, or changes how the rest are read.
    """
    if classes is None:
        return _inferred(root, folders)

    def classes_in(folder: PathParts) -> list[str]:
        """In pred/cat, cat is somebody's guess."""
        names = takewhile(lambda n: n in classes or not _is_unlabeled(n), map(class_name, folder))
        return [name for name in names if name in classes]

    listed = {folder: classes_in(folder) for folder in folders}
    sides = _named_as_sides({name for folder in folders for name in folder})

    def role_of(folder: PathParts) -> FolderRole:
        names = listed[folder]
        if len(names) > 1 and names[0] in sides:
            names = names[1:]  # in train/bus, train is the side even if it is a class too
        others = Counter(map(class_name, folder)) - Counter(names[:1])
        is_test = any(_words(name) & TEST_WORDS for name in others if name in sides)
        return FolderRole(names[0] if names else "", is_test)

    return {folder: role_of(folder) for folder in folders}


def unlisted(folders: Collection[PathParts], classes: Collection[str]) -> list[str]:
    """Return the folder names that stand where the `classes` do, and could be classes too."""
    paths = [tuple(map(class_name, folder)) for folder in folders]
    depths = {depth for path in paths for depth, name in enumerate(path) if name in classes}
    sides = _named_as_sides({name for path in paths for name in path})
    could_be = may_be_a_class if any(map(WHEN_OR_WHERE.fullmatch, classes)) else _is_telling
    found = set[str]()
    for path in paths:
        if any(name in classes for name in path):
            continue
        for depth, name in enumerate(takewhile(lambda name: not _is_unlabeled(name), path)):
            if depth in depths and name not in sides and could_be(name):
                found.add(name)
                break
    return sorted(found)


def _inferred(root: Path, folders: Collection[PathParts]) -> dict[PathParts, FolderRole]:
    """Return each folder's role when no classes are listed.

    Wrappers, sides, fillers and batches are peeled off each path. What then comes first is its
    class.
    """
    below = _unwrapped({folder: folder for folder in folders})
    sides = _sides(root, below.values())
    side_of = {folder: path[0] for folder, path in below.items() if path and path[0] in sides}
    children = {side: {p[1] for p in below.values() if p[1:] and p[0] == side} for side in sides}
    for folder, side in side_of.items():
        path = below[folder][1:]
        is_doubled = path and _words(path[0]) == _words(side) and len(children[side]) == 1
        below[folder] = path[1:] if is_doubled else path
    below = _without_fillers(_unwrapped(below) if sides else below, side_of)

    if batches := _batches(root, below.values()):
        inside = {
            folder: _without(folder, path[0]) if path and path[0] in batches else folder
            for folder, path in below.items()
        }
        found = _inferred(root, set(inside.values()))
        return {folder: found[path] for folder, path in inside.items()}

    roles = {}
    for folder, path in below.items():
        # CLASS/test, as well as test/CLASS
        inner = [name for name in path[1:2] if not sides and _words(name) <= SIDE_WORDS]
        is_test = any(_words(name) & TEST_WORDS for name in (side_of.get(folder, ""), *inner))
        label = class_name(path[0]) if path and not _is_unlabeled(path[0]) else ""
        roles[folder] = FolderRole(label, is_test)
    _check_sides_agree(root, roles.values())
    return roles


def _batches(root: Path, paths: Collection[PathParts]) -> set[str]:
    """Return the top folders, such as people or weeks, below which the classes repeat."""
    inner: dict[str, set[str]] = defaultdict(set)
    for path in paths:
        if not path or _is_unlabeled(path[0]):
            continue
        top, *rest = path
        names = takewhile(lambda name: not _is_unlabeled(name), rest)
        inner[top].update([name for name in names if _is_telling(name)][:1])
    counts = Counter(name for names in inner.values() for name in names)
    if len(counts) < 2 or max(counts.values()) < 2:
        return set()
    batches = {top for top, names in inner.items() if names}
    tops = [top for top in inner if _is_telling(top) and top not in counts]
    if not batches.intersection(tops):
        return batches
    is_regular = min(counts.values()) > 1 and batches.issuperset(tops)
    if is_regular and not (any(map(is_good, tops)) or all(map(VIEWPOINT.fullmatch, counts))):
        return batches
    raise UserError(
        f"{root}: the classes could be {short_list(sorted(tops), 5)}, or the folders within them: "
        f"{short_list(sorted(counts), 5)}. List them after `selftaught init --class-folders`, or "
        "in class_folders in params.yaml."
    )


def _without(folder: PathParts, name: str) -> PathParts:
    return folder[: folder.index(name)] + folder[folder.index(name) + 1 :]


def _is_telling(name: str) -> bool:
    return may_be_a_class(name) and not WHEN_OR_WHERE.fullmatch(name)


def _words(name: str) -> set[str]:
    """Return the words that matter: `Train Data`, `trainset` and `train2017` all give train."""
    spaced = JOINED_SIDE_WORD.sub(r"\1 \2", " ".join(words(name)))
    return set(re.findall(r"t10k|[^\W\d_]+", spaced)) - FILLERS


def may_be_a_class(name: str) -> bool:
    """Return whether a folder's name is neither a filler, a side, nor a word for unlabeled."""
    return not (_is_filler(name) or _is_unlabeled(name) or _named_as_sides([name]))


def _is_unlabeled(name: str) -> bool:
    return "".join(word for word in words(name) if word not in FILLERS) in UNLABELED


def _is_filler(name: str) -> bool:
    return not _words(name) and bool(FILLERS & set(re.findall(r"[a-z]+", name.lower())))


def _unwrapped(paths: Mapping[PathParts, PathParts]) -> dict[PathParts, PathParts]:
    """Strip the folders that hold nothing but further folders, as an unpacked archive's do."""
    kept = {key: path for key, path in paths.items() if not (path and _is_unlabeled(path[0]))}
    tops = {path[0] for path in kept.values() if path}
    if len(tops) != 1 or _words(*tops) & SIDE_WORDS or (*tops,) in kept.values():
        return dict(paths)
    inner = {path[1] for path in kept.values() if path}
    # Beside loose pictures, one folder is the first class, unless it holds the sides.
    if () in kept.values() and len(_named_as_sides(inner)) < 2:
        return dict(paths)
    return _unwrapped({**paths, **{key: path[1:] for key, path in kept.items()}})


def _named_as_sides(names: Collection[str]) -> set[str]:
    """Return `train` and `test`, or a pair such as `asl_train` and `asl_test`, but not `test
    tube`."""
    rests = {
        name: frozenset(_words(name) - SIDE_WORDS) for name in names if _words(name) & SIDE_WORDS
    }
    paired = list(rests.values())
    return {name for name, rest in rests.items() if not rest or paired.count(rest) > 1}


def _sides(root: Path, paths: Collection[PathParts]) -> set[str]:
    tops = {path[0] for path in paths if path and not _is_unlabeled(path[0])}
    sides = _named_as_sides(tops)
    if sides == tops or not sides:
        return sides
    inside = {path[1] for path in paths if path[1:] and path[0] in sides}
    if len(sides) == 1 and inside & tops - sides:  # cat/, dog/, test/cat/ and test/dog/
        return sides
    if _has_both_sides(sides):
        raise UserError(
            f"{root}: {short_list(sorted(tops - sides))} beside {short_list(sorted(sides))} is "
            "ambiguous: a class, or a part of the split? Move it into a side, or exclude it."
        )
    # A class may well be called train or valid, and test too if there would be just one other.
    tests = {name for name in sides if _words(name) & TEST_WORDS}
    return tests if len(tops - tests) > 1 else set()


def _has_both_sides(sides: Collection[str]) -> bool:
    found = {word for name in sides for word in _words(name)}
    return bool(found & {"train", "training"} and found & SIDE_WORDS - {"train", "training"})


def _without_fillers(
    paths: Mapping[PathParts, PathParts], side_of: Mapping[PathParts, str]
) -> dict[PathParts, PathParts]:
    """`val/images` has no class, but `photos` beside `drawings` is one."""
    tops: dict[str | None, set[str]] = defaultdict(set)
    for folder, path in paths.items():
        tops[side_of.get(folder)] |= {name for name in path[:1] if not _is_unlabeled(name)}
    named = [names for names in tops.values() if not all(map(_is_filler, names))]
    classes = set().union(*named)
    return {
        folder: path[1:] if path and _is_filler(path[0]) and path[0] not in classes else path
        for folder, path in paths.items()
    }


def _check_sides_agree(root: Path, roles: Collection[FolderRole]) -> None:
    train = {role.label for role in roles if role.label and not role.is_test}
    test = {role.label for role in roles if role.label and role.is_test}
    if train and test and train.isdisjoint(test):
        raise UserError(
            f"{root}: the test set's folders ({short_list(sorted(test), 5)}) are none of the "
            f"training classes ({short_list(sorted(train), 5)}). Name them alike, or put unlabeled "
            "test images directly in the test folder."
        )
