"""`Tensor`, a value in an ONNX graph that NumPy accepts in place of an array.

A formula is written once, for arrays. Called with tensors (see `traced`), it computes nothing, and
adds its operations to their graph instead. Such a formula may use the ufuncs and functions that
are listed here. It cannot ask for a shape, assign to elements, or branch on a value.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from selftaught.core.arrays import Array

if TYPE_CHECKING:  # `predict` imports this module, and must not pay for importing onnx
    from selftaught.core.onnx_graph import Graph

FLOAT, INT64 = 1, 7  # ONNX's numbers for these types
END = 2**31 - 1  # of a slice that runs to the end of its axis
Axes = int | tuple[int, ...]

# The ONNX operator for each of NumPy's ufuncs.
OPERATORS: dict[np.ufunc, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.power: "Pow",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.absolute: "Abs",
    np.negative: "Neg",
    np.reciprocal: "Reciprocal",
    np.sqrt: "Sqrt",
    np.exp: "Exp",
    np.log: "Log",
}


def _binary(operator: str, is_reflected: bool = False) -> Callable[[Any, Any], "Tensor"]:
    def apply(self: "Tensor", other: "Operand") -> "Tensor":
        if is_reflected:
            return self.node(operator, _as_float(other), self)
        return self.node(operator, self, _as_float(other))

    return apply


@dataclass(eq=False)
class Tensor:
    """The output of a node. It holds float32, unless it is a shape, an index or a condition."""

    graph: "Graph"
    name: str

    # Operators of ONNX

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> "Tensor":
        """Add any node to the same graph, and return its output."""
        names = (value.name if isinstance(value, Tensor) else value for value in inputs)
        return Tensor(self.graph, self.graph(operator, *names, **attributes))

    def __call__(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        """Apply an ONNX operator, with this tensor as its first input."""
        return self.node(operator, self, *others, **attributes)

    def constant(self, value: Array | float) -> "Tensor":
        """Return a constant of the same graph."""
        return Tensor(self.graph, self.graph.constant(value))

    def floats(self) -> "Tensor":
        """Cast to float32."""
        return self("Cast", to=FLOAT)

    def integers(self) -> "Tensor":
        """Cast to int64."""
        return self("Cast", to=INT64)

    def length(self, axis: int) -> "Tensor":
        """Return the length of an axis, as a float."""
        return self("Shape")("Gather", np.array(axis)).floats()

    def top_k(self, count: "int | Tensor") -> tuple["Tensor", "Tensor"]:
        """Return the highest values along the last axis, and their indices."""
        k = count.integers().reshape(1).name if isinstance(count, Tensor) else [count]
        values, indices = self.graph.several(2, "TopK", self.name, k, axis=-1)
        return Tensor(self.graph, values), Tensor(self.graph, indices)

    def arange(self) -> "Tensor":
        """Return 0, 1, … up to this number, without it."""
        return self.node("Range", 0.0, self, 1.0)

    def cell_centres(self) -> "Tensor":
        """Return the centres of this many equal cells between 0 and 1."""
        return (self.arange() + 0.5) / self

    def smoothed(self, kernel: Array) -> "Tensor":
        """Convolve maps (n, 1, rows, columns) with a kernel along both axes. Edges repeat."""
        half = len(kernel) // 2
        padded = self("Pad", [0, 0, half, half] * 2, mode="edge")
        return padded("Conv", kernel.reshape(1, 1, -1, 1))("Conv", kernel.reshape(1, 1, 1, -1))

    # The operators and methods of an array

    __add__, __radd__ = _binary("Add"), _binary("Add", True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", True)
    __matmul__, __rmatmul__ = _binary("MatMul"), _binary("MatMul", True)
    __lt__, __le__ = _binary("Less"), _binary("LessOrEqual")
    __gt__, __ge__ = _binary("Greater"), _binary("GreaterOrEqual")
    __and__, __or__ = _binary("And"), _binary("Or")
    __pow__ = _binary("Pow")
    maximum, minimum = _binary("Max"), _binary("Min")

    def __neg__(self) -> "Tensor":
        return self("Neg")

    def __abs__(self) -> "Tensor":
        return self("Abs")

    def __getitem__(self, key: Any) -> "Tensor":
        """Index with integers, None, and slices without a step."""
        result, axis = self, 0
        for item in key if isinstance(key, tuple) else (key,):
            if item is None:
                result = result("Unsqueeze", [axis])
            elif not isinstance(item, slice):
                result = result("Gather", np.array(int(item)), axis=axis)
                continue  # that axis is gone
            elif item.step is not None:
                raise TypeError("A tensor's slice takes no step.")
            elif item != slice(None):
                stop = END if item.stop is None else item.stop
                result = result("Slice", [item.start or 0], [stop], [axis])
            axis += 1
        return result

    def reshape(self, *shape: "int | Tensor") -> "Tensor":
        if not any(isinstance(length, Tensor) for length in shape):
            return self("Reshape", shape)
        parts = (n.integers()("Reshape", [1]) if isinstance(n, Tensor) else [n] for n in shape)
        return self("Reshape", self.node("Concat", *parts, axis=0))

    def ravel(self) -> "Tensor":
        return self.reshape(-1)

    def transpose(self, *order: int) -> "Tensor":
        return self("Transpose", perm=order)

    @property
    def T(self) -> "Tensor":
        return self("Transpose")

    def copy(self) -> "Tensor":
        return Tensor(self.graph, self.name)

    def astype(self, dtype: Any) -> "Tensor":
        """Cast to floats, which in a graph are always float32."""
        if np.dtype(dtype).kind != "f":
            raise TypeError(f"A tensor cannot be cast to {dtype}.")
        return self.floats()

    def sum(self, axis: Axes, keepdims: bool = False) -> "Tensor":
        return self._reduced("ReduceSum", axis, keepdims)

    def mean(self, axis: Axes, keepdims: bool = False) -> "Tensor":
        return self._reduced("ReduceMean", axis, keepdims)

    def max(self, axis: Axes, keepdims: bool = False) -> "Tensor":
        return self._reduced("ReduceMax", axis, keepdims)

    def min(self, axis: Axes, keepdims: bool = False) -> "Tensor":
        return self._reduced("ReduceMin", axis, keepdims)

    def std(self, axis: Axes, keepdims: bool = False) -> "Tensor":
        centred = self - self.mean(axis, keepdims=True)
        return (centred * centred).mean(axis, keepdims)("Sqrt")

    def _reduced(self, operator: str, axis: Axes, keepdims: bool) -> "Tensor":
        return self(operator, np.atleast_1d(axis), keepdims=int(keepdims))

    def clip(
        self, min: float | None = None, max: float | None = None, out: "Tensor | None" = None
    ) -> "Tensor":
        limits = ("" if limit is None else float(limit) for limit in (min, max))  # "" is no input
        return _stored(self("Clip", *limits), out)

    # NumPy's protocols

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, out: Sequence["Tensor"] = ()
    ) -> Any:
        operands = [_as_float(value) for value in inputs]
        if method != "__call__":
            return NotImplemented
        if ufunc is np.square:
            result = self * self
        elif ufunc is np.vecdot:
            result = self.node("Mul", *operands).sum(axis=-1)
        elif ufunc in OPERATORS:
            result = self.node(OPERATORS[ufunc], *operands)
        else:
            return NotImplemented
        return _stored(result, *out)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if function not in FUNCTIONS:
            return NotImplemented
        return FUNCTIONS[function](self, *args, **kwargs)

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("A tensor has no values until its graph is run.")

    __array__ = __bool__ = __iter__ = _refuse


Operand = Tensor | Array | float


def traced(formula: Callable[..., Any], *operands: Any) -> Tensor:
    """Call a formula for arrays with tensors, and return the tensor that stands for its result."""
    result = formula(*operands)
    assert isinstance(result, Tensor)
    return result


def concatenated(parts: Sequence[Tensor], axis: int = -1) -> Tensor:
    """Join tensors along an axis that they have."""
    return parts[0]("Concat", *parts[1:], axis=axis)


def _as_float(value: Any) -> Any:
    """ONNX does not promote types, so whole numbers and booleans must become floats here."""
    return value if isinstance(value, Tensor) else np.asarray(value, np.float32)


def _stored(result: Tensor, out: Tensor | None = None) -> Tensor:
    """Honour NumPy's `out`: from now on, that tensor stands for the result."""
    if out is None:
        return result
    out.name = result.name
    return out


