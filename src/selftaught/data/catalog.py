"""What is known about each row of the stored images."""

from dataclasses import dataclass

import numpy as np

from selftaught.core.arrays import Array, Integers

NO_LABEL = -1
# The roles of the rows that come from `unlabeled_source`:
WHOLE = 0  # an image
SHRUNK = 1  # a larger image, made to fit. Its patches are drawn from its tiles instead
TILE = 2  # a piece of a SHRUNK image, at that image's own scale


@dataclass(frozen=True)
class Catalog:
    """The source's rows come first, and all but `roles` describes those."""

    classes: Array  # text
    labels: Integers  # places in `classes`, or NO_LABEL
    keys: Array  # a hash of each labeled image's content
    is_test: Array  # in the source's own test set
    names: Array  # of the labeled images only, in row order, as UTF-8
    source_size: Integers  # the commonest height and width before resizing
    roles: Integers  # of the remaining rows

    def names_of(self, labeled_rows: Integers) -> Array:
        return self.names[np.searchsorted(np.flatnonzero(self.labels != NO_LABEL), labeled_rows)]
