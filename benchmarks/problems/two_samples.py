"""Alternatives for measuring the power of a two-sample test.

Each entry gives f0, f1, the size of the reference sample and the size of the tested
sample. Drawing both samples from f0 measures the test's level.
"""

import numpy as np
from scipy import stats

from benchmarks.problems.known_ratios import PROBLEMS, Problem, mixture, normal, scalar


def _two_modes(correlation: float):
    def mode(centre: float, rho: float):
        cov = np.eye(10)
        cov[0, 1] = cov[1, 0] = rho
        return normal(np.full(10, centre), cov)

    return mixture([0.5, 0.5], [mode(0.0, correlation), mode(0.5, -correlation)])


def _four_modes(spread: float):
    corners = [(20, 20), (20, -20), (-20, 20), (-20, -20)]
    return mixture([0.25] * 4, [normal(c, spread**2 if i == 0 else 1.0) for i, c in enumerate(corners)])


_FALLING = scalar(stats.expon(0, 1 / 8))

ALTERNATIVES = {
    "gauss10": (PROBLEMS["gauss10"], 100, 20),
    "mismodel8": (PROBLEMS["mismodel8"], 200, 200),
    "sparse30": (PROBLEMS["sparse30"], 1000, 1000),
    # After Liu et al. (2020): the samples differ only in a correlation within each mode.
    "two_modes10": (Problem(_two_modes(0.0), _two_modes(0.5)), 1000, 1000),
    # After Biggs, Schrab and Gretton (2023): one of four distant modes widens.
    "four_modes": (Problem(_four_modes(1.0), _four_modes(1.3)), 1000, 1000),
    # After Letizia et al. (2022), shape only: a few events in the tail of a falling spectrum.
    "tail_bump": (Problem(_FALLING, mixture([0.99, 0.01], [_FALLING, scalar(stats.norm(0.8, 0.02))])), 2000, 500),
}
