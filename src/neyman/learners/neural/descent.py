"""The compiled steps of gradient descent, for many networks at once. JAX runs them on a GPU if it sees one."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from neyman.learners.neural.architecture import Augmenting, Net, Parameters, Penalised
from neyman.learners.neural.softmax import Softmax
from neyman.losses import Loss

_LARGEST_GRADIENT = 5.0  # one row of an exponential loss can otherwise throw a network off
_STRIDE = 8  # steps between updates of the average, each of which is a pass over memory
DROPOUT_MASKS, _MASK_STRIDE = 1021, 389  # primes, so that every mask comes up in turn, each far from the last
type Held = jax.Array | np.ndarray  # on the device, or still to be sent there


@dataclass(frozen=True)
class Program:
    """All that the compiled code depends on, apart from shapes."""

    forward: Net
    loss: Loss | Softmax
    adaptive: bool  # Adam, or plain descent

    @property
    def optimizer(self) -> optax.GradientTransformation:
        return optax.scale_by_adam(b2=0.99) if self.adaptive else optax.identity()


class State(NamedTuple):
    """Each array has the networks along its first axis."""

    parameters: Parameters
    average: Parameters  # a running mean of the parameters, which is what gets scored
    optimizer: optax.OptState
    steps: jax.Array


class Batches(NamedTuple):
    """Networks share the rows of a batch, but each has its own labels and weights."""

    rows: Held  # (batch, row): positions among the features
    weights: Held  # (network, batch, row); positive for H1 and negative for H0, unless there are `labels`
    labels: Held | None = None  # (batch, row), where the classes are many


class Rates(NamedTuple):
    """One value for each network."""

    step: np.ndarray
    l2: np.ndarray  # the penalty is l2/2 times the sum of squares of the parameters named "weight..."
    averaging: np.ndarray  # the share that each step has in the average


def initial_state(program: Program, parameters: Parameters) -> State:
    # Shapes alone, since each JAX operation outside jit would be compiled by itself.
    shapes = jax.eval_shape(jax.vmap(program.optimizer.init), parameters)
    optimizer = jax.tree.map(lambda shape: np.zeros(shape.shape, shape.dtype), shapes)
    steps = np.zeros(len(next(iter(parameters.values()))), np.int32)
    return State(*jax.device_put(jax.tree.map(np.array, (parameters, parameters, optimizer, steps))))


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def descend(
    program: Program, state: State, x: jax.Array, masks: jax.Array | None, batches: Batches, rates: Rates, steps: int
) -> tuple[State, jax.Array]:
    """Take `steps` steps, cycling through the batches. Also returns the raw outputs on the last batch."""

    def step(state: State, weights: Held, rates: Rates, batch: jax.Array) -> tuple[State, jax.Array]:
        index = batches.rows[batch]
        rows = x.at[index].get(mode="promise_in_bounds")
        if isinstance(program.forward, Augmenting):
            rows = program.forward.varied(rows, state.steps)
        if masks is not None:
            start = state.steps % DROPOUT_MASKS * _MASK_STRIDE % DROPOUT_MASKS
            rows *= jax.lax.dynamic_slice_in_dim(masks, start, len(index))
        outputs, pull_back = jax.vjp(lambda parameters: program.forward(parameters, rows), state.parameters)
        if isinstance(program.loss, Softmax):
            slopes = jnp.asarray(weights)[:, None] * program.loss.slopes(outputs, jnp.asarray(batches.labels)[batch])
        else:
            phi, psi = program.loss.slopes(outputs)
            slopes = jnp.where(weights > 0, weights * psi, -weights * phi).astype(outputs.dtype)
        (gradient,) = pull_back(slopes * jnp.minimum(1, _LARGEST_GRADIENT / jnp.abs(slopes).sum()))
        if isinstance(program.forward, Penalised):
            extra = jax.grad(program.forward.penalty)(state.parameters, rows, weights)
            gradient = jax.tree.map(jnp.add, gradient, extra)
        gradient = {
            name: part + rates.l2 * state.parameters[name] if name.startswith("weight") else part
            for name, part in gradient.items()
        }
        direction, optimizer = program.optimizer.update(gradient, state.optimizer)
        parameters = jax.tree.map(lambda old, move: old - rates.step * move, state.parameters, direction)
        return State(parameters, state.average, optimizer, state.steps + 1), outputs

    def run(state: State, weights: Held, rates: Rates) -> tuple[State, jax.Array]:
        def body(index: jax.Array, carried: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
            return step(carried[0], weights[index % len(weights)], rates, index % len(weights))

        def stride(number: jax.Array, carried: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
            first = number * _STRIDE
            state, outputs = jax.lax.fori_loop(first, jnp.minimum(first + _STRIDE, steps), body, carried)
            share = 1 - (1 - rates.averaging) ** _STRIDE
            average = jax.tree.map(lambda old, new: old + share * (new - old), state.average, state.parameters)
            return state._replace(average=average), outputs

        classes = (program.loss.classes,) if isinstance(program.loss, Softmax) else ()
        outputs = jnp.zeros((*weights[0].shape, *classes), weights.dtype)
        return jax.lax.fori_loop(0, -(-steps // _STRIDE), stride, (state, outputs))

    each = (state, batches.weights, rates)
    if len(batches.weights) == 1:  # XLA's plain products are faster than its batched ones
        return jax.tree.map(lambda part: part[None], run(*jax.tree.map(lambda part: part[0], each)))
    return jax.vmap(run)(*each)


@partial(jax.jit, static_argnums=0)
def outputs_of(forward: Net, parameters: Parameters, x: jax.Array, index: Held) -> jax.Array:
    """Each network's raw outputs on its own rows, which `index` gives as (network, row)."""
    return jax.vmap(forward)(parameters, x.at[index].get(mode="promise_in_bounds"))
