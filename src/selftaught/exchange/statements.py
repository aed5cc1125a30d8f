"""What a file of labels says, in one form for every format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from selftaught.labels.rows import Box


class Statement(NamedTuple):
    where: str  # in its file, for messages
    file: str
    label: str  # `_none` if the image was looked at and has no class, and empty if nothing is said
    box: Box | None = None  # a mark. Without a label, it is of the image's own class
    frame: tuple[float, float] | None = None  # the picture's size in the box's unit; None is pixels
    set: str = ""
    group: str = ""
    unknown: tuple[str, ...] = ()
    checked: bool = False


SHARES = 1.0, 1.0  # a frame


@dataclass
class Document:
    statements: list[Statement] = field(default_factory=list)
    has_several: bool = False  # the format itself says that an image may have several classes
    has_boxes: bool = False  # so several classes on one image, if there are any, are meant
    lists: list[Statement] = field(default_factory=list)  # labels that may be several in one cell


@dataclass(frozen=True)
class Options:
    """The user's answers to what a file leaves open."""

    several_labels: bool | None = None
    file_column: str | None = None
    na: Literal["class", "missing"] | None = None
    skip_unmatched: bool = False


class Image(NamedTuple):
    """All that is known of one, for writing."""

    file: str
    size: tuple[int, int]  # its height and width
    labels: list[str]
    marks: list[tuple[str, Box]]
    set: str = ""
    group: str = ""
    unknown: tuple[str, ...] = ()
    checked: bool = False


def around(xs: Sequence[float], ys: Sequence[float]) -> Box:
    """The box of some points."""
    left, top = min(map(float, xs)), min(map(float, ys))
    return left, top, max(map(float, xs)) - left, max(map(float, ys)) - top
