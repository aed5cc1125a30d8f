"""`features.encoder` and `heads`: from pooled features and places to the answers."""

from typing import Any

import numpy as np

from selftaught.core.errors import UserError
from selftaught.export.sizing import middles
from selftaught.export.sources import Places
from selftaught.export.tensors import Tensor, joined
from selftaught.features import spots
from selftaught.features.bank import STIFFNESS, TOP_COUNTS, TOP_SHARE, Bank
from selftaught.features.brightness import Brightness
from selftaught.features.embedding import Embedding
from selftaught.features.patches import pooling_windows
from selftaught.features.preprocessing import Preprocessing
from selftaught.features.tokens import SHARES, Balance
from selftaught.heads.each_class import EachClass
from selftaught.heads.familiarity import NEIGHBOUR, Familiarity
from selftaught.heads.finder import Finder
from selftaught.heads.inspection import LIKEST, NAMED, NEVER, STEEPNESS, GoodParts, Inspection
from selftaught.heads.softmax import Softmax
from selftaught.inference.model import Model

BLEND_STEPS = 8


def outputs(
    model: Model, pooled: Tensor, places: Places, plain: Tensor, seen: Tensor
) -> dict[str, Tensor]:
    """`plain` and `seen` are the image's values before and after it is straightened."""
    encoder, mapper, found = model.encoder, model.mapper, {}
    X = _embedded(encoder.embedding, pooled)
    if encoder.with_pixels:
        scale = np.prod(model.view.shape) ** -0.5 if encoder.embedding else 1
        X = joined([X, seen.reshape(1, -1) * float(scale)])
    if encoder.spotter:
        X = joined([spots.WHOLE * X, _spot(encoder.spotter, places)])
    if encoder.brightness:
        X = joined([X, _brightness(encoder.brightness, plain, model.view.shape[:2])])

    if isinstance(mapper, GoodParts):
        maps = joined([_oddness(bank, places) for bank in mapper.banks], 0).reduce("Mean", 0)
        levels = _image_oddness(maps, places)
        found = {"oddness": levels.reshape(1), "oddness_map": maps.reshape(1, places.rows, -1)}
        _, oddest = maps.highest(min(NAMED, places.fewest))
        vectors = places.vectors("Gather", oddest.reshape(-1))
        leads = (vectors @ mapper.names.W.T + mapper.names.b).transpose()
        best, _ = leads.highest(min(LIKEST, places.fewest))
        X = joined([X, best.reduce("Mean").transpose(), levels])
    elif isinstance(mapper, Finder):
        maps = (places.vectors @ mapper.W.T + mapper.b).transpose()
        found = (
            {"maps": maps.reshape(1, len(mapper.b), places.rows, -1)} if model.says_where else {}
        )
        X = joined([X, maps.reduce("Max").transpose()])
    elif mapper:
        raise _inexpressible(mapper)
    if model.familiarity:
        found["unfamiliar"] = _is_unfamiliar(model.familiarity, X)
    return {"probabilities": _probabilities(model.head, X)} | found


def _is_unfamiliar(familiarity: Familiarity, X: Tensor) -> Tensor:
    origin, references = familiarity.origin, familiarity.references.astype(np.float32)
    point, count = (X.part(0, len(origin)) - origin).unit_length(), min(NEIGHBOUR, len(references))
    nearness, _ = (2 * point @ references.T - np.vecdot(references, references)).highest(count)
    is_far: Tensor = 1 - nearness.part(count - 1) > familiarity.limit
    return is_far.reshape(1)


def _inexpressible(part: object) -> UserError:
    return UserError(
        f"The model's {type(part).__name__} step cannot be written in ONNX. Use `predict`."
    )


def _embedded(embedding: object, X: Tensor) -> Tensor:
    def mapped(step: Preprocessing, rows: Any) -> Tensor:
        result: Tensor = step(rows)  # type: ignore[assignment]
        return result

    if isinstance(embedding, Balance):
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
        raise _inexpressible(embedding)
    return X


def _brightness(brightness: Brightness, values: Tensor, shape: tuple[int, ...]) -> Tensor:
    grey = values.reduce("Mean").reshape(1, -1)
    deviation = ((grey - grey.reduce("Mean")) ** 2).reduce("Mean")("Sqrt")
    return (
        joined([grey @ pooling_windows(shape, 2), deviation]) - brightness.mean
    ) * brightness.scale