def _hstack(tensor: Tensor, parts: Sequence[Operand], dtype: Any = None) -> Tensor:
    return tensor.node("Concat", *map(_as_float, parts), axis=-1)  # of vectors or of matrices


def _concatenate(tensor: Tensor, parts: Sequence[Operand], axis: int = 0) -> Tensor:
    return tensor.node("Concat", *map(_as_float, parts), axis=axis)


def _pad(_: Tensor, whole: Tensor, widths: Sequence[tuple[int, int]], mode: str) -> Tensor:
    return whole("Pad", np.transpose(widths).ravel(), mode=mode)


def _split(_: Tensor, whole: Tensor, starts: Array, axis: int) -> list[Tensor]:
    return [whole("Slice", [start], [stop], [axis]) for start, stop in pairwise([0, *starts, END])]


def _where(tensor: Tensor, condition: Operand, if_true: Operand, if_false: Operand) -> Tensor:
    return tensor.node("Where", condition, _as_float(if_true), _as_float(if_false))


def _norm(_: Tensor, vectors: Tensor, *, axis: int, keepdims: bool = False) -> Tensor:
    return (vectors * vectors).sum(axis, keepdims)("Sqrt")


# NumPy's other functions. Each is given a tensor of the graph, and then the caller's arguments.
FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.hstack: _hstack,
    np.concatenate: _concatenate,
    np.pad: _pad,
    np.split: _split,
    np.where: _where,
    np.linalg.norm: _norm,
}
