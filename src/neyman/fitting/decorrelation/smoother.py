"""Regression on the protected columns, with no more detail than the evidence pays for.

The coefficients have the prior covariance Σ = Σ τAAᵀ, summed over shapes A. With the normal equations Gβ = r, let
S = Aᵀ(I + GΣ)⁻¹GA have the eigenvalues λ, and q = Aᵀ(I + GΣ)⁻¹r in its eigenvectors. Then a change δ in one shape's τ
adds ½Σ[δq²/(1 + δλ) − log(1 + δλ)] to the log-evidence. The best change is made until none gains: the method of
Tipping and Faul (2003), for groups of functions.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neyman.fitting.decorrelation.basis import Basis, Shape

_SIZES = np.r_[0, np.logspace(-5, 3, 17)]  # τ, for a response of unit scale
_VARIANCE_OF_CONSTANT = 100.0
_CONSTANT = 1e-4  # a curve that varies less holds only rounding
_MOST_CHANGES, _LEAST_GAIN = 10, 0.1


class Curve(NamedTuple):
    coefficients: np.ndarray
    gain: float  # in log-evidence over a constant, net of prices; 0 if it is a constant
    cost: float  # the prices, and Occam's factor ½log|I + GΣ|


@dataclass(frozen=True)
class Smoother:
    """For some rows. Sums are taken over small cells of them, so that a fit costs little more than one pass."""

    design: np.ndarray  # (row, function)
    cells: np.ndarray
    means: np.ndarray  # (cell, function)
    shapes: list[Shape]

    @classmethod
    def of(cls, basis: Basis, shapes: list[Shape], x: np.ndarray) -> Smoother:
        design, cells = basis(x), basis.cells(x)
        members = sparse.csr_array((np.ones(len(x), np.float32), (cells, np.arange(len(x)))))
        return cls(design, cells, members @ design / np.bincount(cells)[:, None], shapes)

    def by_cell(self) -> Smoother:
        """With each cell as one row."""
        return Smoother(self.means, np.arange(len(self.means)), self.means, self.shapes)

    def expecting(self, coefficients: np.ndarray) -> Smoother:
        """With these (function, curve) as further shapes, at no price."""
        heights, counts = self.means @ coefficients, np.bincount(self.cells)
        centres = np.average(heights, 0, counts)
        spreads = np.sqrt(np.average((heights - centres) ** 2, 0, counts))
        centred = coefficients - np.eye(len(coefficients), 1) * centres
        more = [Shape(own[:, None] / spread, 0.0) for own, spread in zip(centred.T, spreads) if spread > _CONSTANT]
        return replace(self, shapes=self.shapes + more)

    def at_rows(self, coefficients: np.ndarray) -> np.ndarray:
        return self.design @ coefficients.astype(np.float32)

    def refit(self, start: np.ndarray, slopes: np.ndarray, curvatures: np.ndarray) -> Curve:
        """One Newton step from `start`, given each row's slope of the log-likelihood, and minus its curvature."""
        gram = self.means.T * np.bincount(self.cells, curvatures) @ self.means
        response = gram @ start + np.bincount(self.cells, slopes) @ self.means
        one, sizes, total = np.eye(len(gram)), np.zeros(len(self.shapes)), 0.0
        prior = _VARIANCE_OF_CONSTANT * np.outer(one[0], one[0])
        plain = np.linalg.slogdet(one + gram @ prior)[1]
        for _ in range(_MOST_CHANGES):
            left = np.linalg.solve(one + gram @ prior, np.c_[gram, response])
            gains = np.array([_gains(shape, size, left) for shape, size in zip(self.shapes, sizes)])
            k, size = np.unravel_index(gains.argmax(), gains.shape)
            if gains[k, size] < _LEAST_GAIN:
                break
            prior += (_SIZES[size] - sizes[k]) * self.shapes[k].modes @ self.shapes[k].modes.T
            sizes[k], total = _SIZES[size], total + gains[k, size]
        cost = (np.linalg.slogdet(one + gram @ prior)[1] - plain) / 2
        cost += sum(shape.price for shape, size in zip(self.shapes, sizes) if size)
        return Curve(prior @ np.linalg.solve(one + gram @ prior, response), float(total * sizes.any()), float(cost))


def _gains(shape: Shape, size: float, left: np.ndarray) -> np.ndarray:
    """For each of the sizes. `left` is (I + GΣ)⁻¹ times G and r."""
    projected = shape.modes.T @ left
    eigenvalues, vectors = np.linalg.eigh(projected[:, :-1] @ shape.modes)
    change = (_SIZES - size)[:, None]
    spread = np.maximum(1 + change * np.maximum(eigenvalues, 0), 1e-12)
    gains = np.sum(change * np.square(projected[:, -1] @ vectors) / spread - np.log(spread), axis=1) / 2
    return gains - shape.price * ((_SIZES > 0) * 1 - (size > 0))
