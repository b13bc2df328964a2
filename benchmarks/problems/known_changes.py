"""Processes that change from one law to another, with their exact CUSUM increments.

CUSUM on the exact increments is the optimal detector (Moustakides, 1986), so its
delay at a given false-alarm period is the limit for any learned detector.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from benchmarks.problems.known_ratios import PROBLEMS, Array, Law, Problem, mixture, normal, scalar


@dataclass(frozen=True)
class Independent:
    problem: Problem
    order: int = 0

    def paths(self, runs: int, length: int, change: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return rows (runs, length, d) that follow f1 from row `change` on, and their increments."""
        parts = [(h, n) for h, n in ((0, change), (1, length - change)) if n]
        drawn = [(self.problem.sample(h, runs * n, rng), n) for h, n in parts]
        rows = np.concatenate([x.reshape(runs, n, -1) for (x, _), n in drawn], axis=1)
        return rows, np.concatenate([u.reshape(runs, n) for (_, u), n in drawn], axis=1)


@dataclass(frozen=True)
class Markov:
    """Scalar and conditionally normal. Each law maps the past, newest last, to (mean, spread)."""

    before: Callable[[Array], tuple]
    after: Callable[[Array], tuple]
    order: int

    def paths(self, runs: int, length: int, change: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return rows (runs, length, 1) that follow f1 from row `change` on, and their increments."""
        past, rows, increments = np.zeros((runs, self.order)), np.empty((length, runs)), np.empty((length, runs))
        for t in range(-100, length):  # the first 100 steps reach the stationary law
            laws = self.before(past), self.after(past)
            mean, spread = laws[t >= change]
            x = mean + spread * rng.normal(size=runs)
            if t >= 0:
                log0, log1 = (-0.5 * ((x - m) / s) ** 2 - np.log(s) for m, s in laws)
                rows[t], increments[t] = x, log1 - log0
            past = np.c_[past[:, 1:], x]
        return rows.T[..., None], increments.T


CHANGES = {
    "shift1": Independent(Problem(scalar(stats.norm(0, 1)), scalar(stats.norm(1, 1)))),
    "gauss10": Independent(PROBLEMS["gauss10"]),
    "mixed5": Independent(PROBLEMS["mixed5"]),
    # Moustakides and Basioti's example.
    "markov_sqrt": Markov(lambda p: (0.0, 1.0), lambda p: (np.sign(p[:, -1]) * np.sqrt(np.abs(p[:, -1])), 1.0), 1),
    # Both laws have the marginal N(0, 1); only the memory changes.
    "ar_memory": Markov(lambda p: (0.9 * p[:, -1], 0.19**0.5), lambda p: (0.6 * p[:, -1], 0.8), 1),
    # A resonance moves in frequency.
    "ar2_tone": Markov(lambda p: (p @ [-0.6, 1.2], 1.0), lambda p: (p @ [-0.6, 0.8], 1.0), 2),
}


def _modes(centres: Array, shares: list[float], spread: float = 1.0) -> Law:
    return mixture(shares, [normal(centre, spread) for centre in centres])


_THREE = np.array([[0, 0, 0, 0], [6, 3, 0, -3], [-2, 7, 4, 0]], float)
_FOUR = np.array([[0, 0, 0], [5, 0, 1], [0, 5, -1], [5, 5, 4]], float)
# A plant that runs in one of several modes, drawn anew for each row.
SEVERAL_MODES = {
    "ring2": Independent(PROBLEMS["ring2"]),
    "modes_move": Independent(
        Problem(_modes(_THREE, [0.5, 0.3, 0.2]), _modes(_THREE + np.eye(4)[:3], [0.5, 0.3, 0.2]))
    ),
    "modes_widen": Independent(Problem(_modes(_FOUR, [0.25] * 4), _modes(_FOUR, [0.4, 0.3, 0.2, 0.1], 1.4))),
}
