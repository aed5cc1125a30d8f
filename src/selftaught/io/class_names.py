"""Labels as text, however they were stored. The empty text means no label."""

import re
import unicodedata
from collections.abc import Collection

import numpy as np

from selftaught.core.arrays import Array

MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "NULL"}  # as R, Excel, pandas and SQL write
NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?(e[+-]\d+)?|nan")
WHOLE_NUMBER = re.compile(r"-?\d+[.,]0+|-?\d[.,]\d+e\+\d\d")  # 3.0 and 3.00e+00
SPACES = re.compile(r"[\xa0\u2000-\u200a\u202f\u205f]")
INVISIBLE = re.compile(r"[\xad\u200b\u200e\u200f\u2060\ufeff]")
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]000")


def label_texts(values: Array) -> Array:
    """Return the class name that each of a column's `values` (n,) stands for, or "" for none."""
    distinct, inverse = np.unique(values, return_inverse=True)
    raw = [
        value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
        for value in distinct.tolist()
    ]
    meaning = meanings(raw)
    texts = [meaning[text] for text in raw]
    # −1 is scikit-learn's mark for no label, unless the labels are just −1 and 1.
    if set(texts) - {""} != {"-1", "1"}:
        texts = ["" if text == "-1" else text for text in texts]
    return np.array(texts, dtype=str)[inverse]


def meanings(cells: Collection[str]) -> dict[str, str]:
    """Return the label that each cell of one column stands for. The cells explain each other."""
    texts = {cell: "" if cell.strip() in MISSING else class_name(cell.strip()) for cell in cells}
    filled = set(texts.values()) - {""}
    if not all(map(NUMBER.fullmatch, filled)):
        return texts
    # Among numbers nan is a gap, and a column with gaps is saved as floats.
    all_decimals = all(re.fullmatch(r"-?\d+\.\d+|nan", text) for text in filled)

    def number(text: str) -> str:
        if WHOLE_NUMBER.fullmatch(text) and (all_decimals or not THOUSANDS.fullmatch(text)):
            return f"{float(text.replace(',', '.')):.15g}"
        return "" if text == "nan" else text

    return {cell: number(text) for cell, text in texts.items()}


def class_name(text: str) -> str:
    """Return a name without the differences that nobody can see, such as a no-break space."""
    return INVISIBLE.sub("", SPACES.sub(" ", composed(text)))


def composed(text: str) -> str:
    """Return valid text with one spelling (NFC) for each accent, which macOS stores apart."""
    return unicodedata.normalize("NFC", text.encode(errors="backslashreplace").decode())


def natural_order(text: str) -> list[tuple[int, int, str]]:
    """Return a sorting key that puts 2 before 10."""
    parts = re.split(r"([0-9]{1,18})", text)
    return [(i % 2, int(part) if i % 2 else 0, part) for i, part in enumerate(parts)]
