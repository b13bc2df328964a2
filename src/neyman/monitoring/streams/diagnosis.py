"""A look back over the recent rows, for a change's onset and its columns."""

import math
from typing import NamedTuple

import numpy as np

from neyman.monitoring.baseline.dynamics import Dynamics

MOST_NAMED = 3
# These are judgements. Each weighs naming a sound column against leaving out a faulty one.
_RIVALRY = 0.1  # columns that explain all but this share of what the best does may be the cause too
_PLAIN_SHIFT = 1.5
_SIZES = np.array([1.0, 100])[:, None, None]  # the variances of a small and of a large change of level
_RATIOS = np.array([0.2, 3, 100])[:, None, None]  # of the changed variance to the normal one
_PLAIN_STEP = 5.0  # standard errors
_MISFIT = 3.0  # standard deviations of a chi-squared, which a step may leave unexplained
_RIVAL_STEP = 2.0  # in log-likelihood


class Step(NamedTuple):
    column: int
    rows: int  # since it came, the last row included
    size: float  # in the column's standard deviations


def sensor_step(white: np.ndarray, dynamics: Dynamics) -> Step | None:
    """The step in a single column that explains these whitened innovations, if one plainly does.

    A step of size b in column j leaves b·g(k) in the innovations z, k rows on, with g(k) = W (I − A₁ − ... − Aₖ) eⱼ
    for the whitening W and the coefficients A. So it may show most in another column, which is predicted from j. For
    each column and onset, b = Σ g·z / Σ g·g, and twice the log-likelihood gains b Σ g·z (Willsky and Jones, 1976).
    """
    present, values, count = white == white, np.nan_to_num(white), len(white)
    signatures = dynamics.step_responses(count)
    # (row, lag, column), to be summed along each diagonal.
    matches, energies = np.tensordot(values, signatures, (1, 1)), np.tensordot(1.0 * present, signatures**2, (1, 1))
    match, energy = (np.array([own.trace(-start) for start in range(count)]) for own in (matches, energies))
    gains = np.where(present, match**2 / np.maximum(energy, 1e-300), 0)
    start, column = np.unravel_index(gains.argmax(), gains.shape)
    gain, freedom = gains[start, column], present.sum()
    fits = np.square(values).sum() - gain < freedom + _MISFIT * math.sqrt(2 * freedom)
    rival = np.delete(gains, column, axis=1).max(initial=0)
    if fits and gain > max(_PLAIN_STEP**2, rival + 2 * _RIVAL_STEP):
        return Step(int(column), count - int(start), float(match[start, column] / energy[start, column]))
    return None


def supports(white: np.ndarray, increments: np.ndarray | None = None) -> np.ndarray:
    """The log Bayes factor that the last 1, 2... rows are changed, from their whitened innovations, with gaps.

    `increments` are the leading CUSUM's, if a CUSUM leads.
    """
    odds = _factors(white) + np.log(0.5 / white.shape[1])  # each column is changed or not
    support = np.logaddexp(odds, 0).sum(axis=1) - 0.5
    return support if increments is None else np.logaddexp(support, increments[::-1].cumsum())


def responsible(white: np.ndarray, whitening: np.ndarray, deviations: np.ndarray | None = None) -> list[int]:
    """The columns that best explain these changed rows. Each is taken out before the next is looked for."""
    present, left = ~np.isnan(white), np.nan_to_num(white)
    directions, named = whitening * present.any(axis=0)[:, None], list[int]()
    directions = directions / np.maximum(np.linalg.norm(directions, axis=0), 1e-300)
    while len(named) < min(MOST_NAMED, int(present.any(axis=0).sum())):
        own = left @ directions
        # What has been taken out is no sign of a smaller spread.
        factors = _factors(np.where(present, own, np.nan), _RATIOS[bool(named) :], last=True)[0]
        factors[named], factors[~present.any(axis=0)] = -np.inf, -np.inf
        if named and factors.max() < np.log(len(factors)) + 1:
            break
        best = int(factors.argmax())
        if deviations is not None:  # of two sensors that disagree, the one that has moved
            rivals = np.flatnonzero(factors >= factors[best] - _RIVALRY * abs(factors[best]))
            moved = np.nansum(deviations[:, rivals] * own[:, rivals], axis=0)
            best = int(rivals[moved.argmax()]) if moved.max() > 2 * moved[rivals == best][0] else best
        named.append(best)
        left = left - own[:, [best]] * directions[:, best]
    return named


def is_a_shift(white: np.ndarray) -> bool:
    """Whether a column's changed rows lie to one side, further than they scatter."""
    own = white[white == white]
    return bool(len(own) and abs(own.mean()) > _PLAIN_SHIFT * max(own.std(), 1))


def _factors(white: np.ndarray, ratios: np.ndarray = _RATIOS, last: bool = False) -> np.ndarray:
    """Log Bayes factors, by (rows changed, column), for the likeliest change of level or of spread.

    For n values with the sum s and the sum of squares q, a level from N(0, v) has s²v / (2 + 2nv) − log(1 + nv)/2, and
    a variance r has q (1 − 1/r)/2 − n (log r)/2. Each then pays a little for being one of several.
    """
    present = (backwards := white[::-1]) == backwards
    values = np.where(present, backwards, 0)
    parts = np.array([present, values, values * values])
    count, sums, squares = parts.sum(axis=1, keepdims=True) if last else parts.cumsum(axis=1)
    growth = 1 + count * _SIZES
    levels = sums * sums * _SIZES / growth - np.log(growth)
    spreads = squares * (1 - 1 / ratios) - count * np.log(ratios)
    return np.maximum(levels.max(axis=0), spreads.max(axis=0) - 2) / 2 - 0.5
