"""From a Task to the Fit of several networks, trained together and averaged."""

from typing import Any, Protocol

import numpy as np

from neyman.learners.task import Fit, Task
from neyman.losses import Loss


class Architecture(Protocol):
    """Hashable by value, so that compiled code is reused."""

    def __call__(self, parameters: dict[str, Any], x: Any) -> Any: ...

    def last_units(self, parameters: dict[str, Any], x: Any) -> Any: ...

    def width(self, columns: int) -> int: ...

    def frozen(self, parameters: dict[str, np.ndarray], columns: int) -> dict[str, np.ndarray]: ...


def train_networks(
    task: Task,
    architecture: Architecture,
    loss: Loss,
    starts: list[dict[str, np.ndarray]],
    held: np.ndarray,
    schedule: Any,
    adaptive: bool,
) -> Fit:
    """Each network begins at one of `starts`, and holds out one row of `held`."""
    from neyman.learners.descent import Program  # JAX is slow to import
    from neyman.learners.training import Rows, train

    columns, probe = task.x.shape[1], task.x[task.probe]
    parameters = {name: np.stack([start[name] for start in starts]).astype(np.float32) for name in starts[0]}
    rows, rng = (
        Rows(task.x, task.y, task.weights, held, architecture.width(columns)),
        np.random.default_rng([task.seed, 1]),
    )
    trained = train(Program(architecture, loss, adaptive), parameters, rows, schedule, rng)
    networks = [
        architecture.frozen({name: part[k] for name, part in trained.parameters.items()}, columns)
        for k in range(len(starts))
    ]

    def forward(x: Any) -> Any:
        first, *others = (loss.score(architecture(network, x)) for network in networks)
        return sum(others, first) * (1 / len(networks)) if others else first

    scores, times_held = np.nansum(loss.score(trained.held_out), axis=0), held.sum(axis=0)
    held_out = scores / np.where(times_held, times_held, np.nan)
    at_probe = np.array([loss.score(architecture(network, probe)) for network in networks])
    variance = _last_layer_variance(
        task, np.asarray(architecture.last_units(networks[0], probe)), at_probe.mean(axis=0)
    )
    variance += at_probe.var(axis=0)
    return Fit(
        forward, held_out, loss.estimates_ratio, variance, len(networks), details={"learning_curves": trained.curves}
    )


def _last_layer_variance(task: Task, units: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Laplace's approximation, as if the last layer alone had been learned, with unit prior variance."""
    design = np.vstack([units, np.ones(len(scores))])
    some = task.take(task.probe)
    curvature = some.derivatives(scores)[1] * task.weights.sum() / some.weights.sum()
    return np.sum(design * np.linalg.solve((design * curvature) @ design.T + np.eye(len(design)), design), axis=0)
