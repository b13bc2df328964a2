"""A Gaussian kernel on landmarks, with a width for each feature chosen by the evidence."""

from dataclasses import replace

import numpy as np
from scipy import linalg, optimize

from neyman.learners.linear.logistic import Regression
from neyman.learners.task import Fit, Forward, Task
from neyman.numerics.gaussian_kernel import Landmarks
from neyman.numerics.kmeans import cluster

_ROWS_TO_TUNE = 4000
_LANDMARKS_TO_TUNE = 128
_LEAST_CLUSTER = 3  # a landmark is a mean of rows, never a row


def regression_on(kernel: Landmarks, task: Task) -> tuple[Regression, np.ndarray]:
    """On an intercept and the Nyström features, and the map from their coefficients to the landmarks'."""
    to_features = kernel.to_features()

    def design(rows: slice) -> np.ndarray:
        features = to_features @ kernel.similarity(task.x[rows])
        return np.vstack([np.ones(features.shape[1], np.float32), features])

    if len(task.y) * len(to_features) > 2**25:
        return Regression(task, design), to_features
    return Regression.on(task, design(slice(None))), to_features


def expansion(kernel: Landmarks, to_features: np.ndarray, coefficients: np.ndarray) -> Forward:
    weights = (coefficients[1:] @ to_features)[None].astype(np.float32)
    return lambda x: x.__array_namespace__().reshape(weights @ kernel.similarity(x), (-1,)) + float(coefficients[0])


def tuned_landmarks(whole: Task, features: np.ndarray, guess: np.ndarray, count: int) -> Landmarks:
    """`guess` gives the features' relative scales to start from."""
    task, rng = whole.subsample(_ROWS_TO_TUNE), np.random.default_rng(whole.seed)
    x, scores = task.x[:, features], np.zeros(len(task.y))
    starts = [
        _placed(task, features, guess * size / np.linalg.norm(guess), _LANDMARKS_TO_TUNE, rng)
        for size in (0.6, 1.3, 2.8)
    ]
    kernel = min(
        starts, key=lambda start: min(_evidence(replace(start, variance=v), x, task, scores)[0] for v in (0.1, 1))
    )
    prior_mean = np.log(np.r_[kernel.scales, 1.0])
    for _ in range(2):

        def objective(
            logs: np.ndarray, kernel: Landmarks = kernel, scores: np.ndarray = scores
        ) -> tuple[float, np.ndarray]:
            value, slope, _ = _evidence(
                replace(kernel, scales=np.exp(logs[:-1]), variance=np.exp(logs[-1])), x, task, scores
            )
            return value + np.square(logs - prior_mean).sum() / 6, slope + (logs - prior_mean) / 3

        start = np.log(np.r_[kernel.scales, kernel.variance])
        logs = optimize.minimize(
            objective,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=[(-7, 4)] * len(start),
            options={"maxfun": 14, "ftol": 3e-4},
        ).x
        kernel = replace(
            _placed(task, features, np.exp(logs[:-1]), _LANDMARKS_TO_TUNE, rng), variance=float(np.exp(logs[-1]))
        )
        scores = _evidence(kernel, x, task, scores)[2]
    return replace(_placed(whole.subsample(20_000), features, kernel.scales, count, rng), variance=kernel.variance)


def fit_logistic_kernel(task: Task, kernel: Landmarks) -> Fit:
    regression, whitening = regression_on(kernel, task)
    variances = np.r_[100, np.full(len(whitening), kernel.variance)]
    coefficients, scores, factor = regression.solve(variances, np.zeros(len(variances)), 12)
    held_out, variance = regression.left_out(scores, factor)
    return Fit(
        expansion(kernel, whitening, coefficients),
        held_out,
        True,
        variance[task.probe],
        optimism=3 + len(kernel.scales) ** 0.5,
    )


def _placed(task: Task, features: np.ndarray, scales: np.ndarray, count: int, rng: np.random.Generator) -> Landmarks:
    x = task.x[:, features]
    stretched = np.ascontiguousarray((x * scales.astype(np.float32)).T)
    _, member = cluster(stretched, task.balanced_weights, min(count, max(1, len(x) // 6)), rng, steps=2)
    sizes = np.bincount(member)
    sums = np.transpose([np.bincount(member, column) for column in x.T])
    return Landmarks(features, scales, sums[sizes >= _LEAST_CLUSTER] / sizes[sizes >= _LEAST_CLUSTER, None])


def _evidence(kernel: Landmarks, x: np.ndarray, task: Task, scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Minus the log-evidence near `scores`, its slopes in the log scales and log variance, and the fitted scores."""
    residual, curvature = task.derivatives(scores)
    target = residual + curvature * scores
    cross, inner = kernel.between(x).astype(float), kernel.gram() / kernel.variance
    weighted = cross * curvature
    factors = [
        linalg.cho_factor(matrix, lower=True, check_finite=False) for matrix in (inner + weighted @ cross.T, inner)
    ]
    covariance, prior = (linalg.cho_solve(factor, np.eye(len(inner)), check_finite=False) for factor in factors)
    weights = covariance @ (cross @ target)
    fitted = weights @ cross
    value = np.log(np.diag(factors[0][0]) / np.diag(factors[1][0])).sum() - fitted @ target / 2
    by_cross = (covariance @ weighted - np.outer(weights, target - curvature * fitted)) * cross
    by_inner = (np.outer(weights, weights) + covariance - prior) * inner / 2
    centres = kernel.centres
    slopes = sum(
        2 * np.sum(centres * (pull @ points), axis=0) - pull.sum(axis=1) @ centres**2 - pull.sum(axis=0) @ points**2
        for pull, points in ((by_cross, x), (by_inner, centres))
    )
    return float(value), np.r_[slopes * kernel.scales**2, -by_inner.sum()], fitted
