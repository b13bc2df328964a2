"""Candidate terms, from score tests on the residuals. The evidence has the last word on each.

A shape f has the score u = Σ g·f and the precision s = Σ h·f², from each row's slope g and curvature h. It is offered
if its Bayes factor comes near the number of rivals that it was picked from. Those numbers count nearly independent
shapes, and were chosen with the margins by `python -m benchmarks.accuracy --suites reference development`.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np

from neyman.learners.additive.axes import CELLS, Axis, Grid
from neyman.learners.additive.evidence import log_bayes_factor
from neyman.learners.additive.terms import SPECTRA, SURFACES, Term, cosines, curve, square, surface

Candidate = tuple[float, Term]  # with its log-odds
_WAVES = max(map(len, SPECTRA.values()))
_PLACES = (np.arange(128) + 0.5) / 128
_BUMPS = np.array(
    [(centre, width) for width in 0.16 * 0.66 ** np.arange(8) for centre in np.arange(width / 2, 1, 0.7 * width)]
)
_SHAPES = np.c_[
    np.cos(np.pi * _PLACES[:, None] * np.arange(1, _WAVES + 1)),
    np.exp(-(((_PLACES[:, None] - _BUMPS[:, 0]) / _BUMPS[:, 1]) ** 2) / 2),
].astype(np.float32)
PAIR_FUNCTIONS = 8
_STEADYING = 0.3  # added to a precision, so that a shape which few rows see cannot win by chance
_MARGIN_OF_A_SHAPE, _MARGIN_OF_A_CURVE, _MARGIN_OF_A_PAIR = 2.0, 2.5, 3.0  # in log-odds; the screen understates
_BUMP_RIVALS, _STEP_RIVALS, _KINK_RIVALS = 40, 50, 12  # on each axis
_CELLS_FOR_BUMPS = 25  # on fewer, a curve can give each value its own
_FEATURES_FOR_ALL_PRODUCTS = 12  # 66 terms
_FLAT = 10.0  # the intercept's prior spread, among the shapes that an axis already has
_STEP_REACH = 0.05  # of the axis, around the likeliest step: further places belong to another step
_LOG_FLOOR, _PLAIN_REACH = 0.01, 6  # in standard deviations, so that a logarithm or a square stays bounded
_ROWS_AT_ONCE = 4096  # which stay in the cache
_REACH = 3.0  # standard deviations, past which terms of the third and fourth degree stop growing


def low_order_terms(grid: Grid) -> list[Term]:
    """Families that are offered whole, so that many weak effects can add up."""
    axes = dict(enumerate(grid.axes[: grid.features]))
    squares = {j: square(axis) for j, axis in axes.items() if len(axis.occupied) > 2}
    terms = [Term("linear", (j,), (axis.values,)) for j, axis in axes.items()]
    terms += [Term("square", (j,), (table,)) for j, table in squares.items()]
    for family, tables in (("shift", {j: axis.values for j, axis in axes.items()}), ("spread", squares)):
        if len(tables) > 2:
            terms.append(
                Term(family, tuple(tables), tuple(t / len(tables) ** 0.5 for t in tables.values()), 6, summed=True)
            )
    if len(axes) <= _FEATURES_FOR_ALL_PRODUCTS:
        terms += [Term("product", (i, j), (axes[i].values, axes[j].values)) for i, j in combinations(axes, 2)]
    return terms


def curve_candidates(
    grid: Grid, j: int, cells: np.ndarray, residual: np.ndarray, curvature: np.ndarray, terms: Sequence[Term]
) -> Iterator[Candidate]:
    """Curves, bumps, steps, kinks and logarithms on axis j, given the terms that it already has."""
    axis, count = grid.axes[j], len(grid.axes)
    slope, weight = (np.bincount(cells[j], part, CELLS) for part in (residual, curvature))
    own = [term for term in terms if term.axes == (j,)]
    known = np.vstack([np.full(CELLS, _FLAT), *(term.tables[0] * term.variance**0.5 for term in own)])
    # The part of a shape that the known terms can imitate carries no information.
    root = np.linalg.cholesky((known * weight) @ known.T + np.eye(len(known)))
    imitation = np.linalg.inv(root) @ (known * weight)
    sums = np.vstack([slope, imitation])

    def odds(projected: np.ndarray, norms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.maximum(norms - np.square(projected[1:]).sum(axis=0), 1e-6 * norms + 1e-9), projected[0]

    def best_single(
        family: str, precision: np.ndarray, score: np.ndarray, rivals: int, shape: Callable[[int], np.ndarray]
    ) -> Iterator[Candidate]:
        k = int(np.argmax(score**2 / (precision + _STEADYING)))
        if score[k] ** 2 / (precision[k] + _STEADYING) / 2 > np.log(rivals) - _MARGIN_OF_A_SHAPE:
            table = axis.centred(shape(k)).T.reshape(-1, CELLS)
            scale = np.sqrt(table[0] ** 2 @ axis.counts / axis.counts.sum()) + 1e-9
            factor = log_bayes_factor(precision[k, None] / scale**2, score[k, None] / scale)
            yield factor - np.log(rivals), Term(family, (j,), (table / scale,), rivals, k)

    plain = _plain_shapes(axis, derived=j >= grid.features)
    yield from best_single("plain", *odds(sums @ plain, weight @ plain**2), 3 * count, lambda k: plain[:, k])

    coarse = np.minimum(axis.place * len(_PLACES), len(_PLACES) - 1).astype(int)
    binned = np.array([np.bincount(coarse, row, len(_PLACES)) for row in (weight, *sums)], np.float32)
    precision, score = odds(binned[1:] @ _SHAPES, binned[0] @ _SHAPES**2)
    for rank, (name, spread) in enumerate(SPECTRA.items()):
        spread, rivals = spread * np.sqrt(2 / (spread @ spread)), 2 * count * (1 + rank)
        factor = log_bayes_factor(precision[: len(spread)] * spread**2, score[: len(spread)] * spread)
        if factor > np.log(rivals) - _MARGIN_OF_A_CURVE:
            yield factor - np.log(rivals), Term(name, (j,), (curve(axis, name),), rivals)
    if len(axis.occupied) > _CELLS_FOR_BUMPS:
        yield from best_single(
            "bump", precision[_WAVES:], score[_WAVES:], _BUMP_RIVALS * count, lambda k: _bump(axis, *_BUMPS[k])
        )

    def above(rows: np.ndarray) -> np.ndarray:
        return np.cumsum(rows[..., ::-1], axis=-1)[..., ::-1]

    cell, mass = np.arange(CELLS), above(weight)
    steps = odds(above(sums), mass)
    yield from best_single(
        "step", *steps, min(len(axis.occupied), _STEP_RIVALS) * count, lambda k: _soft_step(axis, *steps)
    )
    unit, first_moment = axis.values[1] - axis.values[0], above(mass)
    kinks = odds(above(above(sums)) * unit, (2 * above(first_moment) - first_moment) * unit**2)
    yield from best_single("kink", *kinks, _KINK_RIVALS * count, lambda k: np.maximum(cell - k + 1, 0) * unit)


def _bump(axis: Axis, centre: float, width: float) -> np.ndarray:
    """(cell, function): a bell, and the small changes that move it, widen it and reshape it: Hermite functions."""
    u = (axis.place - centre) / width
    return np.exp(-(u**2) / 2)[:, None] * np.transpose(
        [u**0, 0.3 * u, 0.2 * (u**2 - 0.5), 0.03 * (u**3 - 1.5 * u), 0.02 * (u**4 - 3 * u**2 + 0.75)]
    )


def _soft_step(axis: Axis, precision: np.ndarray, score: np.ndarray) -> np.ndarray:
    """The step, averaged over where it may be."""
    gain = score**2 / (precision + _STEADYING) / 2
    near = np.abs(axis.place - axis.place[gain.argmax()]) < _STEP_REACH
    return np.cumsum(chance := np.exp(gain - gain.max()) * near) / chance.sum()


def _plain_shapes(axis: Axis, derived: bool) -> np.ndarray:
    """(cell, shape): what the log-densities of common laws are made of."""
    first, last = axis.occupied[[0, -1]]
    base = axis.values if axis.raw is None else axis.standardised(axis.raw)
    inside = np.clip(base, base[first], base[last])
    shapes = [np.log(gap + _LOG_FLOOR) for gap in (inside - base[first], base[last] - inside)]
    if derived or axis.raw is not None:
        shapes += [np.clip(base, -2 * _PLAIN_REACH, 2 * _PLAIN_REACH), np.minimum(base**2, _PLAIN_REACH**2)]
    return axis.centred(np.transpose(shapes))


class PairScreen:
    """Scores every product of a few functions of one axis with a few of another, in one matrix product."""

    def __init__(self, grid: Grid, cells: np.ndarray, chosen: Sequence[int], functions: int) -> None:
        self._grid, self._chosen, self._functions = grid, list(chosen), functions
        self._basis = np.empty((len(chosen), functions, cells.shape[1]), np.float32)
        for j, out in zip(chosen, self._basis):
            axis = grid.axes[j]
            waves = axis.centred(cosines(axis, np.arange(1, 7) if functions > 3 else np.array([3]))) * 2**0.5
            table = np.vstack([axis.values, square(axis, _REACH), waves.T])[:functions].astype(np.float32)
            table[1:] *= len(axis.occupied) > 2
            table.take(cells[j], axis=1, out=out, mode="clip")

    def candidates(self, residual: np.ndarray, curvature: np.ndarray, most: int) -> Iterator[Candidate]:
        count, size = self._basis.shape[:2]
        basis, scores, norms = self._basis.reshape(count * size, -1), np.zeros(()), np.zeros(())
        for start in range(0, len(residual), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            part = basis[:, rows]
            for sign, side in ((1, residual[rows] > 0), (-1, residual[rows] < 0)):
                scaled = part[:, side] * np.sqrt(np.abs(residual[rows][side])).astype(np.float32)
                scores = scores + sign * (scaled @ scaled.T)
            norms = norms + (part * part) @ curvature[rows].astype(np.float32)
        first, second = np.nonzero(~np.eye(count, dtype=bool))
        score = np.reshape(scores, (count, size, count, size))[first, :, second]
        norms = np.reshape(norms, (count, size))
        precision = norms[first, :, None] * norms[second, None, :] / curvature.sum()
        excess = (score**2 / (precision + 1)).max(axis=(1, 2))
        near = np.argsort(-excess)[: 16 * most]
        first, second, score, precision = first[near], second[near], score[near], precision[near]
        pairs = len(self._grid.axes) * (len(self._grid.axes) - 1)
        found = []
        for family, spread in _pair_spreads(size).items():
            used = spread > 0
            factors = log_bayes_factor(precision[:, used] * spread[used] ** 2, score[:, used] * spread[used])
            ordered = (first < second) if family == "product" or family in SURFACES else first >= 0
            rivals = pairs // 2 if family == "product" else 3 * pairs
            found += [
                (factors[k] - np.log(rivals), family, first[k], second[k], rivals) for k in np.flatnonzero(ordered)
            ]
        for gain, family, i, j, rivals in sorted(found, reverse=True)[: 4 * most]:
            if gain > -_MARGIN_OF_A_PAIR:
                yield gain, pair_term(self._grid, family, self._chosen[i], self._chosen[j], rivals)


def pair_term(grid: Grid, family: str, i: int, j: int, rivals: int) -> Term:
    first, second = grid.axes[i], grid.axes[j]
    if family == "product" or family in SURFACES:
        i, j = sorted((i, j))
        first, second = grid.axes[i], grid.axes[j]
        tables = (first.values, second.values) if family == "product" else surface(first, second, family)
    else:
        factor, _, spectrum = family.partition(" by ")
        varying = np.atleast_2d(square(second, _REACH) if spectrum == "square" else curve(second, spectrum))
        tables = (
            np.tile(
                np.clip(first.values, -1.5 * _REACH, 1.5 * _REACH) if factor == "slope" else square(first, _REACH),
                (len(varying), 1),
            ),
            varying,
        )
    return Term(family, (i, j), tables, rivals)


def _pair_spreads(size: int) -> dict[str, np.ndarray]:
    """How each family's prior spreads over the screened products, at unit length."""
    unit, orders = np.eye(PAIR_FUNCTIONS), np.arange(1, 7)
    shapes = {"square": unit[1]} | {name: np.r_[0, 0, SPECTRA[name][:6]] for name in ("gentle", "curved")}
    spreads = {"product": np.outer(unit[0], unit[0])}
    for name, shape in shapes.items():
        spreads |= {f"slope by {name}": np.outer(unit[0], shape), f"spread by {name}": np.outer(unit[1], shape)}
    for name in ("broad", "medium"):
        falling = np.r_[0, 0, np.exp(-(orders**2) / (2 * SURFACES[name] ** 2))]
        spreads[name] = np.outer(falling, falling)
    cut = {name: spread[:size, :size] for name, spread in spreads.items()}
    return {name: spread / np.linalg.norm(spread) for name, spread in cut.items() if spread.any()}
