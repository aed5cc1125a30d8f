"""Messages for a Python caller, who has arguments where a project has options and files."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from typing import TextIO, cast

from selftaught.core.errors import UserError
from selftaught.core.params import HOW_TO_ADD

PHRASES = {
    "--no-several-labels": "several_labels=False",
    "--several-labels": "several_labels=True",
    "--skip-unmatched": "skip_unmatched=True",
    "--na class": 'na="class"',
    "--na missing": 'na="missing"',
    "--backbone none": "backbone=None",
    "--file-column": "file_column",
    "--label-column": "label_column",
    "after `selftaught init --class-folders`, or in class_folders": "in class_folders",
    "--class-folders": "class_folders",
    ", or give --pages,": "",
    "name their folder with --labels": "give their folder as the labels",
    "start again with --count": "give count=True",
    "edit class_folders": "give class_folders",
    " in params.yaml": "",
    "In params.yaml, add": "Add",
    f" {HOW_TO_ADD}": "",
    "in data/groups.csv or": "in a column group or",
    "data/groups.csv says": "a column group says",
    ", in data/labels.csv": "",
    "Label more in the spot check of `selftaught label`": "Label more images, drawn at random,",
    " with `selftaught label`": "",
    "plots/look_alikes.png shows such pairs.\n": "",
    " The table of classes, in plots/recall.csv, shows which.": "",
}
# A message may have been wrapped at any space.
PATTERNS = {re.compile(re.escape(old).replace(r"\ ", r"\s")): new for old, new in PHRASES.items()}
NORMAL_OPTION = re.compile(r"start again with --normal '?(.*?)'?\.$")


def reworded(message: str) -> str:
    """Return a message that names `fit`'s arguments in place of a project's options and files."""
    for pattern, phrase in PATTERNS.items():
        message = pattern.sub(phrase, message)
    return NORMAL_OPTION.sub(r'give normal_class="\1".', message)


class _RewordingStream:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        # On Windows a pipe or a file takes only the local code page, and it is not ours to change.
        encoding = getattr(self.stream, "encoding", None) or "utf-8"
        text = reworded(text).encode(encoding, "backslashreplace").decode(encoding)
        return self.stream.write(text)

    def __getattr__(self, name: str) -> object:
        return getattr(self.stream, name)


@contextmanager
def python_wording() -> Iterator[None]:
    """Reword what the block prints, and any `UserError` that it raises."""
    stream = sys.stdout or StringIO()  # a program with a window and no console has none
    try:
        with redirect_stdout(cast(TextIO, _RewordingStream(stream))):
            yield
    except UserError as error:
        raise UserError(reworded(str(error))) from None
