"""The law of a block's summed score under H0, from held-out rows: its threshold and its p-values."""

from dataclasses import dataclass, replace

import numpy as np

from neyman.errors import NeymanError
from neyman.stats.tails import falling, rows_needed, tail_bounds, weight_above
from neyman.stats.units import ROWS, Units
from neyman.stats.weights import effective_size

_MOST_KNOTS, _KNOTS_PER_LOG = 4000, 200  # a longer table keeps one knot for each step of 1/200 in log p
_MOST_CELLS, _MOST_SUMS = 2048, 2**22  # of the grids of one score and of a block's sum; rounding up only adds caution
_ROOM = 1.2  # on the rows that a refusal asks for; a judgement, since the size of the units is an estimate
_SMALLEST_PVALUE = 1e-12  # above the rounding of the Fourier transform


@dataclass(frozen=True)
class NullLaw:
    block: int
    threshold: float
    knots: list[float]
    pvalues: list[float]  # for a statistic above each knot
    ceiling: float | None = None  # each row's score is capped here

    def statistic(self, scores: np.ndarray) -> np.ndarray:
        capped = scores if self.ceiling is None else np.minimum(scores, self.ceiling)
        return capped[: len(capped) - len(capped) % self.block].reshape(-1, self.block).sum(axis=1)

    def exceeds(self, statistic: np.ndarray) -> np.ndarray:
        return self._past_rounding(statistic) > self.threshold

    def pvalue(self, statistic: np.ndarray) -> np.ndarray:
        return np.r_[1.0, self.pvalues][np.searchsorted(self.knots, self._past_rounding(statistic))]

    def power(self, scores: np.ndarray, weights: np.ndarray, units: Units = ROWS) -> float:
        """The chance that a block of these H1 scores is rejected."""
        shares = weights / weights.sum()
        if not units.independent and len(scores) >= self.block:
            scores, weights, _ = blocks_in_order(scores, weights, units, self.block)
            shares = weights / (weights.sum() or 1)
        elif self.block > 1:
            capped = scores if self.ceiling is None else np.minimum(scores, self.ceiling)
            scores, shares = _law_of_sum(capped, shares, self.block, np.rint)
        return float(np.clip(shares @ self.exceeds(scores), 0, 1))

    def _past_rounding(self, statistic: np.ndarray) -> np.ndarray:
        """Another machine may round a score differently, which must not break a tie."""
        return statistic - 1e-5 * (self.block + np.abs(statistic))


def fit_null_law(
    scores: np.ndarray,
    weights: np.ndarray,
    alpha: float,
    confidence: float,
    block: int,
    rng: np.random.Generator,
    units: Units = ROWS,
) -> NullLaw:
    needed = rows_needed(alpha, confidence)
    if not units.independent:
        sums, own, units = blocks_in_order(scores, weights, units, block)
        law = _by_rank(sums, own, alpha, confidence, block, units.masses(own)) if own.sum() > 0 else None
        if law is None:
            raise NeymanError(too_few_units(alpha, confidence, own, units, block, "held-out H0 rows"))
    elif block == 1:
        law = _by_rank(scores, weights, alpha, confidence, block, np.abs(weights))
    elif np.ptp(weights) == 0 and len(scores) // block >= needed:
        sums = rng.permutation(scores)[len(scores) % block :].reshape(-1, block).sum(axis=1)
        law = _by_rank(sums, np.ones(len(sums)), alpha, confidence, block, np.ones(len(sums)))
    else:
        law = _by_envelope(scores, weights, alpha, confidence, block)
    if law is None:
        worth = weights.sum() / np.abs(weights).max()
        uneven = (
            ""
            if np.ptp(weights) == 0
            else (f", worth {worth:,.0f} rows of their largest weight (effective size {effective_size(weights):,.0f})")
        )
        raise NeymanError(
            f"alpha = {alpha:g} at confidence {confidence:g} needs at least {needed * block:,} held-out H0 rows, "
            f"and there are {len(scores):,}{uneven}. Give more rows, or raise alpha."
        )
    return law


