"""Newton's method for a convex loss of scores that are linear in the coefficients, under a Gaussian prior.

It minimises L(Xβ) + (β − m)ᵀP(β − m)/2. Near the scores s, L is the quadratic sᵀWs/2 − sᵀt. So each step solves
(XᵀWX + P)β = Xᵀt + Pm, which is iteratively reweighted least squares (Nelder and Wedderburn, 1972). With lower bounds
it solves the same least-squares problem within them. A step is halved until it gains.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg, optimize

Equations = tuple[np.ndarray, np.ndarray]  # XᵀWX and Xᵀt
_STEP_SIZES = 0.5 ** np.arange(12)  # a step that must be shorter than the last is lost in the rounding of float32


class Problem(Protocol):
    def scores(self, coefficients: np.ndarray) -> np.ndarray: ...

    def loss(self, scores: np.ndarray) -> float: ...

    def normal_equations(self, scores: np.ndarray) -> Equations: ...


class Solution(NamedTuple):
    coefficients: np.ndarray
    scores: np.ndarray
    factor: np.ndarray  # the lower Cholesky factor of the last Hessian, with the prior's part
    value: float  # of the loss and the prior's penalty


def newton(
    problem: Problem,
    precision: np.ndarray,
    start: np.ndarray,
    steps: int,
    *,
    mean: np.ndarray | float = 0.0,
    lowest: np.ndarray | None = None,
    least_gain: float = 1.0,
    equations: Equations | None = None,
) -> Solution:
    """Stops after so many `steps`, or once one gains less than `least_gain`. `start` must keep the bounds.

    In log-likelihood, the default is no more than chance gives two useless coefficients.
    `equations`, from a nearby fit, save the first pass over the rows.
    """

    def objective(coefficients: np.ndarray, scores: np.ndarray) -> float:
        return problem.loss(scores) + float((coefficients - mean) @ precision @ (coefficients - mean)) / 2

    coefficients, scores = start, problem.scores(start)
    value, pull = objective(coefficients, scores), precision @ (0 * start + mean)
    for _ in range(steps):
        gram, response = equations or problem.normal_equations(scores)
        factor = linalg.cholesky(gram + precision, lower=True, check_finite=False)
        move = _least_squares(factor, response + pull, lowest) - coefficients
        change, gain = problem.scores(move), 0.0
        for size in _STEP_SIZES:
            trial = coefficients + size * move, scores + size * change
            if (lower := objective(*trial)) < value:
                (coefficients, scores), gain, value = trial, value - lower, lower
                break
        if gain < least_gain and not equations:
            break
        equations = None
    return Solution(coefficients, scores, factor, value)


def _least_squares(factor: np.ndarray, response: np.ndarray, lowest: np.ndarray | None) -> np.ndarray:
    """The least of βᵀLLᵀβ/2 − βᵀr, which is that of |Lᵀβ − L⁻¹r|²."""
    free = linalg.cho_solve((factor, True), response, check_finite=False)
    if lowest is None or (free >= lowest).all():
        return free
    return optimize.lsq_linear(factor.T, factor.T @ free, (lowest, np.inf), method="bvls").x
