"""From a Task to the Fit of several networks, trained together or in groups, and averaged."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from neyman.hints import AnyArray
from neyman.learners.neural.architecture import Architecture, Parameters
from neyman.learners.neural.schedule import Schedule
from neyman.learners.neural.softmax import Softmax
from neyman.learners.task import Fit, Task
from neyman.losses import Loss
from neyman.model.records import LearningCurves

if TYPE_CHECKING:
    from neyman.learners.neural.training import Trained


class Ensemble:
    """Each network begins at one of `starts`, and holds out one row of `held`. Many classes take `Softmax`."""

    def __init__(
        self,
        task: Task,
        architecture: Architecture,
        loss: Loss,
        starts: list[Parameters],
        held: np.ndarray,
        schedule: Schedule,
        adaptive: bool,
    ) -> None:
        from neyman.learners.neural.batches import Features  # JAX is slow to import
        from neyman.learners.neural.descent import Program

        self._task, self._architecture, self._starts, self._held = task, architecture, starts, held
        self._program = Program(architecture, loss if task.classes == 2 else Softmax(task.classes), adaptive)
        self._schedule = replace(schedule, deadline=task.deadline)
        self._features = Features(task.x, architecture.width(task.x.shape[1]))

    def trained(self, members: Sequence[int]) -> Trained:
        """These networks, in one compiled loop."""
        from neyman.learners.neural.training import Rows, train

        task, starts = self._task, [self._starts[k] for k in members]
        parameters = {name: np.stack([start[name] for start in starts]).astype(np.float32) for name in starts[0]}
        rows = Rows(
            self._features, task.y if task.classes == 2 else task.labels, task.weights, self._held[list(members)]
        )
        return train(
            self._program, parameters, rows, self._schedule, np.random.default_rng([task.seed, 1 + members[0]])
        )

    def fit(self, groups: Sequence[Trained] = ()) -> Fit:
        """From groups that have been `trained`, or else from training all networks together."""
        groups, columns = groups or [self.trained(range(len(self._starts)))], self._task.x.shape[1]
        networks = [
            self._architecture.frozen({name: part[k] for name, part in group.parameters.items()}, columns)
            for group in groups
            for k in range(len(group.held_out))
        ]
        loss = self._program.loss
        scores = sum(np.nansum(loss.score(group.held_out), axis=0) for group in groups)
        held_out = (np.transpose(scores) / np.where(times_held := self._held.sum(axis=0), times_held, np.nan)).T
        each = [group.curves for group in groups]
        curves = LearningCurves(
            steps=min((own["steps"] for own in each), key=len),
            training=[list(chain(*losses)) for losses in zip(*(own["training"] for own in each))],
            held_out=[list(chain(*losses)) for losses in zip(*(own["held_out"] for own in each))],
        )
        return _averaged(self._task, self._architecture, loss, networks, held_out, curves)


def _averaged(
    task: Task,
    architecture: Architecture,
    loss: Loss | Softmax,
    networks: list[Parameters],
    held_out: np.ndarray,
    curves: LearningCurves,
) -> Fit:
    def forward(x: AnyArray) -> AnyArray:
        first, *others = (loss.score(architecture(network, x)) for network in networks)
        return sum(others, first) * (1 / len(networks)) if others else first

    probe = task.x[task.probe]
    at_probe = np.array([loss.score(architecture(network, probe)) for network in networks])
    variance = at_probe.var(axis=0)
    if task.classes == 2:
        units = np.asarray(architecture.last_units(networks[0], probe))
        variance = variance + _last_layer_variance(task, units, at_probe.mean(axis=0))
    return Fit(forward, held_out, loss.estimates_ratio, variance, len(networks), details={"learning_curves": curves})


def _last_layer_variance(task: Task, units: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Laplace's approximation, as if the last layer alone had been learned, with unit prior variance."""
    design = np.vstack([units, np.ones(len(scores))])
    some = task.take(task.probe)
    curvature = some.derivatives(scores)[1] * task.weights.sum() / some.weights.sum()
    return np.sum(design * np.linalg.solve((design * curvature) @ design.T + np.eye(len(design)), design), axis=0)
