"""An alarm, and a look back over the recent rows for its onset and its columns."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Alarm:
    index: int  # of the row that raised it, from 0
    onset: int  # the estimated first row of the change
    timestamp: Any  # of the row that raised it, if the stream has times
    fault: str  # the likeliest known fault, or the kind of change
    columns: list[str]  # the most responsible first
    statistic: float


def look_back(white: np.ndarray, increments: np.ndarray | None) -> tuple[int, np.ndarray]:
    """How many of the last rows are changed, and up to three columns that show it, the clearest first.

    `white` holds their whitened innovations, and `increments` the leading CUSUM's, if a CUSUM leads.
    """
    backwards, width = np.clip(white[::-1], -1e3, 1e3).astype(np.float32), white.shape[1]
    count = np.arange(1, len(white) + 1, dtype=np.float32)[:, None]
    sums, squares = backwards.cumsum(axis=0), np.square(backwards).cumsum(axis=0)
    # Log Bayes factors, by (rows changed, column), for small and large changes of level and of spread.
    levels = [sums**2 * size / (2 + 2 * count * size) - np.log1p(count * size) / 2 for size in (1, 100)]
    spreads = [squares * (1 - 1 / ratio) / 2 - count * math.log(ratio) / 2 - 1 for ratio in (0.2, 3, 100)]
    factors = np.max([*levels, *spreads], axis=0) - 0.5
    changed_odds = factors + np.log(0.5 / width)  # each column is changed or not
    support = (np.maximum(changed_odds, 0) + np.log1p(np.exp(-np.abs(changed_odds).clip(max=30)))).sum(axis=1) - 0.5
    if increments is not None:
        support = np.logaddexp(support, increments[::-1].cumsum())
    changed = int(support.argmax())
    ranked = np.argsort(-factors[changed], kind="stable")[:3]
    return changed + 1, ranked[: max(1, np.count_nonzero(factors[changed, ranked] > np.log(width)))]
