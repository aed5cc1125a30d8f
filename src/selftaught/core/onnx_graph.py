"""Building an ONNX graph node by node, and running one with ONNX Runtime."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from selftaught.core.arrays import Array
from selftaught.core.errors import UserError, short_list

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is imported

import onnxruntime
from onnx import helper, numpy_helper

FUSED = "com.microsoft"  # the domain of ONNX Runtime's own operators
PROVIDER_SUFFIX = "ExecutionProvider"

Value = str | Array | float | Sequence[int]  # the name of a node's output, or a constant
Signature = Mapping[str, tuple[type, Sequence[int | str]]]  # types and shapes, by name


class Graph:
    """The nodes and constants of an ONNX graph that is being built."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        # By id: each array's name, and the array, which keeps that id from being used again.
        self._stored: dict[int, tuple[str, Value]] = {}

    def __call__(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Value, **attributes: Any) -> list[str]:
        """Add a node with `count` outputs, and return their names."""
        names = [f"{operator}{len(self.nodes)}.{index}" for index in range(count)]
        given = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, given, names, **attributes))
        return names

    def constant(self, value: Value) -> str:
        """Return the name of a constant. An array that is used twice is stored once."""
        if id(value) in self._stored:
            return self._stored[id(value)][0]
        name = f"constant{len(self.constants)}"
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        self.constants.append(numpy_helper.from_array(array, name))
        if isinstance(value, np.ndarray):
            self._stored[id(value)] = name, value
        return name

    def name(self, value: str, name: str) -> None:
        """Give a value the name under which it is an output of the graph."""
        self.nodes.append(helper.make_node("Identity", [value], [name]))

    def saved(
        self, inputs: Signature, outputs: Signature, metadata: Mapping[str, str] | None = None
    ) -> bytes:
        """Return the bytes of an ONNX file with these inputs and outputs, and `metadata`."""
        nodes, used = self._leading_to(set(outputs))

        def described(signature: Signature) -> list[Any]:
            return [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
                )
                for name, (dtype, shape) in signature.items()
            ]

        constants = [constant for constant in self.constants if constant.name in used]
        graph = helper.make_graph(
            nodes, "selftaught", described(inputs), described(outputs), constants
        )
        versions = [helper.make_opsetid("", 18)]
        if any(node.domain == FUSED for node in nodes):
            versions.append(helper.make_opsetid(FUSED, 1))
        model = helper.make_model(graph, opset_imports=versions, ir_version=9)
        helper.set_model_props(model, dict(metadata or {}))
        return bytes(model.SerializeToString())

    def _leading_to(self, needed: set[str]) -> tuple[list[Any], set[str]]:
        """Return the nodes that these outputs need, and the names that those use. A runtime warns
        of any other nodes."""
        kept = []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                kept.append(node)
        return kept[::-1], needed


def session_for(model: bytes, provider: str = "CPU", cores: int = 1) -> Any:
    """Return an ONNX Runtime session on this execution provider. Threads may share it."""
    names = {
        n.removesuffix(PROVIDER_SUFFIX).lower(): n for n in onnxruntime.get_available_providers()
    }
    names.pop("azure", None)  # it runs nothing here
    wanted = provider.removesuffix(PROVIDER_SUFFIX).lower().replace("directml", "dml")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = None
    if wanted in names:
        session = onnxruntime.InferenceSession(model, options, [names[wanted]])
    # A provider whose libraries are missing would silently give way to the processor.
    if not session or names[wanted] not in session.get_providers():
        raise UserError(
            f"provider: {provider} cannot be used. This ONNX Runtime has {short_list(names)}. "
            "Install the build that has it in place of onnxruntime, and its drivers."
        )
    return session
