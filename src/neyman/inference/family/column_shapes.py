"""Each column's histogram at any θ, to draw beside the data and to test them against. The scores count as columns."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from neyman.data.spellings import folded
from neyman.inference.family.score_law import ScoreLaw
from neyman.inference.family.simulation import Simulation
from neyman.numerics.polynomials import terms_at
from neyman.stats.weights import effective_size

type Rows = tuple[np.ndarray, np.ndarray]  # the numbers and the texts
_QUANTILES = np.r_[0.01, np.linspace(0.05, 0.95, 19), 0.99]
_BINS = len(_QUANTILES) + 2  # the last is for missing values
_MANY_VALUES, _ATOM = 1000, 0.01  # a column with so many values, and none of this share, has bins that move with θ
_WILD = 0.001  # the share at each end that is clipped before a mean is taken
_BLUR = 0.3  # of the scores' scale, since those of discrete columns jump across the bins
_LEAST_SHARE = 1e-4  # that a bin is taken to have, since the simulation may just have missed it
_PLACES, _ROWS_AT_A_PLACE, _DOUBT = 48, 4000, 3.0  # where the shares are checked, to so many standard errors
_SLACK_OF_SCORES = 0.05  # their law can change fast at the ends of the range, so only a gross misfit counts
_BETWEEN = 0.1  # of the deviance between neighbours on a grid, by which the shares may be off between them


class Histogram(NamedTuple):
    edges: np.ndarray  # the upper ones, of all but the last two bins
    observed: np.ndarray
    expected: np.ndarray
    pvalue: float
    labels: list[str]  # for a column of few values: what each bin holds, or nothing if it is idle


@dataclass(frozen=True)
class Shape:
    """Bins of (x − location) / scale, after any warp. Those two and the shares are given as coefficients of terms."""

    warp: list[float]  # the origin and the unit of asinh, or nothing
    location: np.ndarray
    log_scale: np.ndarray
    edges: np.ndarray
    shares: np.ndarray
    slack: float  # the deviance for each row that the simulation itself may show against the shares
    texts: list[str]  # of a text column, those that have a code

    def compared(self, column: np.ndarray, terms: np.ndarray, doubt: float) -> Histogram:
        """By the deviance, whose law is χ² about the slack and the simulation's own noise."""
        edges = terms @ self.location + np.exp(terms @ self.log_scale) * self.edges
        edges = self.warp[0] + self.warp[1] * np.sinh(edges) if self.warp else edges
        observed = np.bincount(_bins(_coded(column, self.texts), edges), minlength=_BINS)
        expected, new = len(column) * _valid(terms @ self.shares), np.diff(edges, prepend=-np.inf) > 0
        below = special.chndtr(_deviance(observed, expected), new.sum(), len(column) * (self.slack + _BINS * doubt))
        names = dict(enumerate(self.texts))
        words = [names.get(int(edge), "others") if names else f"≤ {edge:.4g}" for edge in edges]
        labels = [*map(str.__mul__, words, new.tolist()), "others", "missing"] * bool(names or not new.all())
        return Histogram(edges, observed, expected, float(1 - below), labels)


def histograms_at(
    point: np.ndarray, shapes: list[Shape], law: ScoreLaw, rows: Rows, scores: np.ndarray, missing: object
) -> list[Histogram]:
    terms, doubt = terms_at(point[:, None], law.powers)[:, 0], float(law.at(point[None]).doubt[0])
    columns = _columns(rows, scores / np.exp(terms @ law.log_scale), missing)
    return [shape.compared(column, terms, doubt) for shape, column in zip(shapes, columns)]


def fit_shapes(simulation: Simulation, law: ScoreLaw, rows: Rows, missing: object) -> list[Shape]:
    encoder, chances = simulation.members.encoder, simulation.members.chances
    warps = {j: [own.origin, own.unit] for j, own in zip(encoder.taken, encoder.numeric) if own.warped}
    texts = {rows[0].shape[1] + own.column: own.names[: len(_QUANTILES)] for own in encoder.categories}
    places = [(own, chances[own] / chances[own].sum()) for own in simulation.neighbourhoods(_PLACES, _ROWS_AT_A_PLACE)]
    terms = np.array([terms_at(simulation.points[own].T, law.powers) @ weights for own, weights in places])
    centres = np.array([simulation.points[own[0]] for own, _ in places])
    apart = cdist(*[centres[:, law.gaps.axes]] * 2)
    neighbours = np.where(apart > 0, cdist(centres, centres), np.inf).argmin(axis=1) if law.gaps.axes else slice(None)

    def shape_of(column: np.ndarray, warp: list[float], names: list[str]) -> Shape:
        column, location, log_scale = _coded(column, names), *np.zeros((2, len(law.powers)))
        counts = np.unique(column[present := ~np.isnan(column)], return_counts=True)[1]
        if moves := len(counts) > min(_MANY_VALUES, present.sum() / 2) and counts.max() < 1 + _ATOM * present.sum():
            column = np.arcsinh((column - warp[0]) / warp[1]) if warp else column
            low, middle, high = np.quantile(column[present], [_WILD, 0.5, 1 - _WILD])
            tame = np.where(present, np.clip(column, low, high), middle)
            for _ in range(2):  # finer terms stand out once the coarse ones are gone
                location = location + simulation.smoothed(tame - simulation.at_rows(location))[:, 0]
            log_scale = simulation.log_scale(tame - simulation.at_rows(location))[:, 0]
            column = (column - simulation.at_rows(location)) / np.exp(simulation.at_rows(log_scale))
        edges = np.array(np.quantile(column[present] if present.any() else 0.0, _QUANTILES, method="nearest"))
        marks, free = np.eye(_BINS)[_bins(column, edges)], len(np.unique(edges))
        expected = _valid(terms @ (shares := simulation.smoothed(marks)))
        by_chance = [(free + _DOUBT * np.sqrt(2 * free)) / effective_size(weights) for _, weights in places]
        misfits = _deviance(np.array([weights @ marks[own] for own, weights in places]), expected) - by_chance
        slack = max(misfits.max(), 0) + _BETWEEN * _deviance(expected[neighbours], expected).max()
        return Shape(list(map(float, warp)) * bool(moves), location, log_scale, edges, shares, float(slack), names)

    columns = _columns(rows, simulation.scores[0] / np.exp(simulation.at_rows(law.log_scale)), missing)
    shapes, axes = (
        [shape_of(own, warps.get(j, []), texts.get(j, [])) for j, own in enumerate(columns)],
        law.mean.shape[1],
    )
    return shapes[:-axes] + [replace(own, slack=own.slack + _SLACK_OF_SCORES) for own in shapes[-axes:]]


def _columns(rows: Rows, scores: np.ndarray, missing: object) -> list[np.ndarray]:
    blurred = scores + _BLUR * np.random.default_rng(0).normal(size=scores.shape)
    return [*np.where(rows[0] == missing, np.nan, rows[0]).T.astype(float), *rows[1].T, *blurred.T]


def _coded(column: np.ndarray, names: list[str]) -> np.ndarray:
    if column.dtype != object:
        return column
    known = {"": np.nan} | {name: code for code, name in enumerate(names) if name}
    codes = {text: known.get(folded(text), _BINS) for text in set(column)}
    return np.array([codes[text] for text in column], float)


def _bins(column: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(column), _BINS - 1, np.searchsorted(edges, column))


def _valid(shares: np.ndarray) -> np.ndarray:
    shares = np.maximum(shares, _LEAST_SHARE)
    return shares / shares.sum(axis=-1, keepdims=True)


def _deviance(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return 2 * special.rel_entr(observed, expected).sum(axis=-1)
