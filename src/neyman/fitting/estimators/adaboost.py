"""AdaBoost."""

from dataclasses import dataclass
from typing import final

from neyman.errors import require_count, require_number
from neyman.fitting.learner import Learner
from neyman.learners.task import Fit, Task
from neyman.learners.trees.voting import fit_adaboost


@final
@dataclass(eq=False, repr=False)
class AdaBoost(Learner):
    """Discrete AdaBoost on shallow trees. The score is their weighted vote, averaged over one fit without each fold.

    Parameters
    ----------
    trees
        How many, in each of those fits.
    depth
        Of each tree.
    learning_rate
        The factor on each tree's weight.
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> h0, h1 = np.random.default_rng(0).normal([[0], [2]], 1, (2, 1000))
    >>> ny.fit(h0, h1, learner=ny.AdaBoost(trees=10)).log_ratio([0, 2]) > 0  # the truth is 2x − 2
    array([False,  True])
    """

    trees: int = 100
    depth: int = 3
    learning_rate: float = 0.5
    takes_many_classes = True

    def learn(self, task: Task) -> Fit:
        require_count("trees", self.trees, most=5000)
        require_count("depth", self.depth, most=20)
        require_number("learning_rate", self.learning_rate, 1e-4, 2)
        return fit_adaboost(task, self.trees, self.depth, self.learning_rate)
