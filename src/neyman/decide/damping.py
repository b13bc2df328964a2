"""Reweighting a signed source where its rows nearly cancel.

No common factor can turn a net density near zero into the target's: it would only give huge weights of both signs.
So there, and only there, the negative rows are first scaled down.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neyman.data.sample import Sample, effective_size
from neyman.data.schema import choose_features
from neyman.errors import silenced
from neyman.model import symbolic
from neyman.model.model import OUTPUTS, Model

_MOST_CANCELLED = 0.6  # the share of the positive weight that negative rows may take away at any place
_LEAST_NEGATIVE_ROWS = 20


@dataclass(frozen=True)
class Damping:
    signs: Model  # of the negative rows to the positive ones
    limit: float  # the log-ratio past which negative rows are scaled down

    def applied(self, source: Sample) -> Sample:
        factors = np.exp(np.minimum(self.limit - self.signs.log_ratio(source), 0))
        return replace(source, weights=source.weights * np.where(source.weights < 0, factors, 1))

    def joined(self, model: Model) -> Model:
        """The model, with one more output: the factor for a negative row."""
        from neyman.model.graph import inputs_of, outputs_of, serialize

        inputs = inputs_of(model.schema)
        factor = symbolic.exp(symbolic.minimum(self.limit - outputs_of(self.signs, inputs, ["log_ratio"])[0], 0))
        graph = serialize({**dict(zip(OUTPUTS, outputs_of(model, inputs, OUTPUTS))), "negative_factor": factor})
        return replace(model, graph=graph, summary=model.summary | {"damps_negative_rows": True})


def fit_damping(source: Sample, target: Sample, options: dict[str, Any]) -> Damping | None:
    """None where no rows cancel that much."""
    from neyman.learners.fitting import fit

    positive, negative = source.take(source.weights > 0), source.take(source.weights < 0)
    if effective_size(negative.weights) < _LEAST_NEGATIVE_ROWS:
        return None
    columns = choose_features(source, target, options["columns"], options["exclude"])[0].columns
    options = options | {"columns": columns, "exclude": ()}
    with silenced():
        signs = fit(positive, replace(negative, weights=-negative.weights), **options)
    limit = float(np.log(_MOST_CANCELLED * positive.weights.sum() / -negative.weights.sum()))
    return Damping(signs, limit) if (signs.log_ratio(negative) > limit).any() else None
