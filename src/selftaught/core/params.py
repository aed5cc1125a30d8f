"""Each parameter's type, default and range. A new one is declared here, beside its stage's others.

Nothing here can change what a stage makes of a value, so no stage depends on this file.

The parameters: the rules between them, and reading them as DVC does.
"""

import json
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from unicodedata import normalize

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from selftaught.core import paths
from selftaught.core.errors import CONFLICT, UserError
from selftaught.core.limits import MAX_DETAIL
from selftaught.core.storage import save_text

Classes = list[int | str] | None
Region = Annotated[list[Annotated[float, Field(ge=0, le=1)]], Field(min_length=4, max_length=4)]

Checked = TypeVar("Checked", bound=BaseModel)

MAX_POOLED_FEATURES = 8192
# The keys that only some tasks use, and the keys that choose those tasks.
TASK_KEYS = {
    "false_alarms": ("normal_class",),
    "ignore_regions": ("normal_class", "count", "outline"),
    "dish": ("count", "outline"),
    "magnification": ("count", "outline"),
    "pixel_size": ("outline",),
}
HOW_TO_ADD = (
    "To add a parameter, declare it in src/selftaught/core/params.py, give it a value in "
    f"{paths.PARAMS}, and list it in {paths.PIPELINE} in the `params` of each stage that uses it."
)


