"""Saved arrays name their parts: `part_source` is `tokens`, `part_head` is `linear`, and so on."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from selftaught.core.arrays import Array

Kind = TypeVar("Kind")
PREFIX = "part_"


class UnknownPart(LookupError):
    """A newer release made it."""


def part_names(**kinds: str) -> dict[str, Array]:
    """The arrays that say which kind of part fills each role."""
    return {PREFIX + role: np.array(kind) for role, kind in kinds.items()}


def part_roles(arrays: Mapping[str, Array]) -> set[str]:
    return {name.removeprefix(PREFIX) for name in arrays if name.startswith(PREFIX)}


def part_kind(arrays: Mapping[str, Array], role: str, kinds: Mapping[str, Kind]) -> Kind:
    if (kind := str(arrays[PREFIX + role])) not in kinds:
        raise UnknownPart(f"a {role} of the kind {kind[:40]!r}")
    return kinds[kind]
