"""The compiled steps of gradient descent, for many networks at once. JAX runs them on a GPU if it sees one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from neyman.losses import Loss

_LARGEST_GRADIENT = 5.0  # one row of an exponential loss can otherwise throw a network off
_STRIDE = 8  # steps between updates of the average, each of which is a pass over memory
DROPOUT_MASKS = 1021
Parameters = dict[str, Any]


@dataclass(frozen=True)
class Program:
    """All that the compiled code depends on, apart from shapes."""

    forward: Callable[[Parameters, Any], Any]  # one network's raw outputs; must hash by value
    # It may also have `varied(rows, step)`, to augment a batch, and `penalty(parameters, rows, weights)`.
    loss: Loss
    adaptive: bool  # Adam, or plain descent

    @property
    def optimizer(self) -> optax.GradientTransformation:
        return optax.scale_by_adam(b2=0.99) if self.adaptive else optax.identity()


class State(NamedTuple):
    """Each array has the networks along its first axis."""

    parameters: Parameters
    average: Parameters  # a running mean of the parameters, which is what gets scored
    optimizer: Any
    steps: Any


class Batches(NamedTuple):
    """Networks share the rows of a batch, but each has its own labels and weights."""

    index: Any  # (batch, row)
    weights: Any  # (network, batch, row); positive for H1 and negative for H0


class Rates(NamedTuple):
    """One value for each network."""

    step: Any
    l2: Any  # the penalty is l2/2 times the sum of squares of the parameters named "weight..."
    averaging: Any  # the share that each step has in the average


def initial_state(program: Program, parameters: Parameters) -> State:
    # Shapes alone, since each JAX operation outside jit would be compiled by itself.
    shapes = jax.eval_shape(jax.vmap(program.optimizer.init), parameters)
    optimizer = jax.tree.map(lambda shape: np.zeros(shape.shape, shape.dtype), shapes)
    steps = np.zeros(len(next(iter(parameters.values()))), np.int32)
    return State(*jax.device_put(jax.tree.map(np.array, (parameters, parameters, optimizer, steps))))


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def descend(
    program: Program, state: State, x: Any, masks: Any, batches: Batches, rates: Rates, steps: int
) -> tuple[State, Any]:
    """Take `steps` steps, cycling through the batches. Also returns the raw outputs on the last batch."""

    def step(state: State, weights: Any, rates: Rates, index: Any) -> tuple[State, Any]:
        rows = x.at[index].get(mode="promise_in_bounds")
        if hasattr(program.forward, "varied"):
            rows = program.forward.varied(rows, state.steps)
        if masks is not None:
            rows *= jax.lax.dynamic_slice_in_dim(masks, state.steps % DROPOUT_MASKS * 389 % DROPOUT_MASKS, len(index))
        outputs, pull_back = jax.vjp(lambda parameters: program.forward(parameters, rows), state.parameters)
        phi, psi = program.loss.slopes(outputs)
        slopes = jnp.where(weights > 0, weights * psi, -weights * phi).astype(outputs.dtype)
        (gradient,) = pull_back(slopes * jnp.minimum(1, _LARGEST_GRADIENT / jnp.abs(slopes).sum()))
        if hasattr(program.forward, "penalty"):
            extra = jax.grad(program.forward.penalty)(state.parameters, rows, weights)
            gradient = jax.tree.map(jnp.add, gradient, extra)
        gradient = {
            name: part + rates.l2 * state.parameters[name] if name.startswith("weight") else part
            for name, part in gradient.items()
        }
        direction, optimizer = program.optimizer.update(gradient, state.optimizer)
        parameters = jax.tree.map(lambda old, move: old - rates.step * move, state.parameters, direction)
        return State(parameters, state.average, optimizer, state.steps + 1), outputs

    def run(state: State, weights: Any, rates: Rates) -> tuple[State, Any]:
        def body(index: Any, carried: tuple[State, Any]) -> tuple[State, Any]:
            return step(carried[0], weights[index % len(weights)], rates, batches.index[index % len(weights)])

        def stride(number: Any, carried: tuple[State, Any]) -> tuple[State, Any]:
            first = number * _STRIDE
            state, outputs = jax.lax.fori_loop(first, jnp.minimum(first + _STRIDE, steps), body, carried)
            share = 1 - (1 - rates.averaging) ** _STRIDE
            average = jax.tree.map(lambda old, new: old + share * (new - old), state.average, state.parameters)
            return state._replace(average=average), outputs

        return jax.lax.fori_loop(0, -(-steps // _STRIDE), stride, (state, jnp.zeros_like(weights[0])))

    each = (state, batches.weights, rates)
    if len(batches.weights) == 1:  # XLA's plain products are faster than its batched ones
        return jax.tree.map(lambda part: part[None], run(*jax.tree.map(lambda part: part[0], each)))
    return jax.vmap(run)(*each)


@partial(jax.jit, static_argnums=0)
def outputs_of(forward: Callable[[Parameters, Any], Any], parameters: Parameters, x: Any, index: Any) -> Any:
    """Each network's raw outputs on its own rows, which `index` gives as (network, row)."""
    return jax.vmap(forward)(parameters, x.at[index].get(mode="promise_in_bounds"))
