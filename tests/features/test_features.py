import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from selftaught.core.blocks import Rows
from selftaught.core.errors import UserError
from selftaught.core.params import Params
from selftaught.dataset.sets import SAMPLE_ROWS, Pool
from selftaught.features.autoencoder_inputs import fit_inputs
from selftaught.features.deskew import deskew
from selftaught.features.encoder import Encoder
from selftaught.features.fitting import fit_features
from selftaught.features.invariance import Nuisance, moved_glyphs, reframed_photos
from selftaught.features.patches import (
    patch_rows,
    pooled_activations,
    pooling_windows,
    sample_patches,
)
from selftaught.features.pixel_sources import PatchSource
from selftaught.features.sources import saved_source
from selftaught.features.store import FeatureStore, StoredImages
from selftaught.io.images.packing import pack, unpack
from selftaught.method.autoencoder_weights import Weights
from selftaught.method.preprocessing import fit_preprocessing, principal_axes

METHODS = ("none", "center", "pca", "pca_whiten", "zca")
seeds = st.integers(0, 10**6)


def correlated(seed):
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(4, 4)))[0]
    return (rng.normal(size=(600, 4)) * (10, 3, 1, 0.3) @ axes + 5).astype(np.float32)


@given(seeds, st.sampled_from(["pca_whiten", "zca"]))
def test_whitening_gives_unit_covariance(seed, method):
    X = correlated(seed)
    whitened = fit_preprocessing(Rows(X), method, 1, 1e-6)(X)
    np.testing.assert_allclose(whitened.T @ whitened / len(X), np.eye(4), atol=2e-3)


@pytest.mark.parametrize(("share", "components"), [(0.5, 1), (0.95, 2), (0.997, 3), (1, 4)])
def test_pca_keeps_the_fewest_components_that_retain_the_variance(share, components):
    X = correlated(0)
    assert fit_preprocessing(Rows(X), "pca", share, 0.1)(X).shape[1] == components


