"""Learners by name."""

import pkgutil
from importlib import import_module

from sklearn.base import BaseEstimator

from neyman.errors import NeymanError, require_choice
from neyman.fitting import estimators
from neyman.fitting.estimators import LEARNERS
from neyman.fitting.learner import Learner
from neyman.fitting.options import LearnerLike


def learner_class(name: str) -> type[Learner]:
    """The learner that `estimators/<name>.py` defines last."""
    require_choice("The learner", name, LEARNERS)
    module = import_module(f"{estimators.__name__}.{name}")
    own = (kind for kind in reversed(vars(module).values()) if isinstance(kind, type) and issubclass(kind, Learner))
    return next(kind for kind in own if kind.__module__ == module.__name__)


def named_learner(name: str, settings: dict[str, object]) -> Learner:
    """One of ours, or a scikit-learn classifier by its import path, such as "sklearn.svm.SVC"."""
    try:
        kind = pkgutil.resolve_name(name) if "." in name else learner_class(name.lower())
    except NeymanError:
        raise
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


def as_learner(learner: LearnerLike) -> Learner:
    if learner is None or isinstance(learner, str):
        return named_learner("stack" if learner is None else learner, {})
    if isinstance(learner, Learner):
        return learner
    if isinstance(learner, BaseEstimator):
        from neyman.fitting.wrapping.classifier import Sklearn  # its converters are slow to import

        return Sklearn(learner)
    raise NeymanError(f"learner must be a learner such as ny.Network(), a classifier or a name, not {learner!r:.80}.")
