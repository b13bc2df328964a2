"""How a density changes with a nuisance, on functions that all nuisances share. Any sum of such slopes costs one.

The slope g = Δf/f that is nearest in the mean square over f is φ·G⁻¹Δ, where G = Σwφφᵀ over the nominal rows, and Δ is
the change in Σwφ. That needs no more of a varied sample than its sums, with weights of either sign.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from neyman.fitting.perturbation import wide_encoder
from neyman.fitting.rich_basis import Basis, fit_basis
from neyman.hints import AnyArray
from neyman.learners.encoding.encoder import Encoder
from neyman.stats.shrinkage import kept_shares
from neyman.stats.weights import effective_size

_MOST_LOG_RATIO, _USUAL_LOG_RATIO = 10.0, 3.0
_ROWS_TO_PLACE = 4000  # the functions
_RIDGE, _RIDGE_IN_ROWS = 1e-4, 3.0  # above the rounding of float32; and for a function that only a few rows reach


@dataclass(frozen=True)
class Functions:
    """From a model's inputs and its log-ratio to (row, function). The first function is 1."""

    encoder: Encoder
    basis: Basis
    sizes: list[int]  # of the groups of functions that stand or fall together

    @classmethod
    def of(
        cls,
        numbers: np.ndarray,
        texts: np.ndarray,
        log_ratio: np.ndarray,
        y: np.ndarray,
        missing: float | None,
        rng: np.random.Generator,
    ) -> Functions:
        encoder, some = wide_encoder(numbers, texts, y, missing), rng.permutation(len(y))[:_ROWS_TO_PLACE]
        x = _features(encoder, numbers[some].astype(float), texts[some], log_ratio[some])
        basis, groups = fit_basis(x, log_ratio[some], rng)
        return cls(encoder, basis, [1, *(group.size for group in groups)])

    def __call__(self, numbers: AnyArray, texts: AnyArray, log_ratio: AnyArray) -> AnyArray:
        xp, x = numbers.__array_namespace__(), _features(self.encoder, numbers, texts, log_ratio)
        return xp.concat([xp.take(x, [0], axis=1) * 0 + 1, self.basis(x)], axis=1)


@dataclass(frozen=True)
class Projection:
    """The functions are made orthonormal in their order, so that the plain ones explain what they can."""

    factor: np.ndarray  # Cholesky's, of G over the total
    total: float
    sizes: list[int]

    @classmethod
    def of(cls, design: np.ndarray, weights: np.ndarray, sizes: list[int]) -> Projection:
        scaled = design * np.sqrt(np.abs(weights) / np.abs(weights).sum())[:, None]
        ridge = np.r_[0, np.full(design.shape[1] - 1, _RIDGE + _RIDGE_IN_ROWS / effective_size(np.abs(weights)))]
        return cls(linalg.cholesky(scaled.T @ scaled + np.diag(ridge), lower=True), float(weights.sum()), sizes)

    def slope(self, changes: np.ndarray) -> np.ndarray:
        """The coefficients of g, from Δ in each of some independent batches of rows, as (batch, function)."""
        each = linalg.solve_triangular(self.factor, changes.T / self.total, lower=True)
        shares = kept_shares(each.sum(axis=1), len(changes) * each.var(axis=1, ddof=1), self.sizes)
        shares[0] = 1  # the change of the total is known
        return linalg.solve_triangular(self.factor, shares * each.sum(axis=1), lower=True, trans="T")


def _features(encoder: Encoder, numbers: AnyArray, texts: AnyArray, log_ratio: AnyArray) -> AnyArray:
    xp = numbers.__array_namespace__()
    score = xp.astype(xp.clip(log_ratio, -_MOST_LOG_RATIO, _MOST_LOG_RATIO) / _USUAL_LOG_RATIO, np.float32)
    with np.errstate(over="ignore"):
        return xp.concat([encoder(numbers, texts), xp.reshape(score, (-1, 1))], axis=1)
