"""Families of features, each a way to look for a difference. All are chosen without seeing a label.

A view's features fall into groups. One group is one alternative: that log r is a combination of its features.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse, special

from neyman.fitting import LIMIT
from neyman.numerics.gaussian_kernel import Landmarks
from neyman.numerics.kmeans import cluster
from neyman.numerics.whitening import principal_axes, whitening

CODE_STEP = 2.0**-14  # x holds a category's code in these steps, as a float32 of the size of a feature
_ROWS_TO_PLACE = 4000
_MOST_PRODUCTS = 8000
_ONE_MEAN = 2  # the prior odds of a shift in one column, against 4 for the changes that many columns share


@dataclass(frozen=True)
class Rows:
    """(column, row), in four forms."""

    x: np.ndarray
    rank: np.ndarray  # in (0, 1), of each column and then of the Mahalanobis radius
    normal: np.ndarray
    white: np.ndarray  # the normal scores' principal components, the largest first


@dataclass(frozen=True)
class View:
    name: str
    share: float  # of the test's level
    features: Callable[[Rows], np.ndarray]  # (feature, row)
    groups: sparse.csr_array  # (group, feature): the variance that the alternative adds to each standardised sum
    counts: bool = False  # whether the features are indicators, whose sums may be too small to be normal
    coded: int | None = None  # in place of `features`: the column of x whose every code has an indicator
    log_priors: np.ndarray | float = 0.0  # of the groups, where they are not equally likely
    local: bool = False  # whether a few rows can make a feature, as they can an indicator


class Basis:
    """Ranks and components, fixed by the rows it is made from. Their last columns are codes of so many categories."""

    def __init__(self, x: np.ndarray, code_counts: Sequence[int] = ()) -> None:
        self.width, self.code_counts = x.shape[1] - len(code_counts), code_counts
        firsts: dict[bytes, int] = {}
        first = [firsts.setdefault(own.tobytes(), k) for k, own in enumerate(x[:_ROWS_TO_PLACE, : self.width].T)]
        self._twins = np.array([(k, own) for k, own in enumerate(first) if own != k], int).reshape(-1, 2).T
        x = self._features(x)
        self._sorted = [_with_few_ties(column) for column in x.T]
        normal = self._normal(mid_ranks(self._sorted, x[: _ROWS_TO_PLACE * 5].T))
        self._centre = normal.mean(axis=1, keepdims=True)
        self._whitening = whitening(np.cov(normal), ridge=0.02 + len(normal) / len(x)).T[::-1].astype(np.float32)
        self._radii = [_with_few_ties(np.square(self._whitening @ (normal - self._centre)).sum(axis=0).round(3))]

    def __call__(self, x: np.ndarray) -> Rows:
        x = self._features(x)
        rank = mid_ranks(self._sorted, x.T)
        normal = self._normal(rank)
        white = self._whitening @ (normal - self._centre)
        # Rounded, so that equal rows get equal ranks however the product was blocked.
        radius = mid_ranks(self._radii, np.square(white).sum(axis=0)[None].round(3))
        return Rows(np.ascontiguousarray(x.T), np.vstack([rank, radius]), normal, white)

    def _features(self, x: np.ndarray) -> np.ndarray:
        """A copy of a column, as the flags of columns that are missing together are, would count its noise twice.

        Its difference from the original is constant, and still shows a sample in which the two part.
        """
        x, (copies, originals) = x[:, : self.width].copy(), self._twins
        x[:, copies] -= x[:, originals]
        return x

    @staticmethod
    def _normal(rank: np.ndarray) -> np.ndarray:
        return special.ndtri(rank).astype(np.float32)


def make_views(x: np.ndarray, basis: Basis, rng: np.random.Generator, units: int | None = None) -> list[View]:
    """From rows in random order, which make up so many independent units."""
    some = basis(x[:_ROWS_TO_PLACE])
    return [
        *_low_order(basis.width),
        *_interactions(basis.width),
        _windows(basis.width, len(x) if units is None else units),
        *_far_rows(x[:, : basis.width]),
        *_kernels(some, rng),
        *_clusters(some, rng),
        *(_categories(x, basis.width + k, count, len(basis.code_counts)) for k, count in enumerate(basis.code_counts)),
    ]


def codes_in(x: np.ndarray, column: int) -> np.ndarray:
    return np.rint(x[:, column] / CODE_STEP).astype(int)


def _with_few_ties(column: np.ndarray) -> np.ndarray:
    """In order, with √k of any k equal values. An atom would else take the middle ranks, and leave the rest a sign."""
    values, counts = np.unique(column, return_counts=True)
    return np.repeat(values, np.ceil(np.sqrt(counts)).astype(int))


def mid_ranks(ordered: Sequence[np.ndarray], columns: np.ndarray) -> np.ndarray:
    """In (0, 1), among each of `ordered`."""
    ranks = np.empty(columns.shape, np.float32)
    for own, column, places in zip(ordered, columns, ranks):
        order = np.argsort(column)  # searches in order stay in the cache
        twice = np.searchsorted(own, column[order], "left") + np.searchsorted(own, column[order], "right")
        places[order] = (twice + 1) / (2 * len(own) + 2)
    return ranks


def _groups(count: int, *spectra: np.ndarray | list[float]) -> sparse.csr_array:
    """For `count` runs of consecutive features: a group for each run and spectrum, scaled to a just-visible change."""
    scaled = np.array(
        [np.divide(s, np.sum(s)) * (2 * np.log(count) + 4 + 3 * np.sum(s) / np.linalg.norm(s)) for s in spectra]
    )
    return sparse.kron(sparse.eye_array(count), sparse.csr_array(scaled), format="csr")


def _waves(rank: np.ndarray, orders: int) -> np.ndarray:
    """(column, order, row)."""
    return np.cos(rank[:, None] * (np.pi * np.arange(1, orders + 1, dtype=np.float32))[:, None])


def _low_order(width: int) -> Iterator[View]:
    def moments(rows: Rows) -> np.ndarray:
        return np.vstack([rows.normal, rows.white, rows.normal**2, np.square(rows.white).sum(axis=0)])

    mixes = [(1, 0, 0.1, 0), (0, 1, 0.1, 0), (0.5, 0.5, 0.5, 0), (0, 0, 0, 1)]
    broad = _groups(1, *(np.repeat(mix, [width] * 3 + [1]) for mix in mixes))
    single = sparse.hstack([_groups(width, [1]), sparse.csr_array((width, 2 * width + 1))])
    priors = np.log(np.r_[np.ones(len(mixes)), np.full(width, _ONE_MEAN / width)]).astype(np.float32)
    yield View("means and spreads", 6, moments, sparse.vstack([broad, single], format="csr"), log_priors=priors)

    def marginals(rows: Rows) -> np.ndarray:
        low = np.stack([rows.normal, rows.normal**2], axis=1)
        each = np.concatenate([low, _waves(rows.rank[:-1], 12)[:, 2:]], axis=1)
        return np.vstack([*each, each.sum(axis=0)])  # the last run is for a change that all columns share

    spectra = np.eye(12)[0], 0.5 ** np.arange(12), np.ones(12), np.r_[0, 1, 0, 1, np.zeros(8)]
    yield View("one column's shape", 2, marginals, _groups(width + 1, *spectra))


def _interactions(width: int) -> Iterator[View]:
    if width < 2:
        return
    first, second = np.transpose(
        sorted(combinations(range(min(width, 400)), 2), key=lambda p: p[1] - p[0])[:_MOST_PRODUCTS]
    )
    orders = int(np.clip(np.sqrt(_MOST_PRODUCTS / len(first)), 1, 4))

    def products(rows: Rows) -> np.ndarray:
        return rows.normal[first] * rows.normal[second]

    yield View(
        "correlations",
        1,
        products,
        sparse.vstack([_groups(1, np.ones(len(first))), _groups(len(first), [1])], format="csr"),
    )

    def surfaces(rows: Rows) -> np.ndarray:
        waves = _waves(rows.rank[:-1], orders)
        return (waves[first, :, None] * waves[second, None]).reshape(-1, rows.x.shape[1])

    if orders > 1:
        falling = 0.7 ** np.arange(orders)
        yield View("two columns together", 1, surfaces, _groups(len(first), np.outer(falling, falling).ravel()))

    def triples(rows: Rows) -> np.ndarray:
        third = np.vstack([rows.white[:1], rows.normal]) if width <= 20 else rows.white[:2]
        return (np.clip(products(rows), -3, 3)[:, None] * np.tanh(third)).reshape(-1, rows.x.shape[1])

    if 3 <= width <= 64:
        yield View(
            "a correlation that varies", 1, triples, _groups(len(first) * (width + 1 if width <= 20 else 2), [1])
        )


def _windows(width: int, count: int) -> View:
    """Intervals of ranks: overlapping ones at several widths, and ever smaller ones towards each end."""
    levels = int(np.clip(np.log2(count / 8), 1, 6 if width <= 12 else 4))
    inner = [
        (start, start + size)
        for size in 0.5 ** np.arange(2, levels + 1)
        for start in np.arange(size / 2, 1 - size, size / 2)
    ]
    ends = 0.25 * 0.6 ** np.arange(max(1, np.log(4 / count / 0.25) / np.log(0.6)))
    tails = [(0, end) for end in ends] + [(end / 3, end) for end in ends[:-1]]
    low, high = np.array([*inner, *tails, *((1 - b, 1 - a) for a, b in tails)], np.float32).T[..., None]
    columns = min(width + (width > 1), 200)

    def inside(rows: Rows) -> np.ndarray:
        rank = rows.rank[-columns:, None] if width > 1 else rows.rank[:1, None]
        return ((rank > low) & (rank <= high)).reshape(-1, rank.shape[2]).astype(np.float32)

    return View("a bump or a tail", 1.5, inside, _groups(columns * len(low), [1]), counts=True)


def _far_rows(x: np.ndarray) -> Iterator[View]:
    """Ranks hide a gap, so among the windows a few rows far from all others are only one chance in hundreds."""

    def beyond(rows: Rows) -> np.ndarray:
        return (np.abs(rows.x[columns]) >= LIMIT).any(axis=0, keepdims=True).astype(np.float32)

    if len(columns := np.flatnonzero(np.count_nonzero(np.abs(x) >= LIMIT, axis=0))):
        yield View("far outliers", 1, beyond, _groups(1, [1]), counts=True)


def _categories(x: np.ndarray, column: int, count: int, columns: int) -> View:
    """Any one category; or many at once, by a common factor or the rarer ones by more."""
    sizes = np.bincount(codes_in(x, column), minlength=count) + 0.5
    groups = sparse.vstack([_groups(1, sizes, np.ones(count)), _groups(count, [1])], format="csr")
    priors = np.log(np.r_[1 / 3, 1 / 3, np.full(count, 1 / 3 / count)]).astype(np.float32)
    return View("a column's categories", 3 / columns, np.asarray, groups, True, column, priors)


def _kernels(some: Rows, rng: np.random.Generator) -> Iterator[View]:
    width, count = some.x.shape
    centres = cluster(some.x, np.ones(count), min(200, 1 + count // 3), rng, steps=1)[0].astype(float)
    gaps = np.sqrt(np.square(some.x[:, :500].T[:, None] - centres).sum(axis=2))
    for name, size in (("broad", np.median(gaps) / 1.5), ("local", np.quantile(gaps, 0.03) / 1.2)):
        kernel = Landmarks(np.arange(width), np.full(width, 1 / max(size, 1e-2)), centres)
        to_features = kernel.to_features()
        variances, vectors = principal_axes(np.cov(to_features @ kernel.between(some.x.T)), least_share=1e-3)
        rotation = (vectors.T @ to_features).astype(np.float32)

        def components(rows: Rows, kernel: Landmarks = kernel, rotation: np.ndarray = rotation) -> np.ndarray:
            return rotation @ kernel.between(rows.x.T)

        if variances[-1] > 1e-12:
            yield View(
                f"a {name} kernel",
                1,
                components,
                _groups(1, np.sqrt(variances / variances[-1])),
                local=name == "local",
            )


def _clusters(some: Rows, rng: np.random.Generator) -> Iterator[View]:
    width, count = some.x.shape
    sets = [
        cluster(some.x, np.ones(count), size, rng, steps=4)[0] for size in (2, 4, 8, 16, 40, 100) if 8 * size <= count
    ]
    if not sets or width > 100:
        return

    def membership(centres: np.ndarray, x: np.ndarray) -> np.ndarray:
        nearest = (np.square(centres).sum(axis=1)[:, None] / 2 - centres @ x).argmin(axis=0)
        return (nearest == np.arange(len(centres))[:, None]).astype(np.float32)

    def populations(rows: Rows) -> np.ndarray:
        return np.vstack([membership(centres, rows.x) for centres in sets])

    yield View("a cluster's population", 0.7, populations, _groups(sum(map(len, sets)), [1]), counts=True)

    def local(centres: np.ndarray, x: np.ndarray) -> np.ndarray:
        """(cluster, feature, row): the distance from the centre, and the offset."""
        member = membership(centres, x)
        offsets = x - centres.T @ member
        return member[:, None] * np.vstack([np.linalg.norm(offsets, axis=0), offsets])

    coarse = sets[:4]
    typical = [local(c, some.x).sum(axis=2) / np.maximum(membership(c, some.x).sum(axis=1), 1)[:, None] for c in coarse]

    def shapes(rows: Rows) -> np.ndarray:
        parts = [
            local(c, rows.x) - mean[..., None] * membership(c, rows.x)[:, None] for c, mean in zip(coarse, typical)
        ]
        return np.concatenate(parts).reshape(-1, rows.x.shape[1]).astype(np.float32)

    spread = np.eye(width + 1)[0]
    yield View("a cluster's spread or place", 1, shapes, _groups(sum(map(len, coarse)), spread, 1 - spread), local=True)
