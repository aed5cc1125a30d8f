"""`Inspector.answers` in ONNX."""

import numpy as np

from selftaught.backbone.tensors import Tensor, joined
from selftaught.features.twins import bank_oddness, image_oddness
from selftaught.tasks.inspection.predictor import LIKEST, NAMED, NEVER, STEEPNESS, Inspector
from selftaught.tasks.predictor import Output, SeenTwin


def outputs(inspector: Inspector, seen: SeenTwin) -> dict[str, Output]:
    places = seen.places
    heights = joined([bank_oddness(bank, places) for bank in inspector.banks], 0).reduce("Mean", 0)
    oddness, (_, oddest) = (
        image_oddness(heights, places),
        heights.highest(min(NAMED, places.fewest)),
    )
    oddest = oddest.reshape(-1)("Gather", np.arange(NAMED) % places.fewest)
    names = inspector.place_names
    leads, _ = (places.vectors("Gather", oddest) @ names.W.T + names.b).transpose().highest(LIKEST)
    X = joined([seen.features, leads.reduce("Mean").transpose()])
    probabilities = _decided(inspector, X, oddness, seen.named["spot"])
    return {
        "probabilities": Output(probabilities, (1, len(inspector.classes))),
        "oddness": Output(oddness.reshape(1), (1,)),
        "oddness_map": Output(heights.reshape(1, places.rows, -1), (1, "rows", "columns")),
    }


def _decided(own: Inspector, X: Tensor, oddness: Tensor, spot: Tensor) -> Tensor:
    is_normal, is_odd = np.eye(len(own.classes))[[own.normal, own.odd]]
    excess, shares = STEEPNESS * (oddness / own.limit)("Log"), X.constant(is_odd[None])
    if len(own.spots):
        scores = X @ own.names.W.T + own.names.b
        is_known = (spot @ own.spots.T).reduce("Max") >= own.likeness
        defects = scores - NEVER * is_normal
        lead = defects.reduce("Max") - scores.part(own.normal, own.normal + 1) - own.lead
        excess = excess.maximum(lead)
        shares = is_known.where(defects("Softmax", axis=-1), shares)
    rejected = shares * (chance := excess("Sigmoid"))
    most = (excess > 0).where(0.99 * rejected.reduce("Max"), 1)
    both: Tensor = rejected + (1 - chance + 1e-6).minimum(most) * is_normal
    return both / both.reduce("Sum")
