"""Every kind of head, of mapper and of judge of familiarity, by its saved name."""

from collections.abc import Callable

from selftaught.core.arrays import Array
from selftaught.core.parts import kind_of, roles
from selftaught.heads.each_class import EachClass
from selftaught.heads.familiarity import Familiarity
from selftaught.heads.finder import Finder
from selftaught.heads.head import Head, Mapper
from selftaught.heads.inspection import GoodParts, Inspection
from selftaught.heads.softmax import Softmax

Arrays = dict[str, Array]

HEADS: dict[str, Callable[[Arrays], Head]] = {
    "linear": Softmax.from_arrays,
    "inspection": Inspection.from_arrays,
    "each_class": EachClass.from_arrays,
}
MAPPERS: dict[str, Callable[[Arrays], Mapper]] = {
    "good_parts": GoodParts.from_arrays,
    "finder": Finder.from_arrays,
}


def saved_head(arrays: Arrays) -> Head:
    return kind_of(arrays, "head", HEADS)(arrays)


def saved_mapper(arrays: Arrays) -> Mapper | None:
    return kind_of(arrays, "mapper", MAPPERS)(arrays) if "mapper" in roles(arrays) else None


def saved_familiarity(arrays: Arrays) -> Familiarity | None:
    if "familiarity" not in roles(arrays):
        return None
    return kind_of(arrays, "familiarity", {"neighbours": Familiarity.from_arrays})(arrays)
