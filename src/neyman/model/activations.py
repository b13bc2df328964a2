"""Activations for JAX, NumPy and symbolic arrays. In a graph, each takes ONNX's own fast operator."""

from collections.abc import Callable
from typing import Any

from neyman.model.symbolic import Tensor, apply


def tanh(x: Any) -> Any:
    return x.__array_namespace__().tanh(x)


def sigmoid(x: Any) -> Any:
    return apply("Sigmoid", x) if isinstance(x, Tensor) else 0.5 + 0.5 * tanh(0.5 * x)


def relu(x: Any) -> Any:
    return apply("Relu", x) if isinstance(x, Tensor) else x.__array_namespace__().where(x > 0, x, 0)


def silu(x: Any) -> Any:
    return x * sigmoid(x)


def gelu(x: Any) -> Any:
    """In its sigmoid form."""
    return x * sigmoid(1.702 * x)


def softplus(x: Any) -> Any:
    return apply("Softplus", x) if isinstance(x, Tensor) else x.__array_namespace__().logaddexp(x, 0)


ACTIVATIONS: dict[str, Callable[[Any], Any]] = {f.__name__: f for f in (silu, relu, gelu, tanh, sigmoid, softplus)}
