"""Symbolic arrays, which record a forward pass as ONNX operators.

This module is their Array API namespace. A function that starts with `xp = x.__array_namespace__()`
therefore trains under JAX, runs under NumPy, and writes the saved graph.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from neyman.hints import AnyArray, Forward, Operand

type Value = Tensor | Operand
_FEW_COLUMNS = 3  # ONNX Runtime gathers columns value by value, so for more it is quicker to gather rows


@dataclass(frozen=True, eq=False)
class Tensor:
    """A node of the graph, which computes as a `hints.Array` does."""

    operator: str
    inputs: tuple[Tensor | np.ndarray, ...] = ()
    attributes: Mapping[str, object] = field(default_factory=dict)
    dtype: DTypeLike = np.float32  # which constants that meet this tensor are cast to
    domain: str = ""
    result: int = 0  # which of the operator's results this is

    __array_ufunc__ = None  # makes `array * tensor` defer to the tensor

    def __array_namespace__(self) -> ModuleType:
        return import_module(__name__)

    def __add__(self, other: Value) -> Tensor:
        return apply("Add", self, other)

    def __sub__(self, other: Value) -> Tensor:
        return apply("Sub", self, other)

    def __rsub__(self, other: Value) -> Tensor:
        return apply("Sub", other, self)

    def __mul__(self, other: Value) -> Tensor:
        return apply("Mul", self, other)

    def __truediv__(self, other: Value) -> Tensor:
        return apply("Div", self, other)

    def __matmul__(self, other: Value) -> Tensor:
        return apply("MatMul", self, other)

    def __rmatmul__(self, other: Value) -> Tensor:
        return apply("MatMul", other, self)

    @property
    def T(self) -> Tensor:
        return apply("Transpose", self, perm=[1, 0])

    def __gt__(self, other: Value) -> Tensor:  # type: ignore[misc]  # NumPy defers, as said above
        return apply("Greater", self, other)

    def __lt__(self, other: Value) -> Tensor:  # type: ignore[misc]  # NumPy defers, as said above
        return apply("Less", self, other)

    def __neg__(self) -> Tensor:
        return apply("Neg", self)

    __radd__ = __add__
    __rmul__ = __mul__


def once(forward: Forward) -> Forward:
    """A forward pass that several others use, and that the graph then holds only once."""
    last: list[object] = [None, None]

    def shared(x: AnyArray) -> AnyArray:
        if not isinstance(x, Tensor):
            return forward(x)
        if last[0] is not x:
            last[:] = x, forward(x)
        return cast(AnyArray, last[1])

    return shared


def apply(operator: str, *operands: Value, **attributes: object) -> Tensor:
    """An operator whose operands share one type."""
    dtype = next(operand.dtype for operand in reversed(operands) if isinstance(operand, Tensor))
    return Tensor(
        operator, tuple(x if isinstance(x, Tensor) else np.asarray(x, dtype) for x in operands), attributes, dtype
    )


def with_integers(operator: str, x: Tensor, integers: ArrayLike, **attributes: object) -> Tensor:
    """An operator whose second operand holds positions, axes or a shape."""
    return Tensor(operator, (x, np.asarray(integers, np.int64)), attributes, x.dtype)


def _elementwise(operator: str) -> partial[Tensor]:
    return partial(apply, operator)


abs, asinh, cos, exp, log, sqrt, tanh = map(_elementwise, ["Abs", "Asinh", "Cos", "Exp", "Log", "Sqrt", "Tanh"])
floor, relu, sigmoid, softplus = map(_elementwise, ["Floor", "Relu", "Sigmoid", "Softplus"])
greater, less = map(_elementwise, ["Greater", "Less"])
clip, equal, isnan, logical_or, maximum, minimum = map(_elementwise, ["Clip", "Equal", "IsNaN", "Or", "Max", "Min"])


def where(condition: Tensor, chosen: Value, other: Value) -> Tensor:
    return apply("Where", condition, chosen, other)


def astype(x: Tensor, dtype: DTypeLike) -> Tensor:
    return Tensor("Cast", (x,), {"to": np.dtype(dtype)}, dtype)


def take(x: Tensor | np.ndarray, indices: Tensor | ArrayLike, axis: int) -> Tensor:
    positions = indices if isinstance(indices, Tensor) else np.asarray(indices, np.int64)
    if axis == 1 and isinstance(x, Tensor) and isinstance(positions, np.ndarray) and positions.size > _FEW_COLUMNS:
        return take(x.T, positions, axis=0).T
    return Tensor("Gather", (x, positions), {"axis": axis}, x.dtype)


def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    return with_integers("Reshape", x, shape)


def sum(x: Tensor, axis: int, keepdims: bool = False) -> Tensor:
    return with_integers("ReduceSum", x, [axis], keepdims=int(keepdims))


def max(x: Tensor, axis: int, keepdims: bool = False) -> Tensor:
    return with_integers("ReduceMax", x, [axis], keepdims=int(keepdims))


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    return apply("Concat", *parts, axis=axis)


def positions_of_largest(x: Tensor, count: int) -> Tensor:
    """Along the last axis."""
    return Tensor("TopK", (x, np.array([count], np.int64)), {"sorted": 0}, np.int64, result=1)


def category_codes(text: Tensor, codes: Mapping[str, int]) -> Tensor:
    """Each text's code, or -1."""
    table = {"keys_strings": list(codes), "values_floats": [float(code) for code in codes.values()]}
    return Tensor("LabelEncoder", (text,), table | {"default_float": -1.0}, np.float32, "ai.onnx.ml")
