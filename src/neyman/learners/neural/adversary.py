"""Networks trained against an adversary that guesses a protected column's bin from their score."""

from dataclasses import dataclass
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np

from neyman.hints import AnyArray, Forward
from neyman.learners.neural.architecture import Parameters
from neyman.learners.neural.batches import Features
from neyman.learners.neural.descent import Program
from neyman.learners.neural.perceptron import Perceptron
from neyman.learners.neural.schedule import Schedule
from neyman.learners.neural.training import Rows, train
from neyman.learners.task import Task
from neyman.losses import Loss
from neyman.stats.closure import binned

STRENGTHS = (0.0, 1.0, 3.0, 10.0, 30.0, 100.0)
_BINS, _KNOTS = 12, np.linspace(-2.5, 2.5, 9, dtype=np.float32)
# A batch must fill every bin for the adversary, and two players need small steps. No loss says when to stop.
_BATCH, _RATE, _STEPS_PER_ROUND = 1024, 0.004, 96
_ROUNDS = {"quick": 12, "normal": 24, "best": 100}
_QUICKNESS = 8.0  # how much faster than the classifier the adversary learns, so that it keeps up


@dataclass(frozen=True)
class _Opposed:
    """A row holds the classifier's features, and then each protected feature's bin as indicators."""

    body: Perceptron
    features: int
    protected: int
    classes: tuple[int, ...]  # the signs of the weights of the classes to flatten

    def __call__(self, parameters: Parameters, x: AnyArray) -> AnyArray:
        return self.body(parameters, cast(AnyArray, cast(jax.Array, x)[:, : self.features]))

    def penalty(self, parameters: Parameters, x: jax.Array, weights: jax.Array) -> jax.Array:
        """The adversary's loss, whose gradient reaches the classifier reversed and times its strength."""
        scores, total = self(parameters, x), jnp.zeros(())
        reversed_ = -jax.lax.stop_gradient(parameters["strength"]) * scores
        scores = reversed_ + jax.lax.stop_gradient(scores - reversed_)
        bins = x[:, self.features :].reshape(len(x), self.protected, _BINS)
        for side, sign in enumerate(self.classes):
            shares = jnp.maximum(sign * weights, 0)
            shares /= shares.sum() + 1e-20
            centred = scores - shares @ scores  # standardised, so that shrinking the score hides nothing
            near = jnp.exp(-jnp.square(centred[:, None] * jax.lax.rsqrt(shares @ centred**2 + 1e-6) - _KNOTS))
            logits = _QUICKNESS * (
                jnp.einsum("rk,kpb->rpb", near, parameters["guess"][side]) + parameters["prior"][side]
            )
            total -= shares @ (bins * jax.nn.log_softmax(logits)).sum(axis=(1, 2))
        return total


def fit_opposed(task: Task, features: np.ndarray, protected: np.ndarray, sides: list[np.ndarray]) -> list[Forward]:
    """One classifier for each of STRENGTHS, all trained at once. `sides` marks the rows of the classes to flatten."""
    rng, body, flattened = np.random.default_rng(task.seed), Perceptron((32, 32), "silu"), np.any(sides, axis=0)
    width = body.width(len(features))
    bins = [
        np.eye(_BINS, dtype=np.float32)[binned(task.x[:, j], task.balanced_weights * flattened, _BINS)]
        for j in protected
    ]
    x = np.hstack([np.pad(task.x[:, features], ((0, 0), (0, width - len(features)))), *bins])
    network = _Opposed(body, width, len(protected), tuple(1 if task.y[side][0] else -1 for side in sides))
    start = body.initial(len(features), rng) | {
        "guess": np.zeros((len(sides), len(_KNOTS), len(protected), _BINS)),
        "prior": np.zeros((len(sides), len(protected), _BINS)),
    }
    parameters = {name: np.repeat(part[None], len(STRENGTHS), axis=0) for name, part in start.items()} | {
        "strength": np.array(STRENGTHS)
    }
    rounds = _ROUNDS[task.effort]
    schedule = Schedule(_BATCH, _RATE, 2 / task.weights.sum(), _STEPS_PER_ROUND, rounds, None, averaged=True)
    rows = Rows(Features(x, x.shape[1]), task.y, task.weights, np.zeros((len(STRENGTHS), len(x)), bool))
    program = Program(network, Loss.cross_entropy(), adaptive=True)
    trained = train(
        program, {name: part.astype(np.float32) for name, part in parameters.items()}, rows, schedule, rng
    ).parameters

    def forward(k: int) -> Forward:
        own = body.frozen({name: part[k] for name, part in trained.items()}, len(features))
        return lambda z: body(own, z.__array_namespace__().take(z, features, axis=1))

    return [forward(k) for k in range(len(STRENGTHS))]
