"""The one training loop: batches, held-out rows, early stopping and learning curves."""

import time
from dataclasses import dataclass

import jax
import numpy as np

from neyman.errors import NeymanError
from neyman.learners.neural.architecture import Parameters
from neyman.learners.neural.backend import on_jax
from neyman.learners.neural.batches import Features, dropout_masks, full_batch, paired
from neyman.learners.neural.descent import Program, Rates, descend, initial_state, outputs_of
from neyman.learners.neural.schedule import Schedule
from neyman.learners.neural.softmax import Softmax
from neyman.model.records import LearningCurves
from neyman.progress import progress

_LEAST_GAIN = 2e-5  # in the mean loss, which is worth about 0.0002 in the squared error of log r


@dataclass(frozen=True)
class Rows:
    features: Features
    y: np.ndarray  # (row,), or (network, row) where networks differ in their labels. Truth values, for two classes
    weights: np.ndarray
    held: np.ndarray  # (network, row): the rows that each network must not learn from

    @property
    def score_shape(self) -> tuple[int, ...]:
        return () if self.y.dtype == bool else (int(self.y.max()) + 1,)


@dataclass(frozen=True)
class Trained:
    parameters: Parameters  # each network's best
    held_out: np.ndarray  # (network, row): raw outputs on its held-out rows, NaN elsewhere
    curves: LearningCurves


@on_jax
def train(
    program: Program, parameters: Parameters, rows: Rows, schedule: Schedule, rng: np.random.Generator
) -> Trained:
    """Train all networks together. Each has its own step size, halved when it stalls, and its own best round."""
    count = len(rows.held)
    signed = signed_shares(rows, ~rows.held)
    labels = rows.y if rows.y.ndim == 1 else rows.y[0]
    batches = full_batch(signed) if schedule.batch is None else paired(labels, signed, schedule.batch, rng)
    x = rows.features.on_device
    masks = dropout_masks(schedule.dropout, next(batches).rows.shape[1], x.shape[1], rng) if schedule.dropout else None
    watched = _HeldOut(rows)
    state, best = initial_state(program, parameters), jax.tree.map(np.array, parameters)
    best_loss, best_outputs = np.full(count, np.inf), np.zeros(watched.shape)
    stalled, step_size = np.zeros(count, int), np.full(count, float(schedule.rate))
    curves: dict[str, list[np.ndarray]] = {"training": [], "held_out": []}
    patience = schedule.patience if watched.any else None
    with progress("Training", schedule.rounds, "rounds") as bar:
        for finished in range(schedule.rounds):
            averaging = min(1, 2 / schedule.steps_per_round / min(1 + finished / 2, 4)) if schedule.averaged else 1
            rates = Rates(*(np.full(count, value, np.float32) for value in (step_size, schedule.l2, averaging)))
            left = schedule.steps_per_round
            while left:
                chunk = next(batches)
                steps = left if schedule.batch is None else min(left, len(chunk.rows))
                state, last_outputs = descend(program, state, x, masks, chunk, rates, steps)
                left -= steps
            outputs = watched.outputs(program, state.average, x)
            loss = _losses(program, outputs, watched.weights, watched.labels)
            last = (steps - 1) % len(chunk.rows)
            last_weights, last_labels = np.asarray(chunk.weights)[:, last], labels[None, np.asarray(chunk.rows)[last]]
            curves["training"].append(_losses(program, np.asarray(last_outputs), last_weights, last_labels))
            curves["held_out"].append(loss)

            kept = loss < best_loss if patience else np.isfinite(curves["training"][-1])
            stalled = np.where(loss < best_loss - _LEAST_GAIN, 0, stalled + 1)
            best_loss[kept], best_outputs[kept] = loss[kept], outputs[kept]
            for name, part in state.average.items():
                best[name][kept] = np.asarray(part)[kept]
            bar.update()
            if time.time() > schedule.deadline:
                break
            if patience:
                step_size[(stalled > 0) & (stalled % max(2, patience // 3) == 0)] /= 2
                if np.median(stalled) >= patience:
                    break
    if not np.isfinite(best_loss).all() or not all(np.isfinite(part).all() for part in best.values()):
        raise NeymanError("Training diverged. Lower the learning rate, or choose the cross-entropy loss.")
    training, held_out = (np.nan_to_num(np.round(curve, 5)).tolist() for curve in curves.values())
    ends = [schedule.steps_per_round * (1 + k) for k in range(len(training))]
    return Trained(
        best, watched.scatter(best_outputs), LearningCurves(steps=ends, training=training, held_out=held_out)
    )


class _HeldOut:
    """Each network's held-out rows, in chunks of one shape."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self.any = rows, bool(rows.held.any())
        counts = rows.held.sum(axis=1)
        self._chunk = 256 if rows.features.width > 256 else 4096 if counts.max() > 30_000 else 512
        self._real = np.arange(-(-counts.max() // self._chunk) * self._chunk) < counts[:, None]
        self._index = np.zeros(self._real.shape, np.int32)
        self._index[self._real] = np.nonzero(rows.held)[1]
        self.weights = np.take_along_axis(signed_shares(rows, rows.held), self._index, axis=1) * self._real
        self.labels = rows.y[self._index] if rows.y.ndim == 1 else np.take_along_axis(rows.y, self._index, axis=1)
        self.shape = self._index.shape + rows.score_shape

    def outputs(self, program: Program, parameters: Parameters, x: jax.Array) -> np.ndarray:
        starts = range(0, self._index.shape[1], self._chunk)
        parts = [outputs_of(program.forward, parameters, x, self._index[:, i : i + self._chunk]) for i in starts]
        return np.concatenate(parts, axis=1) if parts else np.zeros(self.shape)

    def scatter(self, outputs: np.ndarray) -> np.ndarray:
        spread = np.full(self._rows.held.shape + self._rows.score_shape, np.nan, np.float32)
        spread[self._rows.held] = outputs[self._real]
        return spread


def signed_shares(rows: Rows, used: np.ndarray) -> np.ndarray:
    """Weights that make each expectation a class's own weighted mean: they sum to ½ over H1 and −½ over H0.

    Over each of K classes, they sum to 1/K.
    """
    sides = [(rows.y == k, 1 / count) for count in rows.score_shape for k in range(count)]
    shares = np.zeros(used.shape, np.float32)
    for side, total in sides or ((rows.y, 0.5), (~rows.y, -0.5)):
        weights = rows.weights.astype(np.float32) * (used & side)
        shares += weights * (total / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30))
    return shares


def _losses(program: Program, outputs: np.ndarray, signed: np.ndarray, labels: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):  # a diverged network gets NaN, and is never kept
        if isinstance(program.loss, Softmax):
            return (signed * program.loss.values(outputs, labels)).sum(axis=1, dtype=float)
        phi, psi = program.loss.values(outputs)
        return np.where(signed > 0, signed * psi, -signed * phi).sum(axis=1, dtype=float)
