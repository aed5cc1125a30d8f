"""`features.encoder` and `heads.familiarity`: from pooled features to what a predictor is given."""

from typing import Any

import numpy as np

from selftaught.core.onnx_tensor import Tensor, joined
from selftaught.features.brightness import Brightness
from selftaught.features.embedding import Embedding
from selftaught.features.encoder import Encoder
from selftaught.features.patch_grid import PatchTensors
from selftaught.features.patches import pooling_windows
from selftaught.features.token_source import SHARES, BalancedEmbedding
from selftaught.inference.onnx.sources import inexpressible
from selftaught.inference.out_of_distribution import NEIGHBOUR, OodDetector
from selftaught.io.images.view import View
from selftaught.method.preprocessing import Preprocessing


def named_features(
    encoder: Encoder, view: View, pooled: Tensor, places: PatchTensors, plain: Tensor, seen: Tensor
) -> dict[str, Tensor]:
    """`plain` and `seen` are the image's values before and after it is straightened."""
    whole = _embedded(encoder.embedding, pooled)
    if encoder.with_pixels:
        scale = np.prod(view.shape) ** -0.5 if encoder.embedding else 1
        whole = joined([whole, seen.reshape(1, -1) * float(scale)])
    found = {"whole": whole}
    if encoder.patch_scorer:
        found = {"whole": encoder.patch_scorer.weight * whole} | encoder.patch_scorer.to_onnx(
            places
        )
    if encoder.brightness:
        found["brightness"] = _brightness(encoder.brightness, plain, view.shape[:2])
    return found


def is_unfamiliar(ood_detector: OodDetector, X: Tensor, pixels: Tensor) -> Tensor:
    origin, references = ood_detector.origin, ood_detector.references.astype(np.float32)
    point, count = (X.part(0, len(origin)) - origin).unit_length(), min(NEIGHBOUR, len(references))
    nearness, _ = (2 * point @ references.T - np.vecdot(references, references)).highest(count)
    is_far: Tensor = 1 - nearness.part(count - 1) > ood_detector.limit
    if ood_detector.drift_reference:
        values, (darkest, brightest) = (
            pixels.reshape(1, -1),
            ood_detector.drift_reference.light_range,
        )
        light = (values * values).reduce("Sum") / values.reduce("Sum").maximum(1e-6)
        is_far = is_far("Or", light < darkest)("Or", light > brightest)
    return is_far.reshape(1)


def _embedded(embedding: object, X: Tensor) -> Tensor:
    def mapped(step: Preprocessing, rows: Any) -> Tensor:
        result: Tensor = step(rows)  # type: ignore[assignment]
        return result

    if isinstance(embedding, BalancedEmbedding):
        (first, second), X = embedding.starts.tolist(), X - embedding.mean
        pooled = X.part(first, second).unit_length(), X.part(second).unit_length()
        parts = embedding.scale * X.part(0, first), *pooled
        return joined([share**0.5 * part for share, part in zip(SHARES, parts, strict=True)])
    if isinstance(embedding, Embedding):
        components = mapped(embedding.projection, X)
        if not len(embedding.landmarks):
            return components
        cosines = mapped(embedding.leading, components).unit_length() @ embedding.landmarks.T
        return joined([components, mapped(embedding.kernel, (2 * (cosines - 1))("Exp"))])
    if embedding:
        raise inexpressible(embedding)
    return X


def _brightness(brightness: Brightness, values: Tensor, shape: tuple[int, ...]) -> Tensor:
    grey = values.reduce("Mean").reshape(1, -1)
    deviation = ((grey - grey.reduce("Mean")) ** 2).reduce("Mean")("Sqrt")
    return (
        joined([grey @ pooling_windows(shape, 2), deviation]) - brightness.mean
    ) * brightness.scale
