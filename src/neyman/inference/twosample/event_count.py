"""The number of events in a sample, against Poisson's law."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from neyman.stats.far_tails import PARTS

_REACH, _STEPS = 8, 2000  # of the table of that law, in standard deviations; and its most entries


@dataclass(frozen=True)
class Expected:
    """The number has the variance `events` × `unit`."""

    events: float
    unit: float = 1.0

    def signed_root(self, number: np.ndarray) -> np.ndarray:
        """Of twice the log-likelihood ratio."""
        return np.sign(number - self.events) * np.sqrt(2 * special.kl_div(number, self.events).clip(0) / self.unit)

    def number_at(self, score: np.ndarray) -> np.ndarray:
        """The law's quantile at a normal score. Toys draw that score, since it has parts however few the events are.

        It rises smoothly, so that splitting can follow it, and reaches each whole number with the chance of its tail.
        """
        return self.unit * np.interp(score, *self._table)

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self.events / self.unit
        reach = _REACH * (np.sqrt(mean) + 2)
        counts = np.unique(np.linspace(max(mean - reach, 0), mean + reach, _STEPS).round())
        below, above = special.pdtr(counts, mean), special.pdtrc(np.maximum(counts - 1, 0), mean)
        scores = np.where(counts > mean, -special.ndtri(np.minimum(above, 0.5)), special.ndtri(np.minimum(below, 0.5)))
        return scores.clip(-2 * _REACH, 2 * _REACH), counts


def parts_of_a_normal_score(count: int, rng: np.random.Generator) -> np.ndarray:
    """(part, replicate), evenly over the law of each."""
    chances = rng.permuted((np.arange(count) + rng.random((PARTS, count))) / count, axis=1)
    return special.ndtri(chances) / np.sqrt(PARTS)
