"""Functions of the protected columns, and the shapes that a dependence on them may take."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from neyman.fitting.decorrelation.scales import Ramps, natural_scales
from neyman.hints import AnyArray, Forward
from neyman.learners.encoding.encoder import MANY_VALUES
from neyman.learners.task import Task

# Knots: at even and at normal quantiles of the class to flatten, and at normal quantiles of the other.
_LEVELS = np.r_[np.linspace(0, 1, 21), special.ndtr([-3, -2.5, -2, *np.arange(1.45, 3.8, 0.2)])]
_LEVELS_OF_PEAK = special.ndtr(np.linspace(-3, 3, 9))
_LEAST_BETWEEN_KNOTS = 8  # rows
_LENGTHS, _LENGTHS_IN_KNOTS = (3.0, 0.8), (5.0, 1.5)  # of curves: in standard deviations, and in knots
_WIDTHS_AT_PEAK = (1.5, 5.0)  # of local curves, in the other class's standard deviations
_LEAST_VARIANCE = 1e-6  # of a curve's modes, as a share of the first's
_MODES_TO_PAIR, _FLAGS_TO_PAIR = 5, 12  # of a column, in its interactions with the others
# In log-evidence. A shape that is there by luck does the more harm, the fewer rows it rests on.
_PRICE_OF_LINE, _PRICE_OF_CURVE, _PRICE_OF_DETAIL = 2.0, 3.0, 4.0


class Shape(NamedTuple):
    """A Gaussian process: the coefficients are `modes` times independent normals of a size yet to be chosen."""

    modes: np.ndarray  # (function, mode)
    price: float


@dataclass(frozen=True)
class _Column:
    """A constant, ramps along one feature, and some scales of it; or the flags of one column."""

    features: list[int]
    ramps: Ramps | None
    scales: list[Forward]
    paired: np.ndarray  # (function, mode)
    spike: tuple[int, float] | None = None  # the flag of a value that the encoder moved to 0, and its true place

    def __call__(self, x: AnyArray) -> AnyArray:
        xp = x.__array_namespace__()
        values = xp.take(x, self.features, axis=1)
        one = xp.take(values, [0], axis=1) * 0 + 1
        if self.ramps is None:
            return xp.concat([one, values], axis=1)
        if self.spike:
            values = values + xp.take(x, [self.spike[0]], axis=1) * self.spike[1]
        values = xp.clip(values, float(self.ramps.knots[0]), float(self.ramps.knots[-1]))
        return xp.concat([one, self.ramps(values), *(scale(values) for scale in self.scales)], axis=1)


@dataclass(frozen=True)
class Basis:
    """From all features to (row, function). The first function is 1."""

    columns: list[_Column]

    def __call__(self, x: AnyArray) -> AnyArray:
        xp, parts = x.__array_namespace__(), [column(x) for column in self.columns]
        for (a, first), (b, second) in combinations([(own.paired, part) for own, part in zip(self.columns, parts)], 2):
            left, right = np.repeat(a, b.shape[1], axis=1), np.tile(b, a.shape[1])
            parts.append((first @ left.astype(np.float32)) * (second @ right.astype(np.float32)))
        return xp.concat(parts, axis=1)

    def cells(self, x: np.ndarray) -> np.ndarray:
        """A number from 0 that rows share if no knot, and no point midway between knots, parts them."""
        cells = np.zeros(len(x), int)
        for column in self.columns:
            for j in column.features:
                knots = column.ramps.knots if column.ramps else np.unique(x[:, j])
                places = np.searchsorted(np.sort(np.r_[knots, knots[:-1] + np.diff(knots) / 2]), x[:, j])
                cells = np.unique(cells * (places.max() + 1) + places, return_inverse=True)[1]
        return cells


def fit_basis(task: Task, protected: np.ndarray, own: np.ndarray) -> tuple[Basis, list[Shape]]:
    """`own` marks the rows of the class to flatten."""
    flags: dict[str, list[int]] = {}
    found = []
    for j in protected.tolist():
        if len(np.unique(task.x[own, j])) > 2:
            found.append(_curves(task, j, own))
        else:
            flags.setdefault(task.sources[j], []).append(j)
    for features in flags.values():
        modes = np.vstack([-task.x[own][:, features].mean(axis=0), np.eye(len(features))])
        found.append((_Column(features, None, [], modes[:, :_FLAGS_TO_PAIR]), [Shape(modes, _PRICE_OF_LINE)]))
    columns, blocks = [column for column, _ in found], [shapes for _, shapes in found]
    for first, second in combinations(columns, 2):
        every = np.eye(first.paired.shape[1] * second.paired.shape[1])
        blocks.append([Shape(every[:, :1], _PRICE_OF_CURVE), Shape(every, _PRICE_OF_CURVE)])
    ends = np.cumsum([0, *(len(block[0].modes) for block in blocks)])
    shapes = [
        Shape(np.pad(modes, ((start, ends[-1] - end), (0, 0))), price)
        for block, start, end in zip(blocks, ends, ends[1:])
        for modes, price in block
    ]
    return Basis(columns), shapes


def _curves(task: Task, feature: int, own: np.ndarray) -> tuple[_Column, list[Shape]]:
    values, other = task.x[own, feature], task.x[~own, feature]
    knots, scales = _knots(values, other), natural_scales(task, feature, values[:, None])
    shares = np.bincount(np.searchsorted(knots, values), minlength=len(knots)) / len(values)

    def modes(place: np.ndarray, envelope: np.ndarray | float = 1.0) -> np.ndarray:
        """Of Matérn's kernel with ν = 5/2, less its mean over the rows, as coefficients."""
        apart = np.sqrt(5) * np.abs(place[:, None] - place)
        kernel = (1 + apart + apart**2 / 3) * np.exp(-apart) * np.outer(envelope, envelope)
        centring = np.eye(len(knots)) - shares
        variances, vectors = linalg.eigh(centring @ kernel @ centring.T)
        kept = np.flatnonzero(variances >= _LEAST_VARIANCE * variances[-1])[::-1]
        heights = vectors[:, kept] * np.sqrt(np.maximum(variances[kept], 0))
        return np.pad(np.diff(heights, axis=0, prepend=0), ((0, len(scales)), (0, 0)))

    places = [scale(knots[:, None])[:, 0].astype(float) for scale in scales]
    lines = np.eye(len(knots) + len(scales))[:, len(knots) :]
    shapes = [Shape(line[:, None], _PRICE_OF_LINE) for line in lines.T]
    shapes += [Shape(modes(place / length), _PRICE_OF_CURVE) for place in places for length in _LENGTHS]
    shapes += [Shape(modes(np.arange(len(knots)) / length), _PRICE_OF_DETAIL) for length in _LENGTHS_IN_KNOTS]
    low, middle, high = np.interp(np.quantile(other, special.ndtr([-1, 0, 1])), knots, places[0])
    for width in np.multiply(_WIDTHS_AT_PEAK, (high - low) / 2) if high > low else ():
        place = (places[0] - middle) / width
        shapes.append(Shape(modes(place, np.exp(-(place**2) / 2)), _PRICE_OF_DETAIL))
    paired = np.c_[lines[:, -1], modes(places[-1] / _LENGTHS[1])[:, :_MODES_TO_PAIR]]
    # A peak of no width is a spike to the encoder. Its flag cannot stand for it, since these rows never raise it.
    spikes = task.encoder.spikes(task.names) if task.encoder else ()
    unseen = ((flag, at) for j, flag, at in spikes if j == feature and task.x[own, flag].sum() < _LEAST_BETWEEN_KNOTS)
    return _Column([feature], Ramps(knots), scales, paired, next(unseen, None)), shapes


def _knots(values: np.ndarray, other: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    if len(distinct := np.unique(ordered)) <= MANY_VALUES:
        return distinct
    ranks = np.r_[_LEVELS * len(values), np.searchsorted(ordered, np.quantile(other, _LEVELS_OF_PEAK))].astype(int)
    ranks = ranks[ranks < len(values) - _LEAST_BETWEEN_KNOTS] // _LEAST_BETWEEN_KNOTS * _LEAST_BETWEEN_KNOTS
    return np.unique(np.r_[ordered[ranks], ordered[-1]])
