"""Attribution: sharing a linear score of a backbone's features out among the patches."""

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.features.encoder import Encoder
from selftaught.features.patches import pooling_windows
from selftaught.features.token_source import SHARES, WINDOW_WIDTH, BalancedEmbedding, TokenSource


def patch_attributions(encoder: Encoder, weights: Floats, image: Array) -> Floats:
    """Return each patch's contribution (rows, columns) to `weights` · the image's features.

    A unit's mean goes to the patches by their part in it, and its largest activation to the patch
    that has it. The class token belongs to no patch.
    """
    source = encoder.source
    grid = encoder.pool_grid
    hidden = len(encoder.b)
    assert isinstance(source, TokenSource)
    tokens = source.backbone.tokens(image)
    A = source.activations(tokens, encoder.W, encoder.b)
    windows = pooling_windows(tokens.shape, grid, WINDOW_WIDTH * grid)
    roots = np.sqrt(windows.T @ A)
    peaks = A.max(axis=0)

    starts = np.cumsum([source.class_token_width, roots.size, hidden])
    _, root_weights, peak_weights, _ = np.split(weights, starts)
    if isinstance(encoder.embedding, BalancedEmbedding):
        _, mean_roots, mean_peaks, _ = np.split(encoder.embedding.mean, starts)
        root_weights = root_weights * _gain(SHARES[1], roots.ravel() - mean_roots)
        peak_weights = peak_weights * _gain(SHARES[2], peaks - mean_peaks)

    scores = np.vecdot(windows @ (root_weights.reshape(roots.shape) / roots), A)
    scores += np.bincount(A.argmax(axis=0), peak_weights * peaks, len(A))
    return np.asarray(scores.reshape(tokens.shape))


def _gain(share: float, centred: Floats) -> float:
    """Return the factor by which `BalancedEmbedding` multiplies this part."""
    return float(share**0.5 / (np.linalg.norm(centred) + 1e-12))
