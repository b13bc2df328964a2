"""Several networks of one shape side by side: their weights, their outputs and their gradient.

Each is fully connected, with a gate on each input and a linear shortcut. A penalty on both a gate and the weights
behind it switches idle inputs off.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neyman.hints import AnyArray
from neyman.model.activations import silu

_FIRST_GAIN = 2.5  # on the starting weights, so that the first layer begins with bends among the rows
_HIDDEN_GAIN = 1.2  # makes up for part of what SiLU takes from the variance
_LAST_GAIN, _SPREAD_OF_BIASES = 0.1, 0.3  # so that a network begins near log r = 0, with units that differ


class Weights(NamedTuple):
    """Each ends in the axes (network, output, input). `hidden` and `biases` have the layers before those."""

    first: np.ndarray
    hidden: np.ndarray
    biases: np.ndarray
    gates: np.ndarray
    last: np.ndarray
    shortcut: np.ndarray

    def of_network(self, k: int) -> Weights:
        return Weights(*(part[..., k, :, :] for part in self))


@dataclass(frozen=True)
class Shape:
    """All the weights lie in one flat array, so that a step on them takes few operations."""

    networks: int
    inputs: int
    width: int
    depth: int
    outputs: int

    @property
    def _parts(self) -> list[tuple[int, ...]]:
        count, inputs, width, later = self.networks, self.inputs, self.width, self.depth - 1
        return [
            (count, width, inputs),
            (later, count, width, width),
            (later, count, width, 1),
            (count, 1, inputs),
            (count, self.outputs, width),
            (count, self.outputs, inputs),
        ]

    def filled(self, *values: float | np.ndarray) -> np.ndarray:
        """A flat array, from a value for each of the `Weights`."""
        parts = [np.broadcast_to(value, part).ravel() for value, part in zip(values, self._parts, strict=True)]
        return np.concatenate(parts, dtype=np.float32)

    def views(self, flat: np.ndarray) -> Weights:
        ends = np.cumsum([math.prod(part) for part in self._parts])
        return Weights(*(own.reshape(part) for own, part in zip(np.split(flat, ends[:-1]), self._parts)))

    def initial(self, gates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The last input is the constant."""
        first = np.r_[np.full(self.inputs - 1, _FIRST_GAIN / np.linalg.norm(gates[:-1])), _SPREAD_OF_BIASES]
        root = math.sqrt(self.width)
        spreads = self.filled(first, _HIDDEN_GAIN / root, _SPREAD_OF_BIASES, 0, _LAST_GAIN / root, 0)
        return self.filled(0, 0, 0, gates, 0, 0) + spreads * rng.standard_normal(len(spreads), np.float32)


def last_units(weights: Weights, x: AnyArray, activation: Callable[[AnyArray], AnyArray] = silu) -> AnyArray:
    """From (input, row) to (unit, row), for one network or along a first axis for all."""
    units = activation((weights.first * weights.gates) @ x)
    for matrix, bias in zip(weights.hidden, weights.biases):
        units = activation(matrix @ units + bias)
    return units


def outputs(weights: Weights, x: AnyArray, activation: Callable[[AnyArray], AnyArray] = silu) -> AnyArray:
    """(output, row)."""
    return weights.last @ last_units(weights, x, activation) + weights.shortcut @ x


def quick_silu(z: np.ndarray) -> np.ndarray:
    """It overwrites z. Its exponential may overflow, to the right answer."""
    z *= _logistic(z)
    return z


def find_gradient(
    weights: Weights, x: np.ndarray, slopes_at: Callable[[np.ndarray], np.ndarray], gradient: Weights
) -> None:
    """By backpropagation, into `gradient`. `slopes_at` gives the loss's derivative in the outputs."""
    units, derivatives = [x], []

    def recorded(z: np.ndarray) -> np.ndarray:
        """With s the logistic function, the unit is u = z·s, and its derivative s·(1 + z − u)."""
        logistic = _logistic(z)
        units.append(z * logistic)
        z -= units[-1]
        z += 1
        derivatives.append(np.multiply(z, logistic, out=z))
        return units[-1]

    slopes = slopes_at(outputs(weights, x, recorded))
    np.matmul(slopes, x.mT, out=gradient.shortcut)
    np.matmul(slopes, units.pop().mT, out=gradient.last)
    slopes = weights.last.mT * slopes if slopes.shape[-2] == 1 else weights.last.mT @ slopes  # BLAS skips outer ones
    for layer in reversed(range(len(weights.hidden))):
        slopes *= derivatives.pop()
        np.matmul(slopes, units.pop().mT, out=gradient.hidden[layer])
        np.einsum("nur->nu", slopes, out=gradient.biases[layer, :, :, 0])
        slopes = weights.hidden[layer].mT @ slopes
    slopes *= derivatives.pop()
    gated = slopes @ x.mT
    np.einsum("nui,nui->ni", gated, weights.first, out=gradient.gates[:, 0])
    np.multiply(gated, weights.gates, out=gradient.first)


def _logistic(z: np.ndarray) -> np.ndarray:
    own = np.negative(z)
    np.exp(own, out=own)
    own += 1
    return np.divide(1, own, out=own)
