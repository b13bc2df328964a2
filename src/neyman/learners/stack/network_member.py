"""The stack's networks: one for each fold, with a learned scale for each input and a linear shortcut."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neyman.learners.neural.ensembles import Ensemble
from neyman.learners.neural.perceptron import Perceptron
from neyman.learners.task import FOLDS, Task
from neyman.losses import Loss

_ROWS_TO_TRAIN_APART = 80_000  # from here on, a job for each fold pays


@dataclass(frozen=True)
class _Gated:
    """The penalty on both a gate and the weights behind it switches idle inputs off."""

    body: Perceptron

    def __call__(self, parameters: dict[str, Any], x: Any) -> Any:
        output = parameters["weight3"] @ self.last_units(parameters, x) + parameters["weight_shortcut"] @ x.T
        return x.__array_namespace__().reshape(output + parameters["bias3"], (-1,))

    def last_units(self, parameters: dict[str, Any], x: Any) -> Any:
        return self.body.last_units(parameters | {"weight0": parameters["weight0"] * parameters["weight_gate"]}, x)

    def width(self, columns: int) -> int:
        return self.body.width(columns)

    def frozen(self, parameters: dict[str, np.ndarray], columns: int) -> dict[str, np.ndarray]:
        return parameters | {
            name: parameters[name][:, :columns] for name in ("weight0", "weight_gate", "weight_shortcut")
        }


def planned_networks(task: Task, emphasis: np.ndarray) -> tuple[Ensemble, list[range]]:
    """The networks, and the groups to train them in. `emphasis` is each input's scale at the start."""
    from neyman.learners.neural.training import Schedule

    rng, rows, columns = np.random.default_rng(task.seed), len(task.y), task.x.shape[1]
    thorough = task.effort == "best"
    network = _Gated(Perceptron((64 if thorough or rows > 200_000 or rows < 16_000 else 32,) * 3, "silu"))
    gate = np.pad(emphasis, (0, network.width(columns) - columns))[None]
    starts = []
    for _ in range(FOLDS * (2 if thorough else 1)):
        start = network.body.initial(columns, rng)
        start["weight0"] *= 2.5 / np.sqrt(np.mean(emphasis**2))
        start["weight2"] *= 1.5
        starts.append(start | {"weight_gate": gate, "weight_shortcut": np.zeros_like(gate)})
    batch = 256 if rows < 200_000 else 1024
    steps_per_round = 16 if rows < 4000 else 32 * max(1, round(rows / batch / 55))
    rounds = 200 if thorough else max(24, min(100, 6000 // steps_per_round))
    patience = 25 if rows < 4000 or thorough else 12
    schedule = Schedule(
        batch,
        0.02 if rows < 16_000 else 0.01,
        (3 if rows < 16_000 else 1.5) / task.weights.sum(),
        steps_per_round,
        rounds,
        patience,
        averaged=True,
    )
    held = task.fold == np.arange(len(starts))[:, None] % FOLDS
    groups = [range(k, k + 1) for k in range(len(starts))] if rows >= _ROWS_TO_TRAIN_APART else [range(len(starts))]
    return Ensemble(task, network, Loss.cross_entropy(), starts, held, schedule, adaptive=True), groups
