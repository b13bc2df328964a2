"""The step from a row of deviations to its whitened innovations, with any of its values missing."""

import math

import numpy as np

from neyman.monitoring.state_arrays import record_type
from neyman.numerics.compiled import compiled, inlined

# `variance` is its innovation's. A column with its `own_clock` has a past of its own readings, however far apart.
# One that stays on a value is blurred by `dither`, and a `steady` one never moved. `wander` is a slow mean of its
# whitened innovations, of which a share is taken off the next.
COLUMN = record_type("variance dither wander wander_rate wander_share", "own_clock steady")
VALUE, DOUBT = 0, 1  # a past is (value | variance of its error, lag × column)
WHITENING, PRECISION = 0, 1
STEADY = 0.5  # the largest deviation of a column that never moved, whose spread is only a floor
# Rows of the work space. `UNKNOWN` is the share of a gap's variance that the rest of its row leaves.
WORK_ROWS = 5
PREDICTED, INNOVATION, VARIANCE, UNKNOWN, SHRINKAGE = range(WORK_ROWS)
_LEAST_VARIANCE = 0.01  # of a whitened innovation, lest rounding be magnified
_LARGEST_PULL = 4.0  # standard deviations, which one normal value in 16,000 passes


def unknown_past(order: int, width: int) -> np.ndarray:
    return np.stack([np.zeros(order * width), np.ones(order * width)])


@inlined
def dithered(deviations: np.ndarray, index: int, columns: np.ndarray, values: np.ndarray) -> None:
    """Spreads ties evenly, as a randomised probability transform does. A row's noise depends on its index alone."""
    for j in range(len(columns)):
        values[j] = np.nan if columns[j].steady else deviations[j]
        if columns[j].dither:
            bits = np.uint64(index * 1009 + j + 1) * np.uint64(0x9E3779B97F4A7C15)  # the mixing is SplitMix64's
            bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            values[j] += columns[j].dither * (float(bits >> np.uint64(11)) / 2.0**53 - 0.5)


@compiled
def with_dither(deviations: np.ndarray, first: int, columns: np.ndarray) -> np.ndarray:
    """The same, for the rows from `first` on."""
    values = np.empty(deviations.shape)
    for row in range(len(values)):
        dithered(deviations[row], first + row, columns, values[row])
    return values


@compiled
def innovate(
    values: np.ndarray,
    columns: np.ndarray,
    coefficients: np.ndarray,
    matrices: np.ndarray,
    past: np.ndarray,
    work: np.ndarray,
    white: np.ndarray,
) -> None:
    """Writes `white`, fills the gaps in `values`, and moves the past on. `coefficients` is (column, lag × column).

    With the last rows x₁...xₚ, the innovation is e = x − Σ Aₖ xₖ, and `white` is W e, with W'W = Q = Cov(e)⁻¹.
    A gap gets its mean given the rest of the row. Its variance is remembered, and widens what is predicted from it:
    a Kalman filter (Kalman, 1960) that keeps the diagonal of its covariance.
    """
    width, gaps, doubted = len(columns), 0, False
    for k in range(past.shape[1]):
        doubted |= past[DOUBT, k] > 0
    for j in range(width):
        mean = variance = 0.0
        for k in range(past.shape[1]):
            mean += coefficients[j, k] * past[VALUE, k]
        for k in range(past.shape[1] if doubted else 0):
            variance += coefficients[j, k] ** 2 * past[DOUBT, k]
        work[PREDICTED, j], work[VARIANCE, j], work[INNOVATION, j] = mean, variance, values[j] - mean
        if variance:
            work[INNOVATION, j] /= math.sqrt(1 + variance / columns[j].variance)
        if math.isnan(values[j]):
            work[INNOVATION, j], gaps = 0.0, gaps + (not (columns[j].own_clock or columns[j].steady))
        work[UNKNOWN, j], work[SHRINKAGE, j] = 1.0, 0.0
    if 0 < gaps < width:
        _condition(values, columns, matrices, work, gaps)
    for j in range(width):
        total = 0.0
        for k in range(width):
            total += matrices[WHITENING, j, k] * work[INNOVATION, k]
        white[j], absent = total, math.isnan(values[j])
        if work[SHRINKAGE, j]:
            white[j] /= math.sqrt(max(1 - work[SHRINKAGE, j], _LEAST_VARIANCE))
        if absent:
            white[j], values[j] = np.nan, work[PREDICTED, j] + work[INNOVATION, j]
        if past.shape[1] and not (absent and columns[j].own_clock):
            for k in range(past.shape[1] - width + j, j, -width):
                past[VALUE, k], past[DOUBT, k] = past[VALUE, k - width], past[DOUBT, k - width]
            past[VALUE, j] = values[j]
            doubt = work[UNKNOWN, j] * (work[VARIANCE, j] + columns[j].variance)
            past[DOUBT, j] = min(doubt, 1.0) if absent and not columns[j].steady else 0.0


