"""A kernel expansion, fitted with a loss of the user's choice."""

from dataclasses import replace

import numpy as np
from scipy import optimize

from neyman.hints import Forward
from neyman.learners.cross_fitting import cross_fit_forward
from neyman.learners.kernel.nystroem import expansion, fit_logistic_kernel, regression_on, tuned_landmarks
from neyman.learners.task import ROWS_AT_ONCE, Fit, Task
from neyman.losses import Loss

_MOST_ROWS = 100_000  # for losses other than cross-entropy, whose features are all held in memory
_PENALTIES = 4.0 ** np.arange(-1, 5)  # times the one that the evidence chose for cross-entropy; the first fold picks
_STEPS = 60  # of L-BFGS, which with equal curvatures needs no more


def fit_kernel(task: Task, loss: Loss, landmarks: int) -> Fit:
    features = np.arange(task.x.shape[1])
    kernel = tuned_landmarks(task, features, np.ones(len(features)), landmarks)
    if loss == Loss.cross_entropy():
        return fit_logistic_kernel(task, kernel)
    some = task.subsample(_MOST_ROWS)
    regression, to_features = regression_on(kernel, some)
    design, squares = regression.design(slice(None)), loss == Loss.mean_square()
    output = loss.with_authors_output() if squares else loss.tempered()

    def solved(fold: int, penalty: float) -> np.ndarray:
        problem = design, some.y, some.balanced_weights * (some.fold != fold), penalty
        return _least_squares(*problem) if squares else _descend(output, *problem)

    def held_out_risk(penalty: float) -> float:
        phi, psi = output.values(solved(0, penalty) @ design)
        return float((some.balanced_weights * (some.fold == 0)) @ np.where(some.y, psi, phi))

    penalty = min(_PENALTIES / kernel.variance, key=held_out_risk)

    def without(fold: int) -> Forward:
        raw = expansion(kernel, to_features, solved(fold, penalty))
        return lambda x: output.score(raw(x))

    return replace(cross_fit_forward(task, without, is_log_ratio=False), details={"rows_at_once": ROWS_AT_ONCE})


def _least_squares(design: np.ndarray, y: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    """The least of E0[r²]/2 − E1[r], with r drawn towards a constant (Kanamori, Hido and Sugiyama, 2009)."""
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
        optimize.minimize(objective, np.zeros(len(design)), jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}).x
        * scale
    )
