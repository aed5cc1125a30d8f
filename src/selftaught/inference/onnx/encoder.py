"""The encoder's last steps and the out-of-distribution flag, in an ONNX graph."""

import numpy as np

from selftaught.core.onnx_tensor import Tensor, concatenated, traced
from selftaught.features.encoder import Encoder
from selftaught.features.patch_grid import PatchTensors
from selftaught.inference.drift import luminance_of_rows
from selftaught.inference.out_of_distribution import NEIGHBOUR, OodDetector
from selftaught.io.images.view import View


def named_features(
    encoder: Encoder,
    view: View,
    pooled: Tensor,
    patches: PatchTensors,
    values: Tensor,
    deskewed: Tensor,
) -> dict[str, Tensor]:
    """Return one image's features (1, features), in parts as `Encoder.named` gives them.

    `values` and `deskewed` are the image (height, width, channels) before and after any deskewing.
    """
    whole = traced(encoder.embedding, pooled) if encoder.embedding else pooled
    if encoder.with_pixels:
        scale = np.prod(view.shape) ** -0.5 if encoder.embedding else 1
        whole = concatenated([whole, deskewed.reshape(1, -1) * float(scale)])
    parts = {"whole": whole}
    if encoder.patch_scorer:
        parts["whole"] = encoder.patch_scorer.weight * whole
        parts |= encoder.patch_scorer.to_onnx(patches)
    if encoder.brightness:
        parts["brightness"] = traced(encoder.brightness.of_values, values[None], view.shape[:2])
    return parts


def is_unfamiliar(detector: OodDetector, features: Tensor, pixels: Tensor) -> Tensor:
    """Return whether the image is out of distribution, as (1,)."""
    references = detector.references.astype(np.float32)
    point = traced(detector.directions, features)
    # The point has unit length, so this is 1 − its squared distance to each reference.
    nearness = 2 * point @ references.T - np.vecdot(references, references)
    nearest, _ = nearness.top_k(min(NEIGHBOUR, len(references)))
    is_far: Tensor = 1 - nearest[:, -1] > detector.limit
    if not detector.drift_reference:
        return is_far
    light = traced(luminance_of_rows, pixels.reshape(1, -1))
    return is_far | traced(detector.drift_reference.is_beyond_light_range, light)
