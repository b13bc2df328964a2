"""Muon (Jordan et al., 2024) for the layers' matrices, and Adam for the other weights.

Muon steps along the momentum with its singular values evened out. On real tables that reaches a lower held-out loss
than Adam does in as many steps.
"""

import math

import numpy as np

from neyman.learners.committee.layers import Shape

_MOMENTUM, _MEMORY_OF_SQUARES = 0.9, 0.99
_MATRIX_STEP, _OTHER_STEP = 0.2, 0.6  # the root mean square of a step, over the rate
_PENALTY_OF_GATES = 3  # over that of the other weights
_LEAST_VALUE, _ITERATIONS = 0.01, 5  # singular values from this share of the norm up all end between 0.72 and 1


class Optimizer:
    """It moves `flat` in place.

    The penalty is l2/2 times the sum of the squares of all but the later biases. Apart from that, a step shrinks the
    layers by `decay` times its rate.
    """

    def __init__(self, shape: Shape, flat: np.ndarray, l2: float, decay: float) -> None:
        self._flat, self._steps = flat, 0
        self._penalty = l2 * shape.filled(1, 1, 0, _PENALTY_OF_GATES, 1, 1)
        self._decay = decay * shape.filled(1, 1, 0, 0, 1, 1)
        self._momentum, self._move = np.zeros((2, len(flat)), np.float32)
        self._matrices = shape.views(self._move)[:2]
        self._others = slice(sum(own.size for own in self._matrices), None)
        self._squares = np.zeros_like(flat[self._others])

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self._steps += 1
        move, others = self._move, self._others
        gradient = gradient + self._penalty * self._flat
        self._momentum *= _MOMENTUM
        self._momentum += gradient
        np.add(gradient, _MOMENTUM * self._momentum, out=move)  # Nesterov's look ahead
        for matrices in self._matrices:
            np.multiply(evened(matrices), _MATRIX_STEP * math.sqrt(max(matrices.shape[-2:])), out=matrices)
        self._squares += (np.square(gradient[others]) - self._squares) * max(1 - _MEMORY_OF_SQUARES, 1 / self._steps)
        move[others] *= _OTHER_STEP * (1 - _MOMENTUM) / (np.sqrt(self._squares) + 1e-8)
        move += self._decay * self._flat
        move *= rate
        self._flat -= move


def evened(matrices: np.ndarray) -> np.ndarray:
    """With the same singular vectors, and singular values near 1.

    If those lie in [l, 1], the scaled Newton-Schulz step X ← (3a·X − a³·XXᵀX)/2 with a² = 3/(1 + l + l²) raises the
    least of them most (Chen and Chow, 2014).
    """
    if matrices.shape[-2] > matrices.shape[-1]:
        return evened(matrices.mT).mT
    norms = np.sqrt(np.einsum("...ij,...ij->...", matrices, matrices)) + 1e-15
    x, least = matrices / norms[..., None, None], _LEAST_VALUE
    identity = np.eye(x.shape[-2], dtype=x.dtype)
    for _ in range(_ITERATIONS):
        a = math.sqrt(3 / (1 + least + least**2))
        factor = (x * (-(a**3) / 2)) @ x.mT
        factor += 1.5 * a * identity
        x, least = factor @ x, a * least * (3 - (a * least) ** 2) / 2
    return x
