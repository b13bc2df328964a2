"""Views that count the rows in a set: a window of one column, the far outliers, or a category."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from neyman.fitting import LIMIT
from neyman.inference.twosample.views.coordinates import Coordinates, codes_in
from neyman.inference.twosample.views.view import View, groups_of

_SHARE_OF_WINDOWS, _SHARE_OF_CATEGORIES = 1.5, 3  # of the level; the second for all coded columns together
_LEAST_IN_A_WINDOW, _LEAST_IN_A_TAIL = 8, 4  # units of both samples; fewer cannot give a small p-value
_HALVINGS, _HALVINGS_IF_WIDE, _WIDE = 6, 4, 12  # of a window, for up to so many columns and for more
_WIDEST_TAIL, _TAIL_STEP = 0.25, 0.6
_MOST_COLUMNS = 200


def windows(width: int, units: int) -> View:
    """Intervals of ranks: overlapping ones at several widths, and ever smaller ones towards each end."""
    levels = int(np.clip(np.log2(units / _LEAST_IN_A_WINDOW), 1, _HALVINGS if width <= _WIDE else _HALVINGS_IF_WIDE))
    inner = [
        (start, start + size)
        for size in 0.5 ** np.arange(2, levels + 1)
        for start in np.arange(size / 2, 1 - size, size / 2)
    ]
    steps = np.log(_LEAST_IN_A_TAIL / units / _WIDEST_TAIL) / np.log(_TAIL_STEP)
    ends = _WIDEST_TAIL * _TAIL_STEP ** np.arange(max(1, steps))
    tails = [(0, end) for end in ends] + [(end / 3, end) for end in ends[:-1]]
    low, high = np.array([*inner, *tails, *((1 - b, 1 - a) for a, b in tails)], np.float32).T[..., None]
    columns = min(width + (width > 1), _MOST_COLUMNS)

    def inside(rows: Coordinates) -> np.ndarray:
        rank = rows.rank[-columns:, None] if width > 1 else rows.rank[:1, None]
        return ((rank > low) & (rank <= high)).reshape(-1, rank.shape[2]).astype(np.float32)

    return View("a bump or a tail", inside, groups_of(columns * len(low), [1]), _SHARE_OF_WINDOWS, counts=True)


def far_rows(x: np.ndarray) -> Iterator[View]:
    """Ranks hide a gap, so among the windows a few rows far from all others are only one chance in hundreds."""

    def beyond(rows: Coordinates) -> np.ndarray:
        return (np.abs(rows.x[columns]) >= LIMIT).any(axis=0, keepdims=True).astype(np.float32)

    if len(columns := np.flatnonzero(np.count_nonzero(np.abs(x) >= LIMIT, axis=0))):
        yield View("far outliers", beyond, groups_of(1, [1]), counts=True)


def categories(x: np.ndarray, column: int, count: int, columns: int) -> View:
    """Any one category; or many at once, by a common factor or the rarer ones by more. The three are as likely."""
    sizes = np.bincount(codes_in(x, column), minlength=count) + 0.5
    groups = sparse.vstack([groups_of(1, sizes, np.ones(count)), groups_of(count, [1])], format="csr")
    priors = np.log(np.r_[1 / 3, 1 / 3, np.full(count, 1 / 3 / count)]).astype(np.float32)
    share = _SHARE_OF_CATEGORIES / columns
    return View("a column's categories", np.asarray, groups, share, priors, counts=True, coded=column)
