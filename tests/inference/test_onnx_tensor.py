"""A formula for arrays gives the same values when it is traced into an ONNX graph."""

import numpy as np
import pytest

from selftaught.core.arrays import sigmoid, unit_length
from selftaught.core.onnx_graph import Graph, session_for
from selftaught.core.onnx_tensor import Tensor, traced
from selftaught.method.softmax import softmax_rows

W = np.linspace(-1, 1, 12, dtype=np.float32).reshape(4, 3)
FORMULAS = {
    "in place": lambda X: sigmoid(30 * X),
    "norm": unit_length,
    "softmax": softmax_rows,
    "array first": lambda X: 1 - W @ X / (np.float32(2) + abs(X[0])),
    "indices": lambda X: X[1:, -1, None] * X[None, 0, :-2],
    "where": lambda X: np.where(X > 0, np.arange(4) == 1, X.clip(min=-0.5)),
    "split": lambda X: np.hstack(np.split(X, np.array([1, 3]), axis=1)[::-1]),
    "reductions": lambda X: X.std(axis=1) + np.vecdot(X, X) - np.square(X).mean(axis=(0, 1)),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_traced_formula_gives_numpys_values(name):
    X = np.random.default_rng(0).standard_normal((3, 4), np.float32)
    expected = FORMULAS[name](X.copy())
    graph = Graph()
    graph.name(traced(FORMULAS[name], Tensor(graph, "X")).name, "Y")
    content = graph.saved({"X": (np.float32, X.shape)}, {"Y": (np.float32, expected.shape)})
    (found,) = session_for(content).run(None, {"X": X})
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("formula", [np.asarray, np.sort, np.sin, bool, list, lambda X: X[::2]])
def test_what_cannot_be_traced_is_refused(formula):
    with pytest.raises(TypeError):
        formula(Tensor(Graph(), "X"))


def test_an_array_that_is_used_twice_is_stored_once():
    graph = Graph()
    W @ Tensor(graph, "X") @ W
    assert len(graph.constants) == 1
