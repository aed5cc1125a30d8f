"""A trained model, and its file. docs/model-file.md describes the format."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from selftaught.compute.blocks import LOCAL, Rows
from selftaught.core.arrays import Array, Floats
from selftaught.core.errors import UserError
from selftaught.core.limits import MAX_DETAIL, MAX_MODEL_SIDE
from selftaught.core.parts import UnknownPart, roles
from selftaught.core.storage import Damaged, load_arrays, save_arrays
from selftaught.features.encoder import Encoder
from selftaught.features.kinds import saved_source
from selftaught.features.tokens import Tokens
from selftaught.heads.each_class import EachClass
from selftaught.heads.familiarity import Familiarity
from selftaught.heads.finder import Finder
from selftaught.heads.head import Head, Mapper
from selftaught.heads.inspection import Inspection
from selftaught.heads.kinds import saved_familiarity, saved_head, saved_mapper
from selftaught.inference.answer import Answer, Found, Size, best_two, past_thresholds, peak
from selftaught.inference.given import Images, viewed_blocks
from selftaught.inference.old_formats import with_named_parts
from selftaught.labels.rows import NONE
from selftaught.pixels.view import View

FORMAT_VERSION = 3
ROLES = {"source", "embedding", "brightness", "spotter", "head", "mapper", "familiarity"}
MAX_FILE_BYTES = 2**31


@dataclass(frozen=True)
class Model:
    """Public: `classes`, `predict`, `predict_proba` and `details`."""

    classes: Array  # their names, as text
    view: View
    encoder: Encoder
    head: Head
    mapper: Mapper | None = None
    familiarity: Familiarity | None = None  # format 1 has none
    labels_digest: str = ""  # of the labels that it learned, to tell when they have changed

    @property
    def normal(self) -> str | None:
        """In inspection, the class of good parts."""
        return str(self.classes[self.head.normal]) if isinstance(self.head, Inspection) else None

    @property
    def says_where(self) -> bool:
        mapper = self.mapper
        return bool(mapper.is_marked.any() if isinstance(mapper, Finder) else mapper)

    def predict(self, images: Images) -> Array:
        """The class name of each image, as text. With several labels, a list of names for each.

        `images` is an array of shape (n, height, width), (n, height, width, channels) or
        (n, pixels), from 0 to 255 or from 0 to 1; or a list of arrays, paths, Pillow images, open
        files or their bytes.
        """
        probabilities = self.predict_proba(images)
        if not isinstance(self.head, EachClass):
            return np.asarray(self.classes[probabilities.argmax(axis=1)])
        lists = (self.classes[row].tolist() for row in probabilities >= self.head.thresholds)
        return np.fromiter(lists, object)

    def predict_proba(self, images: Images) -> Floats:
        """Probabilities of shape (n, classes), in the order of `classes`."""
        nothing = np.empty((0, len(self.classes)), np.float32)
        blocks = (block for block, _ in self._blocks(images))
        return np.concatenate([nothing, *LOCAL.map(self.probabilities, blocks)])

    def details(self, images: Images) -> list[Answer]:
        """All that `predict --details` tells of each image, with its probabilities and maps."""
        return list(chain.from_iterable(LOCAL.map(self.answers, self._blocks(images))))

    def probabilities(self, viewed: Rows) -> Floats:
        """For images that are already as the model sees them."""
        return self.head.probabilities(self._read(viewed.read())[0])

    def answers(self, block: tuple[Rows, Sequence[Size]]) -> list[Answer]:
        """For such images, with the sizes of their pictures."""
        viewed, sizes = block
        return self.answers_from(*self._read(viewed.read()), sizes)

    def answers_from(self, X: Floats, maps: list[Floats], sizes: Sequence[Size]) -> list[Answer]:
        probabilities, head, nothing = self.head.probabilities(X), self.head, [None] * len(X)
        if isinstance(head, EachClass):
            names = self.classes.tolist()
            said = [past_thresholds(row, names, head.thresholds, NONE) for row in probabilities]
        else:
            said = best_two(probabilities, self.classes)
        for (found, *_), own, size in zip(said, maps, sizes, strict=False):
            found[:] = (self._placed(each, own, size) for each in found)
        unfamiliar = self.familiarity.is_unfamiliar(X).tolist() if self.familiarity else nothing
        oddness = nothing
        if isinstance(head, Inspection):  # its other maps mean something only at odd places
            oddness, maps = X[:, -1].tolist(), [own[:1] for own in maps]
        columns = unfamiliar, oddness, probabilities, maps or nothing
        rests = zip(*columns, strict=True)
        return [Answer._make((*a, *b, "", None)) for a, b in zip(said, rests, strict=True)]

    def map_of(self, label: str, maps: Floats) -> Floats | None:
        """The one that shows where a class was found, if there is one."""
        if not isinstance(self.mapper, Finder):
            return np.asarray(maps[0])
        return next(iter(maps[(self.classes == label) & self.mapper.is_marked]), None)

    def _placed(self, found: Found, maps: Floats, size: Size) -> Found:
        heights = self.map_of(found.label, maps)
        return found if heights is None else Found(*found[:2], *peak(heights, size))

    def _read(self, images: Array) -> tuple[Floats, list[Floats]]:
        return self.with_levels(self.encoder(images), images)

    def with_levels(self, features: Floats, images: Array | None) -> tuple[Floats, list[Floats]]:
        """What the head is given, and each image's maps."""
        if not (mapper := self.mapper) or images is None:
            return features, []
        maps = [mapper.maps(self.encoder.local(image), image) for image in images]
        return np.hstack([features, list(map(mapper.levels, maps))], dtype=np.float32), maps

    def _blocks(self, images: Images) -> Iterator[tuple[Rows, list[Size]]]:
        for block, size in viewed_blocks(images, self.view):
            yield from ((part, [size] * len(part)) for part in self.encoder.cut(Rows(block)))


