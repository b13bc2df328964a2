"""Bagged trees and random forests."""

from dataclasses import dataclass
from typing import ClassVar, final

from neyman.errors import require_count
from neyman.fitting.learner import Learner
from neyman.learners.task import FOLDS, Fit, Task
from neyman.learners.trees.voting import fit_bagged


@dataclass(eq=False, repr=False)
class Bagged(Learner):
    trees: int = 250
    min_leaf: int = 5
    features_per_split: ClassVar[str | None]
    takes_many_classes = True

    def learn(self, task: Task) -> Fit:
        require_count("trees", self.trees, least=FOLDS, most=5000)
        require_count("min_leaf", self.min_leaf)
        return fit_bagged(task, self.trees, self.min_leaf, self.features_per_split)


@final
class Forest(Bagged):
    """Trees on bootstrap samples, each split choosing among √d random columns.

    Parameters
    ----------
    trees
        How many. A fifth of them are grown without each fold.
    min_leaf
        The fewest rows in a leaf.
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> h0, h1 = np.random.default_rng(0).normal([[0], [2]], 1, (2, 1000))
    >>> ny.fit(h0, h1, learner=ny.Forest(trees=20)).log_ratio([0, 2]) > 0  # the truth is 2x − 2
    array([False,  True])
    """

    features_per_split = "sqrt"
