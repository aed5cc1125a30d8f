"""Checking that an exported ONNX file answers as its model does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from selftaught.core.arrays import Bytes
from selftaught.core.blocks import LOCAL
from selftaught.core.errors import UserError, warn
from selftaught.core.onnx_graph import session_for
from selftaught.core.progress import with_progress
from selftaught.inference.model import Model
from selftaught.io.images.decoding import decode
from selftaught.io.images.picture_files import read_picture
from selftaught.io.images.stack import Entry, Picture, Stack
from selftaught.io.images.view import with_channels
from selftaught.tasks.answer import Answer

MOST_IMAGES = 200
AGREEMENT, AUROC_LOSS = 0.99, 0.005
TOSS_UP = 0.1  # no probability moved by more: the model's own rounding can decide such a label

Sample = str | Bytes  # a picture's path, or an array's image


class Agreement(NamedTuple):
    """How closely an exported file's answers match the model's, on some images."""

    images: int
    same: int
    tossed: int  # of the others, those that were too close to call
    largest_change: float
    auroc: float | None  # of the file's anomaly scores, for the images that the model rejects

    @property
    def is_enough(self) -> bool:
        """True if the file may stand in for the model."""
        has_labels = self.same + self.tossed >= AGREEMENT * self.images
        return has_labels and (self.auroc is None or self.auroc >= 1 - AUROC_LOSS)

    def __str__(self) -> str:
        lines = [
            f"The same answer as `predict` on {self.same:,} of {self.images:,} images "
            f"({self.same / self.images:.1%})."
        ]
        if self.tossed:
            lines.append(f"{self.tossed:,} of the others were too close to call.")
        lines.append(
            f"No probability or share of an amount differs by more than {self.largest_change:.3f}."
        )
        if self.auroc is not None:
            lines.append(
                "Its oddness finds the images past the model's limit with an AUROC of "
                f"{self.auroc:.1%}."
            )
        return "\n".join(lines)


def samples(entries: Sequence[Entry], model: Model) -> list[Sample]:
    """Return the images to check on, evenly spread over the files."""
    chosen = entries[:: 1 + (len(entries) - 1) // MOST_IMAGES]
    found: list[Sample] = []
    for batch in decode([entry for entry in chosen if isinstance(entry, Picture)], model.view):
        found += batch.names
        for message in batch.unreadable:
            warn(message)
    for stack in (entry for entry in chosen if isinstance(entry, Stack)):
        images, _ = next(iter(stack.blocks(model.view.pixel_range)))
        found.extend(images[: -(-MOST_IMAGES // len(entries))])
    if not found:
        raise UserError("No image to check on can be read. Give others with --check-on DIR.")
    return found


def as_given(sample: Sample, model: Model) -> Bytes:
    """Return what a program would hand the file: the whole picture, upright, as (1, height, width,
    3)."""
    view = model.view
    if isinstance(sample, str):
        pixels = read_picture(sample, None, view.page).bytes(view.pixel_range)
    else:
        pixels = sample
    if view.prepare == "digit" and pixels.shape[:2] != view.shape[:2]:
        raise UserError(
            "prepare: digit cannot be exported, and "
            f"{sample if isinstance(sample, str) else 'an array'} "
            "needs it. Set prepare to none and train on such pictures, or use `selftaught predict`."
        )
    return with_channels(pixels, 3)[None]


def compared(content: bytes, model: Model, given: Sequence[Sample]) -> Agreement:
    """Run the ONNX file `content` and the model on the same images, and compare their answers."""
    session = session_for(content)
    names = [output.name for output in session.get_outputs()]
    model = as_to_new_images(model)
    predictor = model.predictor

    def both(sample: Sample) -> tuple[Answer, Answer]:
        outputs = session.run(None, {"image": as_given(sample, model)})
        (ours,) = model.details([sample])
        theirs = predictor.from_onnx(dict(zip(names, outputs, strict=True)), ours.size)
        return replace(ours, maps=None), replace(theirs, maps=None)

    pairs = list(with_progress("checking", LOCAL.map(both, given), len(given), each=1))
    is_same = np.array([ours.is_like(theirs) for ours, theirs in pairs])
    changes = np.array([ours.difference(theirs) for ours, theirs in pairs])
    ranking = predictor.ranking_agreement(*zip(*pairs, strict=True))
    tossed = int(np.sum(~is_same & (changes <= TOSS_UP)))
    return Agreement(len(given), int(is_same.sum()), tossed, float(changes.max()), ranking)


def as_to_new_images(model: Model) -> Model:
    """Return the model as it answers new images. A memory bank knows its training images by a hash,
    and leaves their own patches out. An ONNX file cannot."""
    encoder = model.encoder
    if patch_scorer := encoder.patch_scorer:
        encoder = replace(encoder, patch_scorer=patch_scorer.forgetting())
    return replace(model, encoder=encoder, predictor=model.predictor.forgetting())
