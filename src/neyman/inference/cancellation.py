"""Reweighting a signed source where its rows nearly cancel.

No common factor can turn a net density near zero into the target's: it would only give huge weights of both signs.
So there, and only there, the negative rows are first scaled down.
"""

from dataclasses import dataclass, replace

import numpy as np

from neyman import fitting
from neyman.data.describing.description import Description
from neyman.data.sample import Sample
from neyman.errors import silenced
from neyman.inference.further_outputs import with_output
from neyman.model import symbolic
from neyman.model.model import Model
from neyman.model.symbolic import Tensor
from neyman.stats.weights import effective_size

# Both are judgements. Less cancellation gives tamer weights, and moves the source further from what it was.
_MOST_CANCELLED = 0.6  # the share of the positive weight that negative rows may take away at any place
_LEAST_NEGATIVE_ROWS = 20  # to learn where they lie


@dataclass(frozen=True)
class NegativeShrinkage:
    signs: Model  # of the negative rows to the positive ones
    limit: float  # the log-ratio past which negative rows are scaled down

    def factors(self, source: Sample) -> np.ndarray:
        return np.where(source.weights < 0, np.exp(np.minimum(self.limit - self.signs.log_ratio(source), 0)), 1)

    def joined(self, model: Model) -> Model:
        """The model, with one more output: the factor for a negative row."""
        from neyman.model.graph import outputs_of

        def factor(numbers: Tensor, texts: Tensor, _: Tensor) -> Tensor:
            (log_ratio,) = outputs_of(self.signs, {"x": numbers, "text": texts}, ["log_ratio"])
            return symbolic.exp(symbolic.minimum(self.limit - log_ratio, 0))

        model = with_output(model, "negative_factor", factor)
        return replace(model, summary=model.summary | {"damps_negative_rows": True})


def fit_shrinkage(described: Description, options: fitting.LearningOptions) -> NegativeShrinkage | None:
    """None where no rows cancel that much; and where the target is the same rows, which then cancel alike."""
    source = described.samples[0]
    rows = [np.flatnonzero(sign * source.weights > 0) for sign in (1, -1)]
    positive, negative = (source.take(own) for own in rows)
    if effective_size(negative.weights) < _LEAST_NEGATIVE_ROWS or described.units.twins:
        return None
    by_sign = described.of_rows((positive, replace(negative, weights=-negative.weights)), np.concatenate(rows))
    by_sign = replace(by_sign, grouping=replace(by_sign.grouping, units=by_sign.units.for_classes(by_sign.y)))
    with silenced():
        signs = fitting.fit_described(by_sign, **options)
    limit = float(np.log(_MOST_CANCELLED * positive.weights.sum() / -negative.weights.sum()))
    return NegativeShrinkage(signs, limit) if (signs.log_ratio(negative) > limit).any() else None
