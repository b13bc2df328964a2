"""A normal law for each of many classes, with covariances drawn towards the pooled one (Friedman, 1989).

log f = −(|Wᵀ(x − m)|² − 2 log|W|)/2, where W whitens the class's covariance. If all share one, that is linear in x up
to a term for each row: Fisher's discriminant for many classes (Rao, 1948).
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from neyman.hints import AnyArray, Forward
from neyman.learners.cross_fitting import cross_fit_forward
from neyman.learners.densities.gaussians import Moments, class_moments
from neyman.learners.task import Fit, Task

_ROWS_TO_SCREEN = 4000  # they show a feature with 1% of its variance between the classes
_CHANCE_OF_LUCK = 0.05  # that any of the features passes under equal laws
_RIDGE = 1.0  # rows of unit variance added to a class, so that a feature that is constant in it has a finite density


def fit_normal_classes(task: Task, features: np.ndarray, *, pooled: bool) -> Fit:
    by_fold, form = list(zip(*class_moments(task, features))), _lines if pooled else _bowls
    return cross_fit_forward(task, lambda fold: form(by_fold[fold], features), is_log_ratio=False)


def sure_shifts(task: Task) -> np.ndarray:
    """For each feature, the share of its variance that lies between the classes' means; 0 where that may be luck.

    A feature chosen for looking good on all rows would look good on held-out ones too. So the share times the number of
    rows, which is χ² with K − 1 degrees of freedom under equal laws, must pass Bonferroni's bound.
    """
    some = task.subsample(_ROWS_TO_SCREEN)
    weights = (some.labels == np.arange(task.classes)[:, None]) * some.weights
    totals, x = weights.sum(axis=1), some.x - np.average(some.x, axis=0, weights=some.weights).astype(np.float32)
    between = totals @ np.square(weights @ x / totals[:, None])
    shares = between / (some.weights @ np.square(x) + 1e-9)
    return shares * (shares * totals.sum() > special.chdtri(task.classes - 1, _CHANCE_OF_LUCK / len(shares)))


def discriminants(classes: Sequence[Moments]) -> tuple[np.ndarray, np.ndarray]:
    """The slopes, as (feature, class), and the intercepts."""
    means = np.transpose([own.mean for own in classes])
    centre = means.mean(axis=1, keepdims=True)
    slopes = np.linalg.solve(_pooled(classes), means - centre)
    return slopes, -np.sum(slopes * (means + centre), axis=0) / 2


def _pooled(classes: Sequence[Moments]) -> np.ndarray:
    scatter = sum(own.size * own.covariance for own in classes)
    return (scatter + _RIDGE * np.eye(len(classes[0].mean))) / sum(own.size for own in classes)


def _lines(classes: Sequence[Moments], features: np.ndarray) -> Forward:
    slopes, intercepts = discriminants(classes)
    return lambda x: x.__array_namespace__().take(x, features, axis=1) @ slopes + intercepts


def _bowls(classes: Sequence[Moments], features: np.ndarray) -> Forward:
    """The pooled covariance counts as one row for each feature, about what a class needs to show its own."""
    width, pooled = len(features), _pooled(classes)
    covariances = [(own.size * own.covariance + width * pooled) / (own.size + width) for own in classes]
    whitenings = np.linalg.cholesky(np.linalg.inv(covariances))
    axes = np.hstack(list(whitenings)).astype(np.float32)
    centres = np.concatenate([own.mean @ white for own, white in zip(classes, whitenings)]).astype(np.float32)
    heights = np.linalg.slogdet(whitenings)[1]

    def forward(x: AnyArray) -> AnyArray:
        xp = x.__array_namespace__()
        white = xp.reshape(xp.take(x, features, axis=1) @ axes - centres, (-1, len(classes), width))
        return xp.sum(white * white, axis=2) * -0.5 + heights

    return forward
