"""The default learner."""

from dataclasses import dataclass
from typing import final

from neyman.errors import require_choice
from neyman.learners.base import Learner
from neyman.learners.pipeline import EFFORTS
from neyman.learners.stack.default import learn_by_default
from neyman.learners.task import Fit, Task


@final
@dataclass(eq=False, repr=False)
class Stack(Learner):
    """A cross-fitted blend of additive, Gaussian, mixture, kernel, network and tree members.

    `effort` overrides that of `ny.fit`. Images and other grids of pixels go to a network alone.
    """

    effort: str | None = None

    def learn(self, task: Task) -> Fit:
        effort = task.effort if self.effort is None else self.effort
        require_choice("effort", effort, EFFORTS)
        return learn_by_default(task, effort)
