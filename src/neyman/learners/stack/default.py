"""The default learner, without the scikit-learn face that takes longer to import than a small fit to run."""

from dataclasses import replace
from typing import Any

from neyman.learners.stack.combine import fit_stack
from neyman.learners.task import Fit, Task


class Stack:
    """As `ny.Stack()`, for the pipeline."""

    random_state, reshapes_columns, reorders_columns = 0, True, True

    def get_params(self, deep: bool) -> dict[str, Any]:
        return {"effort": None, "random_state": self.random_state}

    def learn(self, task: Task) -> Fit:
        return learn_by_default(task, task.effort)


def learn_by_default(task: Task, effort: str) -> Fit:
    task = replace(task, effort=effort)
    if not task.pixels:
        return fit_stack(task)
    from neyman.learners.convolutional import Convolutional
    from neyman.learners.network import Network

    picture = effort != "quick" and len(task.row_shape) in (2, 3) and min(task.row_shape[:2]) >= 8
    ensemble = 3 if effort == "best" else 1
    return (Convolutional(ensemble=ensemble) if picture else Network((256,), ensemble=ensemble)).learn(task)
