"""An increasing map from a score to that score's log-ratio, fitted on held-out rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, special

from neyman.learners.task import Forward, Task, log_loss
from neyman.model.activations import relu

_STIFFNESS = (1000.0, 30.0, 1.0)  # penalties on a change of slope, of which the evidence picks one
_RIDGE = 0.01  # keeps slopes finite for separable classes
_LEAST_SLOPE = 1e-3  # keeps the order of the scores
_GAIN_OF_LUCK = 2.5  # in log-likelihood: a useless score passes it about once in fifty times


def fit_calibration(task: Task, scores: np.ndarray) -> Forward:
    """Piecewise linear, and as near to a straight line as the data allow."""
    rows = np.flatnonzero(np.isfinite(scores))
    rows = rows[np.argsort(task.position[rows])[:200_000]] if len(rows) > 400_000 else rows
    scores = scores[rows].astype(float)
    y, weights = task.y[rows], replace(task, x=task.x[:, :0]).take(rows).judging(scores).weights
    offset = np.log(weights[y].sum() / weights[~y].sum())
    low, high = np.quantile(scores, [0.01, 0.99])
    if low < high:  # one wild score must not set the scale
        scores = np.clip(scores, low - 3 * (high - low), high + 3 * (high - low))
    centre, scale = scores.mean(), max(scores.std(), 1e-6)
    standard = (scores - centre) / scale
    both_classes = np.r_[tuple(np.quantile(standard[side], np.linspace(0, 1, 200)) for side in (y, ~y))]
    knots = np.unique(np.quantile(both_classes, [0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98]))
    # One ramp between each pair of knots, so that the coefficients are the slopes.
    ramps = np.clip(standard[:, None], np.r_[-np.inf, knots], np.r_[knots, np.inf])
    shift = ramps.mean(axis=0)
    design = np.c_[np.ones(len(y)), ramps - shift]
    fits = [_fit_slopes(design, y, weights, offset, stiffness) for stiffness in _STIFFNESS]
    coefficients = min(fits, key=lambda fit: fit[0])[1]
    gain = log_loss(np.full(len(y), offset), y, weights) - log_loss(design @ coefficients + offset, y, weights)
    coefficients = coefficients * special.expit(gain - _GAIN_OF_LUCK)  # the chance that log r is not just 0
    slopes = coefficients[1:]
    intercept = coefficients[0] - shift @ slopes + knots @ slopes[1:]

    return partial(_calibrated, float(centre), float(scale), knots, slopes, float(intercept))


def _calibrated(
    centre: float, scale: float, knots: np.ndarray, slopes: np.ndarray, intercept: float, score: Any
) -> Any:
    xp = score.__array_namespace__()
    unit = (score - centre) * (1 / scale)
    bends = relu(xp.reshape(unit, (-1, 1)) - knots) @ np.diff(slopes)[:, None]
    return unit * float(slopes[0]) + xp.reshape(bends, (-1,)) + intercept


def _fit_slopes(
    design: np.ndarray, y: np.ndarray, weights: np.ndarray, offset: float, stiffness: float
) -> tuple[float, np.ndarray]:
    """Minus the log-evidence, and the intercept and slopes."""
    size = design.shape[1]
    changes = np.diff(np.eye(size)[1:], axis=0)
    penalty = stiffness * changes.T @ changes + _RIDGE / size * np.eye(size)
    lowest = np.r_[-np.inf, np.full(size - 1, _LEAST_SLOPE)]

    def objective(beta: np.ndarray) -> float:
        return log_loss(design @ beta + offset, y, weights) + float(beta @ penalty @ beta / 2)

    beta = np.maximum(lowest, 0)
    value = objective(beta)
    for _ in range(30):
        p = special.expit(design @ beta + offset)
        hessian = design.T @ (design * (weights * p * (1 - p))[:, None]) + penalty
        gradient = design.T @ (weights * (p - y)) + penalty @ beta
        root = np.linalg.cholesky(hessian).T
        target = root @ beta - np.linalg.solve(root.T, gradient)
        step = optimize.lsq_linear(root, target, (lowest, np.inf), method="bvls").x - beta
        while (trial := objective(beta + step)) > value + 1e-9:
            step /= 2
        beta, gain, value = beta + step, value - trial, trial
        if gain < 1e-3:
            break
    return value + (np.linalg.slogdet(hessian)[1] - np.linalg.slogdet(penalty)[1]) / 2, beta
