"""Features that tell the protected value together, though none does alone.

Where features give the mass, as an energy and a momentum do, one of them says nothing new at a fixed mass. A learner
would use it to find the peak, and the few rows there could not undo that. So it is left out.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from neyman.learners.stack.combine import fit_stack
from neyman.learners.task import Task
from neyman.model.graph import evaluated
from neyman.stats.roc import area_under_roc
from neyman.stats.weights import effective_size

_ROWS_TO_LEARN, _ROWS_TO_JUDGE = 6000, 50_000  # of each class; so many show any leak that a full fit would lean on
_MOST_FITS, _MOST_SUSPECTS = 24, 6  # in all, and for each feature that is left out: bounds on the time
# Judgements, in standard deviations of the score.
_HARMLESS_LEAK, _LEAST_RELIEF = 0.1, 0.03
_WORTH_OF_LEAK = 0.2  # the separation that may be given up to stop a leak of 1
_SIGNIFICANT = 2.5  # standard errors


class _Trial(NamedTuple):
    separation: float  # between the classes, at equal protected values
    leak: float  # between the flattened class's rows where the other class lives, and all of its rows

    @property
    def worth(self) -> float:
        return self.separation - _WORTH_OF_LEAK * self.leak


def without_leaks(
    task: Task, own: np.ndarray, weights: np.ndarray, alike: np.ndarray, suspects: list[int]
) -> list[int]:
    """The features to keep, by backward elimination among the suspects, with quick fits.

    `own` marks the class to flatten. `weights` are the rows' true ones, and `alike` give that class the protected
    values of the other.
    """
    kept = list(range(task.x.shape[1]))
    if not suspects or len(kept) < 2:
        return kept
    sizes = np.bincount(task.labels)[task.labels]
    learning = task.position < np.minimum(_ROWS_TO_LEARN / sizes, 0.5)
    judging = ~learning & (task.position > 1 - _ROWS_TO_JUDGE / sizes)
    training = replace(task.take(learning), effort="quick", every_fold=False).repositioned()
    training = training.reweighted(training.weights).counting_units()
    x, own, weights, alike = task.x[judging], own[judging], weights[judging], alike[judging]
    sign = -1 if task.y[judging][own][0] else 1

    def judged(scores: np.ndarray) -> _Trial:
        near = scores[own], alike[own]
        return _Trial(_apart(*near, scores[~own], weights[~own]), abs(_apart(scores[own], weights[own], *near)))

    def tried(features: list[int]) -> _Trial:
        return judged(sign * evaluated(fit_stack(training.with_features(features)).forward, x[:, features]))

    harmless = max(_HARMLESS_LEAK, _SIGNIFICANT / np.sqrt(effective_size(alike[own])))
    best, fits = tried(kept), 1
    while best.leak > harmless and suspects and len(kept) > 1 and fits < _MOST_FITS and not task.is_late:
        trials = {j: tried([k for k in kept if k != j]) for j in suspects[:_MOST_SUSPECTS]}
        better = [j for j, new in trials.items() if new.leak < best.leak - _LEAST_RELIEF and new.worth > best.worth]
        better.sort(key=lambda j: -trials[j].worth)
        if better:
            kept.remove(better[0])
            best = trials[better[0]]
        suspects, fits = better[1:] + suspects[_MOST_SUSPECTS:], fits + len(trials)
    return kept


def _apart(low: np.ndarray, weights_low: np.ndarray, high: np.ndarray, weights_high: np.ndarray) -> float:
    """The shift of two unit normal laws that has the same AUC: √2 Φ⁻¹(AUC)."""
    auc = area_under_roc(low, weights_low, high, weights_high)[0]
    return float(np.sqrt(2) * special.ndtri(np.clip(auc, 1e-4, 1 - 1e-4)))
