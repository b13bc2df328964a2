"""Mixtures of Student's t laws, fitted by expectation-maximisation. Many degrees of freedom make them normal.

With δ a row's squared Mahalanobis distance from a component, d columns and ν degrees of freedom, a step is
(Peel and McLachlan, 2000):

    E   τ ∝ share · density, and u = (ν + d)/(ν + δ), which is 1 for a normal law
    M   share ∝ Στ + 1,  mean = Στu·x / Στu,  scatter = (Στu(x − mean)(x − mean)ᵀ + k·S) / (Στu + k)

Sums carry the rows' weights. Dividing by Στu and not Στ converges sooner (Kent, Tyler and Vardi, 1994). S is the
scatter pooled over components, and k = d + 2 is the weakest inverse Wishart prior that has a mean: it keeps a small
component from collapsing.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from neyman.hints import AnyArray
from neyman.numerics.kmeans import cluster

_DEGREES = np.array([1.5, 2, 3, 4, 5, 6, 7.5, 9, 12, 16, 24, 40, 80])
_JITTER = 1e-5  # on a scatter's diagonal: above the rounding of float32 in features of unit scale
_ROUNDING = 2e-6  # of a squared mean, when it is taken from a sum of squares in float32
_LEAST_LOG = -30.0  # denormal numbers are slow
_LEAST_GAIN = 0.03  # in log-likelihood: far below the 1/2 that chance gives one parameter
_PRICE_OF_TAILS = 2.0  # in log-likelihood: the χ² test of ν at the 5% level
_SEEDING_STEPS, _SEEDING_SPREAD = 6, 1e-3  # a start only: EM does the rest


@dataclass(frozen=True)
class Mixture:
    shares: np.ndarray
    means: np.ndarray
    scatters: np.ndarray
    degrees: float = np.inf
    one_scatter: bool = False

    def tied(self) -> Mixture:
        return replace(self, one_scatter=True)

    @cached_property
    def _whitening(self) -> np.ndarray:
        return np.linalg.inv(np.linalg.cholesky(self.scatters))

    @property
    def parameters(self) -> int:
        count, width = self.means.shape
        return count * (width + 1) + (1 if self.one_scatter else count) * width * (width + 1) // 2

    def distances(self, x: AnyArray) -> AnyArray:
        """(component, row): squared Mahalanobis distances, for x as (column, row)."""
        count, width = self.means.shape
        white = self._whitening.reshape(-1, width).astype(np.float32) @ x
        white = white - (self._whitening @ self.means[..., None]).reshape(-1, 1).astype(np.float32)
        return np.repeat(np.eye(count, dtype=np.float32), width, axis=1) @ (white * white)

    def log_joint(self, distances: AnyArray) -> AnyArray:
        width, nu = self.means.shape[1], self.degrees
        constant = np.log(self.shares) + np.log(np.einsum("kii->ki", self._whitening)).sum(axis=1)
        if np.isinf(nu):
            return constant[:, None].astype(np.float32) - 0.5 * distances
        constant += special.gammaln((nu + width) / 2) - special.gammaln(nu / 2) - width / 2 * np.log(nu / 2)
        growth = distances.__array_namespace__().log(1 + distances / nu)
        return constant[:, None].astype(np.float32) - (nu + width) / 2 * growth

    def log_density(self, x: AnyArray) -> AnyArray:
        """Up to a constant that depends on the number of columns alone."""
        return _log_sum(self.log_joint(self.distances(x)))


def refined(mixture: Mixture, x: np.ndarray, weights: np.ndarray, steps: int) -> Mixture:
    """After at most so many steps. x is (column, row)."""
    width, weights, previous = len(x), weights.astype(np.float32), -np.inf
    extended = np.vstack([x, np.ones(x.shape[1], np.float32)])
    upper = np.triu_indices(width + 1)
    products = extended[upper[0]] * extended[upper[1]]
    for _ in range(steps):
        distances = mixture.distances(x)
        joint = mixture.log_joint(distances)
        top = joint.max(axis=0)
        membership = np.exp(np.maximum(joint - top, _LEAST_LOG))
        total = membership.sum(axis=0)
        membership *= weights / total
        counts = membership.sum(axis=1).astype(float)
        if np.isfinite(mixture.degrees):
            membership *= (mixture.degrees + width) / (mixture.degrees + distances)
        moments = np.zeros((len(counts), width + 1, width + 1))
        moments[:, upper[0], upper[1]] = moments[:, upper[1], upper[0]] = membership @ products.T
        mixture = _maximised(mixture, counts, moments)
        value = float(weights.astype(float) @ (top + np.log(total)))
        if abs(value - previous) < _LEAST_GAIN:
            break
        previous = value
    return mixture


def _maximised(old: Mixture, counts: np.ndarray, moments: np.ndarray) -> Mixture:
    mass, sums, squares = moments[:, -1, -1] + 1e-9, moments[:, -1, :-1], moments[:, :-1, :-1]
    means = (sums + 1e-9 * old.means) / mass[:, None]
    spread = squares - sums[:, :, None] * sums[:, None] / mass[:, None, None]
    common = spread.sum(axis=0) / mass.sum()
    pull = 1e12 if old.one_scatter else len(common) + 2
    scatters = (spread + pull * common) / (mass + pull)[:, None, None]
    scatters += np.eye(len(common)) * (_JITTER + _ROUNDING * np.square(means).sum(axis=1))[:, None, None]
    shortfall = np.maximum(_JITTER / 2 - np.linalg.eigvalsh(scatters)[:, 0], 0)  # from rounding, where rows coincide
    scatters += np.eye(len(common)) * shortfall[:, None, None]
    return replace(old, shares=(counts + 1) / (counts + 1).sum(), means=means, scatters=scatters)


def with_best_tails(mixture: Mixture, x: np.ndarray, weights: np.ndarray) -> Mixture:
    """With the degrees of freedom that fit best, rescaled so that a typical distance stays as it was."""
    width, distances = len(x), mixture.distances(x)

    def median(nu: float) -> float:
        return special.chdtri(width, 0.5) if np.isinf(nu) else width * special.fdtri(width, nu, 0.5)

    def fit(nu: float) -> float:
        scale = float(median(mixture.degrees) / median(nu))
        joint = replace(mixture, degrees=float(nu)).log_joint(distances / scale)
        return float(
            weights @ _log_sum(joint) - weights.sum() * width / 2 * np.log(scale)
        ) + _PRICE_OF_TAILS * np.isinf(nu)

    best = float(max([np.inf, *_DEGREES], key=fit))
    return replace(mixture, scatters=mixture.scatters * median(mixture.degrees) / median(best), degrees=best)


def seeded(x: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator) -> Mixture:
    """A start for EM."""
    centres, member = cluster(x, weights, count, rng, _SEEDING_STEPS)
    offsets, shares = x.T - centres[member], np.bincount(member, weights, count) + 1
    tied = (offsets.T * weights) @ offsets / weights.sum() + _SEEDING_SPREAD * np.eye(len(x))
    return Mixture(shares / shares.sum(), centres.astype(float), np.tile(tied, (count, 1, 1)))


def _log_sum(joint: AnyArray) -> AnyArray:
    xp = joint.__array_namespace__()
    top = xp.max(joint, axis=0)
    return top + xp.log(xp.sum(xp.exp(xp.maximum(joint - top, _LEAST_LOG)), axis=0))