@given(seeds, st.sampled_from(METHODS))
def test_preprocessing_folds_into_the_weights_and_inverts(seed, method):
    X, W, b = correlated(seed), np.random.default_rng(seed).normal(size=(3, 4)), np.ones(3)
    preprocessing = fit_preprocessing(Rows(X), method, 1, 0.1)
    folded_W, folded_b = preprocessing.fold(W, b)
    np.testing.assert_allclose(X @ folded_W.T + folded_b, preprocessing(X) @ W.T + b, atol=1e-3)
    np.testing.assert_allclose(preprocessing.invert(preprocessing(X)), X, atol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_the_decoder_is_linear_when_inputs_leave_the_unit_range(mnist, method):
    images = Rows(mnist[0][:50, ::3, ::3, None])
    inputs = fit_inputs(images, images, Params(preprocessing=method, whitening_epsilon=1e-300))
    assert np.isfinite(inputs.rows.read()).all()
    assert inputs.need_linear_decoder == (inputs.rows.read().min() < 0)


@given(seeds, st.integers(2, 5), st.integers(1, 3), st.sampled_from([1, 3]))
def test_sliding_equals_encoding_each_patch(seed, size, grid, channels):
    rng = np.random.default_rng(seed)
    images = rng.integers(256, size=(2, 6, 7, channels), dtype=np.uint8)
    W, b = rng.normal(size=(4, size * size * channels)), rng.normal(size=4)
    margin = (size // 2, (size - 1) // 2)
    expected = []
    for padded in np.pad(images, ((0, 0), margin, margin, (0, 0)), "edge"):
        patches = [padded[y : y + size, x : x + size] for y, x in np.ndindex(6, 7)]
        A = np.array([expit(W @ patch_rows(patch[None])[0] + b) for patch in patches])
        expected.append((A.T @ pooling_windows((6, 7), grid)).ravel())
    np.testing.assert_allclose(pooled_activations(images, W, b, size, grid), expected, atol=1e-5)


def test_patch_features_tell_flat_colours_apart():
    encoder = Encoder(PatchSource(2), np.ones((2, 12), np.float32), np.zeros(2, np.float32))
    red, blue = encoder(np.array([[[[200, 0, 0]] * 4] * 4, [[[0, 0, 200]] * 4] * 4], np.uint8))
    assert np.linalg.norm(red - blue) > 0.1


def test_sampled_patches_have_contrast_and_follow_the_seed(mnist):
    images = Rows(mnist[0][:100, ..., None])
    first, again, other = (sample_patches(images, 5, 500, seed) for seed in (0, 0, 1))
    assert first.shape == (500, 5, 5, 1)
    assert np.ptp(first, axis=(1, 2)).all()
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_blank_images_and_oversized_patches_are_refused():
    blank = Rows(np.full((5, 8, 8, 1), 7, np.uint8))
    with pytest.raises(UserError, match="patch_size: 9 is larger"):
        sample_patches(blank, 9, 10, 0)
    with pytest.raises(UserError, match="blank"):
        sample_patches(blank, 3, 10, 0)
    with pytest.raises(UserError, match="blank"):
        fit_inputs(blank, blank, Params())


def test_deskewing_stands_a_slanted_stroke_upright():
    upright = deskew(np.eye(9, dtype=np.float32)[None, ..., None] * (np.arange(9) % 8 > 0)[:, None])
    assert set(upright[0, 1:-1, :, 0].argmax(axis=1)) == {4}


@given(seeds)
def test_few_rows_give_the_axes_of_the_full_decomposition(seed):
    X = np.random.default_rng(seed).normal(size=(6, 15)).astype(np.float32)
    _, variances, axes = principal_axes(Rows(X))
    np.testing.assert_allclose((axes * variances) @ axes.T, np.cov(X.T, bias=True), atol=1e-5)
    values, vectors = np.linalg.eigh(np.cov(X.T, bias=True))
    zca = (vectors / np.sqrt(values + 0.1)) @ vectors.T
    np.testing.assert_allclose(fit_preprocessing(Rows(X), "zca", 1, 0.1).matrix, zca, atol=1e-4)


@pytest.fixture
def store(mnist):
    """Fitted on 40 of 60 images."""
    pixels, rows = Rows(mnist[0][:60, ..., None]), np.arange(40)
    settings = {"pool_grid": 2, "deskew": True, "landmarks": 20, "representation": "concatenate"}
    params = Params(patch_size=3, patch_count=100, **settings)
    inputs, images = (
        fit_inputs(pixels, pixels, params),
        StoredImages(pixels, np.arange(60, 0, -1, "u8")),
    )
    pool = Pool(rows, rows, rows, rows[:0], rows[:0])
    return fit_features(images, pool, inputs, Weights.random(9, 6, 0), params)


@given(seeds)
def test_muting_shrinks_the_direction_that_changes_most(seed):
    changes = correlated(seed) - 5
    sample = np.random.default_rng(seed).normal(size=changes.shape)
    nuisance = Nuisance.fit(changes, sample)
    before, after = (np.linalg.svdvals(nuisance.muted(changes, strength)) for strength in (0, 20))
    assert before[0] / before[1] > 2.5 and after[0] / after[1] < 1.2
    assert np.linalg.norm(nuisance.muted(sample, 20)) == pytest.approx(np.linalg.norm(sample), 1e-3)


@pytest.mark.parametrize("shape", [(30, 90, 3), (64, 20, 1)])
def test_another_shot_keeps_its_form_and_gains_no_black_corner(shape):
    image = np.random.default_rng(0).integers(150, 200, size=shape, dtype=np.uint8)
    for own in (image, pack(image, 30, shape)):
        (copy,) = reframed_photos(own[None], seed=0)
        assert copy.shape == own.shape and unpack(copy).shape == unpack(own).shape
        assert unpack(copy).min() > 60 and not np.array_equal(copy, own)


def test_an_image_moves_alike_in_any_block_and_in_every_channel(mnist):
    images = np.repeat(mnist[0][:20, ..., None], 3, axis=3)
    copies = moved_glyphs(images, seed=0)
    assert np.array_equal(copies[7:], moved_glyphs(images[7:], seed=0))
    assert np.array_equal(copies[..., 0], copies[..., 2])
    assert 0.001 < np.abs(copies - images / 255).mean() < 0.05


def test_invariance_draws_a_shifted_digit_closer_to_its_original(mnist):
    pixels, rows = Rows(mnist[0][:600, ..., None]), np.arange(500)
    unseen, distances = pixels[500:].read(), []
    for invariance in (False, True):
        params = Params(landmarks=10, invariance=invariance)
        inputs, pool = fit_inputs(pixels, pixels, params), Pool(rows, rows, rows, rows, rows)
        images = StoredImages(pixels, np.arange(600, dtype="u8"))
        encoder = fit_features(images, pool, inputs, Weights.random(784, 80, 0), params).encoder
        own, shifted = (encoder(x)[:, :80] for x in (unseen, np.roll(unseen, 1, axis=2)))
        distances.append(np.linalg.norm(own - shifted) / np.linalg.norm(own))
    assert distances[1] < 0.95 * distances[0]


def test_an_encoder_survives_saving(store):
    encoder, images = store.encoder, store.images.pixels
    restored = Encoder.from_arrays(encoder.arrays(), saved_source(encoder.source.arrays()))
    assert encoder.features(images).shape == (60, 24 + 20 + 784)
    assert np.array_equal(restored.features(images), encoder.features(images))


def test_a_store_gives_what_it_holds_and_works_out_the_rest(store):
    rows = np.array([55, 3, 3, 41, 0])
    expected = store.encoder.features(store.images.pixels[rows])
    np.testing.assert_allclose(store.of(rows), expected, atol=1e-4)
    marked = FeatureStore(store.encoder, store.images, store.ids, np.zeros_like(store.features))
    assert marked.of(rows).any(axis=1).tolist() == [True, False, False, True, False]


def test_the_graph_takes_a_sample_of_a_large_pool():
    rows = np.arange(10**6)
    assert (
        len(set(Pool(rows, rows, rows, rows[:0], rows[:0]).spreading_rows(seed=0))) == SAMPLE_ROWS
    )
