"""The default learner, without the scikit-learn face that takes longer to import than a small fit to run."""

from dataclasses import replace
from typing import Any

from neyman.learners.stack.combine import fit_stack
from neyman.learners.task import Fit, Task


class Stack:
    """As `ny.Stack()`, for the pipeline."""

    random_state, reshapes_columns, reorders_columns = 0, True, True

    def __init__(self, with_mixtures: bool = False) -> None:
        self._with_mixtures = with_mixtures  # at quick effort too

    def get_params(self, deep: bool) -> dict[str, Any]:
        return {"effort": None, "random_state": self.random_state}

    def learn(self, task: Task) -> Fit:
        return learn_by_default(task, task.effort, self._with_mixtures)


def learn_by_default(task: Task, effort: str, with_mixtures: bool = False) -> Fit:
    task = replace(task, effort=effort)
    if not task.pixels:
        return fit_stack(task, with_mixtures)
    from neyman.learners.convolutional import Convolutional
    from neyman.learners.network import Network

    picture = effort != "quick" and len(task.row_shape) in (2, 3) and min(task.row_shape[:2]) >= 8
    ensemble = 3 if effort == "best" else 1
    return (Convolutional(ensemble=ensemble) if picture else Network((256,), ensemble=ensemble)).learn(task)
