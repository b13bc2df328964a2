"""The increment for a recorded fault: the learned log-ratio of a row given its past.

The learner sees the row's innovation under normal operation, which carries the same information as the row but is
free of slow wander. Given `depth` earlier rows too, the increment is their joint log-ratio less that of the past:

    log f1(x | past)/f0(x | past) = log f1(x, past)/f0(x, past) − log f1(past)/f0(past)

A CUSUM of these is the Markov CUSUM of Moustakides and Basioti (2019).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neyman import fitting
from neyman.model import symbolic
from neyman.model.graph import outputs_of
from neyman.model.model import Model
from neyman.monitoring.baseline.autoregression import Autoregression, fit_autoregression
from neyman.monitoring.baseline.windows import Windows
from neyman.monitoring.rule.threshold import decay_rates, memory

_BOUNDS = -30.0, 30.0  # of an increment: past the threshold of the longest period, log 1e12
# These are judgements. A deeper past can only add information, but costs the learner accuracy and time.
_WILD_BEFORE, _WILD_AFTER, _HIGHEST_RATE = (
    5,
    8,
    1.15,
)  # so that no one row decides a speed; a true log-ratio has the rate 1
_FAST_ENOUGH = 3  # a speed that finds a fault in two or three rows
_LINEAR_MARGIN, _DEEPER_MARGIN, _RAW_MARGIN = 1.02, 1.04, 1.3  # by which the speed must be multiplied
_SPEED_NOISE, _LEAST_GAIN = 6, 0.003  # the first over √rows, relative; the second absolute


@dataclass(frozen=True)
class Increment:
    normal: Autoregression
    depth: int
    model: Model

    def __call__[Flat: (np.ndarray, symbolic.Tensor)](self, flat: Flat, lags: int) -> Flat:
        """For flat windows of `lags` rows, in NumPy or as a graph."""
        xp, inputs = flat.__array_namespace__(), _inputs(self.normal, self.depth, flat, lags)
        if isinstance(inputs, symbolic.Tensor):
            return xp.clip(outputs_of(self.model, {"x": inputs}, ["log_ratio"])[0], *_BOUNDS)
        return xp.clip(self.model.log_ratio(inputs), *_BOUNDS)


@dataclass(frozen=True)
class CrossFitted:
    """Increments on held-out stretches, in the order of time."""

    normal: Autoregression
    depth: int
    before: np.ndarray
    after: np.ndarray

    @cached_property
    def speed(self) -> float:
        """How fast the log of the false-alarm period that a CUSUM would have passed grows under the fault."""
        block = memory(self.before[:, None])
        sums = np.convolve(np.minimum(self.before, _WILD_BEFORE), np.ones(block), "valid")
        return float(min(decay_rates(sums[:, None])[0], _HIGHEST_RATE) * np.minimum(self.after, _WILD_AFTER).mean())


def fit_increment(
    before: Windows, after: Windows, normal: Autoregression, depth: int, options: fitting.LearnerOptions
) -> Increment:
    normal, width = normal.refitted(before), len(normal.mean)
    h0, h1 = (_inputs(normal, depth, side.flat, side.rows.shape[1]) for side in (before, after))
    return Increment(normal, depth, fitting.fit_given(h0, h1, range(width, h0.shape[1]), **options))


def cross_fit(
    before: Windows, after: Windows, normal: Autoregression, depth: int, options: fitting.LearnerOptions
) -> CrossFitted:
    held_out = []
    for (rest0, held0), (rest1, held1) in zip(before.split(), after.split()):
        increment = fit_increment(rest0, rest1, normal, depth, options)
        held_out.append([increment(held.flat, held.rows.shape[1]) for held in (held0, held1)])
    return CrossFitted(normal, depth, *map(np.concatenate, zip(*held_out)))


def best_depth(
    before: Windows,
    after: Windows,
    normal: Autoregression,
    depths: Sequence[int],
    linear: int,
    options: fitting.LearnerOptions,
) -> CrossFitted:
    """A longer memory must be faster; and beyond doubt, if it exceeds the `linear` memory that the recordings show."""
    best = cross_fit(before, after, normal, depths[0], options)
    for depth in depths[1:]:
        if best.speed > _FAST_ENOUGH or depth > best.depth + 2:
            break
        trial = cross_fit(before, after, normal, depth, options)
        margin = (
            _LINEAR_MARGIN if depth <= linear else _DEEPER_MARGIN + _SPEED_NOISE / min(len(before), len(after)) ** 0.5
        )
        margin = 0.5 if normal.order < depth <= linear else margin  # the fault plainly brings memory of its own
        best = trial if trial.speed > margin * best.speed + _LEAST_GAIN else best
    if normal.order and len(depths) > 1 and best.speed < _FAST_ENOUGH:  # a slow fault may hide in the innovations
        trial = cross_fit(before, after, fit_autoregression(before, 0), 0, options)
        best = trial if trial.speed > _RAW_MARGIN * best.speed else best
    return best


def _inputs[Flat: (np.ndarray, symbolic.Tensor)](normal: Autoregression, depth: int, flat: Flat, lags: int) -> Flat:
    """The innovation and then the earlier rows. With no memory in normal operation these are the raw rows."""
    xp, width = flat.__array_namespace__(), len(normal.mean)
    if not normal.order:
        return xp.take(flat, np.arange(width * (depth + 1)), axis=1)
    earlier = np.eye(lags * width)[:, width : width * (depth + 1)]
    return (flat - np.tile(normal.mean, lags)) @ np.c_[normal.innovating(0, lags), earlier]
