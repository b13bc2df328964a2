"""Terms: groups of basis functions on up to three axes, whose coefficients share one prior variance."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neyman.hints import AnyArray, Forward
from neyman.learners.additive.axes import CELLS, Axis, Grid

type Key = tuple[str, tuple[int, ...], int | None]
_ORDERS = np.arange(1, 41)
# The prior spread of each cosine, from gentle curves to wiggly ones.
SPECTRA = {
    "gentle": _ORDERS[:7] ** -1.7,
    "curved": (1 + (_ORDERS[:16] / 5) ** 2) ** -1.5,
    "wiggly": (1 + (_ORDERS / 14) ** 2) ** -1.5,
}
SURFACES = {"broad": 1.8, "medium": 3.2, "fine": 5.5}  # the order at which a surface's spectrum falls away
_LAST_ORDER = 2.5  # times that, where the spectrum has fallen to 0.04
_STRIDE, _NEGLIGIBLE = 16, 5e-4  # cells between those that show a surface's rank; a part's root mean square in log r


@dataclass(eq=False)
class Term:
    family: str
    axes: tuple[int, ...]
    tables: tuple[np.ndarray, ...]  # (function, cell) for each axis; functions of two axes multiply in step
    rivals: int = 0  # how many candidates it was picked from; 0 if its whole family is present
    where: int | None = None  # tells apart the terms of one family on the same axes
    summed: bool = False  # one function: the sum of the tables, not their product
    variance: float = 0.0
    inflation: float = 1.0  # of its sums' variance, where rows are not independent
    freedom: float = 0.0  # the degrees of freedom that choosing the variance used up

    def __post_init__(self) -> None:
        self.tables = tuple(np.ascontiguousarray(np.atleast_2d(table), np.float32) for table in self.tables)

    @property
    def key(self) -> Key:
        return self.family, self.axes, self.where

    @property
    def size(self) -> int:
        return len(self.tables[0])

    def design(self, cells: np.ndarray, out: np.ndarray) -> None:
        """Fill (function, row)."""
        self.tables[0].take(cells[self.axes[0]], axis=1, out=out, mode="clip")
        for axis, table in zip(self.axes[1:], self.tables[1:]):
            (np.add if self.summed else np.multiply)(out, table.take(cells[axis], axis=1, mode="clip"), out=out)


def cosines(axis: Axis, orders: np.ndarray) -> np.ndarray:
    """(cell, order)."""
    return np.cos((np.pi * axis.place).astype(np.float32)[:, None] * orders.astype(np.float32))


def curve(axis: Axis, spectrum: str) -> np.ndarray:
    spread = SPECTRA[spectrum]
    return axis.standardised(cosines(axis, _ORDERS[: len(spread)]) * spread).T


def square(axis: Axis, reach: float = np.inf) -> np.ndarray:
    squared = axis.centred(np.minimum(axis.values**2, reach**2))
    return axis.standardised(squared - axis.values * (axis.counts @ (squared * axis.values) / axis.counts.sum()))


def surface(first: Axis, second: Axis, scale: str) -> tuple[np.ndarray, np.ndarray]:
    """An isotropic random surface, as products of cosines."""
    knee = SURFACES[scale]
    a, b = np.mgrid[:20, :20].reshape(2, -1)
    kept = (np.hypot(a, b) <= _LAST_ORDER * knee) & (a + b > 0)
    a, b = a[kept], b[kept]
    spread = np.exp(-(a**2 + b**2) / (2 * knee**2)) * np.where(a * b, 1, 0.5**0.5)
    orders = np.arange(max(a) + 1)
    return cosines(first, orders).T[a] * (2 * spread / np.linalg.norm(spread))[:, None], cosines(second, orders).T[b]


def freeze(grid: Grid, terms: Sequence[Term], coefficients: np.ndarray, intercept: float) -> Forward:
    """The fitted sum, as one interpolated table for each axis and a few for each pair."""
    curves, products = np.zeros((len(grid.axes), CELLS), np.float32), np.zeros((len(grid.axes),) * 2, np.float32)
    pairs, triples = defaultdict(list), []
    for term, own in zip(terms, np.split(coefficients, np.cumsum([term.size for term in terms]))):
        if term.summed or len(term.axes) == 1:
            for axis, table in zip(term.axes, term.tables):
                curves[axis] += own @ table
        elif term.family == "triple":
            triples.append((float(own[0]), term))
        elif term.family == "product":
            products[term.axes] += own[0]
        else:
            tables = (term.tables[0] * own[:, None].astype(np.float32), term.tables[1])
            pairs[tuple(sorted(term.axes))].append(tables if term.axes[0] < term.axes[1] else tables[::-1])
    factors = {axes: _low_rank(*map(np.concatenate, zip(*tables))) for axes, tables in pairs.items()}
    used = np.flatnonzero(curves.any(axis=1)) if curves.any() else np.zeros(1, int)
    start, slope = (
        np.array(v, np.float32) for v in zip(*((a.values[0], a.values[1] - a.values[0]) for a in grid.axes))
    )

    def forward(x: AnyArray) -> AnyArray:
        xp = x.__array_namespace__()
        position = grid.position(x)

        def row_sums(parts: AnyArray, width: int) -> AnyArray:
            return parts @ np.ones((width, 1), np.float32)

        def looked_up(table: np.ndarray, cell: AnyArray, shift: np.ndarray | float = 0) -> AnyArray:
            whole = xp.floor(cell)
            index = xp.astype(whole + shift, np.int32)
            index = xp.reshape(index, (-1,)) if table.ndim == 2 else index
            rise = np.diff(table, axis=0, append=table[-1:])
            return xp.take(table, index, axis=0) + xp.take(rise, index, axis=0) * (cell - whole)

        shifts = (CELLS * np.arange(len(used))).astype(np.float32)
        total = row_sums(looked_up(curves[used].ravel(), xp.take(position, used, axis=1), shifts), len(used))
        if products.any():
            values = position * slope + start
            total = total + row_sums((values @ products) * values, len(products))
        for axes, tables in factors.items():
            first, second = (looked_up(table, xp.take(position, [axis], axis=1)) for axis, table in zip(axes, tables))
            total = total + row_sums(first * second, tables[0].shape[1])
        for size, term in triples:
            a, b, c = (looked_up(t[0], xp.take(position, [axis], axis=1)) for axis, t in zip(term.axes, term.tables))
            total = total + a * b * c * size
        return xp.reshape(total, (-1,)) + intercept

    return forward


def _low_rank(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(cell, rank) tables with nearly the same first.T @ second."""
    _, strengths, directions = np.linalg.svd(first[:, ::_STRIDE].T @ second[:, ::_STRIDE])
    rank = max(1, np.count_nonzero(strengths > CELLS // _STRIDE * _NEGLIGIBLE))
    left = first.T @ (second[:, ::_STRIDE] @ directions[:rank].T)
    return left.astype(np.float32), (second.T @ (first @ left @ np.linalg.pinv(left.T @ left))).astype(np.float32)
