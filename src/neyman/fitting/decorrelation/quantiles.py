"""A value replaced by its normal quantile among rows with the same protected values.

Few rows lie under a narrow peak, and hardly any of those pass a tight cut. So the law's position and width are fitted
first, with one shape for all rows, which ties the far tail to the bulk. Changes of shape are fitted only after that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy import sparse, special

from neyman.fitting.decorrelation.scales import NormalScores, Ramps
from neyman.fitting.decorrelation.smoother import Smoother
from neyman.hints import AnyArray, Forward
from neyman.model.activations import relu, softplus
from neyman.stats.closure import weighted_quantiles

WILD = 3.0  # standard deviations; rows beyond count as if they lay there (Huber, 1964)
_FAR = 2.3  # in normal deviates: the last percent
_ROUNDING = 1e-6  # of numbers of unit scale in float32
_MOST_STEPS, _SETTLED = 8, 0.02  # of Newton's method; and a change, in standard deviations, that ends it
_MOST_LOG_WIDTH, _MOST_LOG_ODDS = 7.0, 8.0  # keep the graph's numbers finite
_LONGEST_STEP = 4.0  # in log-odds; Newton's method expects too much of a cell that it has badly wrong
_SURVIVALS = special.ndtr(-np.arange(-2.4, 4.5, 0.4))  # the shares of rows above the thresholds
LEAST_ABOVE, _LEAST_ABOVE_ALONE = 10, 300  # rows past a threshold; and past one that gets a curve of its own
_THRESHOLDS_APART = 3  # from the start of one tail to that of the next


class _Layer(Protocol):
    def __call__(self, values: AnyArray, design: AnyArray, /) -> AnyArray: ...


@dataclass(frozen=True)
class QuantileMap:
    layers: tuple[_Layer, ...]

    def __call__(self, values: AnyArray, design: AnyArray) -> AnyArray:
        """The values are (row, 1), and the design is the `Basis` at those rows."""
        for layer in self.layers:
            values = layer(values, design)
        return values


@dataclass(frozen=True)
class Everywhere:
    scale: Forward

    def __call__(self, values: AnyArray, design: AnyArray) -> AnyArray:
        return self.scale(values)


@dataclass(frozen=True)
class _Standardised:
    position: np.ndarray  # (function, 1)
    log_width: np.ndarray

    def __call__(self, values: AnyArray, design: AnyArray) -> AnyArray:
        xp = values.__array_namespace__()
        log_width = xp.clip(design @ self.log_width, -_MOST_LOG_WIDTH, _MOST_LOG_WIDTH)
        return (values - design @ self.position) * xp.exp(-log_width)


@dataclass(frozen=True)
class Reshaped:
    """The log-odds of lying below a value, interpolated between thresholds.

    The chance of passing a threshold is the product of those of passing each one, given the one before. So the map
    rises whatever the coefficients are. This is the continuation-ratio model (Fienberg, 1980).
    """

    thresholds: np.ndarray
    log_odds: np.ndarray  # (function, threshold), of passing

    def __call__(self, values: AnyArray, design: AnyArray) -> AnyArray:
        xp, count = values.__array_namespace__(), len(self.thresholds)
        steps = softplus(-xp.clip(design @ self.log_odds, -_MOST_LOG_ODDS, _MOST_LOG_ODDS))
        hazards = steps @ np.triu(np.ones((count, count), np.float32))
        heights = hazards + xp.log(1 - xp.exp(-hazards))
        rises = heights @ np.diff(np.eye(count, dtype=np.float32))
        first, last = self.thresholds[[0, -1]].tolist()
        # A normal law's log-odds have about the slope |z| in its tails.
        beyond = max(last, 1) * relu(values - last) - max(-first, 1) * relu(first - values)
        return xp.take(heights, [0], axis=1) + xp.sum(Ramps(self.thresholds)(values) * rises, 1, keepdims=True) + beyond


def fit_quantile_map(
    values: np.ndarray, weights: np.ndarray, smoother: Smoother, scales: Sequence[Forward]
) -> QuantileMap:
    """Of the `scales`, and the normal scores, the one is used on which the law's shape changes least."""
    trials = [_on_scale(scale, values, weights, smoother) for scale in (*scales, NormalScores.of(values, weights))]
    _, left, layers = min(trials, key=lambda trial: trial[0] + trial[1])
    if left > 0:
        values, curves = QuantileMap(layers)(values, smoother.design), (layers[1].position, layers[1].log_width)
        if layer := _fit_reshaping(values[:, 0], weights, smoother.expecting(np.hstack(curves))):
            return QuantileMap((*layers, layer, Everywhere(NormalScores.of(layer(values, smoother.design), weights))))
    return QuantileMap(layers)


def _on_scale(
    scale: Forward, values: np.ndarray, weights: np.ndarray, smoother: Smoother
) -> tuple[float, float, tuple[Everywhere, _Standardised, Everywhere]]:
    """The cost of a position and a width on this scale, the evidence of a dependence beyond them, and the layers."""
    layer, cost = _fit_position_and_width((values := scale(values))[:, 0], weights, smoother)
    normal = NormalScores.of(values := layer(values, smoother.design), weights)
    return cost, dependence(values, weights, smoother), (Everywhere(scale), layer, Everywhere(normal))


def dependence(values: np.ndarray, weights: np.ndarray, smoother: Smoother) -> float:
    """The log-evidence that a law depends on the protected values, or 0.

    It looks at four Hermite moments of the normal scores, as Neyman's smooth test (1937) does, and at the far tail.
    """
    normal = np.clip(NormalScores.of(values, weights)(values)[:, 0], -WILD, WILD).astype(float)
    return sum(trend(own, weights, smoother) for own in (*hermevander(normal, 4).T[1:], relu(normal - _FAR)))