@compiled
def _condition(values: np.ndarray, columns: np.ndarray, matrices: np.ndarray, work: np.ndarray, gaps: int) -> None:
    """The gaps G given the rest R: their innovations have the mean −Q[G,G]⁻¹ Q[G,R] e[R], and the covariance Q[G,G]⁻¹.

    With that mean in their place, whitened innovation j lacks W[j,G] Q[G,G]⁻¹ W[j,G]' of its variance.
    """
    absent, count = np.empty(gaps, np.int64), 0
    for j in range(len(columns)):
        if math.isnan(values[j]) and not (columns[j].own_clock or columns[j].steady):
            absent[count], count = j, count + 1
    inverse, pulls = np.empty((gaps, gaps)), np.zeros(gaps)
    for a in range(gaps):
        for k in range(len(columns)):
            pulls[a] -= matrices[PRECISION, absent[a], k] * work[INNOVATION, k]
        for b in range(gaps):
            inverse[a, b] = matrices[PRECISION, absent[a], absent[b]]
    for a in range(gaps):  # in place, by Gauss and Jordan; Q is positive definite, so needs no pivots
        pivot, inverse[a, a] = inverse[a, a], 1.0
        for k in range(gaps):
            inverse[a, k] /= pivot
        for b in range(gaps):
            if b != a:
                factor, inverse[b, a] = inverse[b, a], 0.0
                for k in range(gaps):
                    inverse[b, k] -= factor * inverse[a, k]
    for a in range(gaps):
        work[UNKNOWN, absent[a]] = inverse[a, a] / columns[absent[a]].variance
        for b in range(gaps):
            work[INNOVATION, absent[a]] += inverse[a, b] * pulls[b]
    for j in range(len(columns)):
        for a in range(0 if math.isnan(values[j]) else gaps):
            pulls[a] = matrices[WHITENING, j, absent[a]]
        for a in range(0 if math.isnan(values[j]) else gaps):
            for b in range(gaps):
                work[SHRINKAGE, j] += pulls[a] * inverse[a, b] * pulls[b]


@inlined
def faded(mean: float, value: float, rate: float) -> float:
    """An exponentially weighted mean after one more value, whose pull is bounded."""
    return mean + rate * min(max(value - mean, -_LARGEST_PULL), _LARGEST_PULL)


@compiled
def fading_means(x: np.ndarray, rate: float) -> np.ndarray:
    """That of the values before each one, in each column. A gap has none, and leaves the mean as it is."""
    means = np.full(x.shape, np.nan)
    for j in range(x.shape[1]):
        mean = 0.0
        for row in range(len(x)):
            if not math.isnan(x[row, j]):
                means[row, j], mean = mean, faded(mean, x[row, j], rate)
    return means


@inlined
def less_wander(white: float, own: np.record) -> float:
    """As the steady Kalman filter does for a slow level under noise (Muth, 1960)."""
    surprise = white - own.wander_share * own.wander
    own.wander = faded(own.wander, white, own.wander_rate)
    return surprise


@compiled
def innovations_of(
    deviations: np.ndarray,
    first: int,
    columns: np.ndarray,
    coefficients: np.ndarray,
    matrices: np.ndarray,
    past: np.ndarray,
) -> np.ndarray:
    """(whitened innovations | rows with their gaps filled, row, column)."""
    result, work = np.empty((2, len(deviations), len(columns))), np.empty((WORK_ROWS, len(columns)))
    for row in range(len(deviations)):
        dithered(deviations[row], first + row, columns, result[1, row])
        innovate(result[1, row], columns, coefficients, matrices, past, work, result[0, row])
        for j in range(len(columns)):
            if not math.isnan(result[0, row, j]):
                result[0, row, j] = less_wander(result[0, row, j], columns[j])
    return result
