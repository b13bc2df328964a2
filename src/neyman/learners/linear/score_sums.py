"""Weighted sums of whole scores, for any number of classes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from neyman.hints import AnyArray
from neyman.learners.task import Fit, Task
from neyman.numerics.newton import Equations, newton

_CELLS_TO_SCALE = 2**22  # bounds the time; the rows that it leaves fix a slope to about 1%
_PRECISION_OF_SLOPE, _PRECISION_OF_SHIFTS = 1.0, 0.1  # they only keep separable classes from infinite scores
_STEPS = 20


@dataclass(frozen=True)
class Pool:
    """The likelihood of the weights w in Σ wₘsₘ, as a problem for Newton's method.

    With many classes its slope is Σ (sₘ at the label − E sₘ), and its curvature Σ Cov(sₘ, sₙ), both under each row's
    chances of the classes.
    """

    task: Task
    members: np.ndarray  # (member, row), or (member, row, class)

    def scores(self, coefficients: np.ndarray) -> np.ndarray:
        return np.tensordot(coefficients, self.members, 1)

    def loss(self, scores: np.ndarray) -> float:
        return self.task.loss(scores)

    def normal_equations(self, scores: np.ndarray) -> Equations:
        task, members = self.task, self.members
        if task.classes == 2:
            residual, curvature = task.derivatives(scores)
            return (members * curvature) @ members.T, members @ (residual + curvature * scores)
        chances = special.softmax(scores + task.offsets, axis=1)
        centred = members - np.einsum("mrk,rk->mr", members, chances)[:, :, None]
        weighted = (centred * (chances * task.weights[:, None])).reshape(len(members), -1)
        slopes = centred[:, np.arange(len(scores)), task.labels] @ task.weights
        return weighted @ centred.reshape(len(members), -1).T, slopes + weighted @ scores.ravel()


@dataclass(frozen=True)
class Scaling:
    slope: float
    shifts: np.ndarray  # in the shape of one row's score

    def __call__(self, score: AnyArray) -> AnyArray:
        return score * self.slope + self.shifts


def fit_scaling(task: Task, scores: np.ndarray) -> Scaling:
    """The most likely slope, and shift of each class, from the rows that have a score."""
    rows, count = has_score(scores), task.outputs
    task, scores = task.without_features().take(rows), scores[rows]
    rows = task.sample_rows(_CELLS_TO_SCALE // (count * (count + 1)))
    task, scores = task.take(rows), scores[rows]
    ones = np.broadcast_to(np.eye(count).reshape(count, 1, *task.score_shape), (count, *scores.shape))
    precision, mean = np.diag([_PRECISION_OF_SLOPE] + [_PRECISION_OF_SHIFTS] * count), np.r_[1.0, np.zeros(count)]
    problem, lowest = Pool(task, np.r_[scores[None], ones]), np.r_[0, np.full(count, -np.inf)]
    best = newton(problem, precision, 0 * mean, _STEPS, mean=mean, lowest=lowest, least_gain=0.01).coefficients
    return Scaling(float(best[0]), best[1:].reshape(task.score_shape))


def scaled(task: Task, fit: Fit) -> Fit:
    """A fit that is too sure or too timid, as a log-ratio. Each coefficient owes about 1 to the labels."""
    scaling = fit_scaling(task, fit.held_out)
    if fit.from_densities and scaling.slope > 1:  # where no row is mistaken, any slope would seem too timid
        scaling = Scaling(1.0, 0 * scaling.shifts)
    return replace(
        fit,
        forward=lambda x: scaling(fit.forward(x)),
        held_out=scaling(fit.held_out),
        is_log_ratio=True,
        variance=fit.variance * scaling.slope**2,
        optimism=fit.optimism + task.classes,
    )


def has_score(scores: np.ndarray) -> np.ndarray:
    """For each row."""
    return np.isfinite(scores.reshape(len(scores), -1)[:, 0])
