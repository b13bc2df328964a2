"""What given columns, such as a load or a set-point, explain of the watched ones: their level and their spread."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from neyman.monitoring.baseline.windows import STRETCHES
from neyman.numerics.compiled import compiled

# These are judgements. More terms explain more of a plant, and go further wrong outside the recording's range.
_RATES = np.array([1, 1, 1, 1 / 2, 1 / 5, 1 / 15, 1 / 50])  # the first three are the row and the two before it
_DELAYS = 3
_KNOTS = np.linspace(0, 1, 9)[1:-1]
_MOST_PRODUCTS, _MOST_TERMS = 15, 500
_RIDGES = (1e-8, 1e-5, 1e-3, 1e-1)
_WORTH = 0.98  # of the held-out error, which more terms must bring it to
_MOST_ROWS = 100_000
_LEFT_TO_THE_CYCLE = 0.9
_TRIAL_STARTS, _MOST_SETTLING = 100, 300
_SPREAD_RANGE = 1.5  # in its logarithm, to each side
_SMALL_ERROR = 0.3  # of the typical one; added to each error, it tames the logarithm
_SLOPE_CORRECTION = 1.5  # the slope of E log(|e| + 0.3) in the log of the spread is about 2/3


@dataclass(frozen=True)
class Given:
    """An additive spline with products of pairs, on the columns and their recent past. It goes on in a line."""

    centre: np.ndarray
    scale: np.ndarray
    knots: np.ndarray  # (knot, given column)
    level: np.ndarray  # (term, watched column)
    spread: np.ndarray  # the same, for the logarithm of the spread
    settling: np.ndarray  # for each watched column, a stream's first rows, whose delayed effect is not known

    def start(self) -> np.ndarray:
        return np.full((len(_RATES), len(self.centre)), np.nan)

    def effects(self, given: np.ndarray, past: np.ndarray, first: int) -> np.ndarray:
        """(effect | factor on the spread, row, watched column), for the rows from `first` on. Moves the past on."""
        terms = _terms(_followed(_standard(given, self.centre, self.scale), past), self.knots)[0]
        known = first + np.arange(len(given))[:, None] >= self.settling
        return np.array(
            [
                np.where(known, terms @ self.level, np.nan),
                np.exp(np.clip(terms @ self.spread, -_SPREAD_RANGE, _SPREAD_RANGE)),
            ]
        )


def fit_given(given: list[np.ndarray], values: np.ndarray, slots: np.ndarray | None) -> tuple[Given, np.ndarray]:
    """From each recording's given columns, and all their watched ones. Also the effects, on held-out stretches.

    With the `slots` of a cycle, it learns from how rows differ within a slot, and leaves the rest to the cycle.
    """
    every = np.ma.masked_invalid(np.concatenate(given))
    centre, scale = every.mean(axis=0).filled(np.nan), every.std(axis=0).filled(0)
    scale[scale == 0] = 1
    start = np.full((len(_RATES), len(centre)), np.nan)
    followed = np.concatenate([_followed(_standard(own, centre, scale), start.copy()) for own in given])
    knots = np.quantile(np.nan_to_num(followed[:, 0]), _KNOTS, axis=0)
    terms, families = _terms(followed, knots)
    within = _within_slots(terms, slots)
    within[:, 0], aims = 1, _within_slots(values, slots)
    level, explained = map(np.transpose, zip(*(_regression(within, families, column) for column in aims.T)))
    effects, left = explained + (terms - within) @ level, np.abs(aims - explained)
    typical = np.ma.masked_invalid(left).mean(axis=0).filled(0)
    sizes = np.log(left / np.maximum(typical, 1e-300) + _SMALL_ERROR)
    spread = np.transpose([_regression(terms, np.where(families <= 1, families, -1), own)[0] for own in sizes.T])
    spread[0] -= np.nanmean(terms @ spread, axis=0)
    spread *= _SLOPE_CORRECTION
    factors = np.exp(np.clip(terms @ spread, -_SPREAD_RANGE, _SPREAD_RANGE))
    settling = _settling(followed, knots, level / np.maximum(typical, 1e-300))
    effects[
        np.concatenate([np.arange(len(own)) for own in given])[:, None] < np.minimum(settling, len(effects) // 10)
    ] = np.nan
    return Given(centre, scale, knots, level, spread, settling), np.array([effects, factors])


def _settling(followed: np.ndarray, knots: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The rows until a fresh start, anywhere in the recording, errs by less than the noise: the unit of `level`."""
    rows, worst = min(_MOST_SETTLING, len(followed) // 2), np.zeros((1, level.shape[1]))
    for start in np.linspace(0, len(followed) - rows, _TRIAL_STARTS).astype(int):
        own = followed[start : start + rows]
        fresh = _followed(np.ascontiguousarray(own[:, 0]), np.full(own.shape[1:], np.nan))
        worst = np.fmax(worst, np.abs((_terms(fresh, knots)[0] - _terms(own, knots)[0]) @ level))
    return (np.maximum.accumulate(worst[::-1]) > 0.5).sum(axis=0)


def _standard(given: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """A column that this machine's recording lacks explains nothing."""
    return np.where(centre == centre, (given - centre) / scale, 0)


def _within_slots(columns: np.ndarray, slots: np.ndarray | None) -> np.ndarray:
    """As Frisch and Waugh (1933) do. A little is left, for a given column that only follows the cycle."""
    if slots is None:
        return columns.copy()
    means = [
        np.bincount(slots, np.nan_to_num(own)) / np.maximum(np.bincount(slots, own == own), 1) for own in columns.T
    ]
    return columns - _LEFT_TO_THE_CYCLE * np.transpose(means)[slots]


@compiled
def _followed(given: np.ndarray, past: np.ndarray) -> np.ndarray:
    """(row, delay or rate, column). A missing value is taken to be the last one, as a set-point is."""
    result = np.empty((len(given), len(_RATES), given.shape[1]))
    for row in range(len(given)):
        for j in range(given.shape[1]):
            value = given[row, j] if abs(given[row, j]) < 1e12 else past[0, j]
            for k in range(len(_RATES) - 1, -1, -1):
                aim = past[k - 1, j] if 0 < k < _DELAYS else value
                past[k, j] = value if np.isnan(past[k, j]) else past[k, j] + _RATES[k] * (aim - past[k, j])
                result[row, k, j] = past[k, j]
    return result


def _terms(followed: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(row, term), and each term's family: the constant, lines, bends, products, the past, and its bends."""
    now, (count, _, width) = followed[:, 0], followed.shape
    a, b = np.array(list(combinations(range(width), 2))[:_MOST_PRODUCTS], int).reshape(-1, 2).T
    bends = np.maximum(now[:, None] - knots, 0).reshape(count, -1)
    past = (followed[:, 1:] - now[:, None]).reshape(count, -1)
    parts = [
        np.ones((count, 1)),
        now,
        bends,
        now[:, a] * now[:, b],
        past,
        np.square(followed[:, 1:]).reshape(count, -1),
    ]
    return np.hstack(parts), np.repeat(np.arange(len(parts)), [own.shape[1] for own in parts])


def _regression(terms: np.ndarray, families: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each row's prediction from the other stretches. A family of terms must earn its place."""
    rows = np.flatnonzero(np.isfinite(column) & np.isfinite(terms).all(axis=1))
    weights, predicted = np.zeros(terms.shape[1]), np.full(len(column), np.nan)
    if len(rows) < STRETCHES:
        return weights, predicted
    centre, parts = column[rows].mean(), np.array_split(rows, STRETCHES)
    some = [own[:: 1 + len(rows) // _MOST_ROWS] for own in parts]
    grams = np.array([terms[own].T @ terms[own] for own in some])
    crosses = np.array([terms[own].T @ (column[own] - centre) for own in some])

    def solved(used: np.ndarray, ridge: float, gram: np.ndarray, cross: np.ndarray) -> np.ndarray:
        penalty, own = np.diag(np.where(families[used] > 1, ridge, 1e-10) * len(rows)), np.zeros(len(used))
        own[used] = np.linalg.solve(gram[np.ix_(used, used)] + penalty, cross[used])
        return own

    def held_out(used: np.ndarray, ridge: float, parts: list[np.ndarray]) -> np.ndarray:
        fits = (solved(used, ridge, grams.sum(0) - gram, crosses.sum(0) - cross) for gram, cross in zip(grams, crosses))
        return centre + np.concatenate([terms[own] @ fit for own, fit in zip(parts, fits)])

    def error(used: np.ndarray, ridge: float) -> float:
        return float(np.abs(held_out(used, ridge, some) - column[np.concatenate(some)]).mean())

    used, ridge = families == 0, _RIDGES[0]
    least = error(used, ridge)
    for added in ([1], [1, 4], [1, 2], [1, 3], [1, 4], [1, 2, 4, 5]):
        if (trial := used | np.isin(families, added)).sum() > _MOST_TERMS and added != [1]:
            continue
        loss, own = min((error(trial, own), own) for own in _RIDGES)
        if loss < _WORTH * least:
            least, used, ridge = loss, trial, own
    weights, predicted[rows] = solved(used, ridge, grams.sum(0), crosses.sum(0)), held_out(used, ridge, parts)
    weights[0] += centre
    return weights, predicted