def blocks_in_order(
    scores: np.ndarray, weights: np.ndarray, units: Units, block: int
) -> tuple[np.ndarray, np.ndarray, Units]:
    """The sums of rows that follow each other in time or in a group, as a new block's will; their weights and units."""
    assert units.ids is not None
    order = np.argsort(units.ids if units.clock is None or np.isnan(units.clock).any() else units.clock, kind="stable")
    rows = order[: len(order) - len(order) % block].reshape(-1, block)
    together = units.moving_together / block + (block > 1)
    return (
        scores[rows].sum(axis=1),
        weights[rows].mean(axis=1),
        replace(units.take(rows[:, 0]), moving_together=together),
    )


def too_few_units(alpha: float, confidence: float, weights: np.ndarray, units: Units, block: int, what: str) -> str:
    needed = rows_needed(alpha, confidence)
    together = block * (units.masses(weights).max() / np.abs(weights).mean() if len(weights) else units.moving_together)
    return (
        f"alpha = {alpha:g} at confidence {confidence:g} needs {needed:,} independent units. "
        f"Here up to {together:,.0f} rows count as one, so it needs about {int(_ROOM * needed * together):,} {what}, "
        f"and there are {block * len(weights):,}. "
        "Give more rows, or raise alpha. If the rows are independent, give group=False (--no-group)."
    )


def _by_rank(
    scores: np.ndarray, weights: np.ndarray, alpha: float, confidence: float, block: int, masses: np.ndarray
) -> NullLaw | None:
    """The lowest score whose tail is surely under α: for equal weights, the rule of Tong, Feng and Li (2018)."""
    distinct, bounds = tail_bounds(scores, weights, 1 - confidence, masses)
    if bounds[-1] > alpha:
        return None
    largest = masses.max()
    pvalues = falling((np.maximum(weight_above(scores, weights)[1], 0) + largest) / (weights.sum() + largest))
    return _tabulated(block, distinct, pvalues, np.argmax(bounds <= alpha), None)


def _by_envelope(
    scores: np.ndarray, weights: np.ndarray, alpha: float, confidence: float, block: int
) -> NullLaw | None:
    """For too few rows to form enough blocks, and for weighted rows.

    By Bonferroni's rule the bounds hold at all scores at once, so they describe a law that is stochastically larger
    than a capped score's. The sum of draws from that law is then larger than a block's statistic.
    """
    distinct, bounds = tail_bounds(scores, weights, (1 - confidence) / len(scores))
    masses = -np.diff(np.r_[1, bounds[:-1], 0])
    sums, chances = _law_of_sum(distinct, masses, block, np.ceil)
    pvalues = falling(np.maximum(weight_above(sums, chances)[1], _SMALLEST_PVALUE))
    cut = np.argmax(pvalues <= alpha)
    if pvalues[cut] > alpha or (masses[-1] ** block > alpha and len(distinct) > 1):
        return None
    return _tabulated(block, sums, pvalues, cut, float(distinct[-1]))


def _law_of_sum(
    values: np.ndarray, masses: np.ndarray, count: int, rounding: np.ufunc
) -> tuple[np.ndarray, np.ndarray]:
    """The law of a sum of `count` independent draws, on a grid: its Fourier transform is one draw's, to that power."""
    cells = min(_MOST_CELLS, _MOST_SUMS // count)
    low, step = values.min(), (np.ptp(values) or 1e-6) / cells
    histogram = np.bincount(np.minimum(rounding((values - low) / step), cells).astype(int), masses)
    size = cells * count + 1
    padded = 1 << size.bit_length()
    return low * count + step * np.arange(size), np.fft.irfft(np.fft.rfft(histogram, padded) ** count, padded)[:size]


def _tabulated(block: int, knots: np.ndarray, pvalues: np.ndarray, cut: np.intp, ceiling: float | None) -> NullLaw:
    """A long table is thinned, which can only raise a p-value, and by under 1%."""
    kept = np.arange(len(knots))
    if len(knots) > _MOST_KNOTS:
        kept = np.union1d(np.unique(np.floor(np.log(pvalues) * _KNOTS_PER_LOG), return_index=True)[1], [cut])
    return NullLaw(block, float(knots[cut]), knots[kept].tolist(), np.minimum(pvalues[kept], 1).tolist(), ceiling)
