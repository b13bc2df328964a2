"""The quadratic discriminant."""

from dataclasses import dataclass, replace
from typing import ClassVar, final

import numpy as np

from neyman.fitting.learner import Learner
from neyman.learners.densities.gaussians import fit_gaussians
from neyman.learners.densities.normal_classes import fit_normal_classes
from neyman.learners.task import Fit, Task


@final
@dataclass(eq=False, repr=False)
class Quadratic(Learner):
    """One normal law for each class, with differences that sampling noise would explain shrunk away.

    Parameters
    ----------
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> h0, h1 = np.random.default_rng(0).normal([[0], [2]], 1, (2, 1000))
    >>> ny.fit(h0, h1, learner=ny.Quadratic()).log_ratio([0, 2]) > 0  # the truth is 2x − 2
    array([False,  True])
    """

    reshapes_columns: ClassVar[bool] = False
    takes_many_classes = True

    def learn(self, task: Task) -> Fit:
        features = np.arange(task.x.shape[1])
        if task.classes > 2:
            return fit_normal_classes(task, features, pooled=False)
        return replace(fit_gaussians(task, features), is_log_ratio=False)
