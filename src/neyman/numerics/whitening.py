"""Coordinates in which a covariance is the identity."""

import numpy as np


def principal_axes(covariance: np.ndarray, least_share: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """The variances λ in rising order, and their directions as the columns of V, where C = V diag(λ) Vᵀ.

    Directions with under `least_share` of the largest variance are left out. The largest always stays.
    """
    variances, vectors = np.linalg.eigh(np.atleast_2d(covariance))
    variances = np.maximum(variances, 0)  # rounding can leave a zero below it
    kept = variances >= least_share * variances[-1]
    return variances[kept], vectors[:, kept]


def whitening(
    covariance: np.ndarray, *, least_share: float = 0, least: float = 0, ridge: float = 0, symmetric: bool = False
) -> np.ndarray:
    """W = V diag(λ + ridge)^−½, so that `rows @ W` has the covariance 1, or less where λ is near the ridge.

    Directions with a variance under `least`, or under `least_share` of the largest, are left out. The `symmetric` kind
    is W Vᵀ: of all whitenings, it keeps each column nearest to itself.
    """
    variances, vectors = principal_axes(covariance, least_share)
    kept = variances >= least
    matrix = vectors[:, kept] / np.sqrt(variances[kept] + ridge)
    return matrix @ vectors[:, kept].T if symmetric else matrix
