"""Values in an ONNX graph, with NumPy's operators, so that formulas read as they do elsewhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from selftaught.core.arrays import Array

if TYPE_CHECKING:  # so that a part's twin can stand beside it, and cost `predict` no import
    from selftaught.core.onnx_graph import Graph

FLOAT, INT64 = 1, 7  # ONNX's numbers for these types


def _operator(name: str, is_reversed: bool = False) -> Callable[[Any, Any], "Tensor"]:
    def apply(self: "Tensor", other: "Operand") -> "Tensor":
        pair = self, float(other) if isinstance(other, int) else other
        return self.node(name, *(pair[::-1] if is_reversed else pair))

    return apply


@dataclass(frozen=True, eq=False)
class Tensor:
    """Of float32, unless it is a shape or a condition."""

    graph: "Graph"
    name: str

    __array_ufunc__ = None  # so that `array @ tensor` comes here
    __add__, __sub__, __mul__ = _operator("Add"), _operator("Sub"), _operator("Mul")
    __radd__, __rsub__, __rmul__ = __add__, _operator("Sub", True), __mul__
    __truediv__, __rtruediv__, __pow__ = _operator("Div"), _operator("Div", True), _operator("Pow")
    __matmul__, __rmatmul__ = _operator("MatMul"), _operator("MatMul", True)
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    maximum, minimum = _operator("Max"), _operator("Min")

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> "Tensor":
        """Any node of the same graph."""
        names = (value.name if isinstance(value, Tensor) else value for value in inputs)
        return Tensor(self.graph, self.graph(operator, *names, **attributes))

    def __call__(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.node(operator, self, *others, **attributes)

    def constant(self, value: Array | float) -> "Tensor":
        return Tensor(self.graph, self.graph.constant(value))

    def floats(self) -> "Tensor":
        return self("Cast", to=FLOAT)

    def integers(self) -> "Tensor":
        return self("Cast", to=INT64)

    def reshape(self, *shape: "int | Tensor") -> "Tensor":
        if not any(isinstance(length, Tensor) for length in shape):
            return self("Reshape", shape)
        parts = (n.integers()("Reshape", [1]) if isinstance(n, Tensor) else [n] for n in shape)
        return self("Reshape", self.node("Concat", *parts, axis=0))

    def transpose(self, *order: int) -> "Tensor":
        return self("Transpose", perm=order or (1, 0))

    def part(self, start: int, end: int | None = None, axis: int = -1) -> "Tensor":
        return self("Slice", [start], [2**31 - 1 if end is None else end], [axis])

    def reduce(self, kind: str, *axes: int) -> "Tensor":
        """Sum, Mean or Max. The axes stay."""
        return self(f"Reduce{kind}", axes or [-1])

    def clip(self, low: float, high: float) -> "Tensor":
        return self("Clip", float(low), float(high))

    def where(self, yes: "Operand", no: "Operand") -> "Tensor":
        return self("Where", *(float(x) if isinstance(x, int) else x for x in (yes, no)))

    def highest(self, count: int) -> tuple["Tensor", "Tensor"]:
        """Values and their places, along the last axis."""
        values, places = self.graph.several(2, "TopK", self.name, [count], axis=-1)
        return Tensor(self.graph, values), Tensor(self.graph, places)

    def counting(self) -> "Tensor":
        """0, 1, … up to this number."""
        return self.node("Range", 0.0, self, 1.0)

    def middles(self) -> "Tensor":
        """Of so many equal parts of the span from 0 to 1."""
        return (self.counting() + 0.5) / self

    def unit_length(self) -> "Tensor":
        return self / ((self * self).reduce("Sum")("Sqrt") + 1e-12)


Operand = Tensor | Array | float


def joined(parts: Sequence[Tensor], axis: int = -1) -> Tensor:
    return parts[0]("Concat", *parts[1:], axis=axis)
