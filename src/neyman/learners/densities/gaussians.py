"""Two normal laws. Their differences are shrunk by as much as sampling noise would explain."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neyman.learners.task import FOLDS, Fit, Forward, Task, cross_fitted
from neyman.numerics.whitening import whitening


@dataclass(frozen=True)
class Moments:
    size: float
    mean: np.ndarray
    covariance: np.ndarray


def class_moments(task: Task, features: np.ndarray) -> list[list[Moments]]:
    """For H0 and H1: without each fold in turn, and last of all rows."""
    totals = np.zeros((2, FOLDS, len(features) + 1, len(features) + 1))
    for start in range(0, len(task.y), 50_000):
        rows = slice(start, start + 50_000)
        scaled = np.c_[task.x[rows][:, features], np.ones(len(task.y[rows]))] * np.sqrt(task.weights[rows])[:, None]
        group = task.y[rows] * FOLDS + task.fold[rows]
        for k, total in enumerate(totals.reshape(2 * FOLDS, *totals.shape[2:])):
            part = scaled[group == k]
            total += part.T @ part

    def moments(total: np.ndarray) -> Moments:
        size = max(total[-1, -1], 1e-9)
        mean = total[-1, :-1] / size
        return Moments(size, mean, total[:-1, :-1] / size - np.outer(mean, mean))

    return [[*(moments(side.sum(axis=0) - part) for part in side), moments(side.sum(axis=0))] for side in totals]


def fit_gaussians(task: Task, features: np.ndarray) -> Fit:
    *scorers, forward = (_quadratic(h0, h1, features) for h0, h1 in zip(*class_moments(task, features)))
    return cross_fitted(task, scorers, forward, is_log_ratio=True, from_densities=True)


def fit_shifts(task: Task, features: np.ndarray) -> Fit:
    """For more features than a covariance can be found for: the means alone, as if the features were independent."""
    cell = task.y * FOLDS + task.fold
    member = (cell == np.arange(2 * FOLDS)[:, None]) * task.weights.astype(np.float32)
    x = task.x[:, features]
    sizes, sums, squares = (own.reshape(2, FOLDS, -1) for own in (member.sum(axis=1), member @ x, member @ (x * x)))

    def without(fold: int) -> Forward:
        size, total, square = (own[:, np.arange(FOLDS) != fold].sum(axis=1) + 1e-9 for own in (sizes, sums, squares))
        spread = np.sqrt(np.maximum((square - total**2 / size).sum(axis=0) / size.sum(), 1e-4))
        (mean0, mean1), noise = total / size, float(np.sum(1 / size))
        shift = (mean1 - mean0) / spread
        # James and Stein's factor, for the shift that all features share and for each one's own.
        common, own = shift.mean(), shift - shift.mean()
        shift = common * max(0, 1 - noise / len(shift) / (common**2 + 1e-30)) + own * max(
            0, 1 - noise / (own.var() + 1e-30)
        )
        slopes, middle = (shift / spread)[:, None].astype(np.float32), (mean0 + mean1) / 2
        constant = -float(middle @ slopes[:, 0])
        return lambda z: (
            z.__array_namespace__().reshape(z.__array_namespace__().take(z, features, axis=1) @ slopes, (-1,))
            + constant
        )

    *scorers, forward = map(without, range(FOLDS + 1))
    return cross_fitted(task, scorers, forward, is_log_ratio=True)


def _quadratic(h0: Moments, h1: Moments, features: np.ndarray) -> Forward:
    total, noise = h0.size + h1.size, 1 / h0.size + 1 / h1.size
    pooled = (h0.size * h0.covariance + h1.size * h1.covariance) / total
    white = whitening(pooled, least_share=1e-7, ridge=1e-6)
    differences, rotation = np.linalg.eigh(white.T @ (h1.covariance - h0.covariance) @ white)
    axes = white @ rotation  # along which both covariances are diagonal
    differences = _denoised(differences, noise)
    spread0, spread1 = (np.maximum(1 + share * differences, 1e-4) for share in (-h1.size / total, h0.size / total))
    shift = (h1.mean - h0.mean) @ axes
    shift *= max(0, 1 - len(shift) * noise / max(shift @ shift, 1e-30))  # James and Stein's factor
    centre = ((h0.size * h0.mean + h1.size * h1.mean) / total).astype(np.float32)
    mean0, mean1 = -h1.size / total * shift, h0.size / total * shift
    square, linear = (1 / spread0 - 1 / spread1) / 2, mean1 / spread1 - mean0 / spread0
    constant = float(np.sum(mean0**2 / spread0 - mean1**2 / spread1 + np.log(spread0 / spread1)) / 2)

    def forward(x: Any) -> Any:
        xp = x.__array_namespace__()
        white = (xp.take(x, features, axis=1) - centre) @ axes.astype(np.float32)
        total = (white * white) @ square[:, None].astype(np.float32) + white @ linear[:, None].astype(np.float32)
        return xp.reshape(total, (-1,)) + constant

    return forward


def _denoised(values: np.ndarray, noise: float) -> np.ndarray:
    """Eigenvalues of a matrix with Wigner noise: those past the semicircle's edge stand out, and the rest shrink."""
    width = len(values)
    level, floor = np.median(values) if width > 4 else 0.0, (width + 1) * noise
    bulk = np.abs(values - level) < 2.2 * np.sqrt(floor)
    if bulk.sum() > 2:
        level = values[bulk].mean()
    level *= max(0, 1 - 2 * noise / width / max(level**2, 1e-30))
    gaps = values - level
    power = np.mean(np.minimum(gaps**2, 4 * floor))
    standing_out = np.sqrt(np.maximum(gaps**2 - 4 * floor, 0))
    return level + np.sign(gaps) * np.maximum(standing_out, np.abs(gaps) * max(0, 1 - floor / max(power, 1e-30)))
