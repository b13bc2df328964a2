"""A look back over the recent rows, for a change's onset and its columns."""

import math

import numpy as np

MOST_NAMED = 3
_RIVALRY = 0.1  # columns that explain all but this share of what the best does may be the cause too
_PLAIN_SHIFT = 1.5
_SIZES = 1, 100  # the variances of a small and of a large change of level
_RATIOS = 0.2, 3, 100  # of the changed variance to the normal one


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


def _factors(white: np.ndarray, ratios: tuple[float, ...] = _RATIOS, last: bool = False) -> np.ndarray:
    """Log Bayes factors, by (rows changed, column), for the likeliest change of level or of spread."""
    present = (backwards := white[::-1]) == backwards
    values = np.where(present, backwards, 0)
    parts = np.array([present, values, values * values])
    count, sums, squares = parts.sum(axis=1, keepdims=True) if last else parts.cumsum(axis=1)
    levels = [sums**2 * size / (2 + 2 * count * size) - np.log1p(count * size) / 2 for size in _SIZES]
    spreads = [squares * ((1 - 1 / ratio) / 2) - count * (math.log(ratio) / 2) - 1 for ratio in ratios]
    return np.maximum.reduce([*levels, *spreads]) - 0.5
