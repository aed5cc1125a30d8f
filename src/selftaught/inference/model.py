"""A trained model, and its file. docs/architecture.md describes the format."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from selftaught.core.arrays import Array, Floats
from selftaught.core.blocks import LOCAL, Rows, Workers
from selftaught.core.errors import UserError, short_list
from selftaught.core.hashing import file_sha256
from selftaught.core.limits import MAX_DETAIL, MAX_MODEL_SIDE
from selftaught.core.model_parts import UnknownPart, part_roles
from selftaught.core.progress import with_progress
from selftaught.core.storage import Damaged, load_arrays, save_arrays
from selftaught.features.encoder import Encoder
from selftaught.features.sources import saved_source
from selftaught.features.tiling import map_pictures
from selftaught.features.token_source import TokenSource
from selftaught.inference.answers import Answers, Viewed
from selftaught.inference.drift import DriftDetector, drift_statistics, luminance, signs_from_flags
from selftaught.inference.old_formats import migrated
from selftaught.inference.out_of_distribution import OodDetector
from selftaught.inference.overlays import LARGEST_SIDE, draw_answer
from selftaught.inference.python_inputs import (
    Images,
    OneImage,
    is_path,
    listed,
    picture_bytes,
    viewed_blocks,
)
from selftaught.io.images.source import open_source
from selftaught.io.images.view import EVERY_PAGE, View
from selftaught.tasks import saved_encoder, saved_predictor
from selftaught.tasks.answer import Answer, Decision
from selftaught.tasks.predictor import NO_FEATURES, EncodedImages, Predictor

FORMAT_VERSION = 5
# The parts that a file may name. These stored names are older than the classes' own.
ROLES = {
    "source",
    "embedding",
    "brightness",
    "spotter",  # a task's own features
    "head",
    "mapper",  # the localiser, or the memory banks
    "familiarity",  # the out-of-distribution detector
    "ordinary",  # the drift reference
}
MAX_FILE_BYTES = 2**31
ID_DIGITS = 12


class AnswerBatch(NamedTuple):
    """The answers for some images, and their signs of drift."""

    answers: list[Answer]
    signs: Floats  # (images, 4), for `DriftDetector.see`. Zeros if the model cannot tell


@dataclass(frozen=True, repr=False)
class Model:
    """A trained model: how it views an image, its encoder, and its predictor.

    Public are `table`, `draw`, `predict`, `predict_proba`, `details`, `save`, `classes`, `id` and
    `figures`.
    """

    view: View
    encoder: Encoder
    predictor: Predictor
    ood_detector: OodDetector | None = None  # format 1 has none
    labels_digest: str = ""  # of the labels that it learned, to tell when they have changed
    learned: Array | None = None  # hashes of the images that it learned from, and their groups
    promised: float = 1.0  # the share of good parts that it rejects, at most
    group_by: str = ""  # the pattern that finds a picture's group in its path
    usual_light: Floats | None = None  # the least and most luminance, if there is no `ood_detector`
    id: str = ""  # the start of its file's SHA-256
    format_version: int = FORMAT_VERSION  # of that file
    # `fit` fills in these two, which no file holds.
    figures: dict[str, Any] = field(default_factory=dict)  # by their names in figures.json
    description: str = ""  # what it does, and how well

    def __repr__(self) -> str:
        return self.description or f"<Model {self.id} of {short_list(self.classes.tolist())}>"

    @property
    def detects_drift(self) -> bool:
        """True if the model has a drift reference."""
        has_reference = bool(self.ood_detector and self.ood_detector.drift_reference)
        return has_reference or self.usual_light is not None

    @property
    def classes(self) -> Array:
        """The names of the classes, as text."""
        return self.predictor.classes

    def table(self, images: Images, details: bool = False) -> list[dict[str, Any]]:
        """Return the rows of `selftaught predict`, as dicts from which `pandas.DataFrame` is made.

        `images` are a folder, or what `predict` takes. `file` is an image's path or, unless all are
        paths, its index. `details` adds what `--details` does: in counting, a row for each object.

        An unreadable file gets a warning and no row. If no file can be read, that is a ValueError.
        """
        columns = self.predictor.columns(details)
        return [
            {"file": file} | {column: _plain(row[column]) for column in columns}
            for file, answer in self._named_answers(images)
            for row in answer.rows(details)
        ]

    def draw(self, image: OneImage) -> Image.Image:
        """Return one image with its answer drawn over it, as `selftaught predict --maps` does.

        Raises ValueError if the model has no maps: it needs a backbone, `normal_class`, or marks.
        """
        if not self.predictor.has_maps(self.encoder):
            raise UserError("draw: this model has no maps. It needs a backbone, or normal_class.")
        if hasattr(image, "read"):  # it is read twice
            image = image.read()
        blocks = [] if isinstance(image, list | tuple) else list(islice(self._blocks(image), 2))
        if sum(len(block.images) for block in blocks) != 1:
            raise UserError("draw: takes one image. Call it for each.")
        (answer,) = self.answer_batch(blocks[0], maps=True).answers
        (size,) = blocks[0].sizes
        return draw_answer(answer, picture_bytes(image, self.view, LARGEST_SIDE), size)

    def predict(self, images: Images) -> Array:
        """Return each image's class (n,), as text. With several labels, each has a list of classes.
        In counting, return the counts (n, classes), and in outlining the areas.

        `images` is an array of shape (n, height, width), (n, height, width, channels) or
        (n, pixels), from 0 to 255 or from 0 to 1; or a list of arrays, paths, Pillow images, open
        files or their bytes.
        """
        return self.predictor.predictions(list(self._plain_answers(images)))

    def predict_proba(self, images: Images) -> Floats:
        """Return the probabilities (n, classes) for what `predict` takes, in `classes`' order."""
        rows = (answer.probabilities for answer in self._plain_answers(images))
        return np.fromiter(rows, np.dtype((np.float32, len(self.classes))))

    def details(self, images: Images) -> list[Answer]:
        """Return for each image all that `predict --details` tells, its probabilities and maps."""
        return list(self._watched_answers(images))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, for `load_model` and for `predict`, `sort`, `serve` and `export`.

        It replaces any file at `path`. It holds neither `figures` nor their summary.
        """
        save_model(Path(path), self)

    def answers(self, block: Viewed) -> list[Answer]:
        """Return the answers of `answer_batch`."""
        return self.answer_batch(block).answers

    def answer_batches(
        self, blocks: Iterable[Viewed], workers: Workers = LOCAL, maps: bool = False
    ) -> Iterator[AnswerBatch]:
        """Yield the answers for blocks of any length, in order and a few at a time."""
        answer = partial(self.answer_batch, maps=maps)
        parts = (part for block in blocks for part in self._cut(block))
        if self.predictor.has_own_scale:
            return map_pictures(answer, parts, lambda part: part.sizes)
        return workers.map(answer, parts)

    def answer_batch(self, block: Viewed, maps: bool = False) -> AnswerBatch:
        """Answer a few images."""
        images = block.images.read()
        features = NO_FEATURES if self.predictor.has_own_scale else self.encoder(images)
        encoded = EncodedImages(self.encoder, features, *block)
        answers = self.predictor.answers(encoded)
        if maps:
            answers = self.predictor.mapped(answers, encoded)
        signs = np.zeros((len(images), 4))
        if self.usual_light is not None:
            flags = np.array([answer.unfamiliar for answer in answers], bool)
            signs[:, :3] = signs_from_flags(flags, luminance(images), self.usual_light)
        if not self.ood_detector:
            return AnswerBatch(answers, signs)

        distances, neighbours = self.ood_detector.neighbours(encoded.features)
        is_unfamiliar = distances > self.ood_detector.limit
        if drift_reference := self.ood_detector.drift_reference:
            light = luminance(images)
            is_unfamiliar |= drift_reference.is_beyond_light_range(light)
            signs[:, :3] = drift_reference.ranks(drift_statistics(distances, light), neighbours)
            if self.promised < 1:
                signs[:, 3] = [answer.decision(0) == Decision.REJECT for answer in answers]
        return AnswerBatch(self.predictor.flagged(answers, is_unfamiliar), signs)

    def drift_detector(self, tell: Callable[[str], None]) -> DriftDetector:
        """Return a drift detector for a new stream of pictures."""
        drift_reference = self.ood_detector.drift_reference if self.ood_detector else None
        n_groups = drift_reference.n_groups if drift_reference else 0.0
        if self.usual_light is not None:  # its signs are no ranks among a sample
            n_groups = inf
        return DriftDetector(n_groups, self.promised, tell)

    def _named_answers(self, images: Images) -> Iterator[tuple[str | int, Answer]]:
        items = listed(images)
        if not all(map(is_path, items)):
            yield from enumerate(self._plain_answers(images if items[0] is images else items))
            return
        every_page = self.view.page == EVERY_PAGE
        sources = [
            open_source(Path(item), with_labels=False, with_masks=True, every_page=every_page)
            for item in items
        ]
        total = sum(map(len, sources))
        answers = Answers(self, [entry for source in sources for entry in source.entries])
        for block in with_progress("answers", answers, total):
            yield from ((answer.name, answer) for answer in block)
        if answers.unreadable == total:
            answers.require_all("have no row")

    def _watched_answers(self, images: Images) -> Iterator[Answer]:
        drift_detector = self.drift_detector(warnings.warn)
        start = 0
        for answers, signs in self.answer_batches(self._blocks(images)):
            names = [f"image {start + n}" for n in range(len(answers))]
            drift_detector.see(signs, names)
            for name, answer in zip(names, answers, strict=True):
                if answer.remark:
                    warnings.warn(f"{name}: {answer.remark}", stacklevel=2)
            start += len(answers)
            yield from answers

    def _plain_answers(self, images: Images) -> Iterator[Answer]:
        return (replace(answer, maps=None) for answer in self._watched_answers(images))

    def _blocks(self, images: Images) -> Iterator[Viewed]:
        for block, size, originals in viewed_blocks(images, self.view):
            wanted = list(originals) if self.predictor.has_own_scale else []
            yield Viewed(Rows(block), [size] * len(block), wanted)

    def _cut(self, block: Viewed) -> Iterator[Viewed]:
        start = 0
        for part in self.encoder.cut(block.images):
            span = slice(start, start + len(part))
            yield Viewed(part, block.sizes[span], block.originals[span])
            start = span.stop


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


def save_model(path: Path, model: Model) -> None:
    """Write a model file, atomically."""
    about = {"format_version": FORMAT_VERSION, "classes": model.classes} | model.view.arrays()
    about["labels_digest"] = model.labels_digest
    about |= {"promised": model.promised, "group_by": model.group_by}
    if model.learned is not None:
        about["learned"] = model.learned
    if model.usual_light is not None:
        about["usual_light"] = model.usual_light
    if model.ood_detector:
        about |= model.ood_detector.arrays()
    encoder = model.encoder.source.arrays() | model.encoder.arrays()
    save_arrays(path, about | encoder | model.predictor.arrays())


def load_model(path: str | os.PathLike[str], provider: str | None = None) -> Model:
    """Read a `model.npz`. Raises ValueError if it is missing, damaged or of a newer format.

    `provider` is one of ONNX Runtime's, such as CUDA, to run the backbone on.
    """
    return open_model(Path(path), None, provider)


def open_model(path: Path, cache: Path | None, provider: str | None = None) -> Model:
    """Read a model file. Its backbone takes what `cache` already has, and adds nothing to it."""
    model = _opened(path, cache)
    if not provider:
        return model
    source = model.encoder.source
    if not isinstance(source, TokenSource):
        raise UserError(f"{path}: has no backbone to run on {provider}. Leave the provider out.")
    source = replace(source, backbone=source.backbone.on(provider))
    return replace(model, encoder=replace(model.encoder, source=source))


def _opened(path: Path, cache: Path | None) -> Model:
    if not path.is_file():
        raise UserError(
            f"{path}: no such model file. Run `dvc repro` or `dvc pull`, or check the path."
        )
    digest = file_sha256(path)
    arrays = load_arrays(path, MAX_FILE_BYTES)
    if file_sha256(path) != digest:
        raise UserError(f"{path}: was replaced while it was being read. Try again.")
    try:
        version = int(arrays["format_version"])
        if version <= FORMAT_VERSION:
            model = _checked(migrated(arrays, version), cache)
            return replace(model, id=digest[:ID_DIGITS], format_version=version)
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
    if unknown := part_roles(arrays) - ROLES:
        raise UnknownPart(f"a part called {min(unknown)[:40]!r}")
    view = View.from_arrays(arrays)
    encoder = saved_encoder(arrays, saved_source(arrays, cache, adds_to_cache=False))
    labels_digest = str(arrays.get("labels_digest", ""))  # an estimator's file has none
    model = Model(
        view,
        encoder,
        saved_predictor(arrays),
        OodDetector.saved(arrays),
        labels_digest,
        learned=arrays.get("learned") if labels_digest else None,
        promised=float(arrays.get("promised", 1)),
        group_by=str(arrays.get("group_by", "")),
        usual_light=arrays.get("usual_light"),
    )
    re.compile(model.group_by)

    in_range = (
        arrays["format_version"] >= 1
        and 0 < view.height * view.width <= MAX_MODEL_SIDE**2
        and 0 <= view.detail <= MAX_DETAIL
        and 0 <= model.promised <= 1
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
    (answer,) = model.answers(Viewed(Rows(small(np.zeros((1, 1, 1, 1), np.uint8))), [(1, 1)]))
    if answer.probabilities.shape != model.classes.shape:
        raise ValueError("its classes and weights do not match")
    return model
