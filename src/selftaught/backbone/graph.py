"""The vision transformer as an ONNX Runtime session, built from arrays alone."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from selftaught.core.arrays import Array, Floats

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is imported

import onnxruntime
from onnx import TensorProto, helper, numpy_helper

FUSED = "com.microsoft"  # the domain of ONNX Runtime's own operators


def compiled(arrays: Mapping[str, Array], taps: Sequence[int]) -> Callable[[Floats], list[Floats]]:
    """A function from one image's embedded tokens, (1, tokens, width), to the tokens after each
    block in `taps` (from 1), normalised without gain or bias. Threads may share it."""
    builder = _Builder(arrays)
    x, outputs = "tokens", {}
    for block in range(max(taps)):
        x = outputs[block + 1] = builder.block(x, block)
    names = [builder.norm(outputs[tap]) for tap in taps]

    shape = [1, *arrays["positions"].shape]
    ends = [helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n in ("tokens", *names)]
    graph = helper.make_graph(builder.nodes, "dinov2", ends[:1], ends[1:], builder.constants)
    versions = [helper.make_opsetid("", 18), helper.make_opsetid(FUSED, 1)]
    model = helper.make_model(graph, opset_imports=versions, ir_version=9)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # an image a core scales better than cores sharing an image
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    return lambda tokens: list(session.run(None, {"tokens": tokens}))


class _Builder:
    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.arrays = arrays
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.ones = self.constant(np.ones_like(arrays["norm_gain"]))

    def block(self, x: str, block: int) -> str:
        q, k, v = self.split(self.linear(self.norm(x), "qkv", block), 3)
        heads = int(self.arrays["heads"])
        attended = self.node("MultiHeadAttention", q, k, v, domain=FUSED, num_heads=heads)
        x = self.node("Add", x, self.linear(attended, "mix", block))

        hidden = self.linear(self.norm(x), "up", block)
        if self.arrays["up_W"].shape[2] == self.arrays["down_W"].shape[1]:
            hidden = self.node("Gelu", hidden, domain=FUSED)
        else:
            gate, value = self.split(hidden, 2)
            hidden = self.node("Mul", self.node("Mul", gate, self.node("Sigmoid", gate)), value)
        return self.node("Add", x, self.linear(hidden, "down", block))

    def linear(self, x: str, layer: str, block: int) -> str:
        W, b = (self.constant(self.arrays[f"{layer}_{part}"][block]) for part in "Wb")
        if f"{layer}_scale" not in self.arrays:
            return self.node("Add", self.node("MatMul", x, W), b)
        scale = self.constant(self.arrays[f"{layer}_scale"][block])
        return self.node("DynamicQuantizeMatMul", x, W, scale, "", b, domain=FUSED)

    def norm(self, x: str) -> str:
        return self.node("LayerNormalization", x, self.ones, epsilon=float(self.arrays["epsilon"]))

    def split(self, x: str, count: int) -> list[str]:
        names = [f"{x}.{part}" for part in range(count)]
        self.nodes.append(helper.make_node("Split", [x], names, axis=2, num_outputs=count))
        return names

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, array: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name
