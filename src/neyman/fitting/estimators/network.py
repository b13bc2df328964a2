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
    """A fully connected network, trained with any loss. docs/learners.md lists the training settings.

    `hidden` gives the width of each hidden layer, and `activation` is one of silu, relu, gelu, tanh,
    sigmoid and softplus.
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
        return Perceptron(hidden, self.activation, start=float(getattr(self.checked_loss(), "rectified", False)))

    def _adam_rate(self, task: Task) -> float:
        return 0.01 / max(1.0, task.x.shape[1] / 64) ** 0.5
