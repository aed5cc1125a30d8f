"""The folder of `predict --masks`, in the form that `labels import` reads."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from selftaught.core.errors import UserError
from selftaught.core.storage import atomic_path, save_text
from selftaught.inference.model import Model
from selftaught.io.images.stack import Entry, Picture
from selftaught.tasks.answer import Answer


class MaskFolder:
    """A PNG for each picture, in the same folders, whose values are lines of a list of names."""

    def __init__(self, folder: Path, model: Model, entries: Sequence[Entry]) -> None:
        if not model.predictor.has_masks:
            raise UserError(
                "--masks: this model does not outline. Train one with `init --outline`."
            )
        files = [Path(os.path.abspath(e.path)) for e in entries if isinstance(e, Picture)]
        if not files or len(files) < len(entries):
            raise UserError("--masks: needs picture files. Save the arrays' images as PNG.")
        # A mask has its picture's name, so it could replace that, or a mask that a person drew.
        if folder.exists() and any(folder.iterdir()):
            raise UserError(f"--masks: {folder} is not empty. Name a new folder.")
        self.folder = folder
        self.above = os.path.commonpath([file.parent for file in files])
        self.stems = Counter(str(file.with_suffix("")).casefold() for file in set(files))
        self.kind = np.uint8 if len(model.classes) < 255 else np.uint16
        lines = ["background", *model.classes.tolist(), ""]
        save_text(folder / "class_names.txt", "\n".join(lines))

    def save(self, answers: Sequence[Answer]) -> None:
        """Write these answers' masks."""
        for answer in answers:
            file, mask = Path(os.path.abspath(answer.name)), answer.mask
            assert mask is not None
            # The pages of one file, and a.jpg beside a.tif, keep their whole names.
            is_alone = self.stems[str(file.with_suffix("")).casefold()] == 1
            name = f"{file.stem if is_alone else file.name}.png"
            with atomic_path(self.folder / file.parent.relative_to(self.above) / name) as partial:
                Image.fromarray(mask.astype(self.kind)).save(partial, "png")
