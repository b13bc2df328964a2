"""A kernel expansion, with any loss."""

from dataclasses import dataclass
from typing import final

from neyman.errors import require_count
from neyman.fitting.learner import Learner
from neyman.learners.kernel.any_loss import fit_kernel
from neyman.learners.task import Fit, Task
from neyman.losses import Loss, as_loss


@final
@dataclass(eq=False, repr=False)
class Kernel(Learner):
    """Nyström features of a Gaussian kernel, with a width for each column.

    Parameters
    ----------
    loss
        A `Loss`, or its name. With "mean_square" the expansion is of r itself, which is least-squares importance
        fitting.
    landmarks
        The most to use. Each is the centre of a cluster, never a row.
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> h0, h1 = np.random.default_rng(0).normal([[0], [2]], 1, (2, 1000))
    >>> ny.fit(h0, h1, learner=ny.Kernel(landmarks=30)).log_ratio([0, 2]) > 0  # the truth is 2x − 2
    array([False,  True])
    """

    loss: Loss | str = "cross_entropy"
    landmarks: int = 300

    def learn(self, task: Task) -> Fit:
        require_count("landmarks", self.landmarks, most=5000)
        return fit_kernel(task, as_loss(self.loss), self.landmarks)
