"""Two normal laws. Their differences are shrunk by as much as sampling noise would explain.

Along axes in which both covariances are diagonal, log r = Σ [(z − m0)²/v0 − (z − m1)²/v1 + log(v0/v1)]/2. A shift in d
coordinates, each with the noise 1/n0 + 1/n1, is shrunk by the factor 1 − d·noise/|shift|² (James and Stein, 1961).
"""

from dataclasses import dataclass, replace

import numpy as np

from neyman.hints import AnyArray, Forward
from neyman.learners.cross_fitting import cross_fit_forward
from neyman.learners.linear.line import Line
from neyman.learners.task import FOLDS, Fit, Task
from neyman.numerics.whitening import whitening

_ROWS_AT_ONCE = 50_000  # bounds the copies in float64
_LEAST_VARIANCE = 1e-4  # of a class, against both together: one that is constant must not give an infinite ratio
_EDGE = 2.2  # of the semicircle is at 2; the rest allows for its largest value's own noise


@dataclass(frozen=True)
class Moments:
    size: float
    mean: np.ndarray
    covariance: np.ndarray


def class_moments(task: Task, features: np.ndarray) -> list[list[Moments]]:
    """For each class: without each fold in turn, and last of all rows."""
    totals = np.zeros((task.classes, FOLDS, len(features) + 1, len(features) + 1))
    for start in range(0, len(task.x), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        scaled = np.c_[task.x[rows][:, features], np.ones(len(task.x[rows]))] * np.sqrt(task.weights[rows])[:, None]
        group = task.labels[rows].astype(int) * FOLDS + task.fold[rows]
        for k, total in enumerate(totals.reshape(-1, *totals.shape[2:])):
            part = scaled[group == k]
            total += part.T @ part

    def moments(total: np.ndarray) -> Moments:
        size = max(total[-1, -1], 1e-9)
        mean = total[-1, :-1] / size
        return Moments(size, mean, total[:-1, :-1] / size - np.outer(mean, mean))

    return [[*(moments(side.sum(axis=0) - part) for part in side), moments(side.sum(axis=0))] for side in totals]


def fit_gaussians(task: Task, features: np.ndarray) -> Fit:
    h0, h1 = class_moments(task, features)
    return replace(cross_fit_forward(task, lambda k: _quadratic(h0[k], h1[k], features), True), from_densities=True)


def fit_shifts(task: Task, features: np.ndarray) -> Fit:
    """For more features than a covariance can be found for: the means alone, as if the features were independent."""
    cell = task.y * FOLDS + task.fold
    member = (cell == np.arange(2 * FOLDS)[:, None]) * task.weights.astype(np.float32)
    x = task.x[:, features]
    sizes, sums, squares = (own.reshape(2, FOLDS, -1) for own in (member.sum(axis=1), member @ x, member @ (x * x)))

    def without(fold: int) -> Forward:
        size, total, square = (own[:, np.arange(FOLDS) != fold].sum(axis=1) + 1e-9 for own in (sizes, sums, squares))
        spread = np.sqrt(np.maximum((square - total**2 / size).sum(axis=0) / size.sum(), _LEAST_VARIANCE))
        (mean0, mean1), noise = total / size, float(np.sum(1 / size))
        shift = (mean1 - mean0) / spread
        # James and Stein's factor, for the shift that all features share and for each one's own.
        common, own = shift.mean(), shift - shift.mean()
        shift = common * _james_stein(common**2, noise / len(shift)) + own * _james_stein(own.var(), noise)
        slopes = shift / spread
        return Line(slopes.astype(np.float32), -float((mean0 + mean1) / 2 @ slopes), features)

    return cross_fit_forward(task, without, is_log_ratio=True)


def _james_stein(power: float, noise: float) -> float:
    """The share of an estimate's mean square that is not noise."""
    return max(0, 1 - noise / max(power, 1e-30))


def _quadratic(h0: Moments, h1: Moments, features: np.ndarray) -> Forward:
    total, noise = h0.size + h1.size, 1 / h0.size + 1 / h1.size
    pooled = (h0.size * h0.covariance + h1.size * h1.covariance) / total
    white = whitening(pooled, least_share=1e-7, ridge=1e-6)
    differences, rotation = np.linalg.eigh(white.T @ (h1.covariance - h0.covariance) @ white)
    axes = white @ rotation  # along which both covariances are diagonal
    differences = _denoised(differences, noise)
    spread0, spread1 = (
        np.maximum(1 + share * differences, _LEAST_VARIANCE) for share in (-h1.size / total, h0.size / total)
    )
    shift = (h1.mean - h0.mean) @ axes
    shift *= _james_stein(shift @ shift, len(shift) * noise)
    centre = ((h0.size * h0.mean + h1.size * h1.mean) / total).astype(np.float32)
    mean0, mean1 = -h1.size / total * shift, h0.size / total * shift
    square, linear = (1 / spread0 - 1 / spread1) / 2, mean1 / spread1 - mean0 / spread0
    constant = float(np.sum(mean0**2 / spread0 - mean1**2 / spread1 + np.log(spread0 / spread1)) / 2)

    def forward(x: AnyArray) -> AnyArray:
        xp = x.__array_namespace__()
        white = (xp.take(x, features, axis=1) - centre) @ axes.astype(np.float32)
        total = (white * white) @ square[:, None].astype(np.float32) + white @ linear[:, None].astype(np.float32)
        return xp.reshape(total, (-1,)) + constant

    return forward


def _denoised(values: np.ndarray, noise: float) -> np.ndarray:
    """Eigenvalues of a matrix with Wigner noise: those past the semicircle's edge stand out, and the rest shrink.

    With σ² = (d + 1)·noise, a true θ shows as λ = θ + σ²/θ, and its vector keeps the share 1 − σ²/θ²
    (Benaych-Georges and Nadakuditi, 2011). The best estimate along that vector is θ − σ²/θ, which is √(λ² − 4σ²).
    """
    width = len(values)
    level, floor = np.median(values) if width > 4 else 0.0, (width + 1) * noise
    bulk = np.abs(values - level) < _EDGE * np.sqrt(floor)
    if bulk.sum() > 2:
        level = values[bulk].mean()
    level *= _james_stein(level**2, 2 * noise / width)
    gaps = values - level
    power = np.mean(np.minimum(gaps**2, 4 * floor))
    standing_out = np.sqrt(np.maximum(gaps**2 - 4 * floor, 0))
    return level + np.sign(gaps) * np.maximum(standing_out, np.abs(gaps) * _james_stein(power, floor))
