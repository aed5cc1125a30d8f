"""The ids and sizes of some of the sources' images, before the first stage has read them all."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from selftaught.core import paths
from selftaught.core.arrays import Array
from selftaught.core.params import Params
from selftaught.core.progress import with_progress
from selftaught.dataset.sources import view_for
from selftaught.io.images.decoding import picture_decoder, stack_blocks
from selftaught.io.images.listing import listing_of
from selftaught.io.images.source import Source
from selftaught.io.images.stack import Picture


def identified(
    sources: Sequence[Source], wanted: Sequence[int], params: Params
) -> tuple[Array, Array]:
    """Decode the `wanted` entries, and return ids (entries,) and sizes (entries, 2), else zeros.

    The next run finds the pictures in the cache.
    """
    listing, view = listing_of(sources), view_for(params)
    view = replace(view, height=view.height or 1, width=view.width or 1)
    files = list(chain(*(source.entries for source in sources)))
    ids, sizes = np.zeros(len(listing.labels), np.uint64), np.zeros((len(listing.labels), 2), int)
    pictures = {}
    for index in np.unique(listing.files_of(np.array(wanted, int))).tolist():
        file, span = files[index], slice(*listing.starts[index : index + 2])
        if isinstance(file, Picture):
            pictures[file.path] = span
        else:
            ids[span] = np.concatenate([digests() for _, digests in stack_blocks(file, view)])
            sizes[span] = file.size
    with picture_decoder(len(pictures), paths.cache()) as decode:
        blocks = with_progress("images", decode(list(pictures), view), len(pictures))
        for picture in chain.from_iterable(blocks):
            span = pictures[picture.path]
            ids[span], sizes[span] = picture.id, picture.size or (0, 0)
    return ids, sizes
