"""Quadratic discriminants, and their mixtures."""

from dataclasses import dataclass, replace
from typing import ClassVar, final

import numpy as np

from neyman.fitting.learner import Learner
from neyman.learners.densities.gaussians import fit_gaussians
from neyman.learners.task import Fit, Task


@final
@dataclass(eq=False, repr=False)
class Quadratic(Learner):
    """One normal law for each class, with differences that sampling noise would explain shrunk away."""

    reshapes_columns: ClassVar[bool] = False

    def learn(self, task: Task) -> Fit:
        return replace(fit_gaussians(task, np.arange(task.x.shape[1])), is_log_ratio=False)
