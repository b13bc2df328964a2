"""The default learner."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import final

from neyman.errors import require_choice
from neyman.fitting.estimators.convolutional import Convolutional
from neyman.fitting.estimators.network import Network
from neyman.fitting.learner import Learner
from neyman.fitting.pipeline import EFFORTS
from neyman.learners.stack.combine import fit_stack
from neyman.learners.task import Fit, Task


@final
@dataclass(eq=False, repr=False)
class Stack(Learner):
    """A cross-fitted blend of additive, Gaussian, mixture, kernel, network and tree members.

    `effort` overrides that of `ny.fit`. Images and other grids of pixels go to a network alone.
    """

    effort: str | None = None
    _: KW_ONLY
    mixtures: bool | None = None

    def learn(self, task: Task) -> Fit:
        effort = task.effort if self.effort is None else self.effort
        require_choice("effort", effort, EFFORTS)
        task = replace(task, effort=effort)
        if not task.pixels:
            return fit_stack(task, bool(self.mixtures))
        picture = effort != "quick" and len(task.row_shape) in (2, 3) and min(task.row_shape[:2]) >= 8
        ensemble = 3 if effort == "best" else 1
        return (Convolutional(ensemble=ensemble) if picture else Network((256,), ensemble=ensemble)).learn(task)
