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

import numpy as np
from scipy import special

from neyman.learners.linear.score_sums import Pool, has_score
from neyman.learners.task import Fit, Task
from neyman.numerics.newton import newton

_SPREAD_OF_SHARES = 1.0  # relative to equal shares
_SPREAD_OF_TOTAL = 0.08  # each member is a log-ratio already, so the weights should sum to about 1
_PRICE_OF_A_MEMBER = 2.0  # in log-likelihood: one member alone is often right
_PRICE_OF_NOTHING = -6.5  # each member has many chances to fit noise
_BARELY_OVERLAPPING = 0.06  # of the loss of guessing
_AS_GOOD = 1.05, 8.0  # a density's loss, as a factor on the best and a margin: where classes part, both are tiny
_DOUBT_OF_DENSITIES = 4  # times their optimism, so that the simpler of two such wins
_LEAST_WEIGHT = 0.03  # a member with less is not worth its time in scoring
_LEADERS = 16  # subsets; the rest have next to no chance
# On few rows, a handful of mistakes decide between members. So the weights are a mean over so many reweightings of the
# rows (Huggins and Miller, 2023). Their variance is under the bootstrap's 1, which would blur a member that is right.
_REWEIGHTINGS, _VARIANCE_OF_WEIGHTS, _FEW_ROWS = 10, 0.4, 10_000
_STEADYING = 10.0  # the precision that holds Newton's steps near their start, where members are alike


def member_weights(
    task: Task, fits: Sequence[Fit], favours: np.ndarray | float = 0.0, rough: bool = False
) -> np.ndarray:
    """Non-negative, and summing to about 1 unless the samples look alike.

    `favours` are log-odds beforehand for some members against the others, but not against log r = 0. `rough`
    ones skip the reweightings.
    """
    scores, optimism = np.array([fit.held_out for fit in fits], float), np.array([fit.optimism for fit in fits])
    rows = has_score(scores.sum(axis=0))
    task, scores = task.without_features().take(rows), scores[:, rows]
    if task.classes > 2:  # else the large classes would choose the weights for the small
        totals = np.bincount(task.labels, task.weights)
        task = replace(task, weights=task.weights * (np.median(totals) / totals[task.labels]))
    elif not task.units.independent:
        task = task.judging(_best_weights(task.sharpened, scores) @ scores)
    rng, tasks = np.random.default_rng(task.seed), [task]
    if len(task.x) < _FEW_ROWS and not rough:
        factors = rng.gamma(1 / _VARIANCE_OF_WEIGHTS, _VARIANCE_OF_WEIGHTS, (_REWEIGHTINGS, len(task.x)))
        tasks = [_with_same_totals(task, own) for own in factors]
    each = []
    for own in tasks:
        density = _sole_density(own, fits, scores)
        each.append(
            _averaged_over_subsets(own, scores, optimism, favours + 0 * optimism)
            if density is None
            else np.eye(len(fits))[density]
        )
    weights = np.mean(each, axis=0)
    kept = weights >= min(_LEAST_WEIGHT, weights.max())
    return weights * kept * weights.sum() / max(weights[kept].sum(), 1e-300)


def blended_scores(task: Task, fits: Sequence[Fit]) -> np.ndarray:
    return np.tensordot(member_weights(task, fits, rough=True), np.array([fit.held_out for fit in fits]), 1)


def _with_same_totals(task: Task, factors: np.ndarray) -> Task:
    before, after = (np.bincount(task.labels, own) for own in (task.weights, task.weights * factors))
    return replace(task, weights=task.weights * factors * before[task.labels] / after[task.labels])


def _sole_density(task: Task, fits: Sequence[Fit], scores: np.ndarray) -> int | None:
    """Where the samples barely overlap, labels say nothing of log r at most rows. Only a density can."""
    losses = np.array([task.loss(row) for row in scores])
    if losses.min() >= _BARELY_OVERLAPPING * task.loss(0 * scores[0]):
        return None
    good = losses < _AS_GOOD[0] * losses.min() + _AS_GOOD[1]
    densities = [k for k, fit in enumerate(fits) if fit.from_densities and good[k]]
    return min(densities, key=lambda k: losses[k] + _DOUBT_OF_DENSITIES * fits[k].optimism, default=None)


def _averaged_over_subsets(task: Task, scores: np.ndarray, optimism: np.ndarray, favours: np.ndarray) -> np.ndarray:
    pool = Pool(task, scores)
    hessian, pull = pool.normal_equations(pool.scores(_best_weights(task, scores)))
    pull = pull - optimism + favours
    inside, precision, mean = _priors(len(scores))
    joint, sizes = hessian * inside[:, :, None] * inside[:, None] + precision, inside.sum(axis=1)
    weights = np.linalg.solve(joint, (pull * inside + np.matvec(precision, mean))[..., None])[..., 0]
    narrowing = np.linalg.slogdet(joint)[1] - np.linalg.slogdet(precision)[1]
    prices = (np.vecdot(weights - mean, np.matvec(precision, weights - mean)) + narrowing) / 2
    prices += _PRICE_OF_A_MEMBER * sizes
    allowed = ((weights > 0) | ~inside).all(axis=1) | (sizes == 1)
    weights, prices = np.maximum(weights[allowed], 0), prices[allowed]
    # The quadratic approximation ranks the subsets; the leaders get their exact likelihood.
    leaders = np.argsort(prices + np.vecdot(weights, weights @ hessian / 2 - pull), kind="stable")[:_LEADERS]
    mixes = weights[leaders]
    costs = prices[leaders] + [task.loss(pool.scores(own)) for own in mixes] + mixes @ optimism
    nothing = _PRICE_OF_NOTHING + task.loss(0 * scores[0])
    return special.softmax(mixes @ favours - costs) @ mixes * special.expit(nothing + special.logsumexp(-costs))


def _priors(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each subset but the empty one: its members, precision and mean. The others' weights are held at 0."""
    inside = (np.arange(1, 2**count)[:, None] >> np.arange(count) & 1).astype(bool)
    size, own = inside.sum(axis=1)[:, None, None], inside[:, None] * np.eye(count)
    together = inside[:, :, None] * inside[:, None] / size
    precision = (own - together) * (size / _SPREAD_OF_SHARES) ** 2 + together * size / _SPREAD_OF_TOTAL**2
    return inside, precision + np.eye(count) - own, inside / size[:, 0]


def _best_weights(task: Task, scores: np.ndarray) -> np.ndarray:
    """Near the most likely non-negative weights: the point to expand the likelihood around."""
    unit = np.eye(len(scores))
    best = unit[np.argmin([task.loss(row) for row in scores])]
    return newton(Pool(task, scores), _STEADYING * unit, best, 2, mean=best, lowest=0 * best).coefficients
