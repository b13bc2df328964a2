"""What all neural learners share: their training settings, and the way from a Task to a Fit."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass

import numpy as np

from neyman.errors import NeymanError, require_choice, require_count, require_number
from neyman.fitting.learner import Learner
from neyman.learners.neural.architecture import Startable
from neyman.learners.neural.ensembles import fit_ensemble
from neyman.learners.neural.schedule import Schedule
from neyman.learners.task import Fit, Task
from neyman.losses import Loss, as_loss

_PLAIN_RATES = {"full_batch": 0.2, "paired": 0.005}  # a step on two rows is far noisier than one on all
_HELD_ROWS, _HELD_SHARES = 800, (0.08, 0.2)  # enough to see when to stop, and no more
_PIXEL_DROPOUT = 0.3  # `python -m benchmarks.mnist` measures the result
_ROUNDS = 200  # of about half an epoch, unless `epochs` is given; patience ends nearly all fits sooner


@dataclass(eq=False, repr=False)
class Neural(Learner):
    _: KW_ONLY
    loss: Loss | str = "cross_entropy"
    output: str = "log_ratio"
    optimizer: str = "adam"
    learning_rate: float | None = None
    batch_size: int = 256
    l2: float | None = None
    dropout: float | None = None
    epochs: int | None = None
    patience: int | None = 12
    validation: float | None = None
    ensemble: int = 1

    @abstractmethod
    def architecture(self, task: Task) -> Startable: ...

    @abstractmethod
    def _adam_rate(self, task: Task) -> float: ...

    @property
    def takes_many_classes(self) -> bool:
        """The designed losses and the authors' optimisers are for two."""
        return (str(as_loss(self.loss)), self.output, self.optimizer) == ("cross_entropy", "log_ratio", "adam")

    def _default_l2(self, task: Task) -> float:
        return 2 / task.weights.sum()

    def _default_dropout(self, task: Task) -> float:
        """Pixels are redundant enough to gain from dropout. Elsewhere it would blur the ratio."""
        return _PIXEL_DROPOUT if task.pixels and self.optimizer == "adam" else 0.0

    def learn(self, task: Task) -> Fit:
        loss = self.checked_loss()
        architecture, rng, columns = self.architecture(task), np.random.default_rng(task.seed), task.x.shape[1]
        starts = [architecture.initial(columns, rng) for _ in range(self.ensemble)]
        share = np.clip(_HELD_ROWS / len(task.x), *_HELD_SHARES) if self.validation is None else self.validation
        held = (task.position - np.arange(self.ensemble)[:, None] / self.ensemble) % 1 < share
        batch = {"adam": self.batch_size, "paired": 2, "full_batch": None}[self.optimizer]
        steps_per_epoch = len(task.x) / batch if batch else 1
        steps_per_round = 32 * int(np.clip(round(steps_per_epoch / 64), 1, None))
        if batch:
            steps_per_round = min(steps_per_round, max(8, round(2 * steps_per_epoch)))
        steps = self.epochs * steps_per_epoch if self.epochs else _ROUNDS * steps_per_round
        steps_per_round = min(steps_per_round, int(np.ceil(steps)))
        schedule = Schedule(
            batch,
            rate=self.rate(task),
            l2=self._default_l2(task) if self.l2 is None else self.l2,
            steps_per_round=steps_per_round,
            rounds=max(1, round(steps / steps_per_round)),
            patience=self.patience,
            averaged=self.optimizer == "adam",
            dropout=self._default_dropout(task) if self.dropout is None else self.dropout,
        )
        return fit_ensemble(task, architecture, loss, starts, held, schedule, adaptive=self.optimizer == "adam")

    def rate(self, task: Task) -> float:
        return self.learning_rate or _PLAIN_RATES.get(self.optimizer) or self._adam_rate(task)

    def checked_loss(self) -> Loss:
        require_choice("output", self.output, ("log_ratio", "authors"))
        require_choice("optimizer", self.optimizer, ("adam", *_PLAIN_RATES))
        require_count("ensemble", self.ensemble, most=1000)
        require_count("batch_size", self.batch_size, least=2, most=2**16)
        for name in ("epochs", "patience"):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name))
        limits = {"learning_rate": (1e-9, 100), "l2": (0, 1e6), "validation": (0, 0.5), "dropout": (0, 0.95)}
        for name, bounds in limits.items():
            if getattr(self, name) is not None:
                require_number(name, getattr(self, name), *bounds)
        loss = as_loss(self.loss)
        if self.validation == 0 and not loss.estimates_ratio:
            raise NeymanError(f"The {loss} loss is calibrated on held-out rows, so validation must be above 0.")
        return loss.with_authors_output() if self.output == "authors" else loss.tempered()
