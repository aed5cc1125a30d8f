"""Fitting the encoder: from the autoencoder's weights to a store of features."""

from dataclasses import replace
from functools import partial

import numpy as np

from selftaught.core.arrays import Integers, unit_length
from selftaught.core.blocks import LOCAL, Rows, Workers
from selftaught.core.params import Params
from selftaught.dataset.sets import Pool
from selftaught.features.autoencoder_inputs import AutoencoderInputs
from selftaught.features.embedding import SAMPLE_SIZE
from selftaught.features.encoder import Encoder
from selftaught.features.invariance import (
    GLYPH_COPIES,
    PHOTO_COPIES,
    Nuisance,
    moved_glyphs,
    reframed_photos,
)
from selftaught.features.store import FeatureStore, StoredImages
from selftaught.method.autoencoder_weights import Weights


def fit_features(
    images: StoredImages,
    pool: Pool,
    inputs: AutoencoderInputs,
    weights: Weights,
    params: Params,
    workers: Workers = LOCAL,
    *,
    with_nuisance: bool = True,
) -> FeatureStore:
    """Fit the encoder's embedding, and return a store with the encoder and any features that were
    computed on the way. Only a classifier that mutes the store's nuisance needs `with_nuisance`."""
    W, b = inputs.preprocessing.fold(weights.W1, weights.b1)
    bare = Encoder(inputs.source, W, b, params.pool_grid, params.deskew)
    encoder = replace(bare, with_pixels=params.representation == "concatenate")
    if inputs.source.is_whole and not (params.landmarks or params.invariance):
        return FeatureStore(encoder, images)

    rows = Rows(pool.training_side).sample(SAMPLE_SIZE, params.seed).read()
    pooled = bare.features(images.pixels[rows], workers)
    some, of_copies = np.empty(0, int), pooled[:0]
    if params.invariance and (with_nuisance or not params.backbone):
        count, change = GLYPH_COPIES, moved_glyphs
        if params.backbone:
            count, change = PHOTO_COPIES, reframed_photos
        some = Rows(np.arange(len(rows))).sample(count, params.seed).read()
        copies = images.pixels[rows[some]].through(partial(change, seed=params.seed))
        of_copies = bare.features(copies, workers)
    changes = of_copies - pooled[some]
    embedding = inputs.source.embedder(pooled, changes, len(b), params.landmarks, params.seed)
    encoder = replace(encoder, embedding=embedding)
    features = encoder.from_pooled(pooled, images.pixels[rows])

    # Pixels' landmarks need muted features. For a backbone's, the classifier chooses the strength.
    nuisance = None
    if params.invariance and params.backbone and with_nuisance:
        differences = encoder.from_pooled(of_copies, copies) - features[some]
        nuisance = Nuisance.fit(unit_length(differences), features)  # so that no copy dominates
    return FeatureStore(encoder, images, images.ids[rows], features, nuisance)


def untrained_weights(inputs: AutoencoderInputs, hidden: int, params: Params) -> Weights:
    """Return the exercise's random start: the baseline that shows what training earns."""
    return Weights.random(inputs.rows[:1].read().size, hidden, params.seed)


def rows_to_store(pool: Pool, params: Params) -> Integers:
    """Return the rows that training and testing are likely to ask for, whatever the labels."""
    rows = (
        pool.spreading_rows(params.seed)
        if params.spread_labels
        else pool.labelable_rows(params.seed)
    )
    return np.concatenate([rows, pool.test_rows(params.seed)])
