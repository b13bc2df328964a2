"""The forward pass of a fully connected network."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from neyman.hints import AnyArray
from neyman.learners.neural.architecture import Parameters, by_row
from neyman.model.activations import ACTIVATIONS


@dataclass(frozen=True)
class Perceptron:
    hidden: tuple[int, ...]
    activation: str
    start: float = 0.0  # the output before training
    outputs: int = 1

    def __call__(self, parameters: Parameters, x: AnyArray) -> AnyArray:
        last = len(self.hidden)
        output = parameters[f"weight{last}"] @ self.last_units(parameters, x) + parameters[f"bias{last}"]
        return by_row(output, self.outputs)

    def last_units(self, parameters: Parameters, x: AnyArray) -> AnyArray:
        """(unit, row). With rows last, XLA needs no transposes for the gradient, and narrow layers vectorise."""
        units = x.T
        for layer in range(len(self.hidden)):
            units = ACTIVATIONS[self.activation](parameters[f"weight{layer}"] @ units + parameters[f"bias{layer}"])
        return units

    def width(self, columns: int) -> int:
        """Rounded up, so that tables of similar width share compiled code."""
        return next((width for width in (12, 20, 32) if columns <= width), -(-columns // 16) * 16)

    def initial(self, columns: int, rng: np.random.Generator) -> Parameters:
        parameters = {}
        for layer, (inputs, units) in enumerate(pairwise((columns, *self.hidden, self.outputs))):
            last = layer == len(self.hidden)
            weight = rng.normal(size=(units, inputs)) * (0.1 if last else 1.0) / np.sqrt(inputs)
            parameters[f"weight{layer}"] = (
                weight if layer else np.pad(weight, ((0, 0), (0, self.width(columns) - columns)))
            )
            parameters[f"bias{layer}"] = np.full((units, 1), self.start) if last else rng.normal(size=(units, 1)) * 0.3
        return parameters

    def frozen(self, parameters: Parameters, columns: int) -> Parameters:
        return parameters | {"weight0": parameters["weight0"][:, :columns]}
