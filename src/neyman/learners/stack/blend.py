"""The members' weights, from their held-out scores.

Held-out rows tell members apart only roughly, so the weights are a mean over all subsets of members, each
counted by its evidence. The empty subset, log r = 0, is one of them.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.optimize import nnls

from neyman.learners.task import Fit, Task

_SPREAD_OF_SHARES = 1.0  # relative to equal shares
_SPREAD_OF_TOTAL = 0.08
_PRICE_OF_A_MEMBER = 2.0  # in log-likelihood: one member alone is often right
_PRICE_OF_NOTHING = -6.5  # each member has many chances to fit noise
_BARELY_OVERLAPPING = 0.15  # of the loss of guessing
_LEAST_WEIGHT = 0.03


def member_weights(task: Task, fits: Sequence[Fit]) -> np.ndarray:
    """Non-negative, and summing to about 1 unless the samples look alike."""
    scores, optimism = np.array([fit.held_out for fit in fits], float), np.array([fit.optimism for fit in fits])
    rows = np.isfinite(scores).all(axis=0)
    task, scores = replace(task, x=task.x[:, :0]).take(rows), scores[:, rows]
    if not task.units.independent:
        task = task.judging(_best_weights(task.sharpened, scores) @ scores)
    # Where the samples barely overlap, labels say nothing of log r at most rows. Only a density can.
    losses = np.array([task.loss(row) for row in scores])
    if losses.min() < _BARELY_OVERLAPPING * task.loss(0 * scores[0]):
        densities = [k for k, fit in enumerate(fits) if fit.from_densities and losses[k] < 1.05 * losses.min() + 8]
        if densities:
            return np.eye(len(fits))[min(densities, key=lambda k: losses[k] + 4 * fits[k].optimism)]
    return _averaged_over_subsets(task, scores, optimism)


def blended_scores(task: Task, fits: Sequence[Fit]) -> np.ndarray:
    return member_weights(task, fits) @ np.array([fit.held_out for fit in fits])


def _averaged_over_subsets(task: Task, scores: np.ndarray, optimism: np.ndarray) -> np.ndarray:
    count = len(scores)
    centre = _best_weights(task, scores)
    residual, curvature = task.derivatives(centre @ scores)
    hessian = (scores * curvature) @ scores.T
    pull = scores @ residual + hessian @ centre - optimism
    options = []
    for size in range(1, count + 1):
        for members in map(list, combinations(range(count), size)):
            precision, mean = _prior(size)
            joint = hessian[np.ix_(members, members)] + precision
            weights = np.zeros(count)
            weights[members] = own = np.linalg.solve(joint, pull[members] + precision @ mean)
            if own.min() > 0 or size == 1:
                weights = np.maximum(weights, 0)
                price = (own - mean) @ precision @ (own - mean) / 2 + (
                    np.linalg.slogdet(joint)[1] - np.linalg.slogdet(precision)[1]
                ) / 2
                price += _PRICE_OF_A_MEMBER * size
                options.append((price + weights @ hessian @ weights / 2 - pull @ weights, price, weights))
    # The quadratic approximation ranks the subsets; the leaders get their exact likelihood.
    leaders = [(price, weights) for _, price, weights in sorted(options, key=lambda option: option[0])[:16]]
    leaders.append((_PRICE_OF_NOTHING, np.zeros(count)))
    costs = np.array([price + task.loss(weights @ scores) + optimism @ weights for price, weights in leaders])
    chances = np.exp(costs.min() - costs)
    weights = chances @ np.array([weights for _, weights in leaders]) / chances.sum()
    kept = weights >= min(_LEAST_WEIGHT, weights.max())
    return weights * kept * weights.sum() / max(weights[kept].sum(), 1e-300)


def _prior(size: int) -> tuple[np.ndarray, np.ndarray]:
    together = np.full((size, size), 1 / size)
    apart = (np.eye(size) - together) * (size / _SPREAD_OF_SHARES) ** 2
    return apart + together * size / _SPREAD_OF_TOTAL**2, np.full(size, 1 / size)


def _best_weights(task: Task, scores: np.ndarray) -> np.ndarray:
    """Near the most likely non-negative weights: the point to expand the likelihood around."""
    weights = np.eye(len(scores))[np.argmin([task.loss(row) for row in scores])]
    for _ in range(2):
        residual, curvature = task.derivatives(weights @ scores)
        root = np.linalg.cholesky((scores * curvature) @ scores.T + 10 * np.eye(len(scores))).T
        trial = nnls(root, root @ weights + np.linalg.solve(root.T, scores @ residual))[0]
        weights = min((weights, trial, (weights + trial) / 2), key=lambda option: task.loss(option @ scores))
    return weights
