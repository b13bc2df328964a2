"""Members that are slow to finish or to score are judged first by what they have."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from neyman.learners.additive.search import Searched
from neyman.learners.linear.score_sums import has_score
from neyman.learners.stack.blend import blended_scores
from neyman.learners.stack.plan import Plan
from neyman.learners.task import Fit, Task

_TRIAL_SHARES = (0.15, 0.4, 0.8, 1)  # of a newcomer in a blend; the likelihood is flat enough near its best


class Begun(Protocol):
    @property
    def held_out(self) -> np.ndarray: ...

    def price(self, loss: float, favour: float) -> float:
        """The log-likelihood that it must add to a blend of this loss. `favour` is the plan's."""

    def finish(self) -> Fit: ...


@dataclass(frozen=True)
class Flattered:
    """A search whose held-out scores owe too much to the labels. If even those add little, it is not repeated."""

    searched: Searched

    @property
    def held_out(self) -> np.ndarray:
        return self.searched.fit.held_out

    def price(self, loss: float, favour: float) -> float:
        return math.inf if self.searched.task.is_late else self.searched.fit.optimism

    def finish(self) -> Fit:
        return self.searched.finish()


def admitted(task: Task, plan: Plan, begun: dict[str, Begun], fits: list[Fit]) -> list[str]:
    """Those that add enough to the fits' blend, on the rows that they have scored. The most useful joins first."""
    if not begun:
        return []
    blend, favour = blended_scores(task, fits), plan.favour(task, fits[0].held_out)
    scores, names = {name: member.held_out for name, member in begun.items()}, list[str]()

    def trial(name: str) -> tuple[float, np.ndarray]:
        """Its gain past what is asked of it, and the blend with it."""
        rows = has_score(scores[name] + blend)
        some, joined = task.without_features().take(rows), blend.copy()
        gain, joined[rows] = best_share(some, blend[rows], scores[name][rows])
        return gain - begun[name].price(some.loss(blend[rows]), favour * rows.mean()) - plan.least_gain, joined

    while trials := {name: trial(name) for name in begun if name not in names}:
        name = max(trials, key=lambda own: trials[own][0])
        excess, blend = trials[name]
        if not excess > 0:
            break
        names.append(name)
    return names


def best_share(task: Task, current: np.ndarray, newcomer: np.ndarray) -> tuple[float, np.ndarray]:
    """The log-likelihood that the best share of a newcomer adds, and the scores with it."""
    task = task.sharpened
    best = min((current + share * (newcomer - current) for share in _TRIAL_SHARES), key=task.loss)
    return task.loss(current) - task.loss(best), best
