"""A few rows far from all the rest. They barely move a likelihood, so members pass over them; here they count."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from neyman.hints import AnyArray
from neyman.learners.task import FOLDS, Fit, Task

_FAR, _RAMP = 5.0, 1.0  # in a feature's standard deviations; a normal law has one row in three million past 5
_OFFSETS = np.linspace(-9, 9, 73)  # of log r in a region; its posterior mean is taken on this grid
_PRIOR = special.softmax(-0.5 * (_OFFSETS / 3.5) ** 2)  # rows so far out may well be of one class alone
_LEAST_EVIDENCE = 3.0  # in log-likelihood: seven rows, all of one class
_STILL_MISSED = 0.5  # the same, where the region is plain against a flat ratio
_MOST_REGIONS = 3  # more would be tails, which the members model


@dataclass(frozen=True)
class _Region:
    features: np.ndarray
    signs: np.ndarray

    def __call__(self, x: AnyArray) -> AnyArray:
        """From 0 to 1, as the furthest of the features goes out."""
        xp = x.__array_namespace__()
        return xp.clip((xp.max(xp.take(x, self.features, axis=1) * self.signs, axis=1) - _FAR) * (1 / _RAMP), 0.0, 1.0)


def with_outliers(task: Task, fit: Fit) -> Fit:
    """The fit, with an offset for each far region whose rows it plainly gets wrong."""
    ends = np.concatenate([task.x.max(axis=0), -task.x.min(axis=0)])
    feature, sign = np.tile(np.arange(task.x.shape[1]), 2), np.repeat(np.array([1, -1], np.float32), task.x.shape[1])
    if not len(reached := np.flatnonzero(ends > _FAR + _RAMP)):
        return fit
    anywhere = _Region(feature[reached], sign[reached])
    rows = np.flatnonzero((anywhere(task.x) > 0) & np.isfinite(fit.held_out))
    far, scores = task.take(rows), fit.held_out[rows]
    regions = [anywhere, *(_Region(feature[[k]], sign[[k]]) for k in reached)]
    prices = np.r_[0, np.full(len(reached), np.log(len(reached)))]
    held_out, found = fit.held_out.copy(), list[tuple[_Region, float]]()
    for _ in range(_MOST_REGIONS if len(rows) else 0):
        gains = [_gains(far, scores + task.offset, region(far.x)) for region in regions]
        evidence = [special.logsumexp(own.sum(axis=0), b=_PRIOR) for own in gains] - prices
        if not found:  # members that have half seen a region must not keep it from being seen whole
            flat = [_gains(far, np.full(len(rows), task.offset), region(far.x)).sum(axis=0) for region in regions]
            plain = np.array([special.logsumexp(own, b=_PRIOR) for own in flat]) - prices > _LEAST_EVIDENCE
            evidence = evidence + (_LEAST_EVIDENCE - _STILL_MISSED) * plain
        if evidence.max() < _LEAST_EVIDENCE:
            break
        region, own = regions[evidence.argmax()], gains[evidence.argmax()]
        *blind, whole = (
            special.softmax(np.log(_PRIOR) + own.sum(axis=0) - np.vstack([own, 0 * own[0]]), axis=1) @ _OFFSETS
        )
        held_out[rows] += np.array(blind)[far.fold] * region(far.x)
        scores = scores + whole * region(far.x)
        found.append((region, float(whole)))
    if not found:
        return fit
    return replace(
        fit, forward=lambda x: sum((own(x) * offset for own, offset in found), fit.forward(x)), held_out=held_out
    )


def _gains(task: Task, logits: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """(fold, offset): the log-likelihood that each offset adds. The rows of one unit count as one at most."""
    rows = inside > 0
    sign, weights = np.where(task.y[rows], -1, 1), task.weights[rows]
    if not (task.units.independent or task.units.twins):
        weights = weights / np.maximum(task.units.take(rows).masses(weights), 1)
    moved = logits[rows, None] + inside[rows, None] * _OFFSETS
    gains = weights[:, None] * (np.logaddexp(0, sign * logits[rows])[:, None] - np.logaddexp(0, sign[:, None] * moved))
    return (task.fold[rows] == np.arange(FOLDS)[:, None]) @ gains
