"""The members' weights, from their held-out scores.

Held-out rows tell members apart only roughly, so the weights are a mean over all subsets of members, each
counted by its evidence. The empty subset, log r = 0, is one of them.

Near the best weights, the log-likelihood of w is gᵀw − wᵀHw/2. A subset's prior is normal, with equal shares m and the
precision P. Its weights are then (H + P)⁻¹(g + Pm), and Laplace's approximation to minus its log-evidence is the loss
there, plus (w − m)ᵀP(w − m)/2 + (log|H + P| − log|P|)/2. The prices and spreads were chosen by
`python -m benchmarks.accuracy --suites reference development special`.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import special

from neyman.learners.linear.score_sums import Pool, has_score
from neyman.learners.task import Fit, Task
from neyman.numerics.newton import newton

_SPREAD_OF_SHARES = 1.0  # relative to equal shares
_SPREAD_OF_TOTAL = 0.08  # each member is a log-ratio already, so the weights should sum to about 1
_PRICE_OF_A_MEMBER = 2.0  # in log-likelihood: one member alone is often right
_PRICE_OF_NOTHING = -6.5  # each member has many chances to fit noise
_BARELY_OVERLAPPING = 0.15  # of the loss of guessing
_AS_GOOD = 1.05, 8.0  # a density's loss, as a factor on the best and a margin: where classes part, both are tiny
_DOUBT_OF_DENSITIES = 4  # times their optimism, so that the simpler of two such wins
_LEAST_WEIGHT = 0.03  # a member with less is not worth its time in scoring
_LEADERS = 16  # subsets; the rest have next to no chance
_STEADYING = 10.0  # the precision that holds Newton's steps near their start, where members are alike


def member_weights(task: Task, fits: Sequence[Fit], favours: np.ndarray | float = 0.0) -> np.ndarray:
    """Non-negative, and summing to about 1 unless the samples look alike.

    `favours` are log-odds beforehand for some members against the others, but not against log r = 0.
    """
    scores, optimism = np.array([fit.held_out for fit in fits], float), np.array([fit.optimism for fit in fits])
    rows = has_score(scores.sum(axis=0))
    task, scores = task.without_features().take(rows), scores[:, rows]
    if task.classes > 2:  # else the large classes would choose the weights for the small
        totals = np.bincount(task.labels, task.weights)
        task = replace(task, weights=task.weights * (np.median(totals) / totals[task.labels]))
    elif not task.units.independent:
        task = task.judging(_best_weights(task.sharpened, scores) @ scores)
    # Where the samples barely overlap, labels say nothing of log r at most rows. Only a density can.
    losses = np.array([task.loss(row) for row in scores])
    if losses.min() < _BARELY_OVERLAPPING * task.loss(0 * scores[0]):
        good = losses < _AS_GOOD[0] * losses.min() + _AS_GOOD[1]
        densities = [k for k, fit in enumerate(fits) if fit.from_densities and good[k]]
        if densities:
            return np.eye(len(fits))[min(densities, key=lambda k: losses[k] + _DOUBT_OF_DENSITIES * fits[k].optimism)]
    return _averaged_over_subsets(task, scores, optimism, favours + 0 * optimism)


def blended_scores(task: Task, fits: Sequence[Fit]) -> np.ndarray:
    return np.tensordot(member_weights(task, fits), np.array([fit.held_out for fit in fits]), 1)


def _averaged_over_subsets(task: Task, scores: np.ndarray, optimism: np.ndarray, favours: np.ndarray) -> np.ndarray:
    count, pool = len(scores), Pool(task, scores)
    hessian, pull = pool.normal_equations(pool.scores(_best_weights(task, scores)))
    pull = pull - optimism + favours
    options = []
    for size in range(1, count + 1):
        for members in map(list, combinations(range(count), size)):
            precision, mean = _prior(size)
            joint = hessian[np.ix_(members, members)] + precision
            weights = np.zeros(count)
            weights[members] = own = np.linalg.solve(joint, pull[members] + precision @ mean)
            if own.min() > 0 or size == 1:
                weights = np.maximum(weights, 0)
                narrowing = np.linalg.slogdet(joint)[1] - np.linalg.slogdet(precision)[1]
                price = ((own - mean) @ precision @ (own - mean) + narrowing) / 2
                price += _PRICE_OF_A_MEMBER * size
                options.append((price + weights @ hessian @ weights / 2 - pull @ weights, price, weights))
    # The quadratic approximation ranks the subsets; the leaders get their exact likelihood.
    leaders = [(price, weights) for _, price, weights in sorted(options, key=lambda option: option[0])[:_LEADERS]]
    mixes = np.array([weights for _, weights in leaders])
    costs = np.array([price + task.loss(pool.scores(weights)) + optimism @ weights for price, weights in leaders])
    nothing = _PRICE_OF_NOTHING + task.loss(0 * scores[0])
    weights = special.softmax(mixes @ favours - costs) @ mixes * special.expit(nothing + special.logsumexp(-costs))
    kept = weights >= min(_LEAST_WEIGHT, weights.max())
    return weights * kept * weights.sum() / max(weights[kept].sum(), 1e-300)


def _prior(size: int) -> tuple[np.ndarray, np.ndarray]:
    together = np.full((size, size), 1 / size)
    apart = (np.eye(size) - together) * (size / _SPREAD_OF_SHARES) ** 2
    return apart + together * size / _SPREAD_OF_TOTAL**2, np.full(size, 1 / size)


def _best_weights(task: Task, scores: np.ndarray) -> np.ndarray:
    """Near the most likely non-negative weights: the point to expand the likelihood around."""
    unit = np.eye(len(scores))
    best = unit[np.argmin([task.loss(row) for row in scores])]
    return newton(Pool(task, scores), _STEADYING * unit, best, 2, mean=best, lowest=0 * best).coefficients
