"""The statistic of Moustakides and Basioti: a network's log-ratio, summed over the sample that it was fitted to."""

from collections.abc import Callable

import jax
import numpy as np

from neyman.errors import NeymanError
from neyman.fitting.estimators.network import Network
from neyman.learners.neural.backend import on_jax
from neyman.learners.neural.batches import Features, full_batch
from neyman.learners.neural.descent import Program, Rates, descend, initial_state
from neyman.learners.neural.training import Rows, signed_shares
from neyman.learners.task import Task

_STEPS, _PRIOR = 200, 20  # the penalty, over the rows, keeps a network from learning any labelling by heart


class Refits:
    """One network for each labelling, all from the same start and with settings that see no label."""

    def __init__(self, learner: object, x: np.ndarray, features: int, seed: int) -> None:
        """The networks see the first so many columns of x."""
        x = x[:, :features]
        if not isinstance(learner, Network):
            raise NeymanError(f"The GLRT refits a ny.Network, or uses its default views; not {type(learner).__name__}.")
        blind = Task.of(x, np.arange(len(x)) % 2 == 0, np.ones(len(x)), seed)
        self._network, self._loss, self._x = learner.architecture(blind), learner.checked_loss(), x
        self._program = Program(self._network, self._loss, adaptive=learner.optimizer == "adam")
        self._start = self._network.initial(x.shape[1], np.random.default_rng(seed))
        self._steps = learner.epochs or _STEPS
        self._rates = learner.rate(blind), _PRIOR / len(x) if learner.l2 is None else learner.l2, 1.0
        self._features = Features(x, self._network.width(x.shape[1]))
        cells = 2**26 if _device() != "cpu" else 2**17  # on a CPU, what fits in the cache
        self.at_once = int(np.clip(cells // (len(x) * max(1, sum(self._network.hidden))), 1, 1024))

    def statistics(self, labels: np.ndarray) -> np.ndarray:
        return np.concatenate([self._of_batch(batch) for batch in self.batches(labels, 1)])

    def batches(self, labels: np.ndarray, count: int) -> list[np.ndarray]:
        """The labellings in parts of `count` times as many as are trained at once."""
        return np.split(labels, range(count * self.at_once, len(labels), count * self.at_once))

    def _of_batch(self, labels: np.ndarray) -> np.ndarray:
        _, outputs = self._trained(np.resize(labels, (self.at_once, labels.shape[1])))
        return np.sum(self._loss.score(outputs[: len(labels)].astype(float)) * labels, axis=1)

    def scorer(self, labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        first, _ = self._trained(np.tile(labels, (self.at_once, 1)))
        first = self._network.frozen(first, self._x.shape[1])
        return lambda x: self._loss.score(self._network(first, x[:, : self._x.shape[1]]))

    @on_jax
    def _trained(self, labels: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The first network's parameters, and the outputs of all."""
        count = len(labels)
        start = {name: np.repeat(part[None], count, axis=0).astype(np.float32) for name, part in self._start.items()}
        everything = np.ones(labels.shape, bool)
        batches = next(
            full_batch(signed_shares(Rows(self._features, labels, np.ones(len(self._x)), ~everything), everything))
        )
        rates = Rates(*(np.full(count, value, np.float32) for value in self._rates))
        state, outputs = descend(
            self._program,
            initial_state(self._program, start),
            self._features.on_device,
            None,
            batches,
            rates,
            self._steps,
        )
        if not np.isfinite(outputs).all():
            raise NeymanError("A refit diverged. Lower the learning rate, or choose the cross-entropy loss.")
        first = {name: np.asarray(part)[0] for name, part in state.parameters.items()}
        return first, np.asarray(outputs)[:, : len(self._x)]


@on_jax
def _device() -> str:
    return jax.default_backend()
