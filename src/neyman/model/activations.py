"""Activations for JAX, NumPy and symbolic arrays. In a graph, each takes ONNX's own fast operator."""

from neyman.hints import AnyArray, Forward
from neyman.model import symbolic

_GELU_SLOPE = 1.702  # the logistic curve of this slope stays within 0.01 of the normal distribution function


def tanh(x: AnyArray) -> AnyArray:
    return x.__array_namespace__().tanh(x)


def sigmoid(x: AnyArray) -> AnyArray:
    xp = x.__array_namespace__()
    return xp.sigmoid(x) if xp is symbolic else 0.5 + 0.5 * tanh(0.5 * x)


def relu(x: AnyArray) -> AnyArray:
    xp = x.__array_namespace__()
    return xp.relu(x) if xp is symbolic else xp.where(xp.greater(x, 0), x, 0)


def silu(x: AnyArray) -> AnyArray:
    return x * sigmoid(x)


def gelu(x: AnyArray) -> AnyArray:
    """x·Φ(x), in the sigmoid form of Hendrycks and Gimpel (2016)."""
    return x * sigmoid(_GELU_SLOPE * x)


def softplus(x: AnyArray) -> AnyArray:
    xp = x.__array_namespace__()
    return xp.softplus(x) if xp is symbolic else xp.logaddexp(x, 0)


ACTIVATIONS: dict[str, Forward] = {f.__name__: f for f in (silu, relu, gelu, tanh, sigmoid, softplus)}
