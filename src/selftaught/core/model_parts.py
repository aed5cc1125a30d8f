"""The kinds of a model's parts, as its file stores them.

The array `part_source` may say `tokens`, `part_head` may say `linear`, and so on.
"""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from selftaught.core.arrays import Array

Kind = TypeVar("Kind")
PREFIX = "part_"


class UnknownPart(LookupError):
    """The model has a kind of part that only a newer release knows."""


def part_names(**kinds: str) -> dict[str, Array]:
    """Return the arrays that say which kind of part fills each role."""
    return {PREFIX + role: np.array(kind) for role, kind in kinds.items()}


def part_roles(arrays: Mapping[str, Array]) -> set[str]:
    """Return the roles for which the stored arrays name a kind."""
    return {name.removeprefix(PREFIX) for name in arrays if name.startswith(PREFIX)}


def part_kind(arrays: Mapping[str, Array], role: str, kinds: Mapping[str, Kind]) -> Kind:
    """Return the one of `kinds` that the arrays name for a role, or raise `UnknownPart`."""
    kind = str(arrays[PREFIX + role])
    if kind not in kinds:
        raise UnknownPart(f"a {role} of the kind {kind[:40]!r}")
    return kinds[kind]
