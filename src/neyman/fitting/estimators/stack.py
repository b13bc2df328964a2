"""The default learner."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import final

from neyman.errors import require_choice, require_switch
from neyman.fitting.estimators.convolutional import Convolutional
from neyman.fitting.estimators.network import Network
from neyman.fitting.learner import Learner
from neyman.learners.stack.combine import fit_stack
from neyman.learners.stack.plan import EFFORTS, PixelPlan
from neyman.learners.task import Fit, Task


@final
@dataclass(eq=False, repr=False)
class Stack(Learner):
    """A cross-fitted blend of additive, Gaussian, mixture, kernel, network and tree members: the default.

    Images and other grids of pixels go to a network alone.

    Parameters
    ----------
    effort
        "quick", "normal" or "best". By default, that of `fit`.
    mixtures
        Whether to try mixtures. By default they are tried unless the effort is quick.
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> h0, h1 = np.random.default_rng(0).normal([[0], [2]], 1, (2, 1000))
    >>> ny.fit(h0, h1, learner=ny.Stack("quick")).log_ratio([0, 2]) > 0  # the truth is 2x − 2
    array([False,  True])
    """

    effort: str | None = None
    _: KW_ONLY
    mixtures: bool | None = None
    takes_many_classes = True

    @property
    def takes_effort(self) -> bool:
        return self.effort is None

    def learn(self, task: Task) -> Fit:
        effort = task.effort if self.effort is None else self.effort
        require_choice("effort", effort, EFFORTS)
        require_switch("mixtures", self.mixtures)
        task = replace(task, effort=effort)
        if not task.pixels:
            return fit_stack(task, self.mixtures)
        plan = PixelPlan.of(task)
        network = Convolutional() if plan.convolutions else Network(plan.hidden)
        return replace(network, ensemble=plan.ensemble).learn(task)
