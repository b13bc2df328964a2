"""The features as the stack's trees see them: spikes back in their place, and differences of correlated features."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from neyman.hints import AnyArray
from neyman.learners.stack.plan import ViewPlan
from neyman.learners.task import Task
from neyman.numerics.top import leading


@dataclass(frozen=True)
class View:
    flags: np.ndarray  # for each feature, the one that marks its spike
    places: np.ndarray  # and where that spike belongs; 0 if it has none
    features: np.ndarray
    first: np.ndarray
    second: np.ndarray
    signs: np.ndarray

    def __call__(self, x: AnyArray) -> AnyArray:
        xp = x.__array_namespace__()
        if self.places.any():
            x = x + xp.take(x, self.flags, axis=1) * self.places
        plain = x if len(self.features) == len(self.places) else xp.take(x, self.features, axis=1)
        if not len(self.signs):
            return plain
        return xp.concat([plain, xp.take(x, self.first, axis=1) - xp.take(x, self.second, axis=1) * self.signs], axis=1)


def view_of(task: Task, plan: ViewPlan, emphasis: np.ndarray) -> View:
    first, second, signs = _contrasts(task, plan, emphasis)
    return View(*_spikes(task), leading(emphasis, plan.most_features), first, second, signs.astype(np.float32))


def _spikes(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """The encoder moves a spike to the middle, which suits smooth members. A cut needs the values in their order."""
    flags, places = np.zeros(task.x.shape[1], int), np.zeros(task.x.shape[1], np.float32)
    for feature, flag, place in task.encoder.spikes(task.names) if task.encoder else ():
        flags[feature], places[feature] = flag, place
    return flags, places


def _contrasts(task: Task, plan: ViewPlan, emphasis: np.ndarray) -> np.ndarray:
    """Rows of: a feature, another, and the sign of their correlation."""
    features = task.continuous[leading(emphasis[task.continuous], plan.features_to_contrast)]
    if len(features) < 2 or not plan.contrasts:
        return np.zeros((3, 0), int)
    correlation = np.corrcoef(task.x[task.probe][:, features].T)
    pairs = sorted(combinations(range(len(features)), 2), key=lambda pair: -abs(correlation[pair]))[: plan.contrasts]
    strong = [pair for pair in pairs if abs(correlation[pair]) > plan.least_correlation]
    return np.array([(features[i], features[j], np.sign(correlation[i, j])) for i, j in strong], int).reshape(-1, 3).T
