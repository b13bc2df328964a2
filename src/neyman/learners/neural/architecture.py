"""What the training loop needs of a network."""

from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from neyman.hints import AnyArray

if TYPE_CHECKING:
    import jax

type Parameters = dict[str, np.ndarray]  # in training, JAX's arrays stand in for these


def by_row(output: AnyArray, outputs: int) -> AnyArray:
    """From (output, row) to the shape of a score."""
    return output.__array_namespace__().reshape(output, (-1,)) if outputs == 1 else output.T


class Net(Protocol):
    """Hashable by value, so that compiled code is reused."""

    def __call__(self, parameters: Parameters, x: AnyArray) -> AnyArray:
        """One raw output for each row; or with many classes, (row, class)."""


class Architecture(Net, Protocol):
    def last_units(self, parameters: Parameters, x: AnyArray) -> AnyArray:
        """(unit, row)."""

    def width(self, columns: int) -> int:
        """The columns that it trains on; those past the task's are zeros."""

    def frozen(self, parameters: Parameters, columns: int) -> Parameters:
        """For the task's own columns."""


class Startable(Architecture, Protocol):
    def initial(self, columns: int, rng: np.random.Generator) -> Parameters: ...


@runtime_checkable
class Augmenting(Protocol):
    def varied(self, x: jax.Array, step: jax.Array) -> jax.Array:
        """A training batch, changed in a way that keeps its labels."""


@runtime_checkable
class Penalised(Protocol):
    def penalty(self, parameters: Parameters, x: jax.Array, weights: jax.Array) -> jax.Array:
        """What is added to the loss of a batch."""
