"""Any scikit-learn classifier as a learner."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, final

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from neyman.errors import NeymanError
from neyman.fitting.learner import Learner
from neyman.fitting.wrapping.to_graph import converted, score_of
from neyman.learners.task import Fit, Task
from neyman.learners.cross_fitting import cross_fit
from neyman.learners.trees.fitted_trees import fitted_by_fold
from neyman.model.graph import evaluated

_LONGEST_REASON = 260  # characters; some converters list every model that they know
_THREAD_SETTINGS = ("n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count")


@final
@dataclass(eq=False, repr=False)
class Sklearn(Learner):
    """Wraps a classifier that has `decision_function` or `predict_proba`. `ny.fit` does this by itself.

    The classifier sees scaled features with no missing values, and positive weights; if it takes no weights,
    rows are drawn in proportion to them. The model's summary says so if it cannot be saved.
    """

    estimator: Any
    reorders_columns: ClassVar[bool] = False

    def learn(self, task: Task) -> Fit:
        name = type(self.estimator).__name__
        if not (hasattr(self.estimator, "decision_function") or hasattr(self.estimator, "predict_proba")):
            raise NeymanError(f"{name} has neither decision_function nor predict_proba, so it gives no score.")
        *blind, whole = fitted_by_fold(task, self._fitted, and_on_all_rows=True)
        fit = cross_fit(task, [partial(score_of, one) for one in blind], partial(_live_score, whole), False)
        x = task.x[task.probe]
        try:
            forward = converted(whole, x)
            agreeing = np.isclose(evaluated(forward, x), score_of(whole, x), rtol=1e-2, atol=1e-2).mean() > 0.99
        except Exception as error:  # converters fail in ways of their own
            return replace(fit, unsaveable=f"{name} has no ONNX form. {' '.join(str(error).split())[:_LONGEST_REASON]}")
        return (
            replace(fit, forward=forward)
            if agreeing
            else replace(fit, unsaveable=f"the ONNX form of {name} scores differently.")
        )

    def _fitted(self, task: Task, fold: int) -> Any:
        estimator = clone(self.estimator)
        unseeded = [
            key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, task.seed), **dict.fromkeys(_thread_settings(estimator), 1))
        x, y, weights = task.x, task.y.astype(int), task.weights
        try:
            if np.allclose(weights, 1):
                return estimator.fit(x, y)
            if has_fit_parameter(estimator, "sample_weight"):
                return estimator.fit(x, y, sample_weight=weights)
            drawn = np.random.default_rng([task.seed, fold]).choice(len(y), len(y), p=weights / weights.sum())
            return estimator.fit(x[drawn], y[drawn])
        except ValueError as error:
            raise NeymanError(f"{type(estimator).__name__} could not be fitted: {error}") from error


def _thread_settings(estimator: Any) -> list[str]:
    """The folds run side by side. Unset, n_jobs is one thread in scikit-learn, but every core in LightGBM."""
    settings, found = estimator.get_params(), []
    for key, value in settings.items():
        owner, _, name = key.rpartition("__")
        is_foreign = not type(settings.get(owner, estimator)).__module__.startswith("sklearn.")
        if name in _THREAD_SETTINGS and (value is not None or is_foreign):
            found.append(key)
    return found


def _live_score(classifier: Any, x: np.ndarray) -> np.ndarray:
    """A model with no graph calls this long after the fit."""
    with threadpool_limits(1, "openmp"):
        return score_of(classifier, x)
