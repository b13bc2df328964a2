"""Hypotheses that share rows. Their noise cancels only within a pair, so each is fitted against one earlier one."""

import time
from dataclasses import replace
from typing import Unpack

import numpy as np

from neyman.data.describing.description import Description, describe_samples
from neyman.data.describing.many_samples import nearest_earlier
from neyman.fitting.learner import Learner
from neyman.fitting.options import LearningOptions
from neyman.fitting.pipeline import learn_model
from neyman.model import symbolic
from neyman.model.graph import inputs_of, outputs_of
from neyman.model.records import Settings, Summary
from neyman.model.runtime import MOST_ROWS_AT_ONCE
from neyman.model.symbolic import Tensor
from neyman.progress import progress


def learn_by_pairs(
    learner: Learner, described: Description, deadline: float, **options: Unpack[LearningOptions]
) -> tuple[Tensor, Settings, Summary]:
    """The graph of each density's logarithm over the first's, as (row, hypothesis), and what describes it."""
    count, inputs, models = len(described.samples), inputs_of(described.schema), []
    twins = described.units.pairs
    assert twins is not None
    logs: list[Tensor | float] = [0.0]
    with progress("Fitting pairs", count - 1, "pairs") as bar:
        for k in range(1, count):
            partner, now = nearest_earlier(twins, described.labels, k), time.time()
            pair = _pair(described, partner, k)
            models.append(learn_model(learner, pair, deadline=now + (deadline - now) / (count - k), **options))
            logs.append(outputs_of(models[-1], inputs, ["log_ratio"])[0] + logs[partner])
            bar.update()
    unit, first = np.eye(count), models[0].summary
    score = sum(symbolic.reshape(own, (-1, 1)) * unit[k] for k, own in enumerate(logs) if isinstance(own, Tensor))
    summary: Summary = {
        **described.record(),
        "sketches": [first["sketches"][0], *(model.summary["sketches"][1] for model in models)],
        "categories": first["categories"],
        "stored_values": sorted({name for model in models for name in model.summary["stored_values"]}),
        "typical": first["typical"],
        "tables": {},
        "notes": list(dict.fromkeys([*described.notes, *(note for own in models for note in own.summary["notes"])])),
        "rows_at_once": min(model.summary.get("rows_at_once", MOST_ROWS_AT_ONCE) for model in models),
    }
    assert isinstance(score, Tensor)
    return score, models[0].settings, summary


def _pair(described: Description, first: int, second: int) -> Description:
    choices, names = described.choices, (described.names[first], described.names[second])
    if arrays := choices.group_arrays:
        choices = replace(choices, group=(arrays[first], arrays[second]))
    return describe_samples(described.samples[first], described.samples[second], choices, described.schema, names)
