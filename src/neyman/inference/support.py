"""Where the simulation has rows. Data far from there would be taken for its outermost ones, and look like an answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neyman.errors import NeymanError

# Judgements.
_MARGIN = 0.5  # of a column's range; for a positive one, of its least value
_RARE_GAPS = 0.01  # of each process's rows
_MOST_BEYOND = 0.2  # of the data. Fewer may be what a search is for


class Range(NamedTuple):
    low: float
    high: float
    has_gaps: bool


def ranges_of(processes: Sequence[np.ndarray]) -> list[Range]:
    """Of each numeric feature, from each process's (row, feature)."""
    parts = [own for own in processes if len(own)]
    gapped = np.max([np.isnan(own).mean(axis=0) for own in parts], axis=0) > _RARE_GAPS
    lows, highs = (
        np.nan_to_num(end.reduce([end.reduce(own) for own in parts])).astype(float) for end in (np.fmin, np.fmax)
    )
    margins = _MARGIN * np.where(highs > lows, highs / 2 - lows / 2, np.abs(highs) / 2) * 2
    lows = np.where(lows > 0, _MARGIN * lows, lows - margins)
    return list(map(Range, lows.tolist(), (highs + margins).tolist(), gapped.tolist()))


def far_rows(ranges: Sequence[Range], numbers: np.ndarray) -> np.ndarray:
    low, high, _ = np.reshape(ranges, (-1, 3)).T
    return ((numbers < low) | (numbers > high)).any(axis=1)


def require_within(ranges: Sequence[Range], names: Sequence[str], numbers: np.ndarray) -> None:
    for (low, high, has_gaps), name, values in zip(ranges, names, numbers.T):
        gaps, beyond = np.isnan(values), (values < low) | (values > high)
        if not has_gaps and gaps.mean() > _MOST_BEYOND:
            raise NeymanError(
                f"{gaps.sum():,} of the {len(values):,} events lack {name!r}, and the simulated ones have it."
            )
        if beyond.mean() > _MOST_BEYOND:
            raise NeymanError(
                f"{beyond.sum():,} of the {len(values):,} events have {name!r} outside {low:.3g} to {high:.3g}, "
                "far from all simulated rows. Check its units and the cuts."
            )
