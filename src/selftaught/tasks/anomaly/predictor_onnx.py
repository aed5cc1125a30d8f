"""`AnomalyDetector.answers` in ONNX."""

from collections.abc import Sequence

import numpy as np

from selftaught.core.onnx_tensor import Tensor, joined
from selftaught.features.patch_grid import pool_patches_onnx
from selftaught.tasks.anomaly.global_layout import SIDE, LayoutModel
from selftaught.tasks.anomaly.memory_bank_onnx import (
    colour_distances_onnx,
    image_score_onnx,
    patch_scores_onnx,
)
from selftaught.tasks.anomaly.predictor import (
    LIKEST,
    NAMED,
    NEVER,
    REASONS,
    STEEPNESS,
    TINT_NOISE,
    AnomalyDetector,
)
from selftaught.tasks.predictor import EncodedTensors, OnnxOutput


def outputs(detector: AnomalyDetector, seen: EncodedTensors) -> dict[str, OnnxOutput]:
    places, (first, *_) = seen.places, detector.banks
    found = [patch_scores_onnx(bank, places) for bank in detector.banks]
    spots = joined([own for own, _ in found], 0).reduce("Mean", 0)
    tints = (
        colour_distances_onnx(first, places, found[0][1], seen.pixels)
        if first.tints.size
        else 0 * spots
    )
    tints = tints + TINT_NOISE
    is_heeded, side = (spots > 0).floats(), spots.constant(float(SIDE))
    grid = (places.vectors.transpose() * is_heeded).reshape(-1, places.rows, places.columns)
    layout = pool_patches_onnx(grid, side, side).reshape(-1, SIDE**2).transpose()

    centres = np.array([product.centre for product in detector.products])
    which = (layout.reduce("Mean", 0) @ centres.T)("ArgMax", axis=1).reshape(1)

    def of_product(each: Sequence[Tensor]) -> Tensor:
        return joined(each, 0)("Gather", which)

    cells = of_product([_cells(product.whole, layout) for product in detector.products]) + 1e-6
    whole = (cells * cells * cells).reduce("Mean") ** (1 / 6)
    spread = pool_patches_onnx(cells("Sqrt").reshape(1, SIDE, SIDE), places.rows, places.columns)
    spread = spread.reshape(1, -1) * spots + 1e-9
    offsets, powers, lead = (
        of_product(
            [spots.constant(np.reshape(getattr(p, name), (1, -1))) for p in detector.products]
        ).transpose()
        for name in ("offsets", "powers", "lead")
    )
    scores = joined([image_score_onnx(spots, places), image_score_onnx(tints, places), whole], 0)
    reasons = offsets("Exp") * scores**powers
    maps = (
        offsets("Exp") * joined([spots, tints, spread * whole / spread.reduce("Max")], 0) ** powers
    )

    two, oddness = spots.constant(2.0), reasons.reduce("Max", 0)
    more = pool_patches_onnx(seen.pixels / 255, two, two).transpose(1, 2, 0).reshape(1, -1)
    if names := detector.place_names:
        _, oddest = spots.highest(min(NAMED, places.fewest))
        vectors = places.vectors(
            "Gather", oddest.reshape(-1)("Gather", np.arange(NAMED) % places.fewest)
        )
        leads, _ = (vectors @ names.W.T + names.b).transpose().highest(LIKEST)
        more = leads.reduce("Mean").transpose()
    probabilities = _decided(
        detector, joined([seen.features, more]), oddness, lead, seen.named["spot"]
    )
    return {
        "probabilities": OnnxOutput(probabilities, (1, len(detector.classes))),
        "oddness": OnnxOutput(oddness.reshape(1), (1,)),
        "oddness_map": OnnxOutput(
            maps("Gather", reasons("ArgMax", axis=0)).reshape(1, places.rows, -1),
            (1, "rows", "columns"),
        ),
        "oddness_by_reason": OnnxOutput(reasons.transpose(), (1, len(REASONS))),
    }


def _cells(whole: LayoutModel | None, layout: Tensor) -> Tensor:
    if not whole:
        return layout.constant(np.ones((1, SIDE**2)))
    x, basis = (layout @ whole.axes).reshape(1, -1) - whole.mean, layout.constant(whole.basis)
    rest = (x - x.node("Gemm", x, basis, transB=1) @ basis).reshape(SIDE**2, -1)
    return (rest * rest).reduce("Sum").transpose() / whole.usual


def _decided(
    own: AnomalyDetector, X: Tensor, oddness: Tensor, needed: Tensor, spot: Tensor
) -> Tensor:
    is_normal, is_odd = np.eye(len(own.classes))[[own.normal, own.odd]]
    excess, shares = STEEPNESS * (oddness / own.limit)("Log"), X.constant(is_odd[None])
    if len(own.spots):
        scores = X @ own.names.W.T + own.names.b
        is_known = (spot @ own.spots.T).reduce("Max") >= own.likeness
        defects = scores - NEVER * is_normal
        lead = defects.reduce("Max") - scores.part(own.normal, own.normal + 1) - needed
        excess = excess.maximum(lead)
        shares = is_known.where(defects("Softmax", axis=-1), shares)
    rejected = shares * (chance := excess("Sigmoid"))
    most = (excess > 0).where(0.99 * rejected.reduce("Max"), 1)
    both: Tensor = rejected + (1 - chance + 1e-6).minimum(most) * is_normal
    return both / both.reduce("Sum")
