"""A model's three outputs, from a learner's Fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import nnls

from neyman.learners.calibration import fit_calibration
from neyman.learners.task import Fit, Forward, Task
from neyman.model.activations import relu
from neyman.model.graph import evaluated


@dataclass(frozen=True)
class Outputs:
    forward: Forward
    calibration: Forward
    growth: np.ndarray  # the variance is these multiples of: 1, log r squared above and below 0, each feature squared

    def __call__(self, x: Any) -> dict[str, Any]:
        xp = x.__array_namespace__()
        raw_score = self.forward(x)
        log_ratio = self.calibration(raw_score)
        floor, rising, falling = map(float, self.growth[:3])
        from_features = xp.reshape((x * x) @ self.growth[3:, None].astype(np.float32), (-1,))
        variance = from_features + log_ratio * (rising * relu(log_ratio) - falling * relu(-log_ratio)) + floor
        return {"log_ratio": log_ratio, "log_ratio_error": xp.sqrt(variance), "raw_score": raw_score}


def fit_outputs(task: Task, fit: Fit) -> Outputs:
    """The learner's variance is known at a few rows. A simple form carries it to all rows, at no cost in scoring."""
    calibration, x = _unchanged if fit.is_log_ratio else fit_calibration(task, fit.held_out), task.x[task.probe]
    scores = fit.held_out[task.probe]
    if np.isnan(scores).any():
        scores = fit.forward(x) if fit.unsaveable else evaluated(fit.forward, x)
    spread, log_ratio = np.sqrt(fit.variance), calibration(scores)
    variance = np.square((calibration(scores + spread) - calibration(scores - spread)) / 2) + 4 / task.weights.sum()
    squares = np.square(x) if x.shape[1] <= 40 else np.square(x).mean(axis=1, keepdims=True)
    design = np.c_[np.ones(len(x)), relu(log_ratio) ** 2, relu(-log_ratio) ** 2, squares]
    expected = np.full(len(x), np.median(variance))
    for _ in range(4):  # least relative error, with wild rows capped
        growth = nnls(design / expected[:, None], np.minimum(variance / expected, 8), maxiter=2000)[0]
        growth[0] = max(growth[0], 1 / task.weights.sum())
        expected = design @ growth
    by_feature = growth[3:] if x.shape[1] <= 40 else np.full(x.shape[1], growth[3] / x.shape[1])
    return Outputs(fit.forward, calibration, np.r_[growth[:3], by_feature])


def _unchanged(score: Any) -> Any:
    return score
