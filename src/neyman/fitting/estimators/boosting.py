"""Gradient boosting."""

from dataclasses import dataclass, replace
from typing import final

from neyman.errors import require_count, require_number
from neyman.fitting.learner import Learner
from neyman.learners.stack.plan import cross_fits_trees
from neyman.learners.task import Fit, Task
from neyman.learners.trees.boosters import Boosted, Growth
from neyman.parallel import cores, is_forked

_LEAST_LEAF = 20  # LightGBM's default, lowered where a sample would not fill as many leaves
_LONGER_STEP, _LONGEST_STEP = 1.5, 0.1  # for the trees that get scored, so that there are fewer; more overshoots
_L2 = 3  # a leaf's value is shrunk as if by a dozen more rows that show nothing
_VALUES_FOR_A_THREAD = 500_000  # threads meet at every split, and with less to do they mostly spin


@final
@dataclass(eq=False, repr=False)
class Boosting(Learner):
    """LightGBM, stopped early on held-out rows.

    Parameters
    ----------
    trees
        The most to grow.
    leaves
        The most in a tree.
    learning_rate
        The factor on each tree.
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> h0, h1 = np.random.default_rng(0).normal([[0], [2]], 1, (2, 1000))
    >>> ny.fit(h0, h1, learner=ny.Boosting(leaves=4)).log_ratio([0, 2]) > 0  # the truth is 2x − 2
    array([False,  True])
    """

    trees: int = 1000
    leaves: int = 16
    learning_rate: float = 0.05
    takes_many_classes = True

    def learn(self, task: Task) -> Fit:
        require_count("trees", self.trees, most=20_000)
        require_count("leaves", self.leaves, least=2, most=4096)
        require_number("learning_rate", self.learning_rate, 1e-4, 1)
        least_leaf = min(_LEAST_LEAF, 1 + len(task.x) // _LEAST_LEAF)
        longer = max(self.learning_rate, min(_LONGER_STEP * self.learning_rate, _LONGEST_STEP))
        growth = Growth(self.trees, self.leaves, self.learning_rate, _L2, least_leaf, least_bin=1, rate_on_all=longer)
        threads = 1 if is_forked() else max(1, min(cores(), task.x.size // _VALUES_FOR_A_THREAD))
        boosted = Boosted.grown(task, growth, lambda x: x, threads=threads)
        every_fold = cross_fits_trees(task)
        return replace(boosted.finish(task, every_fold, refit=every_fold), is_log_ratio=False)
