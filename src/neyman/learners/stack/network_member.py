"""The stack's networks: one for each fold, with a learned scale for each input and a linear shortcut."""

from dataclasses import dataclass

import numpy as np

from neyman.hints import AnyArray
from neyman.learners.neural.architecture import Parameters, by_row
from neyman.learners.neural.ensembles import Ensemble
from neyman.learners.neural.perceptron import Perceptron
from neyman.learners.stack.plan import NetworkPlan
from neyman.learners.task import FOLDS, Task
from neyman.losses import Loss


@dataclass(frozen=True)
class _Gated:
    """The penalty on both a gate and the weights behind it switches idle inputs off."""

    body: Perceptron

    def __call__(self, parameters: Parameters, x: AnyArray) -> AnyArray:
        output = parameters["weight3"] @ self.last_units(parameters, x) + parameters["weight_shortcut"] @ x.T
        return by_row(output + parameters["bias3"], self.body.outputs)

    def last_units(self, parameters: Parameters, x: AnyArray) -> AnyArray:
        return self.body.last_units(parameters | {"weight0": parameters["weight0"] * parameters["weight_gate"]}, x)

    def width(self, columns: int) -> int:
        return self.body.width(columns)

    def frozen(self, parameters: Parameters, columns: int) -> Parameters:
        return parameters | {
            name: parameters[name][:, :columns] for name in ("weight0", "weight_gate", "weight_shortcut")
        }


def planned_networks(task: Task, plan: NetworkPlan, emphasis: np.ndarray) -> tuple[Ensemble, list[range]]:
    """The networks, and the groups to train them in. `emphasis` is each input's scale at the start."""
    rng, columns = np.random.default_rng(task.seed), task.x.shape[1]
    network = _Gated(Perceptron(plan.hidden, "silu", outputs=task.outputs))
    gate = np.pad(emphasis, (0, network.width(columns) - columns))[None]
    starts = []
    for _ in range(plan.count):
        start = network.body.initial(columns, rng)
        start["weight0"] *= plan.first_gain / np.sqrt(np.mean(emphasis**2))
        start["weight2"] *= plan.last_gain
        starts.append(start | {"weight_gate": gate, "weight_shortcut": np.zeros((task.outputs, gate.size))})
    held = task.fold == np.arange(plan.count)[:, None] % FOLDS
    groups = [range(k, k + 1) for k in range(plan.count)] if plan.apart else [range(plan.count)]
    return Ensemble(task, network, Loss.cross_entropy(), starts, held, plan.schedule, adaptive=True), groups
