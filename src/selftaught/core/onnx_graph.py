"""Writing an ONNX graph, and running one."""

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
ENDING = "ExecutionProvider"

Value = str | Array | float | Sequence[int]  # the name of a node's output, or a constant
Ends = Mapping[str, tuple[type, Sequence[int | str]]]  # types and shapes, by name


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Value, **attributes: Any) -> list[str]:
        """Add a node with so many outputs."""
        names = [f"{operator}{len(self.nodes)}.{place}" for place in range(count)]
        given = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, given, names, **attributes))
        return names

    def constant(self, value: Value) -> str:
        array, name = np.asarray(value), f"constant{len(self.constants)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def name(self, value: str, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))

    def saved(self, inputs: Ends, outputs: Ends, about: Mapping[str, str] | None = None) -> bytes:
        nodes, used = self._leading_to(set(outputs))

        def described(ends: Ends) -> list[Any]:
            return [
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape
                )
                for name, (kind, shape) in ends.items()
            ]

        constants = [constant for constant in self.constants if constant.name in used]
        graph = helper.make_graph(
            nodes, "selftaught", described(inputs), described(outputs), constants
        )
        versions = [helper.make_opsetid("", 18)]
        versions += [helper.make_opsetid(FUSED, 1)] * any(node.domain for node in nodes)
        model = helper.make_model(graph, opset_imports=versions, ir_version=9)
        helper.set_model_props(model, dict(about or {}))
        return bytes(model.SerializeToString())

    def _leading_to(self, needed: set[str]) -> tuple[list[Any], set[str]]:
        """Those nodes, and the names that they use. A runtime warns of any others."""
        kept = []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                kept.append(node)
        return kept[::-1], needed


def session_for(model: bytes, provider: str = "CPU", cores: int = 1) -> Any:
    """Threads may share it."""
    names = {n.removesuffix(ENDING).lower(): n for n in onnxruntime.get_available_providers()}
    names.pop("azure", None)  # it runs nothing here
    wanted = provider.removesuffix(ENDING).lower().replace("directml", "dml")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = wanted in names and onnxruntime.InferenceSession(model, options, [names[wanted]])
    # A provider whose libraries are missing would silently give way to the processor.
    if not session or names[wanted] not in session.get_providers():
        raise UserError(
            f"provider: {provider} cannot be used. This ONNX Runtime has {short_list(names)}. "
            "Install the build that has it in place of onnxruntime, and its drivers."
        )
    return session
