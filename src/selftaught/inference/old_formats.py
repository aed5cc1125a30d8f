"""Model files of older formats, as the arrays of today's. They give the answers that they gave."""

import numpy as np

from selftaught.core.arrays import Array
from selftaught.core.model_parts import part_names

Arrays = dict[str, Array]


def migrated(arrays: Arrays, version: int) -> Arrays:
    """Return the arrays of a file of this format version as today's format has them."""
    if version < 3:
        arrays = _with_named_parts(arrays)
    if version < 4 and "inspection_lead" in arrays:
        arrays = _with_one_reason(arrays)
    if "inspection_limit" in arrays:
        return {"inspection_pile_spot": np.array(True)} | arrays
    return arrays


def _with_named_parts(arrays: Arrays) -> Arrays:
    """Formats 1 and 2 show their parts only by the arrays that they have."""
    kinds = {"source": "patches" if arrays["patch_size"] else "whole_images", "head": "linear"}
    if "token_mean" in arrays:  # its positions are already resized, which serves its one grid
        kinds |= {"source": "tokens", "embedding": "balance"}
    if "landmarks" in arrays:
        kinds["embedding"] = "components"
    if "familiar_limit" in arrays:
        kinds["familiarity"] = "neighbours"
    return arrays | part_names(**kinds)


def _with_one_reason(arrays: Arrays) -> Arrays:
    """Format 3 inspects one product, for spots alone, and does not rescale their score."""
    product = {
        "product_0_centre": np.zeros(arrays["good_0_vectors"].shape[1], np.float32),
        "product_0_offsets": np.array([0.0, -30, -30]),
        "product_0_powers": np.array([1.0, 0, 0]),
        "product_0_lead": arrays["inspection_lead"],
    }
    return arrays | product
