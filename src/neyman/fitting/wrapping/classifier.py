"""BaseEstimator scikit-learn classifier as a learner."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, cast, final

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from neyman.errors import NeymanError
from neyman.fitting.learner import Learner
from neyman.fitting.wrapping.to_graph import converted, score_of
from neyman.hints import AnyArray
from neyman.learners.cross_fitting import NO_FOLD, cross_fit, side_by_side
from neyman.learners.task import Fit, Task
from neyman.model.graph import evaluated

_LONGEST_REASON = 260  # characters; some converters list every model that they know
_THREAD_SETTINGS = ("n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count")


@final
@dataclass(eq=False, repr=False)
class Sklearn(Learner):
    """Any scikit-learn classifier as a learner. `fit` wraps one by itself.

    The classifier sees scaled features with no missing values, and positive weights; if it takes no weights, rows are
    drawn in proportion to them. The model's summary says so if it cannot be saved.

    Parameters
    ----------
    estimator
        A classifier that has `decision_function` or `predict_proba`.
    random_state
        Mixed with the seed of `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> from sklearn.naive_bayes import GaussianNB
    >>> h0, h1 = np.random.default_rng(0).normal([[0], [2]], 1, (2, 1000))
    >>> ny.fit(h0, h1, learner=ny.Sklearn(GaussianNB())).log_ratio([0, 2]) > 0  # the truth is 2x − 2
    array([False,  True])
    """

    estimator: BaseEstimator
    reorders_columns: ClassVar[bool] = False

    def learn(self, task: Task) -> Fit:
        name = type(self.estimator).__name__
        if not (hasattr(self.estimator, "decision_function") or hasattr(self.estimator, "predict_proba")):
            raise NeymanError(f"{name} has neither decision_function nor predict_proba, so it gives no score.")
        crossed = cross_fit(task, partial(self._without, task), score_of, and_whole=True, mapped=side_by_side)
        whole, x = crossed.parts[NO_FOLD], task.x[task.probe]
        scores = np.asarray(score_of(whole, x), float)
        fit = crossed.on_scale_of(task, scores).fit(lambda x: _live_score(whole, x), is_log_ratio=False)
        try:
            forward = converted(whole, x)
            agreeing = np.isclose(evaluated(forward, x), scores, rtol=1e-2, atol=1e-2).mean() > 0.99
        except Exception as error:  # converters fail in ways of their own
            return replace(fit, unsaveable=f"{name} has no ONNX form. {' '.join(str(error).split())[:_LONGEST_REASON]}")
        return (
            replace(fit, forward=forward)
            if agreeing
            else replace(fit, unsaveable=f"the ONNX form of {name} scores differently.")
        )

    def _without(self, task: Task, fold: int) -> BaseEstimator:
        estimator, task = clone(self.estimator), task.without_fold(fold)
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
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:  # on rows that it cannot use
            raise NeymanError(f"{type(estimator).__name__} could not be fitted: {error}") from error


def _thread_settings(estimator: BaseEstimator) -> list[str]:
    """The folds run side by side. Unset, n_jobs is one thread in scikit-learn, but every core in LightGBM."""
    settings, found = estimator.get_params(), []
    for key, value in settings.items():
        owner, _, name = key.rpartition("__")
        is_foreign = not type(settings.get(owner, estimator)).__module__.startswith("sklearn.")
        if name in _THREAD_SETTINGS and (value is not None or is_foreign):
            found.append(key)
    return found


def _live_score(classifier: BaseEstimator, x: AnyArray) -> AnyArray:
    """A model with no graph calls this long after the fit."""
    with threadpool_limits(1, "openmp"):
        return cast(AnyArray, score_of(classifier, np.asarray(x)))
