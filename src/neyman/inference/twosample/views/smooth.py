"""Views of smooth functions of one, two or three columns, as in the smooth test of Neyman (1937)."""

from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement

import numpy as np
from scipy import sparse

from neyman.inference.twosample.views.coordinates import Coordinates
from neyman.inference.twosample.views.view import View, groups_of

FEW_COLUMNS = 20  # up to here, views with a few thousand products cost no more than the others together
LARGEST_FACTOR = 2.5  # of a normal score in a higher moment, so that no one row makes the sum
# Of the level. Where only means or spreads move, a simple test that sees only those should not do much better.
_SHARE_OF_MOMENTS, _SHARE_OF_SHAPES = 6, 2
_ONE_MEAN = 2  # the prior odds of a shift in one column, against 4 for the changes that many columns share
_ORDERS, _ORDERS_IN_PAIRS = 12, 4  # of the cosines
_MOST_PRODUCTS, _MOST_PAIRED_COLUMNS = 8000, 400


def of_one_column(width: int) -> Iterator[View]:
    def moments(rows: Coordinates) -> np.ndarray:
        return np.vstack([rows.normal, rows.white, rows.normal**2, np.square(rows.white).sum(axis=0)])

    # Of those four parts: the columns' means; the components' means; all means and spreads; one common spread.
    mixes = [(1, 0, 0.1, 0), (0, 1, 0.1, 0), (0.5, 0.5, 0.5, 0), (0, 0, 0, 1)]
    broad = groups_of(1, *(np.repeat(mix, [width] * 3 + [1]) for mix in mixes))
    single = sparse.hstack([groups_of(width, [1]), sparse.csr_array((width, 2 * width + 1))])
    priors = np.log(np.r_[np.ones(len(mixes)), np.full(width, _ONE_MEAN / width)]).astype(np.float32)
    yield View("means and spreads", moments, sparse.vstack([broad, single], format="csr"), _SHARE_OF_MOMENTS, priors)

    def marginals(rows: Coordinates) -> np.ndarray:
        low = np.stack([rows.normal, rows.normal**2], axis=1)
        each = np.concatenate([low, _cosines(rows.rank[:-1], _ORDERS)[:, 2:]], axis=1)
        return np.vstack([*each, each.sum(axis=0)])  # the last run is for a change that all columns share

    order = np.arange(_ORDERS)
    shift, gentle, rough, symmetric = 1.0 * (order == 0), 0.5**order, np.ones(_ORDERS), 1.0 * np.isin(order, (1, 3))
    yield View("one column's shape", marginals, groups_of(width + 1, shift, gentle, rough, symmetric), _SHARE_OF_SHAPES)


def of_two_columns(width: int) -> Iterator[View]:
    """Of a wide table, only the pairs of columns that lie nearest each other."""
    if width < 2:
        return
    pairs = sorted(combinations(range(min(width, _MOST_PAIRED_COLUMNS)), 2), key=lambda pair: pair[1] - pair[0])
    first, second = np.transpose(pairs[:_MOST_PRODUCTS])
    orders = int(np.clip(np.sqrt(_MOST_PRODUCTS / len(first)), 1, _ORDERS_IN_PAIRS))

    def products(rows: Coordinates) -> np.ndarray:
        return rows.normal[first] * rows.normal[second]

    all_or_one = sparse.vstack([groups_of(1, np.ones(len(first))), groups_of(len(first), [1])], format="csr")
    yield View("correlations", products, all_or_one)

    def surfaces(rows: Coordinates) -> np.ndarray:
        waves = _cosines(rows.rank[:-1], orders)
        return (waves[first, :, None] * waves[second, None]).reshape(-1, rows.x.shape[1])

    if orders > 1:
        gentle = 0.7 ** np.arange(orders)
        yield View("two columns together", surfaces, groups_of(len(first), np.outer(gentle, gentle).ravel()))


def third_moments(width: int) -> Iterator[View]:
    """Skewness and co-skewness: each Hermite polynomial of degree three in the columns and their first component.

    Those are a³ − 3a, (a² − 1)b and abc.
    """
    if not 3 <= width <= FEW_COLUMNS:
        return
    i, j, k = np.transpose(list(combinations_with_replacement(range(width + 1), 3)))

    def polynomials(rows: Coordinates) -> np.ndarray:
        z = np.clip(np.vstack([rows.white[:1], rows.normal]), -LARGEST_FACTOR, LARGEST_FACTOR)
        cubic = z[i] * z[j] * z[k]
        for repeated, other in ((i == j, k), (j == k, i), (i == k, j)):
            cubic[repeated] -= z[other[repeated]]
        return cubic

    yield View("third moments", polynomials, groups_of(len(i), [1]))


def _cosines(rank: np.ndarray, orders: int) -> np.ndarray:
    """(column, order, row): cos(π · order · rank), which are orthogonal where the ranks are uniform."""
    return np.cos(rank[:, None] * (np.pi * np.arange(1, orders + 1, dtype=np.float32))[:, None])
