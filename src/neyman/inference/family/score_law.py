"""The law of a row's learned score ∂h/∂θ, as a smooth function of θ.

For an exact h its mean b is 0, and its variance V equals the mean curvature H. For a learned one, the estimate from n
rows is off by H⁻¹b and has the covariance H⁻¹(V/n + E)H⁻¹, where E is that of the b which the simulation shows (White,
1982). So the likelihood is read at θ + H⁻¹b, and the rest goes into the critical values.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from neyman.errors import NeymanError
from neyman.inference.family.grid_gaps import Gaps
from neyman.inference.family.simulation import Simulation
from neyman.model.parameter_box import Box
from neyman.numerics.polynomials import terms_at
from neyman.text import listing

# Where the members have fitted their own noise, the two halves' means cancel. So these degrees always count in E.
_SURE_DEGREES = 5, 3, 1, 1, 1
_ROWS_FOR_EVIDENCE, _LEAST_EVIDENCE = 200_000, 2.5  # standard errors, for a parameter to count as measurable
_LEAST_VARIANCE = 1e-3  # of a standardised score in any direction, since a regression may stray below 0
_LONGEST_SHIFT = 0.1  # in the cube; where the rows say too little, H⁻¹b is noise


class Local(NamedTuple):
    """For one row, in the cube. Each has a first axis of points."""

    shift: np.ndarray
    variance: np.ndarray
    curvature: np.ndarray
    doubt: np.ndarray  # E over V: one over the number of rows that the simulation is worth there

    def errors(self, share: float) -> np.ndarray:
        """Of each parameter at the first point, where the mean score has this share of a row's variance."""
        inverse = np.linalg.inv(self.curvature[0])
        return np.sqrt(share * np.diag(inverse @ self.variance[0] @ inverse))


@dataclass(frozen=True)
class ScoreLaw:
    """The arrays hold the coefficients of terms, for the score over its scale."""

    powers: np.ndarray
    log_scale: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    excess: np.ndarray  # H − V
    errors: np.ndarray  # functions whose squares add up to the doubt in the mean's own modes
    unseen: float  # the doubt from all other modes
    disagreement: float  # the share of V by which the members differ
    gaps: Gaps

    def at(self, points: np.ndarray) -> Local:
        terms, shape = terms_at(points.T, self.powers).T, (*points.shape, points.shape[1])
        scale, mean = np.exp(terms @ self.log_scale), (terms @ self.mean)[..., None]
        variance = _positive((terms @ self.variance).reshape(shape))
        curvature = _positive(variance + (terms @ self.excess).reshape(shape))
        shift = np.clip(np.linalg.solve(curvature, mean)[..., 0] / scale, -_LONGEST_SHIFT, _LONGEST_SHIFT)
        left = mean - curvature @ (shift * scale)[..., None]
        doubt = np.square(terms @ self.errors).sum(axis=1) + self.unseen + self.gaps.variance(points)
        doubt += (left.mT @ np.linalg.solve(variance, left))[:, 0, 0]
        squares = scale[:, :, None] * scale[:, None]
        return Local(shift, variance * squares, curvature * squares, doubt)


def require_information(simulation: Simulation, box: Box) -> None:
    """Held-out rows must prefer their own value of each parameter to another row's."""
    rows = np.random.default_rng(0).permutation(len(simulation.points))[:_ROWS_FOR_EVIDENCE]
    own, weights = simulation.points[rows, :, None], simulation.weights[rows, None]
    swapped = np.where(np.eye(own.shape[1], own.shape[1] + 1, 1, bool), np.roll(own, 1, axis=0), own)
    logs = simulation.members.held_out(rows, swapped)
    leanings = weights * np.tanh(logs[:, :1] - logs[:, 1:])
    if (blind := ~(leanings.sum(axis=0) > _LEAST_EVIDENCE * np.linalg.norm(leanings, axis=0))).any():
        raise NeymanError(
            f"The simulated rows show no dependence on {listing(np.array(box.names)[blind])}. Check the columns, "
            "simulate more rows or a wider range, or leave that parameter out."
        )


def fit_score_law(simulation: Simulation, gaps: Gaps) -> ScoreLaw:
    scores, hessians, differences = simulation.scores
    scale = np.exp(simulation.at_rows(log_scale := simulation.log_scale(scores)))
    scores, differences, axes = scores / scale, differences / scale, scores.shape[1]
    # The mean of the two members varies less than either, by the square of half their difference.
    squares = _outer(scores) - _outer(differences)
    variance, excess = simulation.smoothed(squares), simulation.smoothed(-hessians / _outer(scale) - squares)
    overall = simulation.weights @ (scores**2 - differences**2)
    local = np.maximum(simulation.at_rows(variance[:, :: axes + 1]), overall / 10)

    means, noise = simulation.projected(scores)
    trust = _trust(simulation, means, noise)
    shares, (modes, as_terms) = trust.mean(axis=1), simulation.modes
    covariance = sum(_covariance(simulation, modes, own) for own in (scores / np.sqrt(local)).T) / axes
    spreads, directions = np.linalg.eigh(covariance * np.sqrt(np.outer(shares, shares)))
    errors = as_terms @ (directions * np.sqrt(spreads.clip(0)))
    # The other modes are left uncorrected, since their noise would ripple the likelihood. What they hold beyond that
    # noise is doubt. So is half the members' difference, which is a draw of the error that their mean has.
    unseen = 0.0
    for own, variances in ((means, noise), simulation.projected(differences)):
        beyond = np.sum((trust == 0) * (own**2 - variances), axis=0)
        by_chance = np.sqrt(2 * np.sum((trust == 0) * variances**2, axis=0))
        unseen += float(np.mean((beyond - by_chance).clip(0) / overall))
    disagreement = float(np.mean(simulation.weights @ differences**2 / overall))
    mean = as_terms @ (means * trust)
    return ScoreLaw(simulation.powers, log_scale, mean, variance, excess, errors, unseen, disagreement, gaps)


def _trust(simulation: Simulation, means: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """(mode, parameter): the share of each mean that is taken for real, which is also that of its noise that remains.

    It is 1 for the sure degrees and for a plain signal. For the next degree it is the factor of James and Stein,
    1 − noise / mean square.
    """
    beyond = simulation.powers.sum(axis=1, keepdims=True) - _SURE_DEGREES[means.shape[1] - 1]
    sure = simulation.significant(means, noise) | (beyond <= 0)
    own = (beyond == 1) & ~sure
    return sure + own * (1 - np.sum(own * noise, axis=0) / (np.sum(own * means**2, axis=0) + 1e-300)).clip(0)


def _covariance(simulation: Simulation, modes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of the modes' coefficients, from the totals of independent units (Liang and Zeger, 1986)."""
    rows = np.arange(len(values))
    units = rows if simulation.units.ids is None else simulation.units.ids
    totals = csr_array((simulation.weights * values, (units, rows))) @ modes.T
    return totals.T @ totals


def _outer(rows: np.ndarray) -> np.ndarray:
    return rows[:, :, None] * rows[:, None]


def _positive(matrices: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.maximum(values, _LEAST_VARIANCE)[:, None]) @ vectors.mT
