"""An image's places in an ONNX graph."""

from typing import NamedTuple

import numpy as np

from selftaught.backbone.tensors import Tensor
from selftaught.features.local import WINDOW


class Places(NamedTuple):
    vectors: Tensor  # (places, depth)
    rows: Tensor
    columns: Tensor
    fewest: int  # places that any image has


def pooled(grid: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """As `local.pooled`, but with the depth first."""

    def windows(axis: int, count: Tensor) -> Tensor:
        length = grid("Shape")("Gather", np.array(axis)).floats()
        gaps = (length.middles() - count.middles().reshape(-1, 1)) * count / WINDOW
        return (-0.5 * gaps * gaps)("Softmax", axis=-1)

    result: Tensor = windows(1, rows) @ grid @ windows(2, columns).transpose()
    return result
