"""A pair of laws with an exact log-ratio, for the demo and the examples."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class GaussianPair:
    """N(0, I) against N(μ, variance·I), where μ has length `shift` and equal components.

    The defaults are the example of Moustakides and Basioti (2019).
    """

    columns: int = 10
    shift: float = 1.0
    variance: float = 1.2

    def draw(self, hypothesis: int, rows: int, rng: np.random.Generator) -> np.ndarray:
        noise = rng.normal(size=(rows, self.columns))
        return self.shift / self.columns**0.5 + self.variance**0.5 * noise if hypothesis else noise

    def log_ratio(self, x: np.ndarray) -> np.ndarray:
        from_h1 = np.square(x - self.shift / self.columns**0.5).sum(axis=1) / self.variance
        return (np.square(x).sum(axis=1) - from_h1 - self.columns * np.log(self.variance)) / 2
