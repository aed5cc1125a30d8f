"""What a file of labels says, in one form for every format."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException

from selftaught.core.errors import UserError
from selftaught.io.annotations.label_rows import NONE, Box, side_named
from selftaught.io.annotations.shapes import Mark, Outline, is_shape, is_stroke

FORMATS = (
    "CSV, Hugging Face's metadata.csv or metadata.jsonl, Label Studio's JSON or CSV, COCO JSON, "
    "CVAT's XML, FiftyOne's labels.json, or a folder of Pascal VOC, LabelMe, YOLO, Cell Counter or "
    "napari files or masks"
)
UNNAMED = "thing"  # the class of clicks, counts and masks that name none
BRANCH = "\x1f"  # between the steps of a taxonomy, until the class gets its name


class Statement(NamedTuple):
    """One fact that a file of labels gives about an image: a class, a mark, its set or its
    group."""

    where: str  # in its file, for messages
    file: str
    label: str  # `_none` if the image was looked at and has no class, and empty if nothing is said
    box: Box | None = None  # a mark. Without a label, it is of the image's own class
    frame: tuple[float, float] | None = None  # the picture's size in the box's unit; None is pixels
    set: str = ""
    group: str = ""
    unknown: tuple[str, ...] = ()
    checked: bool = False
    is_only_listed: bool = False  # it has no class, but may never have been looked at
    opinion: str = ""  # where several people may label an image: the number of one's annotation
    hand_count: tuple[str, int] | None = None  # a class, and its number of objects
    shape: str = ""  # the outline within its box, as shapes.py writes it

    def outlined(self, outlines: Iterable[Outline]) -> list["Statement"]:
        """Return a copy for each outline."""
        return [self._replace(box=box, shape=text) for box, text in outlines]

    def with_shape(self, label: str, box: Iterable[float] | None, shape: str) -> "Statement":
        """Return a copy with a mark that `labels export` wrote."""
        is_whole = not shape or (is_shape(shape) and (label != NONE or is_stroke(shape)))
        if box is None or not is_whole:
            raise UserError(f"{self.where} has a damaged shape. Export it again, or remove it")
        x, y, width, height = map(float, box)
        return self._replace(label=label, box=(x, y, width, height), shape=shape)

    def strokes(self, details: Mapping[str, Any]) -> list["Statement"]:
        """Return a copy for each stroke that `ExportedImage.details` wrote."""
        return [self.with_shape(*stroke) for stroke in details.get("strokes", ())]

    def with_details(self, details: Mapping[str, Any]) -> "Statement":
        """Return a copy with the fields that `ExportedImage.details` wrote."""
        return self._replace(
            set=side_named(str(details.get("set") or ""), self.where),
            group=str(details.get("group") or ""),
            unknown=tuple(details.get("unknown", ())),
            checked=bool(details.get("checked")),
        )


SHARES = 1.0, 1.0  # the `frame` of coordinates that run from 0 to 1


def listed(base: Statement) -> Statement:
    """Return the statement for an image without a class. Tools list every image, seen or not."""
    return base._replace(label=NONE, is_only_listed=True)


@dataclass
class Document:
    """The statements of one file or folder of labels, and what its format implies."""

    statements: list[Statement] = field(default_factory=list)
    has_several: bool = False  # the format itself says that an image may have several classes
    has_boxes: bool = False  # so several classes on one image, if there are any, are meant
    lists: list[Statement] = field(default_factory=list)  # labels that may be several in one cell

    def name_unnamed(self, classes: Collection[str]) -> None:
        """If a project or model has just one of these `classes`, give it to what names none."""
        if len(classes) != 1:
            return
        (name,) = classes
        for index, each in enumerate(self.statements):
            if each.hand_count and each.hand_count[0] == UNNAMED:
                each = each._replace(hand_count=(name, each.hand_count[1]))
            self.statements[index] = each._replace(label=name) if each.label == UNNAMED else each


@dataclass(frozen=True)
class ImportOptions:
    """The user's answers to what a file leaves open."""

    several_labels: bool | None = None
    file_column: str | None = None
    label_column: str | None = None
    na: Literal["class", "missing"] | None = None
    skip_unmatched: bool = False


class ExportedImage(NamedTuple):
    """All that is known of one image, for writing in another format."""

    file: str
    size: tuple[int, int]  # its height and width
    labels: list[str]
    marks: list[Mark]
    set: str = ""
    group: str = ""
    unknown: tuple[str, ...] = ()
    checked: bool = False
    served_as: str = ""  # its path below the folder that a web server would be given
    strokes: tuple[Mark, ...] = ()  # apart from the marks, since other tools know none
    is_labeled: bool = True  # false if it has strokes and nothing else

    def details(self) -> dict[str, Any]:
        """Return what other tools have no place for, as far as it is filled."""
        names = "set", "group", "unknown", "checked", "strokes"
        values = {name: getattr(self, name) for name in names} | {"unlabeled": not self.is_labeled}
        return {name: value for name, value in values.items() if value}


class UnknownFormat(ValueError):
    """A file is in none of the formats. `reporting_format_errors` turns this into a message."""


@contextmanager
def reporting_format_errors(path: Path) -> Iterator[None]:
    """Turn whatever a reader stumbles over into a message that names the file."""
    try:
        yield
    except UserError as error:
        if str(path) in str(error) or str(error).startswith("--"):
            raise
        raise UserError(f"{path}: {str(error).rstrip('.')}.") from None
    except DefusedXmlException:
        raise UserError(
            f"{path}: defines XML entities, which are never expanded. Remove them."
        ) from None
    except (
        ParseError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:100]
        detail = f" ({cause})" if cause else ""
        raise UserError(
            f"{path}: is damaged or in no known format{detail}. Give {FORMATS}."
        ) from None
