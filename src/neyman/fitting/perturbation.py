"""How a fitted log-ratio would move if its rows were resampled, without fitting it again.

Near a fit s(x), a refit is taken to be s + φ(x)·δ, on a rich basis φ. A row of weight w, label y and fitted chance p
has the slope g = w(y − p) and the curvature h = w·p(1 − p). If its weight is multiplied by m, one Newton step gives

    δ = (Σ h φφᵀ + P)⁻¹ (Σ (m − 1) g φ + √P ε + η Σ g φ),

where P is the prior's precision, and ε and η are standard normal. The first term is the sampling noise. The second
resamples the prior, and stands for detail that is too faint for these rows to show. The third is the step that the rows
as they are would take: a difference that they hint at, and that the fit was too cautious to follow.

A fit that found only a shift is less noisy than one that follows every bump. So P comes from the evidence for each
group of functions, as in the stack's additive model.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, special

from neyman.data.describing.description import Description
from neyman.fitting.rich_basis import Basis, Group, fit_basis
from neyman.hints import AnyArray
from neyman.learners.additive.evidence import update_variances
from neyman.learners.additive.terms import Term
from neyman.learners.encoding.encoder import Encoder, fit_encoder
from neyman.learners.linear.logistic import INTERCEPT_VARIANCE
from neyman.learners.task import Task

_BLOCK = 4096  # rows whose functions are held at once
_ROWS_FOR_EVIDENCE = 100_000  # about as many as the stack chooses its terms on
_SWEEPS = 4  # over the groups; the stack's search makes two in each of its turns
_MOST_INDICATORS = 500  # of a text column; rarer values move together
_MOST_INDICATOR_CELLS = 2**27  # which take half a gigabyte
_LEAST_NET = 0.1  # of the curvature that signed rows would have without their signs; less is taken for noise
_MOST_LOG_RATIO = 10.0  # past this a row has no curvature to speak of
_MOST_CHANGE = 0.999  # of a ratio, so that no row loses all its weight
_RIDGE = 1e-6  # of the mean curvature, above the rounding of float32 functions
_VARIANCE_OF_SCALE = 1.0  # of a factor on the fit itself: beforehand, it could as well be twice as strong, or absent


@dataclass(frozen=True)
class Perturbation:
    encoder: Encoder
    basis: Basis
    steps: np.ndarray  # (function, resampling): δ, for a constant, the fit itself, and then the basis

    def __call__(self, numbers: AnyArray, texts: AnyArray, log_ratio: AnyArray) -> AnyArray:
        """(row, resampling): factors on the ratio.

        They are 1 + tanh(φ·δ) and not exp(φ·δ). Both agree where the step is small; but far from all rows it is
        large, and one replica would then outweigh the rest.
        """
        xp = numbers.__array_namespace__()
        with np.errstate(over="ignore"):
            x = self.encoder(numbers, texts)
        score = xp.reshape(xp.astype(xp.clip(log_ratio, -_MOST_LOG_RATIO, _MOST_LOG_RATIO), np.float32), (-1, 1))
        shift = self.basis(x) @ self.steps[2:] + score * self.steps[1] + self.steps[0]
        return 1 + _MOST_CHANGE * xp.tanh(xp.astype(shift, np.float64))


def fit_perturbation(
    described: Description, log_ratio: np.ndarray, multipliers: np.ndarray, missing: float | None, seed: int
) -> Perturbation:
    """For held-out log-ratios of both samples, and (resampling, row) factors on their weights."""
    used, rng = np.flatnonzero(described.weights), np.random.default_rng([seed, 1])
    numbers, texts = (own[used] for own in described.matrices())
    y, log_ratio = described.y[used], np.clip(log_ratio[used], -_MOST_LOG_RATIO, _MOST_LOG_RATIO)
    encoder = wide_encoder(numbers, texts, y, missing)
    task = Task.of(
        encoder.transform(numbers, texts), y, described.weights[used], seed, units=described.units.take(used)
    )
    task = task.counting_units().sharpened
    basis, groups = fit_basis(task.x[task.probe], log_ratio[task.probe], rng)
    some = task.sample_rows(_ROWS_FOR_EVIDENCE)
    variances, inflations = _prior(task.take(some), log_ratio[some], basis, groups)
    root = np.sqrt(np.r_[INTERCEPT_VARIANCE, _VARIANCE_OF_SCALE, variances])

    def design(rows: slice) -> np.ndarray:
        return np.c_[np.ones(len(own := log_ratio[rows])), own, basis(task.x[rows])] * root

    slope, curvature = _derivatives(task, log_ratio)
    pull = rng.normal(size=(len(root), len(multipliers))) * np.sqrt(np.r_[1, 1, inflations])[:, None]
    along = rng.normal(size=(len(multipliers), 1))
    for rows in _blocks(len(y)):
        pull += design(rows).T @ ((multipliers[:, used[rows]] - 1 + along) * slope[rows]).T
    steps = linalg.solve(_gram(design, curvature) + np.eye(len(root)), pull, assume_a="pos") * root[:, None]
    return Perturbation(encoder, basis, steps.astype(np.float32))


def wide_encoder(numbers: np.ndarray, texts: np.ndarray, y: np.ndarray, missing: float | None) -> Encoder:
    """A learner's, with more indicators: the number that stands for the other categories would not move each alone."""
    encoder = fit_encoder(numbers, texts, y, missing, reshape=True, reorder=True)
    room = min(_MOST_INDICATORS, _MOST_INDICATOR_CELLS // max(texts.size, 1))
    widened = [replace(own, names=[""] * max(min(own.count, room), len(own.names))) for own in encoder.categories]
    return replace(encoder, categories=widened)


def _prior(task: Task, log_ratio: np.ndarray, basis: Basis, groups: list[Group]) -> tuple[np.ndarray, np.ndarray]:
    """For each function: its prior variance, and the factor on its noise from rows that are not independent."""
    slope, curvature = _derivatives(task, log_ratio)
    sizes = np.array([group.size for group in groups])
    starts, probed = np.cumsum(sizes) - sizes, basis(task.x[task.probe]).astype(float)
    spreads = np.add.reduceat(probed.var(axis=0), starts)
    centre, scale = probed.mean(axis=0), np.repeat(1 / np.sqrt(np.maximum(spreads, 1 / len(probed))), sizes)

    def design(rows: slice) -> np.ndarray:
        return np.c_[np.ones(len(slope[rows])), (basis(task.x[rows]) - centre) * scale]

    gram, working = _gram(design, curvature), slope + curvature * log_ratio
    response = np.sum([working[rows] @ design(rows) for rows in _blocks(len(slope))], axis=0)
    rivals = Counter(group.family for group in groups if group.size > 1)
    terms = [Term(group.family, (), (np.empty((group.size, 0)),), rivals[group.family]) for group in groups]
    if not task.units.independent:
        middles = np.vstack([basis(task.x[rows])[:, starts + sizes // 2] for rows in _blocks(len(slope))])
        for term, values in zip(terms, middles.T):
            term.inflation = float(np.fmax(task.inflation(values), 1))
    update_variances(terms, gram, response, _SWEEPS)
    variances, inflations, freedom = np.array([(term.variance, term.inflation, term.freedom) for term in terms]).T
    # Whether a group belongs at all is uncertain too, so even one that is left out keeps that much freedom.
    variances += freedom / np.maximum(np.add.reduceat(np.diag(gram)[1:], starts), 1)
    return np.repeat(variances, sizes) * scale**2, np.repeat(inflations, sizes)


def _derivatives(task: Task, log_ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unlike the task's own, the curvature is not raised to steady a step, which would understate the noise."""
    chance = special.expit(log_ratio + task.offset)
    return task.weights * (task.y - chance), task.weights * chance * (1 - chance)


def _gram(design: Callable[[slice], np.ndarray], curvature: np.ndarray) -> np.ndarray:
    """Σ h φφᵀ, kept positive where rows of both signs cancel."""
    positive = negative = np.zeros(())
    for rows in _blocks(len(curvature)):
        scaled, below = design(rows) * np.sqrt(np.abs(curvature[rows, None])), curvature[rows] < 0
        positive, negative = (
            total + own.T @ own for total, own in ((positive, scaled[~below]), (negative, scaled[below]))
        )
    if not negative.any():
        return positive
    whole = positive + negative + _RIDGE * np.diag(positive).mean() * np.eye(len(positive))
    shares, directions = linalg.eigh(positive - negative, whole)
    directions = whole @ directions
    return directions * np.maximum(shares, _LEAST_NET) @ directions.T


def _blocks(rows: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK) for start in range(0, rows, _BLOCK))
