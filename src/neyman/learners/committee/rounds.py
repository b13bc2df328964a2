"""Training a group of networks, each without one fold. They stop together, by all their held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from neyman.learners.committee.inputs import Inputs
from neyman.learners.committee.layers import Shape, Weights, find_gradient, outputs, quick_silu
from neyman.learners.committee.optimizer import Optimizer
from neyman.learners.neural.architecture import by_row
from neyman.learners.task import FOLDS, ROWS_AT_ONCE, Task
from neyman.model.records import LearningCurves
from neyman.numerics.draws import endless_draws
from neyman.progress import progress

_ROUNDS = 16  # held-out rows are scored after each
_STEADY_ROUNDS = 6  # at the full rate, which then falls evenly to nothing
_PATIENCE, _LAST_ROUNDS = 3, 2  # after so many rounds with no gain, the rate falls to nothing in so many
_WARM_STEPS = 10  # over which the rate rises at the start
_SLOPES = (1, 0.8, 0.6)  # a network that is only too sure is still improving, since its scores are scaled at the end
_CELLS_TO_WATCH = 40_000  # rows times outputs; more would not change the best round
_DECAY, _MOST_DECAY = 0.08, 3  # of the weights; the second is for a whole course, lest a long one forget its rows
_BALANCE = 0.5  # a class fills batches as this power of its size: a small one is seen often, but not learned by heart


@dataclass(frozen=True)
class Course:
    width: int
    depth: int
    batch: int
    steps: int  # at most
    rate: float


@dataclass(frozen=True)
class Group:
    networks: list[Weights]
    held_out: list[np.ndarray]  # each one's scores on its fold
    curves: LearningCurves


@np.errstate(over="ignore")
def train(task: Task, inputs: Inputs, gates: np.ndarray, course: Course, folds: Sequence[int]) -> Group:
    """A network without each of these folds. `gates` are the inputs' scales at the start."""
    rng = np.random.default_rng([task.seed, folds[0]])
    shape = Shape(len(folds), len(gates), course.width, course.depth, task.outputs)
    flat = shape.initial(gates, rng)
    gradient, average, best = flat.copy(), flat.copy(), flat.copy()
    weights, by_part = shape.views(flat), shape.views(gradient)
    l2 = float(1 / task.weights.sum())  # a prior, which the rows outweigh as they grow
    optimizer = Optimizer(shape, flat, l2, min(_DECAY, _MOST_DECAY / (course.rate * course.steps)))
    batches, watched = _Batches(task, inputs, folds, course.batch, rng), _Watched(task, inputs, folds)
    curves, losses = LearningCurves(steps=[], training=[], held_out=[]), list[float]()
    steps, end, rate = max(course.steps // _ROUNDS, 1), _ROUNDS, course.rate
    with progress("Training", _ROUNDS, "rounds") as bar:
        while (done := len(losses)) < end and not (done and task.is_late):
            lower = rate * (1 - 1 / (end - done)) if done >= _STEADY_ROUNDS or end < _ROUNDS else rate
            for step, own_rate in enumerate(np.linspace(rate, lower, steps, endpoint=False).tolist(), 1 + done * steps):
                x, labels = batches.draw()
                find_gradient(weights, x, partial(batches.slopes, labels), by_part)
                optimizer.step(gradient, own_rate * min(1, step / _WARM_STEPS))
                average += (flat - average) * (1 / steps)
            each = watched.losses(shape.views(average))
            losses.append((each @ watched.totals).min())
            curves["steps"].append(step)
            curves["training"].append(batches.losses(labels, outputs(weights, x, quick_silu)).round(5).tolist())
            curves["held_out"].append(each[0].round(5).tolist())
            stalled, rate = done - int(np.argmin(losses)), lower
            if not stalled:
                best[:] = average
            elif stalled >= _PATIENCE:
                end = min(end, done + 1 + _LAST_ROUNDS)
            bar.update()
    networks = [shape.views(best).of_network(k) for k in range(len(folds))]
    held_out = [by_row(_raw(own, inputs, task.x[task.fold == k]), task.outputs) for own, k in zip(networks, folds)]
    return Group(networks, held_out, curves)


class _Batches:
    """Rows are drawn in proportion to their weights, so that no heavy row jolts a step."""

    def __init__(self, task: Task, inputs: Inputs, folds: Sequence[int], size: int, rng: np.random.Generator) -> None:
        totals = np.bincount(task.labels, task.weights)
        chances = task.weights * (totals ** (_BALANCE - 1))[task.labels]
        self._task, self._inputs, self._size = task, inputs, size
        each = (np.flatnonzero(task.fold != k) for k in folds)
        self._streams = [endless_draws(rows, chances[rows], size, rng) for rows in each]
        self._offsets = np.float32(_BALANCE) * task.offsets.astype(np.float32).reshape(-1, 1)
        self._classes = np.arange(task.classes)[-task.outputs :, None]

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        """(network, input, row), and (network, 1, row)."""
        rows = np.concatenate([next(stream) for stream in self._streams])
        x = self._inputs(self._task.x.take(rows, axis=0))
        return x.reshape(-1, self._size, x.shape[1]).mT, self._task.labels.take(rows).reshape(-1, 1, self._size)

    def slopes(self, labels: np.ndarray, raw: np.ndarray) -> np.ndarray:
        """Of the mean cross-entropy."""
        logits = raw + self._offsets
        chances = special.expit(logits) if len(self._classes) == 1 else special.softmax(logits, axis=1)
        return (chances - (labels == self._classes)) * (1 / self._size)

    def losses(self, labels: np.ndarray, raw: np.ndarray) -> np.ndarray:
        return _cross_entropies(raw + self._offsets, labels).mean(axis=1, dtype=float)


class _Watched:
    """Each network's held-out rows, or some of them."""

    def __init__(self, task: Task, inputs: Inputs, folds: Sequence[int]) -> None:
        some = task.subsample(_CELLS_TO_WATCH * FOLDS // task.outputs)
        self._inputs, self._offsets = inputs, some.offsets.reshape(-1, 1)  # a fold of few units may lack a class
        self._folds = [some.take(some.fold == k) for k in folds]
        self.totals = np.array([own.weights.sum() for own in self._folds])

    def losses(self, weights: Weights) -> np.ndarray:
        """(slope, network): the mean cross-entropy."""
        sums = []
        for k, own in enumerate(self._folds):
            logits = np.multiply.outer(_SLOPES, _raw(weights.of_network(k), self._inputs, own.x)) + self._offsets
            sums.append(_cross_entropies(logits, own.labels[None, None]) @ own.weights)
        return np.transpose(sums) / np.maximum(self.totals, 1e-300)


def _cross_entropies(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From (any, output, row) and (any, 1, row) to (any, row)."""
    if logits.shape[1] == 1:
        return np.logaddexp(0, np.where(labels, -logits, logits))[:, 0]
    return -np.take_along_axis(special.log_softmax(logits, axis=1), labels, axis=1)[:, 0]


def _raw(network: Weights, inputs: Inputs, x: np.ndarray) -> np.ndarray:
    """(output, row)."""
    blocks = np.array_split(x, 1 + len(x) // ROWS_AT_ONCE)
    return np.concatenate([outputs(network, inputs(block).T, quick_silu) for block in blocks], axis=1)
