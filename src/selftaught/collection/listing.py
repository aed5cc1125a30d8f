"""What the sources' names and labels say, before any image is decoded."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selftaught.collection.catalog import NO_LABEL, Listing
from selftaught.core.arrays import Array, Integers
from selftaught.readers.labels import natural_order
from selftaught.readers.source import Source
from selftaught.readers.stack import Picture


@dataclass(frozen=True)
class OwnLabels:
    """As in `Catalog`."""

    classes: Array
    labels: Integers
    is_test: Array


def listing_of(sources: Sequence[Source]) -> Listing:
    files, origins, counts = [], [], []
    for origin, source in enumerate(sources):
        prefix = os.path.join(source.root, "")
        for entry in source.entries:
            name = entry.path if isinstance(entry, Picture) else entry.array.name
            files.append(os.fsencode(name.removeprefix(prefix).replace(os.sep, "/")))
            origins.append(origin)
            counts.append(0 if isinstance(entry, Picture) else len(entry))
    roots = np.array([str(source.root) for source in sources])
    return Listing(roots, np.array(files, bytes), np.array(origins, np.int8), np.array(counts))


def own_labels(sources: Sequence[Source]) -> OwnLabels:
    """Only `source` has classes and a test set."""
    texts, sides = list[str](), list[bool]()
    for entry in sources[0].entries:
        if isinstance(entry, Picture):
            texts.append(entry.label)
        else:
            texts += [""] * len(entry) if entry.labels is None else entry.labels.tolist()
        sides += [entry.is_test] * (len(texts) - len(sides))
    classes = sorted(set(texts) - {""}, key=natural_order)
    places = {name: place for place, name in enumerate(classes)}
    labels = np.array([places.get(text, NO_LABEL) for text in texts], np.int32)
    others = 0, sum(map(len, sources[1:]))
    labels = np.pad(labels, others, constant_values=NO_LABEL)
    return OwnLabels(np.array(classes, str), labels, np.pad(np.array(sides, bool), others))
