"""The stack's networks: one without each fold, averaged and scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neyman.cluster import spread
from neyman.hints import AnyArray
from neyman.learners.committee.inputs import Inputs, fit_inputs
from neyman.learners.committee.layers import last_units, outputs
from neyman.learners.committee.rounds import Group, train
from neyman.learners.linear.score_sums import fit_scaling, scaled
from neyman.learners.neural.architecture import by_row
from neyman.learners.neural.ensembles import last_layer_variance
from neyman.learners.stack.plan import NetworkPlan
from neyman.learners.task import Fit, Task
from neyman.model.records import Details, LearningCurves


@dataclass(frozen=True)
class NetworkMember:
    task: Task
    plan: NetworkPlan
    inputs: Inputs
    gates: np.ndarray
    groups: tuple[Group, ...] = ()  # that have been trained, in the order of the plan

    @classmethod
    def planned(cls, task: Task, plan: NetworkPlan, emphasis: np.ndarray) -> NetworkMember:
        """`emphasis` ranks the features for ramps, and sets their scales at the start."""
        order = np.argsort(-emphasis, kind="stable")
        inputs = fit_inputs(task.x[task.probe], order[emphasis[order] > plan.least_for_ramps], plan.ramps, plan.ramped)
        scales = emphasis**plan.power_of_emphasis
        return cls(task, plan, inputs, np.r_[scales, plan.gate_of_ramps * scales[inputs.features[:-1]], 1])

    def trained(self, folds: Sequence[int]) -> Group:
        return train(self.task, self.inputs, self.gates, self.plan.course, folds)

    @property
    def held_out(self) -> np.ndarray:
        scores = self._unscaled()
        return fit_scaling(self.task, scores)(scores)

    def price(self, loss: float, favour: float) -> float:
        return 0

    def finish(self) -> Fit:
        later = spread(self.trained, () if self.task.is_late and not self.task.every_fold else self.plan.later)
        return replace(self, groups=(*self.groups, *later))._fit()

    def _unscaled(self) -> np.ndarray:
        task, scores = self.task, [own for group in self.groups for own in group.held_out]
        held_out = np.full((len(task.x), *task.score_shape), np.nan)
        for fold, own in enumerate(scores):
            held_out[task.fold == fold] = own
        return held_out

    def _fit(self) -> Fit:
        task, inputs, groups = self.task, self.inputs, self.groups
        networks = [network for group in groups for network in group.networks]

        def forward(x: AnyArray) -> AnyArray:
            seen = inputs(x).T
            first, *others = (outputs(network, seen) for network in networks)
            return by_row(sum(others, first) * (1 / len(networks)), task.outputs)

        probe = inputs(task.x[task.probe]).T
        at_probe = np.array([by_row(outputs(network, probe), task.outputs) for network in networks])
        variance = at_probe.var(axis=0)
        if task.classes == 2:
            variance = variance + last_layer_variance(task, last_units(networks[0], probe), at_probe.mean(axis=0))
        details = Details(learning_curves=_joined([group.curves for group in groups]))
        return scaled(task, Fit(forward, self._unscaled(), True, variance, len(groups), details=details))


def _joined(each: list[LearningCurves]) -> LearningCurves:
    """As far as all of them go."""
    return LearningCurves(
        steps=min((own["steps"] for own in each), key=len),
        training=[np.concatenate(losses).tolist() for losses in zip(*(own["training"] for own in each))],
        held_out=[np.concatenate(losses).tolist() for losses in zip(*(own["held_out"] for own in each))],
    )
