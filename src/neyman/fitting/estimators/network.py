"""Multilayer networks."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import final

from neyman.errors import require_choice, require_count
from neyman.fitting.neural_learner import Neural
from neyman.learners.neural.perceptron import Perceptron
from neyman.learners.task import Task
from neyman.model.activations import ACTIVATIONS


@final
@dataclass(eq=False, repr=False)
class Network(Neural):
    """A fully connected network, trained with any loss.

    Parameters
    ----------
    hidden
        The width of each hidden layer.
    activation
        "silu", "relu", "gelu", "tanh", "sigmoid" or "softplus".
    loss
        A `Loss`, or its name.
    output
        "log_ratio", or "authors" for the output units of Moustakides and Basioti, with their losses untempered.
    optimizer
        "adam", with averaged weights; or plain descent, on all rows ("full_batch") or one of each class ("paired").
    learning_rate
        By default it suits the optimizer. It halves when the held-out loss stalls.
    batch_size
        Rows in a step of Adam, half from each class.
    l2
        Adds l2/2 times the sum of squared weights to the loss. By default, 2 over the number of rows.
    dropout
        The share of inputs zeroed at each step. By default none, except for pixels.
    epochs
        The most passes over the rows.
    patience
        Rounds without a gain on held-out rows before stopping. None keeps the last round.
    validation
        The share of rows held out: by default 0.08 to 0.2.
    ensemble
        Networks to train at once and average, each holding out other rows.
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> h0, h1 = np.random.default_rng(0).normal([[0], [2]], 1, (2, 1000))
    >>> ny.fit(h0, h1, learner=ny.Network(hidden=8, loss="exponential")).log_ratio([0, 2]) > 0  # the truth is 2x − 2
    array([False,  True])
    """

    hidden: Sequence[int] | int = (64, 64)
    _: KW_ONLY
    activation: str = "silu"

    def architecture(self, task: Task) -> Perceptron:
        require_choice("activation", self.activation, tuple(ACTIVATIONS))
        hidden = tuple(self.hidden) if isinstance(self.hidden, Sequence) else (self.hidden,)
        for width in hidden:
            require_count("A hidden layer's width", width, most=8192)
        # The authors' unit max(w, 0) has no gradient below zero, so it starts at r = 1.
        start = float(getattr(self.checked_loss(), "rectified", False))
        return Perceptron(hidden, self.activation, start, task.outputs)

    def _adam_rate(self, task: Task) -> float:
        """Wide inputs add up more steps in each unit, so past 64 of them the rate falls as their square root."""
        return 0.01 / max(1.0, task.x.shape[1] / 64) ** 0.5
