"""Increasing maps of one column. Each takes and gives (row, 1)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from neyman.hints import AnyArray, Forward
from neyman.learners.task import Task
from neyman.stats.closure import weighted_quantiles
from neyman.stats.weights import effective_size

_STEP, _LEAST_BEYOND = 0.5, 10  # between the knots, in normal deviates; and the rows past the outermost
_LARGEST_EXPONENT = 40.0  # whose exponential can still be squared in float32


@dataclass(frozen=True)
class Ramps:
    """Each rises from 0 to 1 between two knots."""

    knots: np.ndarray

    def __call__(self, values: AnyArray) -> AnyArray:
        knots = self.knots.astype(np.float32)
        return values.__array_namespace__().clip((values - knots[:-1]) / np.diff(knots), 0.0, 1.0)


@dataclass(frozen=True)
class NormalScores:
    """A polyline through the quantiles of a sample, which makes it standard normal. It goes on straight."""

    knots: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> NormalScores:
        reach = max(-special.ndtri(min(_LEAST_BEYOND / effective_size(weights), 0.5)), 1)
        levels = np.linspace(-reach, reach, 1 + 2 * round(reach / _STEP))
        quantiles = weighted_quantiles(values[:, 0], weights, special.ndtr(levels)).astype(np.float32)
        knots, tied = np.unique(quantiles, return_inverse=True)
        if len(knots) < 2:
            return cls(knots + np.abs(knots).clip(1) * np.array([-1, 1], np.float32), np.array([-1.0, 1.0]))
        return cls(knots, np.bincount(tied, levels) / np.bincount(tied))

    def __call__(self, values: AnyArray) -> AnyArray:
        lows, highs = np.r_[-np.inf, self.knots[1:-1]], np.r_[self.knots[1:-1], np.inf]
        xp, slopes = values.__array_namespace__(), (np.diff(self.levels) / np.diff(self.knots)).astype(np.float32)
        within = xp.minimum(xp.maximum(values, lows.astype(np.float32)), highs.astype(np.float32)) - self.knots[:-1]
        return within @ slopes[:, None] + float(self.levels[0])


@dataclass(frozen=True)
class _Unencoded:
    """The column in its own units, or its logarithm; standardised."""

    warp: tuple[float, float] | None = None  # the encoder's scale and centre
    zero: float | None = None  # where the column's own 0 lies, for a logarithm
    least: float = 0.0
    mean: float = 0.0
    spread: float = 1.0

    def __call__(self, values: AnyArray) -> AnyArray:
        xp = values.__array_namespace__()
        if self.warp:
            values = xp.clip(values * self.warp[0] + self.warp[1], -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
            values = (xp.exp(values) - xp.exp(-values)) * 0.5
        if self.zero is not None:
            values = xp.log(xp.maximum(values - self.zero, self.least))
        return (values - self.mean) * (1 / self.spread)


def standardised(values: np.ndarray, scale: _Unencoded | None = None) -> Forward:
    mapped = (scale := scale or _Unencoded())(values).astype(float)
    return replace(scale, mean=float(mapped.mean()), spread=float(mapped.std()) or 1.0)


def natural_scales(task: Task, feature: int, values: np.ndarray) -> list[Forward]:
    """Those on which a feature may follow another in a straight line: its own, and its logarithm if it is positive.

    The encoder's warp will not do, since a narrow peak in one class may have chosen it.
    """
    if task.encoder is None or feature >= len(task.encoder.numeric):
        return [standardised(values)]
    column = task.encoder.numeric[feature]
    own = _Unencoded((float(column.scale), float(column.centre)) if column.warped else None)
    zero = float(-column.origin / column.unit)
    least, most = np.quantile(own(values), [0, 1]) - zero
    positive = 0 < least < most / 2  # over a narrower range the logarithm is nearly straight
    return [
        standardised(values, scale)
        for scale in (own, replace(own, zero=zero, least=float(least) / 2))[: 1 + int(positive)]
    ]
