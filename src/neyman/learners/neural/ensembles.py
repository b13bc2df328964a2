"""From a Task to the Fit of several networks, trained together and averaged."""

from dataclasses import replace

import numpy as np

from neyman.hints import AnyArray
from neyman.learners.neural.architecture import Architecture, Parameters
from neyman.learners.neural.schedule import Schedule
from neyman.learners.neural.softmax import Softmax
from neyman.learners.task import Fit, Task
from neyman.losses import Loss


def fit_ensemble(
    task: Task,
    architecture: Architecture,
    loss: Loss,
    starts: list[Parameters],
    held: np.ndarray,
    schedule: Schedule,
    adaptive: bool,
) -> Fit:
    """Each network begins at one of `starts`, and holds out one row of `held`. Many classes take `Softmax`."""
    from neyman.learners.neural.batches import Features  # JAX is slow to import
    from neyman.learners.neural.descent import Program
    from neyman.learners.neural.training import Rows, train

    columns, two = task.x.shape[1], task.classes == 2
    program = Program(architecture, loss if two else Softmax(task.classes), adaptive)
    trained = train(
        program,
        {name: np.stack([start[name] for start in starts]).astype(np.float32) for name in starts[0]},
        Rows(Features(task.x, architecture.width(columns)), task.y if two else task.labels, task.weights, held),
        replace(schedule, deadline=task.deadline),
        np.random.default_rng([task.seed, 1]),
    )
    networks = [
        architecture.frozen({name: part[k] for name, part in trained.parameters.items()}, columns)
        for k in range(len(starts))
    ]
    score, times_held = program.loss.score, held.sum(axis=0)
    held_out = (np.nansum(score(trained.held_out), axis=0).T / np.where(times_held, times_held, np.nan)).T

    def forward(x: AnyArray) -> AnyArray:
        first, *others = (score(architecture(network, x)) for network in networks)
        return sum(others, first) * (1 / len(networks)) if others else first

    probe = task.x[task.probe]
    at_probe = np.array([score(architecture(network, probe)) for network in networks])
    variance = at_probe.var(axis=0)
    if two:
        units = np.asarray(architecture.last_units(networks[0], probe))
        variance = variance + last_layer_variance(task, units, at_probe.mean(axis=0))
    is_log_ratio = program.loss.estimates_ratio
    return Fit(forward, held_out, is_log_ratio, variance, len(networks), details={"learning_curves": trained.curves})


def last_layer_variance(task: Task, units: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Laplace's approximation, as if the last layer alone had been learned, with unit prior variance."""
    design = np.vstack([units, np.ones(len(scores))])
    some = task.take(task.probe)
    curvature = some.derivatives(scores)[1] * task.weights.sum() / some.weights.sum()
    return np.sum(design * np.linalg.solve((design * curvature) @ design.T + np.eye(len(design)), design), axis=0)
