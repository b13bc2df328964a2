"""A model's three outputs, from a learner's Fit."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from neyman.fitting.calibration import calibration_of
from neyman.hints import AnyArray, Forward
from neyman.learners.encoding.encoder import Encoder
from neyman.learners.task import Fit, Task
from neyman.model.activations import relu
from neyman.model.graph import evaluated

_UNSEEN = 28.0  # times log(1 + features), as the places to look grow; set by coverage in benchmarks.accuracy
# Past the last row of a class, log r is an extrapolation. Its error grows by 1 for each unit of a feature, up to 3,
_MOST_UNKNOWN = 9.0
_PAST_THE_OTHER = 0.2  # and by this share of how far the score lies past all of that class's
_ENOUGH_ROWS = 300  # of the probe with a held-out score; else the graph is run, which is slow to build for trees
_FEATURES_APART = 40  # more share one term, since the probe's rows could not fit one for each


@dataclass(frozen=True)
class Outputs:
    encoder: Encoder
    forward: Forward
    calibration: Forward
    growth: np.ndarray  # the variance is these multiples of: 1, log r squared above and below 0, each feature squared
    common: np.ndarray  # (2, feature): the range in which both classes have rows
    common_scores: tuple[float, float]

    def __call__(self, numbers: AnyArray, texts: AnyArray) -> dict[str, AnyArray]:
        with np.errstate(over="ignore"):
            xp, x = numbers.__array_namespace__(), self.encoder(numbers, texts)
        raw_score = self.forward(x)
        log_ratio = self.calibration(raw_score)
        floor, rising, falling = map(float, self.growth[:3])
        from_features = xp.reshape((x * x) @ self.growth[3:, None].astype(np.float32), (-1,))
        variance = from_features + log_ratio * (rising * relu(log_ratio) - falling * relu(-log_ratio)) + floor
        beyond = x - xp.minimum(xp.maximum(x, self.common[0]), self.common[1])
        unknown = xp.sum(beyond * beyond, axis=1, keepdims=True) + self.encoder.novelties(numbers, texts)
        past = log_ratio - xp.clip(log_ratio, *self.common_scores)
        variance = variance + xp.reshape(xp.minimum(unknown, _MOST_UNKNOWN), (-1,)) + past * past * _PAST_THE_OTHER**2
        return {"log_ratio": log_ratio, "log_ratio_error": xp.sqrt(variance), "raw_score": raw_score}


def fit_outputs(task: Task, fit: Fit) -> Outputs:
    """The learner's variance is known at a few rows. A simple form carries it to all rows, at no cost in scoring."""
    calibration, x = calibration_of(task, fit), task.x[task.probe]
    scores, variance = fit.held_out[task.probe], fit.variance
    if (known := np.isfinite(scores)).sum() >= _ENOUGH_ROWS:
        x, scores, variance = x[known], scores[known], variance[known]
    elif not known.all():
        scores = fit.forward(x) if fit.unsaveable else evaluated(fit.forward, x)
    spread, log_ratio = np.sqrt(variance), calibration(scores)
    variance = np.square((calibration(scores + spread) - calibration(scores - spread)) / 2) + 4 / task.weights.sum()
    apart = x.shape[1] <= _FEATURES_APART
    squares = np.square(x) if apart else np.square(x).mean(axis=1, keepdims=True)
    design = np.c_[np.ones(len(x)), relu(log_ratio) ** 2, relu(-log_ratio) ** 2, squares]
    expected = np.full(len(x), np.median(variance))
    for _ in range(4):  # least relative error, with wild rows capped
        growth = nnls(design / expected[:, None], np.minimum(variance / expected, 8), maxiter=2000)[0]
        growth[0] = max(growth[0], 1 / task.weights.sum())
        expected = design @ growth
    # Structure that is too faint for these rows to show: so much χ², over the information that they hold.
    totals = np.bincount(task.y, task.weights)
    growth[0] += _UNSEEN * np.log1p(x.shape[1]) * np.sum(1 / totals)
    by_feature = growth[3:] if apart else np.full(x.shape[1], growth[3] / x.shape[1])
    assert task.encoder is not None
    held_out = calibration(np.where(np.isnan(fit.held_out), np.nanmedian(scores), fit.held_out))[:, None]
    low, high = _common_range(held_out, task.y)[:, 0].tolist()
    return Outputs(
        task.encoder,
        fit.forward,
        calibration,
        np.r_[growth[:3], by_feature],
        _common_range(task.x, task.y),
        (low, high),
    )


def _common_range(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(2, column). Where the classes lie apart, it is the middle of the gap."""
    lows, highs = (
        [ends(x, axis=0, where=side[:, None], initial=start) for side in (y, ~y)]
        for ends, start in ((np.min, np.inf), (np.max, -np.inf))
    )
    low, high = np.maximum(*lows), np.minimum(*highs)
    return np.where(low > high, (low + high) / 2, [low, high]).astype(np.float32)
