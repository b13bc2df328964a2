"""A kernel expansion, with any loss."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, final

import numpy as np
from scipy import optimize

from neyman.errors import require_count
from neyman.fitting.learner import Learner
from neyman.learners.kernel.nystroem import expansion, fit_logistic_kernel, regression_on, tuned_landmarks
from neyman.learners.task import FOLDS, Fit, Task
from neyman.learners.cross_fitting import cross_fit
from neyman.losses import Loss, as_loss

_MOST_ROWS = 100_000  # for losses other than cross-entropy, whose features are all held in memory


@final
@dataclass(eq=False, repr=False)
class Kernel(Learner):
    """Nyström features of a Gaussian kernel, with a width for each column. The landmarks are cluster centres.

    With `loss="mean_square"` the expansion is of r itself, which is least-squares importance fitting.
    """

    loss: Loss | str = "cross_entropy"
    landmarks: int = 300

    def learn(self, task: Task) -> Fit:
        require_count("landmarks", self.landmarks, most=5000)
        loss, features = as_loss(self.loss), np.arange(task.x.shape[1])
        kernel = tuned_landmarks(task, features, np.ones(len(features)), self.landmarks)
        if loss == Loss.cross_entropy():
            return fit_logistic_kernel(task, kernel)
        some = task.subsample(_MOST_ROWS)
        regression, whitening = regression_on(kernel, some)
        design = regression.design(slice(None))
        solve: Callable[..., np.ndarray] = (
            _least_squares if loss == Loss.mean_square() else partial(_descend, loss.tempered())
        )
        output = loss.with_authors_output() if loss == Loss.mean_square() else loss.tempered()

        def without(fold: int, penalty: float) -> np.ndarray:
            return solve(design, some.y, some.balanced_weights * (some.fold != fold), penalty)

        def held_out_risk(penalty: float) -> float:
            phi, psi = output.values(without(0, penalty) @ design)
            return float((some.balanced_weights * (some.fold == 0)) @ np.where(some.y, psi, phi))

        def scorer(coefficients: np.ndarray, x: Any) -> Any:
            return output.score(expansion(kernel, whitening, coefficients)(x))

        penalty = min(4.0 ** np.arange(-1, 5) / kernel.variance, key=held_out_risk)
        *scorers, forward = (partial(scorer, without(fold, penalty)) for fold in range(FOLDS + 1))
        return replace(cross_fit(task, scorers, forward, is_log_ratio=False), details={"rows_at_once": 1024})


def _least_squares(design: np.ndarray, y: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    """The least of E0[r²]/2 − E1[r], with a penalty that draws r towards a constant."""
    ridge = np.diag(np.r_[1e-6, np.full(len(design) - 1, penalty)])
    return np.linalg.solve((design * (weights * ~y)) @ design.T + ridge, design @ (weights * y))


def _descend(loss: Loss, design: np.ndarray, y: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    scale = 1 / np.sqrt(np.square(design) @ weights + penalty)  # equal curvatures, for quick convergence

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = scaled * scale
        scores = (coefficients.astype(np.float32) @ design).astype(float)
        value, slope = (weights * np.where(y, psi, phi) for phi, psi in (loss.values(scores), loss.slopes(scores)))
        return value.sum() + penalty * coefficients @ coefficients / 2, (
            design @ slope.astype(np.float32) + penalty * coefficients
        ) * scale

    return (
        optimize.minimize(objective, np.zeros(len(design)), jac=True, method="L-BFGS-B", options={"maxiter": 60}).x
        * scale
    )
