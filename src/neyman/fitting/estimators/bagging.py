"""Bagged trees."""

from typing import final

from neyman.fitting.estimators.forest import Bagged


@final
class Bagging(Bagged):
    """Trees on bootstrap samples, each split free to use any column.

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
    >>> ny.fit(h0, h1, learner=ny.Bagging(trees=20)).log_ratio([0, 2]) > 0  # the truth is 2x − 2
    array([False,  True])
    """

    features_per_split = None
