"""A weighted sum of a backbone's features, shared out among the places that they came from."""

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.features.encoder import Encoder
from selftaught.features.patches import pooling_windows
from selftaught.features.token_source import SHARES, WINDOW_WIDTH, BalancedEmbedding, TokenSource


def patch_attributions(encoder: Encoder, weights: Floats, image: Array) -> Floats:
    """(rows, columns). A unit's mean goes to the places by their part in it, and its largest
    activation to the place that has it. The class token has no place."""
    source, grid, hidden = encoder.source, encoder.pool_grid, len(encoder.b)
    assert isinstance(source, TokenSource)
    tokens = source.backbone.tokens(image)
    A = source.activations(tokens, encoder.W, encoder.b)
    windows = pooling_windows(tokens.shape, grid, WINDOW_WIDTH * grid)
    roots, peaks = np.sqrt(windows.T @ A), A.max(axis=0)

    starts = np.cumsum([source.gist, roots.size, hidden])
    _, of_roots, of_peaks, _ = np.split(weights, starts)
    if isinstance(encoder.embedding, BalancedEmbedding):
        _, usual_roots, usual_peaks, _ = np.split(encoder.embedding.mean, starts)
        of_roots = of_roots * _gain(SHARES[1], roots.ravel() - usual_roots)
        of_peaks = of_peaks * _gain(SHARES[2], peaks - usual_peaks)

    scores = np.vecdot(windows @ (of_roots.reshape(roots.shape) / roots), A)
    scores += np.bincount(A.argmax(axis=0), of_peaks * peaks, len(A))
    return np.asarray(scores.reshape(tokens.shape))


def _gain(share: float, centred: Floats) -> float:
    """By which `BalancedEmbedding` multiplies this part."""
    return float(share**0.5 / (np.linalg.norm(centred) + 1e-12))
