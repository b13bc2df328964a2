"""An increasing map from a score to that score's log-ratio, fitted on held-out rows.

It is a logistic regression on ramps between knots, whose slopes are bounded below and penalised for changing. The
stiffness with the best evidence is kept, by Laplace's approximation: −log evidence = value + (log|H| − log|P|)/2.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from neyman.hints import AnyArray, Forward
from neyman.learners.linear.logistic import Regression
from neyman.learners.linear.score_sums import fit_scaling
from neyman.learners.task import Fit, Task
from neyman.model.activations import relu
from neyman.numerics.newton import newton

_STIFFNESS = (1000.0, 30.0, 1.0)  # precisions of a change of slope: a straight line, a gentle bend, a free curve
_KNOTS = (0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98)  # quantiles of both classes; closer in the tails
_RIDGE = 0.01  # keeps slopes finite for separable classes
_LEAST_SLOPE = 1e-3  # keeps the order of the scores
_GAIN_OF_LUCK = 2.5  # in log-likelihood: a useless score passes it about once in fifty times
_MOST_ROWS = 400_000  # which fix eleven coefficients to about 0.005
_REACH = 3  # times the inner range of the scores; one wild score must not set the scale


@dataclass(frozen=True)
class _Polyline:
    centre: float
    scale: float
    knots: np.ndarray
    slopes: np.ndarray
    intercept: float

    def __call__(self, score: AnyArray) -> AnyArray:
        xp = score.__array_namespace__()
        unit = (score - self.centre) * (1 / self.scale)
        bends = relu(xp.reshape(unit, (-1, 1)) - self.knots) @ np.diff(self.slopes)[:, None]
        return unit * float(self.slopes[0]) + xp.reshape(bends, (-1,)) + self.intercept


def calibration_of(task: Task, fit: Fit) -> Forward:
    """From the fit's score to log r."""
    if fit.is_log_ratio:
        return _unchanged
    return (fit_calibration if task.classes == 2 else fit_scaling)(task, fit.held_out)


def fit_calibration(task: Task, scores: np.ndarray) -> Forward:
    """Piecewise linear, and as near to a straight line as the data allow."""
    task, scores = task.without_features().take(np.isfinite(scores)), scores[np.isfinite(scores)]
    rows = task.sample_rows(_MOST_ROWS)
    scores = scores[rows].astype(float)
    task = task.take(rows).judging(scores)
    low, high = np.quantile(scores, [0.01, 0.99])
    if low < high:
        scores = np.clip(scores, low - _REACH * (high - low), high + _REACH * (high - low))
    centre, scale = scores.mean(), max(scores.std(), 1e-6)
    standard = (scores - centre) / scale
    both_classes = np.r_[tuple(np.quantile(standard[side], np.linspace(0, 1, 200)) for side in (task.y, ~task.y))]
    knots = np.unique(np.quantile(both_classes, _KNOTS))
    # One ramp between each pair of knots, so that the coefficients are the slopes.
    ramps = np.clip(standard, np.r_[-np.inf, knots][:, None], np.r_[knots, np.inf][:, None])
    shift = ramps.mean(axis=1)
    regression = Regression.on(task, np.vstack([np.ones(len(rows)), ramps - shift[:, None]], dtype=np.float32))
    _, coefficients = min((_slopes(regression, 1 + len(ramps), own) for own in _STIFFNESS), key=lambda fit: fit[0])
    gain = task.loss(0 * scores) - task.loss(regression.scores(coefficients))
    coefficients = coefficients * special.expit(gain - _GAIN_OF_LUCK)  # the chance that log r is not just 0
    slopes = coefficients[1:]
    intercept = coefficients[0] - shift @ slopes + knots @ slopes[1:]
    return _Polyline(float(centre), float(scale), knots, slopes, float(intercept))


def _slopes(regression: Regression, size: int, stiffness: float) -> tuple[float, np.ndarray]:
    """Minus the log-evidence, and the intercept and slopes."""
    changes = np.diff(np.eye(size)[1:], axis=0)
    precision = stiffness * changes.T @ changes + _RIDGE / size * np.eye(size)
    lowest = np.r_[-np.inf, np.full(size - 1, _LEAST_SLOPE)]
    best = newton(regression, precision, np.maximum(lowest, 0), 30, lowest=lowest, least_gain=1e-3)
    return best.value + np.log(np.diag(best.factor)).sum() - np.linalg.slogdet(precision)[1] / 2, best.coefficients


def _unchanged(score: AnyArray) -> AnyArray:
    return score
