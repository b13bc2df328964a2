"""Nearest neighbours."""

from dataclasses import dataclass
from typing import final

from neyman.errors import require_count
from neyman.fitting.learner import Learner
from neyman.learners.kernel.nearest import fit_nearest
from neyman.learners.task import Fit, Task


@final
@dataclass(eq=False, repr=False)
class Neighbours(Learner):
    """The weight of each class among the k nearest rows.

    The model holds the training rows, up to 50,000 of them: whoever has the file has the data.

    Parameters
    ----------
    k
        By default, leaving each row out chooses it.
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> h0, h1 = np.random.default_rng(0).normal([[0], [2]], 1, (2, 1000))
    >>> ny.fit(h0, h1, learner=ny.Neighbours(k=30)).log_ratio([0, 2]) > 0  # the truth is 2x − 2
    array([False,  True])
    """

    k: int | None = None

    def learn(self, task: Task) -> Fit:
        if self.k is not None:
            require_count("k", self.k, most=1024)
        return fit_nearest(task, self.k)
