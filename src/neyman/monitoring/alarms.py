"""An alarm, and a look back over the recent rows for its onset and its columns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

_MOST_NAMED = 3
_SIZES = 1, 100  # the variances of a small and of a large change of level
_RATIOS = 0.2, 3, 100  # of the changed variance to the normal one


@dataclass(frozen=True)
class Alarm:
    """A change in a stream; or, with `event` "cleared", its end. The last four fields are of the first column."""

    index: int  # of the row that raised it, from 0
    onset: int  # the estimated first row of the change
    timestamp: Any  # of the row that raised it, if the stream has times
    fault: str  # the likeliest known fault, or the kind of change
    columns: list[str]  # the most responsible first
    statistic: float
    event: str = "alarm"
    machine: str | None = None
    onset_timestamp: Any = None
    direction: str | None = None  # up or down
    size: float | None = None  # in standard deviations of normal operation
    expected: Any = None
    observed: Any = None


def supports(white: np.ndarray, increments: np.ndarray | None = None) -> np.ndarray:
    """The log Bayes factor that the last 1, 2... rows are changed, from their whitened innovations, with gaps.

    `increments` are the leading CUSUM's, if a CUSUM leads.
    """
    odds = _factors(white) + np.log(0.5 / white.shape[1])  # each column is changed or not
    support = np.logaddexp(odds, 0).sum(axis=1) - 0.5
    return support if increments is None else np.logaddexp(support, increments[::-1].cumsum())


def responsible(white: np.ndarray, whitening: np.ndarray) -> list[int]:
    """The columns that best explain these changed rows. Each is taken out before the next is looked for."""
    present, left = ~np.isnan(white), np.nan_to_num(white)
    directions, named = whitening * present.any(axis=0)[:, None], list[int]()
    directions = directions / np.maximum(np.linalg.norm(directions, axis=0), 1e-300)
    while len(named) < min(_MOST_NAMED, np.count_nonzero(present.any(axis=0))):
        own = left @ directions
        # What has been taken out is no sign of a smaller spread.
        factors = _factors(np.where(present, own, np.nan), _RATIOS[bool(named) :], last=True)[0]
        factors[named], factors[~present.any(axis=0)] = -np.inf, -np.inf
        if named and factors.max() < np.log(len(factors)) + 1:
            break
        named.append(best := int(factors.argmax()))
        left = left - own[:, [best]] * directions[:, best]
    return named


def _factors(white: np.ndarray, ratios: tuple[float, ...] = _RATIOS, last: bool = False) -> np.ndarray:
    """Log Bayes factors, by (rows changed, column), for the likeliest change of level or of spread."""
    present = (backwards := white[::-1]) == backwards
    values = np.where(present, backwards, 0)
    parts = np.array([present, values, values * values])
    count, sums, squares = parts.sum(axis=1, keepdims=True) if last else parts.cumsum(axis=1)
    levels = [sums**2 * size / (2 + 2 * count * size) - np.log1p(count * size) / 2 for size in _SIZES]
    spreads = [squares * ((1 - 1 / ratio) / 2) - count * (math.log(ratio) / 2) - 1 for ratio in ratios]
    return np.maximum.reduce([*levels, *spreads]) - 0.5
