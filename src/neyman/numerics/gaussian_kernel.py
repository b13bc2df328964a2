"""A Gaussian kernel, k(x, c) = exp(−½ Σⱼ sⱼ²(xⱼ − cⱼ)²), between rows and a few landmarks.

With K the landmarks' own matrix, the Nyström features φ(x) = K^−½ k(c, x) have φ(x)·φ(y) ≈ k(x, y)
(Williams and Seeger, 2001).
"""

from dataclasses import dataclass

import numpy as np

from neyman.hints import AnyArray
from neyman.numerics.whitening import whitening

NUGGET = 1e-4  # on the diagonal of K, above the rounding of float32 in a sum over hundreds of landmarks
_LEAST_EXPONENT = -30.0  # denormal numbers are slow


@dataclass(frozen=True)
class Landmarks:
    features: np.ndarray
    scales: np.ndarray  # s: the reciprocal of each feature's width
    centres: np.ndarray
    variance: float = 1.0  # of the function beforehand

    def similarity(self, x: AnyArray) -> AnyArray:
        """(landmark, row), for rows of all features."""
        return self.between(x.__array_namespace__().take(x, self.features, axis=1))

    def between(self, points: AnyArray) -> AnyArray:
        """The same, for rows of the kernel's own features."""
        xp, squares = points.__array_namespace__(), self.scales**2
        lengths = (self.centres**2 @ squares / 2)[:, None].astype(np.float32)
        exponent = (self.centres * squares).astype(np.float32) @ points.T - lengths
        exponent = exponent - (squares[None] / 2).astype(np.float32) @ (points * points).T
        return xp.exp(xp.maximum(exponent, _LEAST_EXPONENT))

    def gram(self) -> np.ndarray:
        gaps = np.square((self.centres[:, None] - self.centres) * self.scales).sum(axis=2)
        return np.exp(-gaps / 2) + NUGGET * np.eye(len(gaps))

    def to_features(self) -> np.ndarray:
        """(feature, landmark): turns similarities into Nyström features, less those that are mostly nugget."""
        return whitening(self.gram(), least=3 * NUGGET).T.astype(np.float32)
