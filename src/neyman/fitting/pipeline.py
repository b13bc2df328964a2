"""From two described samples to a Model."""

import math
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from neyman.data.describing.description import Description
from neyman.errors import silenced
from neyman.fitting.graph_outputs import fit_outputs
from neyman.fitting.held_out_figures import held_out_figures
from neyman.fitting.notes import (
    training_scores,
)
from neyman.fitting.options import LearningOptions
from neyman.fitting.steps import Learns, learned
from neyman.model.graph import evaluated, inputs_of, serialize
from neyman.model.live import LiveModel
from neyman.model.model import Model
from neyman.parallel import serial_libraries


def learn_model(
    learner: Learns,
    described: Description,
    context: Sequence[str] = (),
    deadline: float = math.inf,
    **options: Unpack[LearningOptions],
) -> Model:
    """With `context`, the ratio is that of the other columns, given those."""
    return learn_with_held_out(learner, described, context=context, every_fold=False, deadline=deadline, **options)[0]


@serial_libraries()
def learn_with_held_out(
    learner: Learns,
    described: Description,
    *,
    context: Sequence[str] = (),
    every_fold: bool = True,
    deadline: float = math.inf,
    **options: Unpack[LearningOptions],
) -> tuple[Model, np.ndarray]:
    """The model, and for H0's rows and then H1's a log-ratio that the row did not train; NaN where there is none."""
    schema, (h0, h1), y = described.schema, described.samples, described.y
    task, fit, trained, informed, settings, summary = learned(
        learner, described, context=context, every_fold=every_fold, deadline=deadline, **options
    )
    outputs = fit_outputs(task, fit)
    held_out = outputs.calibration(fit.held_out)
    if fit.unsaveable:
        model: Model = LiveModel(b"", schema, settings, summary, outputs, fit.unsaveable)
    else:
        model = Model(serialize(outputs(*inputs_of(schema).values())), schema, settings, summary)
    every = np.full(len(trained), np.nan)
    every[trained] = held_out
    if every_fold and informed:
        x = task.x.copy()
        x[:, list(informed)] = np.transpose(list(informed.values()))
        before, after = (fit.forward(own) if fit.unsaveable else evaluated(fit.forward, own) for own in (task.x, x))
        every[trained] = outputs.calibration(after + np.where(np.abs(after - before) < 1, fit.held_out - before, 0))
    with silenced():
        sides = zip(described.samples, (~y, y))
        summary["training_scores"] = [training_scores(model, own, described.units.take(side)) for own, side in sides]
        summary["held_out"] = held_out_figures(model, described, trained, task, fit, held_out)
        if every_fold and not trained.all():  # rows of zero or negative weight
            every[~trained] = np.r_[model.log_ratio(h0.take(~trained[~y])), model.log_ratio(h1.take(~trained[y]))]
    return model, every
