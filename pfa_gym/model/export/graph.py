"""Build an ONNX graph by doing arithmetic on its values, much as on NumPy arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 17
_IR_VERSION = 8
_BATCH = "envs"


class Graph:
    """Nodes and constants so far. The first axis of every input and output runs over envs."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, dtype: Any, shape: Sequence[int]) -> "Value":
        """Add an input, of this shape for each env."""
        self._inputs.append(_described(name, dtype, shape))
        return Value(self, name, np.dtype(dtype))

    def constant(self, array: Any, dtype: Any) -> "Value":
        """Add an array."""
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(array, dtype), name))
        return Value(self, name, np.dtype(dtype))

    def node(self, operator: str, inputs: Sequence["Value"], dtype: Any, **fields: Any) -> "Value":
        """Add an operator with one output of this dtype."""
        name = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, [v.name for v in inputs], [name], **fields))
        return Value(self, name, np.dtype(dtype))

    def include(self, model: onnx.ModelProto, inputs: Sequence["Value"]) -> "Value":
        """Add another graph of the same opset, and return its first output."""
        inner = onnx.compose.add_prefix(model, f"inner_{len(self._nodes)}/").graph
        for theirs, ours in zip(inner.input, inputs, strict=True):
            self._nodes.append(helper.make_node("Identity", [ours.name], [theirs.name]))
        self._nodes += inner.node
        self._constants += inner.initializer
        dtype = helper.tensor_dtype_to_np_dtype(inner.output[0].type.tensor_type.elem_type)
        return Value(self, inner.output[0].name, dtype)

    def finish(
        self, outputs: Mapping[str, tuple["Value", Sequence[int]]], notes: Mapping[str, str]
    ) -> bytes:
        """Return the checked file, given each output with its shape for one env."""
        nodes = self._nodes + [
            helper.make_node("Identity", [value.name], [name])
            for name, (value, _) in outputs.items()
        ]
        described = [
            _described(name, value.dtype, shape) for name, (value, shape) in outputs.items()
        ]
        model = helper.make_model(
            helper.make_graph(nodes, "step", self._inputs, described, self._constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
            producer_name="pfa-gym",
        )
        helper.set_model_props(model, dict(notes))
        onnx.checker.check_model(model, full_check=True)
        return bytes(model.SerializeToString())


def _binary(operator: str, *, reflected: bool = False, dtype: Any = None) -> Callable[..., "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        pair = [self, self.like(other)]
        return self.graph.node(operator, pair[::-1] if reflected else pair, dtype or self.dtype)

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a graph. Arrays and numbers that it meets become constants of its dtype."""

    graph: Graph
    name: str
    dtype: np.dtype[Any]

    __array_ufunc__ = None  # so that an array leaves ``array + value`` to the value
    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", reflected=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", reflected=True)
    __matmul__, __rmatmul__ = _binary("MatMul"), _binary("MatMul", reflected=True)
    __lt__, __gt__ = _binary("Less", dtype=bool), _binary("Greater", dtype=bool)
    __and__, __or__ = _binary("And"), _binary("Or")
    equals = _binary("Equal", dtype=bool)
    at_least, at_most = _binary("Max"), _binary("Min")

    def like(self, other: Any) -> "Value":
        """Return a value or an array in this one's dtype."""
        if isinstance(other, Value):
            return other.astype(self.dtype)
        return self.graph.constant(other, self.dtype)

    def apply(self, operator: str, *indices: Any, **fields: Any) -> "Value":
        """Apply an operator that keeps the dtype, with further inputs of whole numbers."""
        others = [
            each if isinstance(each, Value) else self.graph.constant(each, np.int64)
            for each in indices
        ]
        return self.graph.node(operator, [self, *others], self.dtype, **fields)

    def astype(self, dtype: Any) -> "Value":
        """Convert to another dtype."""
        if (dtype := np.dtype(dtype)) == self.dtype:
            return self
        return self.graph.node("Cast", [self], dtype, to=helper.np_dtype_to_tensor_dtype(dtype))

    def __abs__(self) -> "Value":
        return self.apply("Abs")

    def __invert__(self) -> "Value":
        return self.apply("Not")

    def clip(self, low: Any, high: Any) -> "Value":
        """Limit to a range."""
        return self.at_least(low).at_most(high)

    def reshape(self, *shape: int) -> "Value":
        """Give each env's entries this shape."""
        return self.apply("Reshape", [0, *shape])

    def take(self, indices: Any, axis: int = 1) -> "Value":
        """Pick entries along an axis."""
        return self.apply("Gather", indices, axis=axis)

    def columns(self, start: int, stop: int = 2**62) -> "Value":
        """Return ``[:, start:stop]``."""
        return self.apply("Slice", [start], [stop], [1])

    def any(self) -> "Value":
        """Return for each row, as a column, whether one of its flags is set."""
        return self.astype(np.float32).apply("ReduceMax", axes=[1]) > 0

    def choose(self, if_set: "Value", if_not: Any) -> "Value":
        """Pick entry by entry, as ``numpy.where`` does with these flags."""
        return self.graph.node("Where", [self, if_set, if_set.like(if_not)], if_set.dtype)

    def filled(self, row: Any) -> "Value":
        """Return this row of constants for each env of a matrix that has columns."""
        shape = self.graph.node("Shape", [self.columns(0, 1)], np.int64)
        return self.like(np.reshape(row, (1, -1))).apply("Expand", shape)


def joined(values: Sequence[Value], axis: int = 1) -> Value:
    """Concatenate values, in the dtype of the first."""
    first = values[0]
    return first.graph.node("Concat", list(map(first.like, values)), first.dtype, axis=axis)


def _described(name: str, dtype: Any, shape: Sequence[int]) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, [_BATCH, *map(int, shape)])
