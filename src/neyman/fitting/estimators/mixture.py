"""Mixtures of normal laws."""

from dataclasses import dataclass, replace
from typing import final

import numpy as np

from neyman.errors import NeymanError, require_count
from neyman.fitting.learner import Learner
from neyman.learners.densities.mixture_pair import SIZES, MixturePair
from neyman.learners.task import Fit, Task

_MOST_MIXTURE_FEATURES = 64


@final
@dataclass(eq=False, repr=False)
class GaussianMixture(Learner):
    """A mixture of normal laws for each class. By default the number of `components` is chosen for each."""

    components: int | None = None

    def learn(self, task: Task) -> Fit:
        if self.components is not None:
            require_count("components", self.components, most=200)
        if task.x.shape[1] > _MOST_MIXTURE_FEATURES:
            raise NeymanError(f"A mixture takes at most {_MOST_MIXTURE_FEATURES} features, not {task.x.shape[1]}.")
        sizes = (self.components,) if self.components else SIZES
        return replace(
            MixturePair(task, np.arange(task.x.shape[1]), sizes, heavy_tails=False).finish(), is_log_ratio=False
        )