def trend(values: np.ndarray, weights: np.ndarray, smoother: Smoother) -> float:
    """The log-evidence that the mean of these values depends on the protected ones, or 0."""
    centred = values - _mean(values, weights)
    if not (spread := np.sqrt(_mean(centred**2, weights))) > _ROUNDING:
        return 0.0
    return smoother.refit(np.zeros(smoother.design.shape[1]), weights * centred / spread, weights).gain


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float(weights @ values / weights.sum())


def _fit_position_and_width(values: np.ndarray, weights: np.ndarray, smoother: Smoother) -> tuple[_Standardised, float]:
    """By turns, with errors from the residuals' own spread, since their law need not be normal. Also the cost."""
    position, log_width = np.zeros((2, smoother.design.shape[1]))
    width, residuals = np.ones(len(values)), values.astype(float)
    for step in range(_MOST_STEPS):
        before, wild = residuals, WILD if step else np.inf  # at first, a row far out may just lie on a steep curve
        pulls = np.clip(residuals, -wild, wild)
        tame = _mean(pulls == residuals, weights) + _ROUNDING
        precision = weights * tame**2 / (_mean((pulls - _mean(pulls, weights)) ** 2, weights) + _ROUNDING) / width**2
        position, _, cost = smoother.refit(position, precision * pulls * width / tame, precision)
        gaps = values - smoother.at_rows(position)
        size = _mean(np.minimum((gaps / width) ** 2, wild**2), weights) + _ROUNDING
        log_width[0] += np.log(size) / 2
        squares = np.minimum((gaps / width) ** 2 / size, WILD**2) + _ROUNDING
        pulls = (squares / _mean(squares, weights) - 1) / 2
        precision = weights / (_mean(pulls**2, weights) + _ROUNDING)
        log_width, _, more = smoother.refit(log_width, precision * pulls, precision)
        width = np.exp(np.clip(smoother.at_rows(log_width), -_MOST_LOG_WIDTH, _MOST_LOG_WIDTH))
        residuals = gaps / width
        if step and _mean((residuals - before) ** 2, weights) < _SETTLED**2:
            break
    return _Standardised(position[:, None].astype(np.float32), log_width[:, None].astype(np.float32)), cost + more


def _fit_reshaping(values: np.ndarray, weights: np.ndarray, smoother: Smoother) -> Reshaped | None:
    """Curves that a whole tail shares come first, so that the rare thresholds borrow from the common ones.

    What moves a law's bulk often changes its shape too, so curves like those found before need no further evidence.
    """
    if (count := len(thresholds := _thresholds(values, weights))) < 2:
        return None
    # Rows of one cell that lie between the same thresholds are alike.
    above = _above(totals(smoother.cells, np.searchsorted(thresholds, values), weights))
    tried, passed = above[:, :-1], above[:, 1:]
    log_odds = np.zeros((smoother.design.shape[1], count))
    log_odds[0] = log_odds_of(passed.sum(axis=0), tried.sum(axis=0))
    common = np.flatnonzero(passed.sum(axis=0) >= _LEAST_ABOVE_ALONE).tolist()
    tails, alone = [slice(k, None) for k in common[::_THRESHOLDS_APART]], [slice(k, k + 1) for k in common]
    for own in tails + alone:
        below = log_odds[:, : max(own.start, 1)]
        by_cell = smoother.expecting(np.c_[below.sum(axis=1), below[:, -1]]).by_cell()
        log_odds[:, own] += fit_change(by_cell, log_odds[:, own], tried[:, own], passed[:, own])[:, None]
    return Reshaped(thresholds, log_odds.astype(np.float32))


def _thresholds(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    levels = _SURVIVALS[np.minimum(_SURVIVALS, 1 - _SURVIVALS) * weights.sum() >= LEAST_ABOVE]
    thresholds = np.unique(weighted_quantiles(values, weights, 1 - levels).astype(np.float32))
    return thresholds[thresholds < values.max()]


def totals(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return sparse.coo_array((weights, (rows, columns))).toarray()


def _above(between: np.ndarray) -> np.ndarray:
    return np.cumsum(between[:, ::-1], axis=1)[:, ::-1]


def log_odds_of(passed: np.ndarray, tried: np.ndarray) -> np.ndarray:
    return special.logit(np.clip(passed / tried, _ROUNDING, 1 - _ROUNDING))


def fit_change(by_cell: Smoother, log_odds: np.ndarray, tried: np.ndarray, passed: np.ndarray) -> np.ndarray:
    """One curve to add to all of these (function, threshold), by Newton's method on the binomial likelihood."""
    change = np.zeros(len(log_odds))
    for _ in range(_MOST_STEPS):
        chances = special.expit(np.clip(by_cell.means @ (log_odds + change[:, None]), -_MOST_LOG_ODDS, _MOST_LOG_ODDS))
        expected = tried * chances
        slopes, curvatures = (passed - expected).sum(axis=1), (expected * (1 - chances)).sum(axis=1)
        curvatures = np.maximum(curvatures, np.abs(slopes) / _LONGEST_STEP)
        before, (change, gain, _) = change, by_cell.refit(change, slopes, curvatures)
        if not gain or _mean((by_cell.means @ (change - before)) ** 2, curvatures) < _SETTLED**2:
            break
    return change