def save_model(path: Path, model: Model) -> None:
    about = {"format_version": FORMAT_VERSION, "classes": model.classes} | model.view.arrays()
    about["labels_digest"] = model.labels_digest
    for part in (model.mapper, model.familiarity):
        about |= part.arrays() if part else {}
    encoder = model.encoder.source.arrays() | model.encoder.arrays()
    save_arrays(path, about | encoder | model.head.arrays())


def load_model(path: str | os.PathLike[str], provider: str | None = None) -> Model:
    """Read a `model.npz`. Raises ValueError if it is missing, damaged or of a newer format.

    `provider` is one of ONNX Runtime's, such as CUDA, to run the backbone on.
    """
    return open_model(Path(path), None, provider)


def open_model(path: Path, cache: Path | None, provider: str | None = None) -> Model:
    """Its backbone takes what `cache` already has, and adds nothing to it."""
    model = _opened(path, cache)
    if not provider:
        return model
    if not isinstance(source := model.encoder.source, Tokens):
        raise UserError(f"{path}: has no backbone to run on {provider}. Leave the provider out.")
    source = replace(source, backbone=source.backbone.on(provider))
    return replace(model, encoder=replace(model.encoder, source=source))


def _opened(path: Path, cache: Path | None) -> Model:
    if not path.is_file():
        raise UserError(
            f"{path}: no such model file. Run `dvc repro` or `dvc pull`, or check the path."
        )
    arrays = load_arrays(path, MAX_FILE_BYTES)
    try:
        version = int(arrays["format_version"])
        if version <= FORMAT_VERSION:
            return _checked(with_named_parts(arrays) if version < 3 else arrays, cache)
        novelty = f"format version {version}"
    except UnknownPart as error:
        novelty = str(error)
    except KeyError as error:
        raise Damaged(path, f"it lacks {error}") from None
    except MemoryError:
        raise
    except Exception as error:  # NumPy and ONNX Runtime raise many types on parts that do not fit
        raise Damaged(path, str(error)) from None
    raise UserError(f"{path}: has {novelty}, which needs a newer selftaught. Install that.")


def _checked(arrays: dict[str, Array], cache: Path | None) -> Model:
    """Build the model, and try it once: parts that do not fit together fail here."""
    if unknown := roles(arrays) - ROLES:
        raise UnknownPart(f"a part called {min(unknown)[:40]!r}")
    view, classes = View.from_arrays(arrays), arrays["classes"].astype(str)
    encoder = Encoder.from_arrays(arrays, saved_source(arrays, cache, adds_to_cache=False))
    model = Model(
        classes,
        view,
        encoder,
        saved_head(arrays),
        saved_mapper(arrays),
        saved_familiarity(arrays),
        str(arrays.get("labels_digest", "")),
    )

    in_range = (
        arrays["format_version"] >= 1
        and 0 < view.height * view.width <= MAX_MODEL_SIDE**2
        and 0 <= view.detail <= MAX_DETAIL
        and view.channels in (1, 3)
        and view.prepare in ("digit", "none")
        and (not view.pixel_range or view.pixel_range[0] < view.pixel_range[1])
        and 0 <= arrays.get("patch_size", 0) <= min(view.height, view.width)
        and (encoder.source.is_whole or 0 < encoder.pool_grid < 100)
    )
    if not in_range:
        raise ValueError("its settings are out of range")
    if not all(np.isfinite(array).all() for array in arrays.values() if array.dtype.kind == "f"):
        raise ValueError("some weights are not finite")
    small = replace(view, detail=min(view.detail, 16))
    (trial,) = model.answers((Rows(small(np.zeros((1, 1, 1, 1), np.uint8))), [(1, 1)]))
    if trial.probabilities.shape != model.classes.shape:
        raise ValueError("its classes and weights do not match")
    return model
