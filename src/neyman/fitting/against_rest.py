"""Many classes, for a learner of two: each is set against an equal mixture of the rest.

With r that ratio and K classes, a class's density over the sum of all is r/(r + K − 1).
"""

import numpy as np

from neyman.errors import NeymanError
from neyman.fitting.calibration import calibration_of
from neyman.hints import AnyArray
from neyman.learners.task import Fit, Learn, Task
from neyman.model.activations import softplus
from neyman.progress import progress


def against_the_rest(learn: Learn, task: Task) -> Fit:
    fits = []
    with progress("Fitting classes", task.classes, "classes") as bar:
        for label in range(task.classes):
            two = task.against_the_rest(label)
            fits.append((fit := learn(two), calibration_of(two, fit)))
            if fit.unsaveable:
                raise NeymanError(f"A model of many hypotheses needs a learner that can be saved, but {fit.unsaveable}")
            bar.update()

    def log_shares(log_ratios: list[AnyArray]) -> AnyArray:
        xp = log_ratios[0].__array_namespace__()
        together = xp.concat([xp.reshape(own, (-1, 1)) for own in log_ratios], axis=1)
        return -softplus(float(np.log(task.classes - 1)) - together)

    with np.errstate(invalid="ignore"):  # at rows that were not held out
        held_out = log_shares([calibration(fit.held_out) for fit, calibration in fits])
    return Fit(
        lambda x: log_shares([calibration(fit.forward(x)) for fit, calibration in fits]),
        held_out,
        False,
        np.zeros((len(task.probe), task.classes)),
        details=fits[0][0].details,
    )