class ParamFields(BaseModel):
    """params.yaml says what each one means."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    seed: int = Field(default=0, ge=0, lt=2**31)

    source: str = Field(default=paths.MNIST, min_length=1)
    unlabeled_source: str = Field(default=paths.NO_SOURCE, min_length=1)
    image_size: int | None = Field(default=None, ge=2, le=512)
    detail: int | None = Field(default=None, ge=4, le=MAX_DETAIL)
    color: bool = False
    exclude: list[str] | str | None = []
    class_folders: Classes = None
    unlabeled_folders: Classes = []
    pages: Annotated[int, Field(ge=1)] | Literal["all"] | None = None
    fps: float | None = Field(default=None, gt=0)
    pixel_range: list[float] | None = Field(default=None, min_length=2, max_length=2)

    labeled_classes: Classes = [0, 1, 2, 3, 4]
    unlabeled_classes: Classes = [5, 6, 7, 8, 9]
    split_method: Literal["file_order", "stratified", "provided", "by_content"] = "file_order"
    test_fraction: float = Field(default=0.5, ge=0, lt=1)
    labels_per_class: int | None = Field(default=None, ge=1)
    several_labels: bool = False
    count: bool = False
    outline: bool = False
    group_by: str | None = Field(default=None, min_length=1)

    backbone: str | None = Field(default=None, min_length=1)
    max_tokens: int | None = Field(default=None, ge=16)
    patch_size: int | None = Field(default=None, ge=2, le=32)
    patch_count: int = Field(default=40_000, ge=1, le=1_000_000)
    preprocessing: Literal["none", "center", "pca", "pca_whiten", "zca"] = "none"
    retained_variance: float = Field(default=0.99, gt=0, le=1)
    whitening_epsilon: float = Field(default=0.1, gt=0)

    hidden_size: int = Field(default=200, ge=1, le=10_000)
    rho: float = Field(default=0.1, gt=0, lt=1)
    beta: float = Field(default=3, ge=0, le=1e6)
    weight_decay: float = Field(default=3e-3, ge=0, le=1e6)
    warmup_steps: int = Field(default=350, ge=0, le=1_000_000)
    max_iter: int = Field(default=400, ge=0)
    tolerance: float = Field(default=1e-3, ge=0)

    representation: Literal["replace", "concatenate"] = "replace"
    deskew: bool = False
    pool_grid: int = Field(default=5, ge=1)
    landmarks: int = Field(default=0, ge=0, le=4000)
    invariance: bool = False

    spread_labels: bool = False
    classifier: Literal["softmax", "svm", "ridge"] = "softmax"
    softmax_weight_decay: float = Field(default=1e-4, ge=0, le=1e6)
    softmax_max_iter: int = Field(default=100, ge=1)
    normal_class: str | int | None = None
    false_alarms: float = Field(default=0.05, gt=0, lt=1)
    ignore_regions: list[Region] | None = []
    dish: Region | None = None
    magnification: float | None = Field(default=None, ge=0.05, le=20)
    pixel_size: str | None = None
    prepare: Literal["digit", "none"] = "digit"


class Params(ParamFields):
    """The parameters, checked against each other."""

    @field_validator("source", "unlabeled_source")
    @classmethod
    def _in_this_clone(cls, place: str) -> str:
        return paths.located(place)

    @field_validator("backbone")
    @classmethod
    def _none_is_null(cls, name: str | None) -> str | None:
        return None if name and name.lower() == "none" else name  # as `init --backbone` spells it

    @model_validator(mode="before")
    @classmethod
    def _counts_any_classes(cls, values: dict[str, Any]) -> dict[str, Any]:
        """So a stage that lists several_labels lists count and outline too."""
        is_implied = values.get("count") is True or values.get("outline") is True
        return values | {"several_labels": True} if is_implied else values

    @field_validator("pixel_size")
    @classmethod
    def _length_and_unit(cls, text: str | None) -> str | None:
        if text is None:
            return None
        match = re.fullmatch(r"\s*(\d*\.?\d+(?:[eE][-+]?\d\d?)?)\s*([^\W\d_]{1,20})\s*", text)
        if not match or not float(match[1]):
            raise ValueError(text)
        return f"{match[1]} {match[2]}"

    @property
    def uses_marks_alone(self) -> bool:
        """True for counting and outlining, which learn nothing from a picture without marks."""
        return self.count or self.outline

    @property
    def patterns(self) -> list[str]:
        """Of `exclude`, which may be one on its own."""
        return [self.exclude] if isinstance(self.exclude, str) else self.exclude or []

    @property
    def normal(self) -> str | None:
        """`normal_class` as text."""
        return None if self.normal_class is None else normalize("NFC", str(self.normal_class))

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.pixel_range and self.pixel_range[0] >= self.pixel_range[1]:
            raise UserError(f"pixel_range is {self.pixel_range}. Give black, then a higher white.")
        try:
            if self.group_by and not re.compile(self.group_by).groups:
                raise re.error("no bracket names the group")
        except re.error as error:
            raise UserError(
                f"group_by is {self.group_by}: {error}. Give a regular expression such as '(.*)_'."
            ) from None
        pooled = self.hidden_size * self.pool_grid**2
        if (self.patch_size or self.backbone) and pooled > MAX_POOLED_FEATURES:
            raise UserError(
                f"hidden_size × pool_grid² is {pooled:,}, past the limit of "
                f"{MAX_POOLED_FEATURES:,} for patch features. Lower one of them."
            )
        if self.detail and not self.backbone:
            raise UserError("detail is for a backbone. Set it to null, and image_size instead.")
        if self.detail and (self.deskew or self.representation != "replace"):
            raise UserError("deskew and concatenate need images of one shape. Set detail to null.")
        key = "outline" if self.outline else "count" if self.count else "several_labels"
        if self.several_labels and (self.normal is not None or self.labeled_classes is not None):
            raise UserError(f"{key} needs normal_class and labeled_classes to be null.")
        if self.uses_marks_alone and not self.backbone:
            raise UserError(f"{key} needs a backbone, such as facebook/dinov2-small. Name one.")
        if self.outline and not self.detail:
            raise UserError("outline needs detail, such as 1024, and image_size to be null.")
        if self.max_tokens and self.uses_marks_alone:
            raise UserError(f"{key} needs every patch. Set max_tokens to null.")
        if self.dish and not min(self.dish[2:]):
            raise UserError(f"dish is {self.dish}. Give it a width and a height.")
        if self.spread_labels and (reason := self._why_unlabeled_images_are_foreign()):
            raise UserError(
                f"spread_labels needs unlabeled images of the labeled classes, but {reason}, "
                "or turn spread_labels off."
            )
        return self

    @model_validator(mode="after")
    def _check_used(self) -> Self:
        for key in unused_keys(dict(self)):
            default = ParamFields.model_fields[key].default
            if key in TASK_KEYS:
                cause = f"without {' or '.join(TASK_KEYS[key])}"
            else:
                cause = "with count or outline, which have their own method"
            written = default if isinstance(default, str) else json.dumps(default)
            raise UserError(f"{key} does nothing {cause}. Set it to {written}.")
        return self

    def _why_unlabeled_images_are_foreign(self) -> str | None:
        if paths.is_same(self.unlabeled_source, paths.PHOTOS):
            return "unlabeled_source is the ten photographs. Give images like the labeled ones"
        labeled, unlabeled = self.labeled_classes, self.unlabeled_classes
        disjoint = labeled and unlabeled and set(map(str, labeled)).isdisjoint(map(str, unlabeled))
        if disjoint and paths.is_same(self.unlabeled_source, paths.NO_SOURCE):
            return "labeled_classes and unlabeled_classes share none. Set the latter to null"
        return None


def unused_keys(values: dict[str, Any]) -> list[str]:
    """Return the keys that are set, although they are for a task that is not chosen."""
    is_chosen = {
        "count": values.get("count"),
        "outline": values.get("outline"),
        "normal_class": values.get("normal_class") is not None,
    }
    unused = [key for key, tasks in TASK_KEYS.items() if not any(map(is_chosen.get, tasks))]
    if is_chosen["count"] or is_chosen["outline"]:
        unused += CLASSIFIER_KEYS
    fields = ParamFields.model_fields
    return [key for key in unused if values.get(key) not in (None, fields[key].default)]


_KEYS = tuple(Params.model_fields)
_FEATURES, _CLASSIFIER = _KEYS.index("backbone"), _KEYS.index("spread_labels")
DATA_KEYS = (
    *_KEYS[1:_FEATURES],
    *_KEYS[_KEYS.index("normal_class") :],
)  # which images there are, and how they are divided
FEATURE_KEYS = _KEYS[_FEATURES:_CLASSIFIER]
CLASSIFIER_KEYS = _KEYS[_CLASSIFIER : _KEYS.index("normal_class")]


def read_yaml(path: Path) -> dict[Any, Any]:
    """YAML 1.2, like DVC: 1e-05 is a number, and `no` is text."""
    try:
        content = YAML(typ="safe", pure=True).load(path)
    except YAMLError as error:
        if CONFLICT.search(path.read_text("utf-8", "replace")):
            raise UserError(
                f"{path}: has a merge conflict. Between <<<<<<< and >>>>>>>, keep the lines that "
                "are right, delete those marks and =======, and commit."
            ) from None
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        where = f" at line {mark.line + 1}" if mark else ""
        remedy = (
            "Put quotes around text that starts with *" if "alias" in str(error) else "Correct it"
        )
        raise UserError(
            f"{path}: is not valid YAML{where}: {problem or 'it is not UTF-8 text'}. {remedy}."
        ) from None
    if not isinstance(content, dict):
        raise UserError(f"{path}: must hold lines of the form `key: value`. Restore it from Git.")
    return content


def load_params(path: Path = paths.PARAMS) -> Params:
    return checked_params(read_yaml(path), str(path))


def set_param(key: str, value: float | str) -> None:
    """Give a parameter a new value in params.yaml. Every other byte of the file stays."""
    checked_params(read_yaml(paths.PARAMS) | {key: value}, str(paths.PARAMS))
    old_value = r""""(\\.|[^"\\])*"|'(''|[^'])*'|[^\s#]\S*( +[^\s#]\S*)*"""  # quoted or plain
    line = re.compile(rf"^({key} *: *)({old_value})", re.MULTILINE)
    written = json.dumps(value, ensure_ascii=False)  # JSON is YAML too
    text, count = line.subn(lambda old: old[1] + written, paths.PARAMS.read_bytes().decode())
    if count != 1:
        raise UserError(f"{paths.PARAMS}: {key} has no line of its own. Set it to {value} there.")
    save_text(paths.PARAMS, text)


