"""Fisher's linear discriminant."""

from dataclasses import dataclass
from typing import ClassVar, final

from neyman.fitting.learner import Learner
from neyman.learners.densities.discriminant import fit_discriminant
from neyman.learners.task import Fit, Task


@final
@dataclass(eq=False, repr=False)
class Fisher(Learner):
    """w = 2 (V0 + V1)⁻¹ (μ1 − μ0). For normal laws with one covariance, log r is w·x plus a constant.

    The summary shows w, in the units of the columns.

    Parameters
    ----------
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> h0, h1 = np.random.default_rng(0).normal([[0], [2]], 1, (2, 5000))
    >>> round(ny.fit(h0, h1, learner=ny.Fisher()).summary["tables"]["Coefficients"][0]["coefficient"], 1)
    2.0
    """

    reshapes_columns: ClassVar[bool] = False
    reorders_columns: ClassVar[bool] = False
    takes_many_classes = True

    def learn(self, task: Task) -> Fit:
        return fit_discriminant(task)
