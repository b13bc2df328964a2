"""The ratio given some features: f1(x | c)/f0(x | c) = [f1(x, c)/f0(x, c)] / [f1(c)/f0(c)]."""

from dataclasses import replace

import numpy as np

from neyman.errors import NeymanError
from neyman.fitting.calibration import calibration_of
from neyman.hints import AnyArray
from neyman.learners.task import Fit, Learn, Task


def conditioned(learn: Learn, task: Task) -> Fit:
    """With no context this is the learner's own fit."""
    whole, context = replace(task, context=()), np.array(task.context)
    joint = learn(whole)
    if not task.context:
        return joint
    marginal = learn(whole.with_features(context))
    if reason := joint.unsaveable or marginal.unsaveable:
        raise NeymanError(f"A ratio given other columns needs a learner that can be saved, but {reason}")
    of_joint, of_marginal = (calibration_of(task, fit) for fit in (joint, marginal))

    def forward(x: AnyArray) -> AnyArray:
        given = x.__array_namespace__().take(x, context, axis=1)
        return of_joint(joint.forward(x)) - of_marginal(marginal.forward(given))

    held_out = of_joint(joint.held_out) - of_marginal(marginal.held_out)
    # The two fits err together, so the sum of their variances is a bound.
    return replace(
        joint, forward=forward, held_out=held_out, is_log_ratio=True, variance=joint.variance + marginal.variance
    )
