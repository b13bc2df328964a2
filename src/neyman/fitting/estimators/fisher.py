"""Fisher's linear discriminant."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, final

import numpy as np

from neyman.fitting.learner import Learner
from neyman.learners.densities.gaussians import Moments, class_moments
from neyman.learners.task import Fit, Task
from neyman.learners.cross_fitting import cross_fit


@final
@dataclass(eq=False, repr=False)
class Fisher(Learner):
    """w = 2 (V0 + V1)⁻¹ (μ1 − μ0). For normal laws with one covariance, log r is w·x plus a constant.

    The summary shows w, in the units of the columns.
    """

    reshapes_columns: ClassVar[bool] = False
    reorders_columns: ClassVar[bool] = False

    def learn(self, task: Task) -> Fit:
        assert task.encoder is not None
        lines = [_line(h0, h1) for h0, h1 in zip(*class_moments(task, np.arange(task.x.shape[1])))]
        *scorers, forward = (partial(_score, *line) for line in lines)
        units = [column.unit for column in task.encoder.numeric] + [1.0] * task.x.shape[1]
        table = [
            {"column": name, "coefficient": float(w / unit), "per_standard_deviation": float(w * spread)}
            for name, w, unit, spread in zip(task.names, lines[-1][0], units, task.x.std(axis=0))
        ]
        return cross_fit(task, scorers, forward, is_log_ratio=False, tables={"Coefficients": table})


def _line(h0: Moments, h1: Moments) -> tuple[np.ndarray, float]:
    direction = np.linalg.solve((h0.covariance + h1.covariance) / 2 + 1e-6 * np.eye(len(h0.mean)), h1.mean - h0.mean)
    return direction, float(-direction @ (h0.mean + h1.mean) / 2)


def _score(direction: np.ndarray, intercept: float, x: Any) -> Any:
    return x.__array_namespace__().reshape(x @ direction[:, None], (-1,)) + intercept
