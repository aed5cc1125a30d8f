"""The vision transformer as an ONNX graph, built from arrays alone."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext

import numpy as np

from selftaught.core.arrays import Array, Floats
from selftaught.core.onnx_graph import FUSED, Graph, Signature, session_for
from selftaught.core.onnx_tensor import Tensor, concatenated
from selftaught.features.backbone.pruning import pruned

Network = Callable[[Floats, Floats, Floats], list[Array]]


def compiled(
    arrays: Mapping[str, Array], taps: Sequence[int], provider: str = "", cores: int = 1
) -> Network:
    """Return `Transformer.encoded` as a function of one image's patches, their position
    embeddings and their grid's shape. Its results do not depend on the `cores` that share the work.
    """
    graph = Graph()
    transformer = Transformer(graph, arrays, is_fused=not provider)
    width = len(arrays["norm_gain"])
    inputs: Signature = {
        "patches": (np.float32, (1, "tokens", arrays["patch_W"][..., 0].size)),
        "positions": (np.float32, (1, "tokens", width)),
        "shape": (np.float32, (2,)),
    }
    patches, positions, shape = (Tensor(graph, name) for name in inputs)
    tokens, twins = transformer.encoded(patches, positions, (shape[0], shape[1]), taps)
    outputs: Signature = {
        tokens.name: (np.float32, ("tokens", len(taps) * width)),
        twins.name: (np.int64, ("cells",)),
    }
    session = session_for(graph.saved(inputs, outputs), provider or "CPU", cores)
    # DirectML allows one call at a time on a session.
    turn = threading.Lock() if "DmlExecutionProvider" in session.get_providers() else nullcontext()

    def network(*given: Floats) -> list[Array]:
        with turn:
            return list(session.run(None, dict(zip(inputs, given, strict=True))))

    weakref.finalize(network, _spare_if_inherited, session, os.getpid())
    return network


def _spare_if_inherited(session: object, maker: int) -> None:
    """Keep a forked child from freeing the session: it would wait for ever for its parent's
    threads."""
    if os.getpid() != maker:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


class Transformer:
    """Adds a vision transformer's layers to a graph. Fused operators are faster, and only ONNX
    Runtime has them."""

    def __init__(self, graph: Graph, arrays: Mapping[str, Array], is_fused: bool) -> None:
        self.node = graph
        self.arrays = arrays
        self.is_fused = is_fused
        self.ones = graph.constant(np.ones_like(arrays["norm_gain"]))
        # Without a bias, ONNX Runtime 1.16 to 1.18 abort.
        self.zeros = graph.constant(np.zeros_like(arrays["norm_gain"]))

    def encoded(
        self, patches: Tensor, positions: Tensor, shape: tuple[Tensor, Tensor], taps: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        """Encode one image's `patches` (1, tokens, pixels), of which the first is blank, for the
        class token. The others form a grid of this `shape`.

        Returns the tokens (tokens, taps × width), and the index of each patch's twin (tokens − 1,).
        Without pruning, a patch's twin is itself.
        """
        # Even this first product stays out of NumPy, whose rounding depends on the BLAS kernel.
        contents = patches @ self.arrays["patch_W"].reshape(-1, len(self.arrays["norm_gain"]))
        x = contents + positions
        if not (most := int(self.arrays.get("max_tokens", 0))):
            return self.taps(x, taps)[0], (shape[0] * shape[1]).arange().integers()

        def with_class_token(indices: Tensor) -> Tensor:
            return x.node("Concat", [0], indices("Add", [1]), axis=0)

        kept, nearest = pruned(contents[0, 1:] + positions[0, 1:].mean(axis=0), *shape, most)
        tokens = self.taps(x("Gather", with_class_token(kept), axis=1), taps)[0]
        return tokens("Gather", with_class_token(nearest)), kept("Gather", nearest)

    def taps(self, embedded: Tensor, taps: Sequence[int]) -> Tensor:
        """Run the blocks on (1, tokens, width), and return side by side the tokens after each of
        these blocks (counted from 1), normalised without gain or bias."""
        x, outputs = embedded.name, {}
        for block in range(max(taps)):
            x = outputs[block + 1] = self.block(x, block)
        normalised = [Tensor(self.node, self.norm(outputs[tap])) for tap in taps]
        if "basis" in self.arrays:
            normalised = [each @ self.arrays["basis"] for each in normalised]
        return concatenated(normalised)

    def block(self, x: str, block: int) -> str:
        attended = self.attention(*self.split(self.linear(self.norm(x), "qkv", block), 3))
        x = self.node("Add", x, self.linear(attended, "mix", block))

        hidden = self.linear(self.norm(x), "up", block)
        if self.arrays["up_W"].shape[2] == self.arrays["down_W"].shape[1]:
            hidden = self.gelu(hidden)
        else:
            gate, value = self.split(hidden, 2)
            hidden = self.node("Mul", self.node("Mul", gate, self.node("Sigmoid", gate)), value)
        return self.node("Add", x, self.linear(hidden, "down", block))

    def attention(self, q: str, k: str, v: str) -> str:
        node = self.node
        heads = int(self.arrays["heads"])
        if self.is_fused:
            return node("MultiHeadAttention", q, k, v, domain=FUSED, num_heads=heads)
        depth = len(self.arrays["norm_gain"]) // heads
        q, k, v = (
            node("Transpose", node("Reshape", x, [0, 0, heads, depth]), perm=order)
            for x, order in ((q, (0, 2, 1, 3)), (k, (0, 2, 3, 1)), (v, (0, 2, 1, 3)))
        )
        weights = node("Softmax", node("MatMul", node("Mul", q, depth**-0.5), k), axis=3)
        attended = node("Transpose", node("MatMul", weights, v), perm=(0, 2, 1, 3))
        return node("Reshape", attended, [0, 0, heads * depth])

    def gelu(self, x: str) -> str:
        node = self.node
        if self.is_fused:
            return node("Gelu", x, domain=FUSED)
        erf = node("Erf", node("Div", x, 2**0.5))
        return node("Mul", node("Mul", x, node("Add", erf, 1.0)), 0.5)

    def linear(self, x: str, layer: str, block: int) -> str:
        node = self.node
        W, b = self.arrays[f"{layer}_W"][block], self.arrays[f"{layer}_b"][block]
        if f"{layer}_scale" not in self.arrays:
            return node("Add", node("MatMul", x, W), b)
        scale = self.arrays[f"{layer}_scale"][block]
        if block == 0:  # on a plain background, its rounding would grow into false anomalies
            return node("Add", node("MatMul", x, W * scale), b)
        if layer != "down":
            return node("DynamicQuantizeMatMul", x, W, scale, "", b, domain=FUSED)
        # int8 has one range for the whole input, which a few large tokens would take up here.
        spans = node("Add", node("Sub", node("ReduceMax", x, [2]), node("ReduceMin", x, [2])), 1e-6)
        product = node("DynamicQuantizeMatMul", node("Div", x, spans), W, scale, domain=FUSED)
        return node("Add", node("Mul", product, spans), b)

    def norm(self, x: str) -> str:
        epsilon = float(self.arrays["epsilon"])
        return self.node("LayerNormalization", x, self.ones, self.zeros, epsilon=epsilon)

    def split(self, x: str, count: int) -> list[str]:
        return self.node.several(count, "Split", x, axis=2, num_outputs=count)
