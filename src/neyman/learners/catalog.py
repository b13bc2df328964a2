"""Learners by name."""

import pkgutil
from typing import Any

from neyman.errors import NeymanError, require_choice
from neyman.learners.stack.default import Stack

LEARNERS = {
    "stack": "stack.learner:Stack",
    "network": "network:Network",
    "fisher": "classic.fisher:Fisher",
    "quadratic": "classic.quadratic:Quadratic",
    "mixture": "classic.quadratic:GaussianMixture",
    "neighbours": "classic.neighbours:Neighbours",
    "kernel": "classic.kernel:Kernel",
    "tree": "classic.tree:Tree",
    "bagging": "classic.forest:Bagging",
    "forest": "classic.forest:Forest",
    "adaboost": "classic.adaboost:AdaBoost",
    "boosting": "classic.boosting:Boosting",
    "convolutional": "convolutional:Convolutional",
}


def named_learner(name: str, settings: dict[str, Any]) -> Any:
    """One of ours, or a scikit-learn classifier by its import path, such as "sklearn.svm.SVC"."""
    from sklearn.base import BaseEstimator

    if "." not in name:
        require_choice("The learner", name.lower(), tuple(LEARNERS))
    try:
        kind = pkgutil.resolve_name(name if "." in name else f"neyman.learners.{LEARNERS[name.lower()]}")
    except (ImportError, AttributeError, ValueError) as error:
        raise NeymanError(f"Cannot find the learner {name}: {error}.") from None
    if not (isinstance(kind, type) and issubclass(kind, BaseEstimator)):
        raise NeymanError(f"{name} is not a scikit-learn classifier.")
    try:
        learner = kind()
    except TypeError as error:
        raise NeymanError(f"{name} cannot be made from its name alone: {error}.") from None
    if unknown := settings.keys() - learner.get_params().keys():
        raise NeymanError(f"{name} has no setting {min(unknown)!r}, only {', '.join(learner.get_params())}.")
    return as_learner(learner.set_params(**settings))


def as_learner(learner: Any) -> Any:
    """Only a learner that is asked for needs scikit-learn."""
    if learner is None or isinstance(learner, Stack):
        return learner or Stack()
    from sklearn.base import BaseEstimator

    from neyman.learners.base import Learner
    from neyman.learners.classic.wrapped import Sklearn

    if isinstance(learner, str):
        return named_learner(learner, {})
    if isinstance(learner, Learner):
        return learner
    if isinstance(learner, BaseEstimator):
        return Sklearn(learner)
    raise NeymanError(f"learner must be a learner such as ny.Network(), a classifier or a name, not {learner!r}.")