def _oddness(bank: Bank, places: Places) -> Tensor:
    """(1, places)."""
    vectors, depth = places.vectors, bank.vectors.shape[1]
    if bank.blur:
        grid = vectors.transpose().reshape(1, depth, places.rows, -1)
        block = grid("Pad", [0, 0, 1, 1] * 2, mode="edge")("AveragePool", kernel_shape=[3, 3])
        blurred = bank.blur * block + (1 - bank.blur) * grid
        vectors = blurred.reshape(depth, -1).transpose().unit_length()
    unit = vectors.constant(bank.unit)
    cosines, nearest = vectors.node("Gemm", vectors, unit, transB=1).highest(bank.neighbours)
    explained = (
        _blend(unit("Gather", nearest), cosines) if bank.is_blended else cosines.reduce("Mean")
    )
    oddness = (1 - explained).maximum(1e-6).reshape(places.rows, -1)
    for x, y, width, height in bank.ignored.astype(float).tolist():
        down, across = (
            (middles(count) >= start).floats() * (middles(count) <= start + length).floats()
            for count, start, length in ((places.rows, y, height), (places.columns, x, width))
        )
        oddness = oddness * (1 - down.reshape(-1, 1) * across)
    return oddness.reshape(1, -1)


def _blend(neighbours: Tensor, cosines: Tensor) -> Tensor:
    """ONNX cannot solve equations, so this takes steps of conjugate gradients."""
    products = neighbours @ neighbours.transpose(0, 2, 1)
    rest = direction = cosines("Unsqueeze", [1])
    size, explained = (rest * rest).reduce("Sum"), cosines.constant(0.0)
    for _ in range(BLEND_STEPS):
        image = direction @ products + STIFFNESS * direction
        step = size / ((direction * image).reduce("Sum") + 1e-20)
        explained, rest = explained + step * size, rest - step * image
        size, previous = (rest * rest).reduce("Sum"), size
        direction = rest + size / (previous + 1e-20) * direction
    return explained


def _image_oddness(oddness: Tensor, places: Places) -> Tensor:
    most = min(TOP_COUNTS[1], places.fewest)
    count = (TOP_SHARE * places.rows * places.columns)("Round").clip(*TOP_COUNTS).minimum(most)
    top, _ = oddness.highest(most)
    return (top * (count > np.arange(most, dtype=float)).floats()).reduce("Sum") / count


def _spot(spotter: spots.Spotter, places: Places) -> Tensor:
    oddness = _oddness(spotter.bank, places)
    top, where = oddness.highest(min(spots.SPOT_PLACES, places.fewest))
    vectors = places.vectors("Gather", where.reshape(-1)) - spotter.centre
    spot = ((top / top.reduce("Max")) ** spots.FOCUS @ vectors).unit_length()
    level = (_image_oddness(oddness, places)("Log") - spotter.usual) / spotter.spread
    return joined([spot, spots.ODDNESS * level])


def _probabilities(head: object, X: Tensor) -> Tensor:
    if isinstance(head, Softmax):
        return (X @ head.W.T + head.b)("Softmax", axis=-1)
    if isinstance(head, EachClass):
        return (X @ head.linear.W.T + head.linear.b)("Sigmoid")
    if not isinstance(head, Inspection):
        raise _inexpressible(head)

    is_normal, is_odd = np.eye(len(head.names.b))[[head.normal, head.odd]]
    excess, shares = STEEPNESS * (X.part(-1) / head.limit)("Log"), X.constant(is_odd[None])
    if len(head.spots):
        scores = X.part(0, -1) @ head.names.W.T + head.names.b
        spot = X.part(head.spot_columns.start, head.spot_columns.stop)
        is_known = (spot @ head.spots.T).reduce("Max") >= head.likeness
        defects = scores - NEVER * is_normal
        lead = defects.reduce("Max") - scores.part(head.normal, head.normal + 1) - head.lead
        excess = excess.maximum(lead)
        shares = is_known.where(defects("Softmax", axis=-1), shares)
    rejected = shares * (chance := excess("Sigmoid"))
    most = (excess > 0).where(0.99 * rejected.reduce("Max"), 1)
    both: Tensor = rejected + (1 - chance + 1e-6).minimum(most) * is_normal
    return both / both.reduce("Sum")
