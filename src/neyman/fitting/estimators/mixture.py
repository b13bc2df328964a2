"""Mixtures of normal laws."""

from dataclasses import dataclass, replace
from typing import final

import numpy as np

from neyman.errors import NeymanError, require_count
from neyman.fitting.learner import Learner
from neyman.learners.densities.class_mixtures import SIZES, ClassMixtures
from neyman.learners.task import Fit, Task

_MOST_MIXTURE_FEATURES = 64  # a component then has two thousand parameters


@final
@dataclass(eq=False, repr=False)
class GaussianMixture(Learner):
    """A mixture of normal laws for each class, in up to 64 features.

    Parameters
    ----------
    components
        How many. By default the number is chosen for each class.
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> h0, h1 = np.random.default_rng(0).normal([[0], [2]], 1, (2, 1000))
    >>> ny.fit(h0, h1, learner=ny.GaussianMixture()).log_ratio([0, 2]) > 0  # the truth is 2x − 2
    array([False,  True])
    """

    components: int | None = None
    takes_many_classes = True

    def learn(self, task: Task) -> Fit:
        if self.components is not None:
            require_count("components", self.components, most=200)
        if task.x.shape[1] > _MOST_MIXTURE_FEATURES:
            raise NeymanError(f"A mixture takes at most {_MOST_MIXTURE_FEATURES} features, not {task.x.shape[1]}.")
        sizes = (self.components,) if self.components else SIZES
        return replace(
            ClassMixtures(task, np.arange(task.x.shape[1]), sizes, heavy_tails=False).finish(), is_log_ratio=False
        )
