"""Learners by name."""

from typing import Any

from neyman.errors import NeymanError, require_choice
from neyman.learners.base import Learner
from neyman.learners.network import Network

LEARNERS: dict[str, type[Learner]] = {"network": Network}


def named_learner(name: str, settings: dict[str, Any]) -> Learner:
    require_choice("The learner", name, tuple(LEARNERS))
    learner = LEARNERS[name]()
    if unknown := settings.keys() - learner.get_params().keys():
        raise NeymanError(f"{name} has no setting {min(unknown)!r}, only {', '.join(learner.get_params())}.")
    return learner.set_params(**settings)


def as_learner(learner: Any) -> Learner:
    if learner is None:
        return Network(ensemble=5, validation=0.2)
    if isinstance(learner, str):
        return named_learner(learner, {})
    if isinstance(learner, Learner):
        return learner
    raise NeymanError(f"learner must be a learner such as ny.Network(), or a learner's name, not {learner!r}.")
