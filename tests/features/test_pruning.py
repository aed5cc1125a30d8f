"""Token pruning, against its definition and on the real network."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from selftaught.core.arrays import unit_length
from selftaught.core.errors import UserError
from selftaught.core.onnx_graph import Graph, session_for
from selftaught.core.onnx_tensor import Tensor
from selftaught.core.params import checked_params
from selftaught.features.backbone.dinov2 import quantized
from selftaught.features.backbone.network import Backbone
from selftaught.features.backbone.pruning import REACH, pruned
from selftaught.features.backbone.weights import load_weights
from selftaught.io.images.packing import pack
from tests.tiny_backbone import save_tiny_backbone


def kept_and_twins(grid, most):
    patches = Tensor(Graph(), "patches")
    outputs = pruned(patches.reshape(-1, grid.shape[2]), patches.length(0), patches.length(1), most)
    signature = {each.name: (np.int64, (each.name,)) for each in outputs}
    model = patches.graph.saved({"patches": (np.float32, grid.shape)}, signature)
    kept, nearest = session_for(model).run(None, {"patches": grid.astype("f")})
    return kept, kept[nearest]


@settings(max_examples=25)
@given(st.integers(1, 30), st.integers(1, 30), st.integers(16, 300), st.integers(0, 99))
def test_no_kept_patch_is_both_nearer_and_more_alike_than_a_twin(rows, columns, most, seed):
    grid = np.random.default_rng(seed).normal(size=(rows, columns, 8))
    kept, twins = kept_and_twins(grid, most)
    assert len(set(kept)) == min(most, rows * columns)
    assert (twins[kept] == kept).all()
    places, unit = np.argwhere(np.ones((rows, columns))), unit_length(grid.reshape(-1, 8))
    offsets, cosines = places[:, None] - places, unit @ unit.T
    squares, own = np.square(offsets).sum(axis=2), (np.arange(len(twins)), twins)
    is_better = (squares < squares[own][:, None]) & (cosines > cosines[own][:, None] + 1e-5)
    assert not (is_better & (np.abs(offsets).max(axis=2) <= REACH))[:, kept].any()


@pytest.mark.parametrize("seed", range(5))
def test_a_faint_speck_on_a_repeating_pattern_is_kept_wherever_it_lies(seed):
    rng = np.random.default_rng(seed)
    grid = np.tile(rng.normal(size=(2, 2, 30)), (12, 16, 1)) + rng.normal(0, 0.02, (24, 32, 30))
    specks = rng.choice(24 * 32, 10, replace=False)
    grid.reshape(-1, 30)[specks] += rng.normal(0, 0.1, (10, 30))
    assert set(specks) <= set(kept_and_twins(grid, 100)[0])


@pytest.mark.parametrize("detail", [200, 2500])
def test_tokens_are_pruned_tile_by_tile_and_come_back_from_the_cache(tmp_path, detail):
    weights = quantized(load_weights(str(save_tiny_backbone(tmp_path)))) | {"margin": np.array(4)}
    pixels = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)
    image, few = pack(pixels, detail, pixels.shape), weights | {"max_tokens": np.array(detail // 8)}
    first, again = (Backbone(few, tmp_path).tokens(image) for _ in range(2))
    assert detail // 8 <= len(first.values) - 1 < 0.6 * detail
    assert (first.twins[first.twins] == first.twins).all()
    np.testing.assert_array_equal(first.patches, first.patches[first.twins])
    np.testing.assert_array_equal(first.patches, again.patches)

    # With room for every patch, only their order in the network differs.
    roomy = Backbone(weights | {"max_tokens": np.array(9999)}).tokens(image)
    assert np.abs(roomy.patches - Backbone(weights).tokens(image).patches.astype(int)).mean() < 0.5


def test_counting_refuses_pruning():
    values = {"max_tokens": 100, "backbone": "a/b", "count": True, "labeled_classes": None}
    with pytest.raises(UserError, match="count needs every patch"):
        checked_params(values, "params.yaml")
