"""The limit's promise, the bank, and the figures of an inspection."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from selftaught.core.arrays import unit_length
from selftaught.core.blocks import Rows
from selftaught.dataset.sets import Pool
from selftaught.evaluation.statistics import auroc
from selftaught.features.backbone.token_grid import LARGEST_TILE, rounded, tiles
from selftaught.features.near_duplicates import NearDuplicates, inferred_groups, tight_clusters
from selftaught.features.patch_grid import PatchGrid
from selftaught.io.images.packing import PATCH_SIDE, pack, unpack
from selftaught.method.ridge import RidgeTrainer
from selftaught.tasks.anomaly.defect_classifier import fit_defect_classifier
from selftaught.tasks.anomaly.global_layout import LayoutModel
from selftaught.tasks.anomaly.memory_bank import SEARCH_DEPTH, MemoryBank
from selftaught.tasks.anomaly.predictor import AnomalyDetector, defect_margins
from selftaught.tasks.anomaly.thresholds import groups_needed, threshold_for
from tests.helpers import clusters


@pytest.mark.parametrize("shots", [[1] * 19, [1] * 59, [8] * 25, [1] * 99 + [200]])
def test_new_good_parts_are_rejected_about_as_often_as_asked(shots):
    rng, groups, rates = np.random.default_rng(0), np.repeat(range(len(shots)), shots), []
    for _ in range(600):
        levels = (rng.normal(size=len(shots))[groups] + rng.normal(size=len(groups))) / 2**0.5
        rates.append(1 - NormalDist().cdf(threshold_for(levels, groups, 0.05)))
    assert 0.035 < np.mean(rates) < 0.056


def test_too_few_good_parts_do_not_set_the_limit_low():
    assert groups_needed(0.05) == 19
    assert threshold_for(np.array([-1.0, 0, 0.5]), np.arange(3), 0.05) > 2


def test_shots_of_one_object_cluster_and_objects_that_are_merely_alike_do_not():
    def n_clusters(points, most=30):
        gaps = np.square(points[:, None] - points).sum(axis=2)
        return len(set(tight_clusters(gaps, most)))

    rng = np.random.default_rng(0)
    assert n_clusters(rng.normal(size=(3, 30)).repeat(20, 0) + rng.normal(0, 0.3, (60, 30))) == 3
    classes = rng.normal(size=(2, 30)).repeat(50, 0) + rng.normal(0, 0.3, (100, 30))
    assert n_clusters(classes) > 90
    assert n_clusters(classes / 100) == 2  # near copies, however many
    angles = rng.uniform(0, 6, (45, 1)) + np.linspace(0, 6, 30)
    assert n_clusters(np.sin(angles) + rng.normal(0, 0.3, (45, 30))) > 40


def test_naming_one_pair_leaves_the_other_near_duplicates_joined():
    rng, rows = np.random.default_rng(0), np.arange(20)
    sketches = rng.normal(size=(10, 4, 4, 3)).repeat(2, 0) + rng.normal(0, 0.1, (20, 4, 4, 3))
    pool = Pool(*[rows] * 5, groups=np.r_[99, 1:19, 99], grouped=rows % 19 == 0)
    inferred = inferred_groups(NearDuplicates(None, None, rows, rows, sketches), rows, pool, 0)
    assert inferred[0] == inferred[19] and np.array_equal(inferred[2:18:2], inferred[3:18:2])
    assert len(set(inferred)) == 11


@given(st.integers(0, 99))
def test_the_layouts_left_out_residuals_are_those_of_a_new_part(seed):
    rng = np.random.default_rng(seed)
    layouts = (rng.normal(size=(90, 3)) @ rng.normal(size=(3, 64 * 8))).reshape(90, 64, 8)
    layouts = (layouts + rng.normal(0, 0.3, layouts.shape)).astype("f")
    whole, left_out, _ = LayoutModel.fit(layouts[:30], np.arange(30) // 2)
    new = np.array(list(map(whole.cells, layouts[30:])))
    assert np.mean(new) == pytest.approx(np.mean(left_out), rel=0.15)
    layouts[39, 5] = layouts[39, 50]  # a piece that is fine in itself, in the wrong place
    assert whole.cells(layouts[39]).argmax() == 5


@given(st.integers(0, 999))
def test_a_part_past_the_limit_is_never_called_good(seed):
    rng = np.random.default_rng(seed)
    head = AnomalyDetector(
        np.array(list("abcdef")),
        *[None] * 3,
        1,
        5,
        limit=0.3,
        defect_spots=None,
        min_similarity=0,
        n_groups=19,
        promised=0.05,
    )
    scores, anomaly_scores = rng.normal(0, seed % 7, (50, 6)), rng.uniform(0.25, 0.35, 50)
    scores[:, 5], is_known = -1e9, rng.random(50) < 0.7
    probabilities = head.decided(scores, anomaly_scores, 2, is_known)
    predicted = probabilities.argmax(axis=1)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert 1 not in predicted[anomaly_scores > 0.3]
    assert set(predicted[~is_known]) <= {1, 5}
    assert set(predicted[(anomaly_scores < 0.3) & (defect_margins(scores, 1, 6) < 2)]) <= {1}


def test_an_image_never_meets_its_own_group_and_ignored_regions_score_zero():
    parts = np.random.default_rng(0).normal(size=(4, 1, 16, 30))
    images = (parts + np.random.default_rng(1).normal(0, 0.01, (4, 6, 16, 30))).reshape(24, 16, 30)
    groups, local = (
        np.arange(24) // 6,
        lambda image: PatchGrid(unit_length(image).astype("f"), (4, 4)),
    )
    bank = MemoryBank.empty(0, [[0, 0, 1, 0.25]]).filled(
        local, Rows(images).blocks(1), groups, 999, 0
    )
    assert bank.anomaly_map(local(images[0]), images[0]).max() < 0.01
    anomaly_scores = bank.knowing(Rows(images), groups).anomaly_map(local(images[0]), images[0])
    assert not anomaly_scores[0].any()
    assert anomaly_scores[1:].min() > 0.3


def test_a_twin_brings_nothing_out_of_an_ignored_region():
    axes = np.eye(30, dtype=np.float32)
    bank = MemoryBank.empty(0, [[0, 0, 0.25, 1]])
    bank = replace(bank, vectors=rounded(axes[[0] * 20]), owners=np.zeros(20))
    local = PatchGrid(axes[[1, 1, 2, 2]], (1, 4), twins=np.array([0, 0, 2, 2]))
    np.testing.assert_allclose(bank.anomaly_map(local, axes), [[0, 0, 1, 0.99]])


def test_a_blend_of_normal_patches_is_normal_and_a_new_one_is_not():
    axes = np.eye(100, dtype=np.float32)
    plain = replace(
        MemoryBank.empty(0, None), vectors=(127 * axes[:80]).astype("i1"), owners=np.zeros(80)
    )
    local = PatchGrid(unit_length(np.array([axes[3] + axes[7], axes[3] + axes[90]])), (1, 2))
    assert np.ptp(plain.anomaly_map(local, axes)) < 0.2
    np.testing.assert_allclose(plain.blended().anomaly_map(local, axes), [[0.09, 0.55]], atol=0.01)


def test_a_bank_that_is_searched_along_its_axes_scores_nearly_as_the_full_search_does():
    rng = np.random.default_rng(0)
    vectors = unit_length(rng.normal(size=(2100, 400)) / np.arange(5, 405)).astype("f")
    full = replace(MemoryBank.empty(0, None), vectors=rounded(vectors[100:]), owners=np.zeros(2000))
    local, quick = PatchGrid(vectors[:100], (10, 10)), full.indexed()
    assert quick.searched.shape == (2000, SEARCH_DEPTH)
    np.testing.assert_allclose(*(x.anomaly_map(local, vectors) for x in (quick, full)), rtol=0.02)


def test_left_out_names_are_right_only_where_the_labels_are():
    (X, labels), trainer = clusters([20] * 3), RidgeTrainer(4, 3e-3)
    assert (
        np.mean(fit_defect_classifier(X, labels, np.arange(60), trainer)[1].argmax(1) == labels)
        > 0.9
    )
    shuffled = np.random.default_rng(0).permutation(labels)
    assert (
        np.mean(fit_defect_classifier(X, shuffled, np.arange(60), trainer)[1].argmax(1) == shuffled)
        < 0.5
    )


@given(st.integers(0, 99))
def test_auroc_is_scikit_learns(seed):
    anomaly_scores, is_bad = np.random.default_rng(seed).integers(5, size=30), np.arange(30) < 9
    assert auroc(anomaly_scores, is_bad) == pytest.approx(roc_auc_score(is_bad, anomaly_scores))


@given(st.integers(1, 300), st.integers(1, 300), st.integers(4, 3000))
def test_a_packed_image_keeps_its_shape_and_tiles_cover_it_once(height, width, cells):
    shape = unpack(pack(np.zeros((height, width, 1), np.uint8), cells, (height, width))).shape
    covered = np.zeros((shape[0] // PATCH_SIDE, shape[1] // PATCH_SIDE))
    assert cells / 2 <= covered.size <= cells
    assert min(covered.shape) < 4 or shape[0] / shape[1] == pytest.approx(height / width, rel=0.4)
    for tile in tiles(covered.shape):
        covered[tile] += 1
        assert covered[tile].size <= LARGEST_TILE
    assert (covered == 1).all()
