"""The scikit-learn face of every learner."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from neyman.data.columns import from_array, from_columns
from neyman.data.describing.choices import Choices
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.fitting.pipeline import learn_model
from neyman.io.described import Inputs, read_described
from neyman.io.sources import as_sample
from neyman.learners.task import Fit, Task
from neyman.parallel import serial_libraries


@dataclass(eq=False, repr=False)
class Learner(ClassifierMixin, BaseEstimator, ABC):
    """A binary classifier whose fit is a `Model`, kept in `model_`. H1 is the second of `classes_`."""

    _: KW_ONLY
    random_state: int | None = 0
    reshapes_columns: ClassVar[bool] = True  # false where warps and flags for spikes would hide the columns' own scale
    reorders_columns: ClassVar[bool] = True  # false where a column's position means something

    @property
    def takes_many_classes(self) -> bool:
        """Whether `learn` does. If not, it is given each class against the rest."""
        return False

    @property
    def takes_effort(self) -> bool:
        """Whether the task's effort changes the fit."""
        return False

    @abstractmethod
    def learn(self, task: Task) -> Fit: ...

    @serial_libraries()
    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Learn the ratio of the second class to the first.

        Parameters
        ----------
        X, y
            The rows, and each one's class.
        sample_weight
            Each row's weight, of either sign.
        groups
            Rows with equal values are one unit. By default the units are found from the data.
        """
        rows, y = validate_data(self, X, y, ensure_all_finite="allow-nan", allow_nd=True)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            raise NeymanError("y has only one class; it needs two.")
        if len(self.classes_) > 2:
            raise NeymanError(f"Only binary classification is supported, but y has {len(self.classes_)} classes.")
        if sample_weight is not None and not np.any(np.asarray(sample_weight)):
            raise NeymanError("Every sample weight is zero.")
        whole = as_sample(self._table(rows), sample_weight, "X")
        h0, h1 = (as_sample(whole.take(labels == k), None, f"class {name}") for k, name in enumerate(self.classes_))
        if groups is not None and np.shape(groups) != labels.shape:
            raise NeymanError(f"X has {len(labels):,} rows, but groups has the shape {np.shape(groups)}.")
        group = None if groups is None else tuple(np.asarray(groups)[labels == k] for k in (0, 1))
        choices = Choices(list(whole.table.columns), group=group, counts=False)
        self.model_ = learn_model(self, read_described(Inputs((h0, h1)), choices))
        self.log_odds_ = float(np.log(h1.weights.sum() / h0.weights.sum()))
        return self

    def log_ratio(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, ensure_all_finite="allow-nan", allow_nd=True)
        return self.model_.log_ratio(self._table(rows))

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The log-ratio plus the log-odds of the classes in training."""
        return self.log_ratio(X) + self.log_odds_

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        logit = self.decision_function(X)
        return special.expit(np.c_[-logit, logit])

    def predict(self, X: ArrayLike) -> np.ndarray:
        chosen = self.decision_function(X) > 0
        return self.classes_[chosen.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: np.ndarray) -> Table:
        names = getattr(self, "feature_names_in_", None)
        return from_array(X, "X") if names is None else from_columns(list(names), list(X.T), "X")
