"""Multilayer networks."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any, final

import numpy as np

from neyman.errors import require_choice, require_count
from neyman.learners.neural import Neural
from neyman.learners.task import Task
from neyman.model.activations import ACTIVATIONS


@dataclass(frozen=True)
class Perceptron:
    hidden: tuple[int, ...]
    activation: str
    start: float = 0.0  # the output before training

    def __call__(self, parameters: dict[str, Any], x: Any) -> Any:
        # With rows last, XLA needs no transposes for the gradient, and narrow layers vectorise.
        units = parameters["weight0"] @ x.T + parameters["bias0"]
        for layer in range(1, len(self.hidden) + 1):
            units = parameters[f"weight{layer}"] @ ACTIVATIONS[self.activation](units) + parameters[f"bias{layer}"]
        return x.__array_namespace__().reshape(units, (-1,))

    def width(self, columns: int) -> int:
        """Rounded up, so that tables of similar width share compiled code."""
        return next((width for width in (12, 20, 32) if columns <= width), -(-columns // 16) * 16)

    def initial(self, columns: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        parameters = {}
        for layer, (inputs, units) in enumerate(pairwise((columns, *self.hidden, 1))):
            last = layer == len(self.hidden)
            weight = rng.normal(size=(units, inputs)) * (0.1 if last else 1.0) / np.sqrt(inputs)
            parameters[f"weight{layer}"] = (
                weight if layer else np.pad(weight, ((0, 0), (0, self.width(columns) - columns)))
            )
            parameters[f"bias{layer}"] = np.full((1, 1), self.start) if last else rng.normal(size=(units, 1)) * 0.3
        return parameters

    def frozen(self, parameters: dict[str, np.ndarray], columns: int) -> dict[str, np.ndarray]:
        return parameters | {"weight0": parameters["weight0"][:, :columns]}


@final
@dataclass(eq=False, repr=False)
class Network(Neural):
    """A fully connected network, trained with any loss. docs/learners.md lists the training settings.

    `hidden` gives the width of each hidden layer, and `activation` is one of silu, relu, gelu, tanh,
    sigmoid and softplus.
    """

    hidden: Sequence[int] | int = (64, 64)
    _: KW_ONLY
    activation: str = "silu"

    def _architecture(self, task: Task) -> Perceptron:
        require_choice("activation", self.activation, tuple(ACTIVATIONS))
        hidden = tuple(self.hidden) if isinstance(self.hidden, Sequence) else (self.hidden,)
        for width in hidden:
            require_count("A hidden layer's width", width, most=8192)
        # The authors' unit max(w, 0) has no gradient below zero, so it starts at r = 1.
        return Perceptron(hidden, self.activation, start=float(getattr(self._checked_loss(), "rectified", False)))

    def _adam_rate(self, task: Task) -> float:
        return 0.01 / max(1.0, task.x.shape[1] / 64) ** 0.5
