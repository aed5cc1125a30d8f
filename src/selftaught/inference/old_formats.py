"""Model files of formats 1 and 2, which show their parts only by the arrays that they have."""

from selftaught.core.arrays import Array
from selftaught.core.parts import named


def with_named_parts(arrays: dict[str, Array]) -> dict[str, Array]:
    kinds = {"source": "patches" if arrays["patch_size"] else "whole_images", "head": "linear"}
    if "token_mean" in arrays:  # its positions are already resized, which serves its one grid
        kinds |= {"source": "tokens", "embedding": "balance"}
    if "landmarks" in arrays:
        kinds["embedding"] = "components"
    if "familiar_limit" in arrays:
        kinds["familiarity"] = "neighbours"
    return arrays | named(**kinds)
