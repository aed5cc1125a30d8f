"""Atomic writes of arrays, text, JSON and CSV: whole or not at all, and byte-reproducible."""

import csv
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, TypeVar
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy_format

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError, is_in_use

# What a spreadsheet would run as a formula. A signed number is harmless, and so are bare signs.
FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z|[+-][+\-/]*\Z)'*(\s*[=+\-@]|[\t\r])")
PATIENCE_SECONDS = 2
Result = TypeVar("Result")


class Damaged(UserError):
    """A file that the pipeline made cannot be read."""

    def __init__(self, path: object, cause: str) -> None:
        super().__init__(
            f"{path}: is damaged or of another kind ({cause[:80]}). "
            "Restore it with `dvc checkout` or `dvc pull`, or make it again with `dvc repro`."
        )


@contextmanager
def atomic_path(path: Path, *, shared: bool = False) -> Iterator[Path]:
    """Yield a path to write to. If all goes well it replaces `path`, and takes its permissions.

    Its name is fixed, so that what a killed run leaves is overwritten by the next one, unless
    the file is `shared` with processes that may write it at the same time.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial_path(path, f".{os.getpid()}" if shared else "")
    try:
        yield partial
        with suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        patiently(lambda: partial.replace(path))
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def patiently(action: Callable[[], Result]) -> Result:
    """Call a function on a file, and wait a moment if another program has that open."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return action()
        except OSError as error:  # a virus scanner lets go within moments
            if not is_in_use(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def _partial_path(path: Path, tag: str = "") -> Path:
    return path.with_name(f".{path.name}{tag}.partial")


def discard(path: Path) -> None:
    """Remove a file, and what a killed attempt to write it left."""
    path.unlink(missing_ok=True)
    _partial_path(path).unlink(missing_ok=True)


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write named arrays as an .npz file, which holds no pickle."""
    row_major = {name: np.asarray(value, order="C") for name, value in arrays.items()}
    with atomic_path(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **row_major)


def load_arrays(path: Path, max_bytes: float = np.inf) -> dict[str, Array]:
    """Return every array of an .npz file. Raises `Damaged` if it is none, or fails a checksum."""
    with path.open("rb") as file:
        try:
            with ZipFile(file) as archive:
                if sum(info.file_size for info in archive.infolist()) > max_bytes:
                    raise ValueError(f"it unpacks to over {max_bytes:,.0f} bytes")
                return {
                    name.removesuffix(".npy"): npy_format.read_array(BytesIO(archive.read(name)))
                    for name in archive.namelist()
                }
        except Exception as error:  # zipfile and NumPy raise many types on damaged files
            raise Damaged(path, str(error)) from None


def save_blocks(path: Path, blocks: Iterable[Array]) -> None:
    """Write an .npy file from one or more blocks of rows, holding one at a time."""
    # Plain writes: on a full disk a memory map would crash the process instead of raising.
    with atomic_path(path) as partial, partial.open("wb") as file:
        header: dict[str, Any] = {}
        for block in blocks:
            if not header:
                header = {"descr": block.dtype.str, "fortran_order": False}
                header["shape"] = (0, *block.shape[1:])
                npy_format.write_array_header_1_0(file, header)
            file.write(block.tobytes())
            header["shape"] = (header["shape"][0] + len(block), *block.shape[1:])
        file.seek(0)
        npy_format.write_array_header_1_0(file, header)  # NumPy pads it so that the count can grow


def save_text(path: Path, text: str) -> None:
    """Write UTF-8 text with Unix line endings."""
    with atomic_path(path) as partial:
        partial.write_text(text, "utf-8", "backslashreplace", newline="\n")


def save_json(path: Path, content: Mapping[str, Any]) -> None:
    """Write indented JSON, in which NaN is an error."""
    save_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def save_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file that is safe to open in a spreadsheet."""
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        write_csv(file, [header])
        write_csv(file, rows)


def write_csv(stream: IO[str], rows: Iterable[Sequence[object]]) -> None:
    """Write rows as CSV, with any cell that looks like a formula kept as text."""

    def guarded(row: Sequence[object]) -> list[object]:
        return [as_text(cell) if isinstance(cell, str) else cell for cell in row]

    stream.write("".join(csv_lines(map(guarded, rows))))


def csv_lines(
    rows: Iterable[Sequence[object]], separator: str = ",", ending: str = "\n"
) -> Iterator[str]:
    """Yield each row as a line of CSV that ends with `ending`."""
    # `csv` quotes a cell for a carriage return only if lines end with one, so the ending is
    # swapped afterwards. `writerow` returns whatever its file's `write` does.
    file = SimpleNamespace(write=lambda line: line.removesuffix("\r\n") + ending)
    writer = csv.writer(file, delimiter=separator, lineterminator="\r\n")
    return map(writer.writerow, rows)


def as_text(cell: str) -> str:
    """Return a cell with a leading apostrophe if a spreadsheet would run it as a formula."""
    return f"'{cell}" if FORMULA.match(cell) else cell
