"""Where cuts on a score make the worst bump or dip in a protected column of H0."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from neyman.stats.closure import weighted_quantiles
from neyman.stats.sculpting import cut_at_efficiency
from neyman.stats.units import ROWS, Units
from neyman.stats.weights import effective_size

TOLERANCE = 0.1  # of the mean efficiency; a judgement of what matters
_LEVEL = 0.02  # of false warnings: at most half from the peak, where a bump does most harm, and half from the rest
_LEAST_PASSING = 5  # effective rows; fewer could all lie in one window by chance
_PEAKS = (0.68, 0.95)  # the shares of H1 in the windows that stand for its peak
_SHARES = (1 / 2, 1 / 8, 1 / 32)  # of either class, in the other windows; each overlaps half of the next
_MOST_TEXTS = 64  # the commonest get a window each


@dataclass(frozen=True)
class Bump:
    """The rows of H0 in one window of a column, under one cut."""

    cut: float  # rows pass if they score above it
    mean: float  # the efficiency of all of H0
    window: tuple[float, float] | str  # both ends belong to it; NaN for missing values
    efficiency: float
    error: float  # of that; never below what a flat cut would have
    z: float  # the normal deviate of the difference
    trials: float  # the factor by which the search makes its p-value too small

    @property
    def pvalue(self) -> float:
        return float(min(2 * special.ndtr(-abs(self.z)) * self.trials, 1))

    @property
    def is_fault(self) -> bool:
        return self.pvalue < _LEVEL and abs(self.efficiency / self.mean - 1) > TOLERANCE

    @property
    def gravity(self) -> tuple[bool, float]:
        return self.is_fault, -float(special.log_ndtr(-abs(self.z)) + np.log(self.trials))


def tight_cuts(scores: np.ndarray, weights: np.ndarray) -> dict[float, float]:
    """Cuts that keep about 50%, 10%, 1% and so on, while enough rows pass; each with the share that it does keep."""
    found = {}
    for efficiency in (0.5, *0.1 ** np.arange(1, np.log10(len(scores)))):
        cut = cut_at_efficiency(scores, weights, efficiency)
        cut = min(cut, scores[scores < scores.max()].max(initial=-np.inf))  # the highest scores may be tied
        passed = scores > cut
        kept = float(weights @ passed / weights.sum())
        if 0 < kept < 1 and not passed.all() and effective_size(weights[passed]) >= _LEAST_PASSING:
            found[float(cut)] = kept
    return found


def worst_bump(
    values: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    signal: tuple[np.ndarray, np.ndarray],
    units: Units = ROWS,
) -> Bump | None:
    """Over all `tight_cuts`, and windows at the resolution of either class. `signal` has H1's values and weights.

    The p-value allows for the search, by Bonferroni's bound with weights. None if no cut can be judged.
    """
    order = np.argsort(values, kind="stable")
    values, weights, scores, units = values[order], weights[order], scores[order], units.take(order)
    cuts, families = tight_cuts(scores, weights), _windows(values, weights, *signal)
    found: list[tuple[Bump, slice]] = []
    for windows in families:
        spans = [_span(values, window) for window in windows]
        trials = len(families) * len(windows) * len(cuts)
        for cut, mean in cuts.items():
            measured = zip(windows, spans, _efficiencies(weights, scores > cut, spans))
            found += [(Bump(cut, mean, window, *own, trials), span) for window, span, own in measured if own]
    worst = None
    for bump, span in sorted(found, key=lambda own: own[0].gravity, reverse=True):
        if worst and bump.gravity <= worst.gravity:  # dependence between rows only lessens a bump
            break
        inside = np.zeros(len(values))
        inside[span] = 1
        terms = weights * ((scores > bump.cut) - bump.mean) * (inside - np.average(inside, weights=weights))
        widening = float(np.sqrt(units.design_effect(terms)))
        bump = replace(bump, error=bump.error * widening, z=bump.z / widening)
        worst = max(worst or bump, bump, key=lambda own: own.gravity)
    return worst


def _efficiencies(
    weights: np.ndarray, passed: np.ndarray, spans: list[slice]
) -> Iterator[tuple[float, float, float] | None]:
    """For each span: the efficiency, its error and its deviate.

    A flat cut passes the weight E = εΣw there, with the variance V. Few rows may pass, so an excess S is judged as a
    Poisson count in units of V/E (Bohm and Zech, 2014): z² = 2(E/V)(S log(S/E) − S + E). For a deficit the normal
    law is the more cautious.
    """
    sums = np.cumsum(np.pad([weights, weights**2, weights * passed, weights**2 * passed], ((0, 0), (1, 0))), axis=1)
    total, squares, kept, kept_squares = whole = sums[:, -1]
    mean = kept / total
    for span in spans:
        inside = sums[:, span.stop] - sums[:, span.start]
        if not (0 < inside[0] < total and inside[1] < squares):
            yield None
            continue
        sign = 1 if inside[0] < total / 2 else -1  # the smaller side has the fewer rows, so it is the one to judge
        own, own_squares, seen, seen_squares = inside if sign > 0 else whole - inside
        share, expected = own / total, mean * own
        # Σw² of the rows that would pass by chance; or more, if those that did pass are heavier than that assumes.
        passing = max(own_squares * kept_squares / squares, seen_squares * expected / max(seen, expected))
        here = (1 - mean) ** 2 * passing + mean**2 * max(own_squares - passing, 0)
        everywhere = (1 - mean) ** 2 * kept_squares + mean**2 * (squares - kept_squares)
        noise = np.sqrt((1 - share) ** 2 * here + share**2 * everywhere * (1 - own_squares / squares))
        gap = np.sqrt(2 * expected * max(special.kl_div(seen, expected), 0)) if seen > expected else seen - expected
        error = noise * np.sqrt(max(seen / expected, 1)) / inside[0]
        yield float(inside[2] / inside[0]), float(error), float(sign * gap / noise)


def _windows(
    values: np.ndarray, weights: np.ndarray, values1: np.ndarray, weights1: np.ndarray
) -> list[list[tuple[float, float] | str]]:
    """In families that share the level equally."""
    if values.dtype == object:
        texts, counts = np.unique(values, return_counts=True)
        return [texts[np.argsort(-counts, kind="stable")[:_MOST_TEXTS]].tolist()]
    sliding = [(low, low + share) for share in _SHARES for low in np.arange(0, 1 - 0.75 * share, share / 2)]
    peaks = _between(values1, weights1, [(0.5 - share / 2, 0.5 + share / 2) for share in _PEAKS])
    others = _between(values, weights, sliding) + _between(values1, weights1, sliding)
    others += [(np.nan, np.nan)] * bool(np.isnan(values).any())
    return [list(dict.fromkeys(family)) for family in (peaks, others) if family]


def _between(values: np.ndarray, weights: np.ndarray, levels: list[tuple[float, float]]) -> list[tuple[float, float]]:
    if not weights[present := np.isfinite(values)].sum() > 0:
        return []
    return [(low, high) for low, high in weighted_quantiles(values[present], weights[present], np.array(levels))]


def _span(ordered: np.ndarray, window: tuple[float, float] | str) -> slice:
    low, high = (window, window) if isinstance(window, str) else window
    return slice(np.searchsorted(ordered, low), np.searchsorted(ordered, high, side="right"))
