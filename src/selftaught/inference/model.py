"""A trained model, and its file. docs/architecture.md describes the format."""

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
from selftaught.heads.familiarity import Familiarity
from selftaught.inference.given import Images, viewed_blocks
from selftaught.inference.old_formats import migrated
from selftaught.pixels.view import View
from selftaught.tasks import saved_predictor
from selftaught.tasks.answer import Answer, Size
from selftaught.tasks.predictor import Predictor, Seen

FORMAT_VERSION = 4
ROLES = {"source", "embedding", "brightness", "spotter", "head", "mapper", "familiarity"}
MAX_FILE_BYTES = 2**31


@dataclass(frozen=True)
class Model:
    """Public: `classes`, `predict`, `predict_proba` and `details`."""

    view: View
    encoder: Encoder
    predictor: Predictor
    familiarity: Familiarity | None = None  # format 1 has none
    labels_digest: str = ""  # of the labels that it learned, to tell when they have changed

    @property
    def classes(self) -> Array:
        """Their names, as text."""
        return self.predictor.classes

    def predict(self, images: Images) -> Array:
        """The class name of each image, as text. With several labels, a list of names for each.

        `images` is an array of shape (n, height, width), (n, height, width, channels) or
        (n, pixels), from 0 to 255 or from 0 to 1; or a list of arrays, paths, Pillow images, open
        files or their bytes.
        """
        return self.predictor.predictions(list(self._plain_answers(images)))

    def predict_proba(self, images: Images) -> Floats:
        """Probabilities of shape (n, classes), in the order of `classes`."""
        rows = (answer.probabilities for answer in self._plain_answers(images))
        return np.fromiter(rows, np.dtype((np.float32, len(self.classes))))

    def details(self, images: Images) -> list[Answer]:
        """All that `predict --details` tells of each image, with its probabilities and maps."""
        return list(chain.from_iterable(LOCAL.map(self.answers, self._blocks(images))))

    def answers(self, block: tuple[Rows, Sequence[Size]]) -> list[Answer]:
        """For images that are already as the model sees them, with the sizes of their pictures."""
        viewed, sizes = block
        features = self.encoder(viewed.read())
        answers = self.predictor.answers(Seen(self.encoder, features, viewed, sizes))
        if not self.familiarity:
            return answers
        flags = self.familiarity.is_unfamiliar(features).tolist()
        return [a._replace(unfamiliar=flag) for a, flag in zip(answers, flags, strict=True)]

    def _plain_answers(self, images: Images) -> Iterator[Answer]:
        blocks = LOCAL.map(replace(self, familiarity=None).answers, self._blocks(images))
        return (answer._replace(maps=None) for block in blocks for answer in block)

    def _blocks(self, images: Images) -> Iterator[tuple[Rows, list[Size]]]:
        for block, size in viewed_blocks(images, self.view):
            yield from ((part, [size] * len(part)) for part in self.encoder.cut(Rows(block)))


def save_model(path: Path, model: Model) -> None:
    about = {"format_version": FORMAT_VERSION, "classes": model.classes} | model.view.arrays()
    about["labels_digest"] = model.labels_digest
    about |= model.familiarity.arrays() if model.familiarity else {}
    encoder = model.encoder.source.arrays() | model.encoder.arrays()
    save_arrays(path, about | encoder | model.predictor.arrays())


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
            return _checked(migrated(arrays, version), cache)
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
    view = View.from_arrays(arrays)
    encoder = Encoder.from_arrays(arrays, saved_source(arrays, cache, adds_to_cache=False))
    parts = saved_predictor(arrays), Familiarity.saved(arrays)
    model = Model(view, encoder, *parts, str(arrays.get("labels_digest", "")))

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
