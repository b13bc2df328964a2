"""A Gaussian kernel on landmarks, with a width for each feature chosen by the evidence.

The limits and priors were chosen by `python -m benchmarks.accuracy --suites reference development`.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, optimize

from neyman.hints import Forward
from neyman.learners.linear.logistic import INTERCEPT_VARIANCE, Regression
from neyman.learners.task import Fit, Task
from neyman.numerics.gaussian_kernel import Landmarks
from neyman.numerics.kmeans import cluster

_ROWS_TO_TUNE, _LANDMARKS_TO_TUNE, _ROWS_TO_PLACE = 4000, 128, 20_000  # widths need far fewer than the fit does
_FIRST_SCALES, _FIRST_VARIANCES = (0.6, 1.3, 2.8), (0.1, 1)  # the evidence has several peaks: smooth, usual and local
_VARIANCE_OF_LOGS, _LOG_BOUNDS = 3.0, (-7, 4)  # of each scale about the start, so that noise cannot run away with one
_TURNS, _EVALUATIONS = 2, 14  # after each turn, the landmarks move to suit the new widths
_ROWS_A_LANDMARK = 6
_MOST_CELLS_HELD = 2**25  # of the features; more are made afresh for each block of rows
_LEAST_CLUSTER = 3  # a landmark is a mean of rows, never a row


def regression_on(kernel: Landmarks, task: Task) -> tuple[Regression, np.ndarray]:
    """On an intercept and the Nyström features, and the map from their coefficients to the landmarks'."""
    to_features = kernel.to_features()

    def design(rows: slice) -> np.ndarray:
        features = to_features @ kernel.similarity(task.x[rows])
        return np.vstack([np.ones(features.shape[1], np.float32), features])

    if len(task.y) * len(to_features) > _MOST_CELLS_HELD:
        return Regression(task, design), to_features
    return Regression.on(task, design(slice(None))), to_features


def expansion(kernel: Landmarks, to_features: np.ndarray, coefficients: np.ndarray) -> Forward:
    weights = (coefficients[1:] @ to_features)[None].astype(np.float32)
    return lambda x: x.__array_namespace__().reshape(weights @ kernel.similarity(x), (-1,)) + float(coefficients[0])


def tuned_landmarks(whole: Task, features: np.ndarray, guess: np.ndarray, count: int) -> Landmarks:
    """`guess` gives the features' relative scales to start from."""
    task, rng = whole.subsample(_ROWS_TO_TUNE), np.random.default_rng(whole.seed)
    x, scores = task.x[:, features], np.zeros(len(task.y))
    sizes = (guess * size / np.linalg.norm(guess) for size in _FIRST_SCALES)
    kernel = min(
        [_placed(task, features, scales, _LANDMARKS_TO_TUNE, rng) for scales in sizes],
        key=lambda start: min(evidence(replace(start, variance=v), x, task, scores)[0] for v in _FIRST_VARIANCES),
    )
    prior_mean = np.log(np.r_[kernel.scales, 1.0])

    def objective(logs: np.ndarray, kernel: Landmarks, scores: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope, _ = evidence(
            replace(kernel, scales=np.exp(logs[:-1]), variance=np.exp(logs[-1])), x, task, scores
        )
        pull = (logs - prior_mean) / _VARIANCE_OF_LOGS
        return value + pull @ (logs - prior_mean) / 2, slope + pull

    for _ in range(_TURNS):
        start, limits = np.log(np.r_[kernel.scales, kernel.variance]), {"maxfun": _EVALUATIONS, "ftol": 3e-4}
        bounds = [_LOG_BOUNDS] * len(start)
        found = optimize.minimize(objective, start, (kernel, scores), "L-BFGS-B", True, bounds=bounds, options=limits)
        scales, variance = np.exp(found.x[:-1]), float(np.exp(found.x[-1]))
        kernel = replace(_placed(task, features, scales, _LANDMARKS_TO_TUNE, rng), variance=variance)
        scores = evidence(kernel, x, task, scores)[2]
    return replace(_placed(whole.subsample(_ROWS_TO_PLACE), features, kernel.scales, count, rng), variance=variance)


def fit_logistic_kernel(task: Task, kernel: Landmarks) -> Fit:
    regression, to_features = regression_on(kernel, task)
    variances = np.r_[INTERCEPT_VARIANCE, np.full(len(to_features), kernel.variance)]
    coefficients, scores, factor, _ = regression.solve(variances, np.zeros(len(variances)), 12)
    held_out, variance = regression.left_out(scores, factor)
    optimism = 3 + len(kernel.scales) ** 0.5  # from tuning the widths on all labels
    return Fit(expansion(kernel, to_features, coefficients), held_out, True, variance[task.probe], optimism)


def _placed(task: Task, features: np.ndarray, scales: np.ndarray, count: int, rng: np.random.Generator) -> Landmarks:
    x = task.x[:, features]
    stretched = np.ascontiguousarray((x * scales.astype(np.float32)).T)
    _, member = cluster(stretched, task.balanced_weights, min(count, max(1, len(x) // _ROWS_A_LANDMARK)), rng, steps=2)
    sizes = np.bincount(member)
    sums = np.transpose([np.bincount(member, column) for column in x.T])
    return Landmarks(features, scales, sums[sizes >= _LEAST_CLUSTER] / sizes[sizes >= _LEAST_CLUSTER, None])


def evidence(kernel: Landmarks, x: np.ndarray, task: Task, scores: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Minus the log-evidence near `scores`, its slopes in the log scales and log variance, and the fitted scores.

    The likelihood of the scores f is taken as exp(tᵀf − fᵀWf/2). With C the rows' similarities to the landmarks,
    f = Cᵀa, and a has the prior precision P = K/variance. So with A = P + CWCᵀ and â = A⁻¹Ct,

        value = (log|A| − log|P| − âᵀCt)/2,   ∂/∂C = A⁻¹CW − â(t − WCᵀâ)ᵀ,   ∂/∂P = (ââᵀ + A⁻¹ − P⁻¹)/2

    (Rasmussen and Williams, 2006, on the subset of regressors). Each entry k of C or K has ∂k/∂log s = −k·s²(x − c)².
    """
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