def checked_params(values: dict[Any, Any], origin: str) -> Params:
    """Return the parameters, or stop with a message that starts with their `origin`."""
    return _validated(Params, values, origin)


def check_each(values: dict[Any, Any], origin: str) -> None:
    """Check the name, type and range of some parameters, but not the rules between them."""
    _validated(ParamFields, values, origin)


def _validated(kind: type[Checked], values: dict[Any, Any], origin: str) -> Checked:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = {problem["loc"][:1]: _explain(problem, values) for problem in error.errors()}
        raise UserError("\n".join(f"{origin}: {text}" for text in problems.values())) from None


def _explain(problem: Any, values: dict[Any, Any]) -> str:
    if not problem["loc"]:
        return str(problem["ctx"]["error"])
    key = problem["loc"][0]
    if key not in Params.model_fields:
        close = get_close_matches(str(key).lower(), Params.model_fields, n=1)
        return f"{key} is not a parameter. " + (
            f"Did you mean {close[0]}?" if close else f"Remove it. {HOW_TO_ADD}"
        )
    rule = problem["msg"].replace("Input should", "It must")
    if key.endswith(("_classes", "_folders")):
        rule = "It must be a list such as [0, 1] or [cat, dog], or null. Quote names such as '1.5'"
    elif key == "ignore_regions":
        rule = (
            "It must list [x, y, width, height] as shares from 0 to 1, such as [[0, 0.9, 1, 0.1]]"
        )
    elif key == "dish":
        rule = "It must be [x, y, width, height] as shares from 0 to 1, such as [0, 0, 1, 1]"
    elif key == "pixel_size":
        rule = "It must be a length above 0 with its unit, such as 0.65 um, or null"
    elif key == "pages":
        rule = "It must be a page's number from 1, or all, or null"
    elif key in ("exclude", "pixel_range"):
        example = "['*_mask.png', drafts/]" if key == "exclude" else "[0, 4095], or null"
        rule = f"It must be a list such as {example}"
    elif problem["type"] == "bool_type":
        rule = "It must be true or false"
    value = values[key]
    return f"{key} is {'empty' if value is None else repr(value)[:60]}. {rule}."
