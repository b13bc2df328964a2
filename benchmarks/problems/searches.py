"""Searches: a background with an expected number of events, and signals that add to it."""

from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Search:
    """The laws are lists of independent columns."""

    background: list
    expected: float
    reference_rows: int
    signal: list
    added: float

    def reference(self, rng):
        return _drawn(self.background, self.reference_rows, rng)

    def sample(self, rng, strength=1):
        parts = (self.background, self.expected), (self.signal, strength * self.added)
        return rng.permutation(np.vstack([_drawn(laws, rng.poisson(events), rng) for laws, events in parts]))


def _drawn(laws, rows, rng):
    return np.column_stack([law.rvs(rows, random_state=rng) for law in laws])


_FALLING, _NOISE = [stats.expon(scale=1 / 8)], stats.norm()
_EVENTS = [stats.lomax(5, 200, 600), stats.gamma(2, scale=30), _NOISE, stats.uniform(), stats.gamma(3)]

# Those of Letizia et al. (2022), and two of five columns. None played a part in choosing a constant.
SEARCHES = {
    "tail": Search(_FALLING, 2000, 200_000, [stats.norm(0.8, 0.02)], 10),
    "bulk": Search(_FALLING, 2000, 200_000, [stats.norm(0.2, 0.02)], 90),
    "broad": Search(_FALLING, 2000, 200_000, [stats.gamma(3, scale=1 / 8)], 90),
    "resonance5": Search(
        _EVENTS, 1000, 50_000, [stats.norm(700, 25), stats.gamma(6, scale=30), stats.norm(0, 0.5), *_EVENTS[3:]], 15
    ),
    "excess5": Search(
        _EVENTS, 1000, 50_000, [stats.lomax(3, 200, 900), stats.gamma(4, scale=30), *_EVENTS[2:4], stats.gamma(5)], 50
    ),
}
