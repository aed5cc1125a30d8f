"""A trained model, and its file. docs/predict.md describes the format."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from selftaught.classifier.familiarity import Familiarity
from selftaught.classifier.softmax import Softmax
from selftaught.core.arrays import Array, Floats
from selftaught.core.blocks import LOCAL, Rows
from selftaught.core.errors import UserError
from selftaught.core.storage import Damaged, load_arrays, save_arrays
from selftaught.features.encoder import Encoder
from selftaught.features.sources import saved_source
from selftaught.images.given import Images, viewed_blocks
from selftaught.images.limits import MAX_MODEL_SIDE
from selftaught.images.view import View

FORMAT_VERSION = 2
MAX_FILE_BYTES = 2**31


@dataclass(frozen=True)
class Model:
    """Public: `classes`, `predict` and `predict_proba`."""

    classes: Array  # their names, as text
    view: View
    encoder: Encoder
    softmax: Softmax
    familiarity: Familiarity | None = None  # format 1 has none

    def predict(self, images: Images) -> Array:
        """The class name of each image, as text.

        `images` is an array of shape (n, height, width), (n, height, width, channels) or
        (n, pixels), from 0 to 255 or from 0 to 1; or a list of arrays, paths or Pillow images.
        """
        return np.asarray(self.classes[self.predict_proba(images).argmax(axis=1)])

    def predict_proba(self, images: Images) -> Floats:
        """Probabilities of shape (n, classes), in the order of `classes`."""
        nothing = np.empty((0, len(self.classes)), np.float32)
        blocks = (
            part
            for block in viewed_blocks(images, self.view)
            for part in self.encoder.cut(Rows(block))
        )
        return np.concatenate([nothing, *LOCAL.map(self.probabilities, blocks)])

    def probabilities(self, viewed: Rows) -> Floats:
        """For images that are already as the model sees them."""
        return self.softmax.probabilities(self.encoder(viewed.read()))

    def details(self, viewed: Rows) -> tuple[Floats, Array | None]:
        """Their probabilities and, if the model can tell, whether each is unfamiliar."""
        features = self.encoder(viewed.read())
        unfamiliar = self.familiarity.is_unfamiliar(features) if self.familiarity else None
        return self.softmax.probabilities(features), unfamiliar


def save_model(path: Path, model: Model) -> None:
    about = {"format_version": FORMAT_VERSION, "classes": model.classes} | model.view.arrays()
    about |= model.familiarity.arrays() if model.familiarity else {}
    encoder = model.encoder.source.arrays() | model.encoder.arrays()
    save_arrays(
        path, about | encoder | {"softmax_W": model.softmax.W, "softmax_b": model.softmax.b}
    )


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a `model.npz`. Raises ValueError if it is missing, damaged or of a newer format."""
    return open_model(Path(path), cache=None)


def open_model(path: Path, cache: Path | None) -> Model:
    """Its backbone takes what `cache` already has, and adds nothing to it."""
    if not path.is_file():
        raise UserError(
            f"{path}: no such model file. Run `dvc repro` or `dvc pull`, or check the path."
        )
    arrays = load_arrays(path, MAX_FILE_BYTES)
    try:
        version = int(arrays["format_version"])
        if version <= FORMAT_VERSION:
            return _checked(arrays, cache)
    except KeyError as error:
        raise Damaged(path, f"it lacks {error}") from None
    except MemoryError:
        raise
    except Exception as error:  # NumPy and ONNX Runtime raise many types on parts that do not fit
        raise Damaged(path, str(error)) from None
    raise UserError(
        f"{path}: has format version {version}, newer than the {FORMAT_VERSION} that this "
        "selftaught reads. Upgrade selftaught."
    )


def load_softmax(arrays: dict[str, Array]) -> Softmax:
    return Softmax(arrays["softmax_W"], arrays["softmax_b"])


def _checked(arrays: dict[str, Array], cache: Path | None) -> Model:
    """Build the model, and try it once: parts that do not fit together fail here."""
    view, classes = View.from_arrays(arrays), arrays["classes"].astype(str)
    encoder = Encoder.from_arrays(arrays, saved_source(arrays, cache, adds_to_cache=False))
    model = Model(classes, view, encoder, load_softmax(arrays), Familiarity.from_arrays(arrays))

    in_range = (
        arrays["format_version"] >= 1
        and 0 < view.height * view.width <= MAX_MODEL_SIDE**2
        and view.channels in (1, 3)
        and view.prepare in ("digit", "none")
        and (not view.pixel_range or view.pixel_range[0] < view.pixel_range[1])
        and 0 <= arrays["patch_size"] <= min(view.height, view.width)
        and (encoder.source.is_whole or 0 < encoder.pool_grid < 100)
    )
    if not in_range:
        raise ValueError("its settings are out of range")
    if not all(np.isfinite(array).all() for array in arrays.values() if array.dtype.kind == "f"):
        raise ValueError("some weights are not finite")
    trial, _ = model.details(Rows(np.zeros((1, *view.shape), np.uint8)))
    if trial.shape != (1, *model.classes.shape):
        raise ValueError("its classes and weights do not match")
    return model
