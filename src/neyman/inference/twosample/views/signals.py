"""Views for a search, where a few events may be added to an expected number: a peak, or a corner of two columns."""

from collections.abc import Callable, Iterator
from itertools import combinations, product

import numpy as np

from neyman.inference.twosample.views.coordinates import ROWS_TO_PLACE, Coordinates
from neyman.inference.twosample.views.view import View, groups_of

_SHARE_OF_PEAKS, _SHARE_OF_CORNERS = 12, 6  # of the level: about as much as all other views have
_WIDTHS, _STEPS = (4, 8, 16, 32, 64), 3  # so many windows fill a column's range; and so many start within one
_MANY_VALUES, _MOST_COLUMNS = 20, 12  # a peak needs the first; past the second, the windows would be thousands
_BEYOND_THE_RANGE = 3  # rows at each end, so that a stray does not set it
_DEPTHS = np.array([0.3, 0.1, 0.025], np.float32)  # of a corner, as shares of each column's rows


def views_of_signals(x: np.ndarray, as_given: Callable[[int], np.ndarray]) -> Iterator[View]:
    """Of the first features that have many values. `as_given` has a feature's column, which the encoder may warp."""
    steps = np.count_nonzero(np.diff(np.sort(x[:ROWS_TO_PLACE], axis=0), axis=0), axis=0)
    if len(columns := np.flatnonzero(steps > _MANY_VALUES)[:_MOST_COLUMNS]):
        yield _peaks(columns, [(x[:, k], as_given(k)) for k in columns])
    if len(columns) > 1:
        yield _corners(columns)


def _peaks(columns: np.ndarray, scales: list[tuple[np.ndarray, np.ndarray]]) -> View:
    """A peak is as likely anywhere in a column's range, though most of a falling spectrum's range has few rows."""
    widths = np.concatenate([np.full(_STEPS * (count - 1) + 1, 1 / count) for count in _WIDTHS])
    starts = np.concatenate([np.linspace(0, 1 - 1 / count, _STEPS * (count - 1) + 1) for count in _WIDTHS])
    low, high = np.stack([_edges(np.array([starts, starts + widths]), *own) for own in scales], axis=1)[..., None]

    def inside(rows: Coordinates) -> np.ndarray:
        x = rows.x[columns, None]
        return ((x >= low) & (x < high)).reshape(-1, x.shape[2]).astype(np.float32)

    priors = np.tile(np.log(widths), len(columns)).astype(np.float32)  # each width is as likely
    return View("a peak", inside, groups_of(len(priors), [1]), _SHARE_OF_PEAKS, priors, counts=True)


def _edges(places: np.ndarray, feature: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The feature's values at these shares of the given range. The ends stay open."""
    feature, given = np.sort(feature), np.sort(given)
    least, most = given[[_BEYOND_THE_RANGE, -1 - _BEYOND_THE_RANGE]]
    edges = np.interp(least + places * (most - least), given, feature)
    return np.select([places < 1e-9, places > 1 - 1e-9], [-np.inf, np.inf], edges).astype(np.float32)


def _corners(columns: np.ndarray) -> View:
    each = 2 * len(_DEPTHS)
    ends = (range(k * each, (k + 1) * each) for k in range(len(columns)))
    first, second = np.transpose([pair for two in combinations(ends, 2) for pair in product(*two)])

    def inside(rows: Coordinates) -> np.ndarray:
        rank = rows.rank[columns, None]
        tails = np.concatenate([rank < _DEPTHS[:, None], 1 - rank < _DEPTHS[:, None]], axis=1).reshape(
            -1, rank.shape[2]
        )
        return (tails[first] & tails[second]).astype(np.float32)

    return View("the tails of two columns", inside, groups_of(len(first), [1]), _SHARE_OF_CORNERS, counts=True)
