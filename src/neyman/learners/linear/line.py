"""A score that is linear in some features."""

from dataclasses import dataclass

import numpy as np

from neyman.hints import AnyArray


@dataclass(frozen=True)
class Line:
    slopes: np.ndarray
    intercept: float
    features: np.ndarray

    def __call__(self, x: AnyArray) -> AnyArray:
        xp = x.__array_namespace__()
        return xp.reshape(xp.take(x, self.features, axis=1) @ self.slopes[:, None], (-1,)) + self.intercept
