"""Labels as text, however they were stored. The empty text means no label."""

import re

import numpy as np

from selftaught.core.arrays import Array

WHOLE_NUMBER = re.compile(r"-?\d+[.,]0+|-?\d[.,]\d+e\+\d\d")  # 3.0 and 3.00e+00


def label_texts(values: Array) -> Array:
    distinct, places = np.unique(values, return_inverse=True)
    texts = [_text(value) for value in distinct.tolist()]
    if set(texts) != {"-1", "1"}:  # scikit-learn's mark for no label, unless the classes are ±1
        texts = ["" if text == "-1" else text for text in texts]
    return np.array(texts, dtype=str)[places]


def _text(value: object) -> str:
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    if WHOLE_NUMBER.fullmatch(text):  # a column with gaps is saved as floats
        return f"{float(text.replace(',', '.')):.15g}"
    return "" if text in ("nan", "NaN") else text


def natural_order(text: str) -> list[tuple[int, int, str]]:
    """A sorting key that puts 2 before 10."""
    parts = re.split(r"([0-9]{1,18})", text)
    return [(i % 2, int(part) if i % 2 else 0, part) for i, part in enumerate(parts)]
