"""K-fold application: one model in which no event is scored by a part that trained on it."""

import time
from dataclasses import replace

import numpy as np

from neyman.cluster import spread
from neyman.data.describing.description import Description
from neyman.data.overlap import sketch
from neyman.errors import NeymanError, require_count
from neyman.fitting.learner import Learner
from neyman.fitting.options import LearningOptions
from neyman.fitting.pipeline import learn_model
from neyman.model import symbolic
from neyman.model.fitted import require_event_numbers
from neyman.model.graph import argument, outputs_of, serialize
from neyman.model.model import OUTPUTS, Model
from neyman.progress import progress

_FOLDS_TO_JOIN = 0.5  # the time that is kept for joining the parts, in that of one


def learn_by_fold(
    learner: Learner, described: Description, event: str, folds: int, deadline: float, options: LearningOptions
) -> Model:
    require_count("folds", folds, least=2, most=20)
    schema, (h0, h1) = described.schema, described.samples
    event = h0.table.resolve(event)
    own_folds = [
        require_event_numbers(s.table.numbers([s.table.resolve(event)])[:, 0], event) % folds for s in (h0, h1)
    ]
    if any(len(np.unique(own)) < 2 for own in own_folds):
        raise NeymanError(f"All of a sample's {event!r} are equal modulo {folds}, so they make no folds.")

    def without(fold: int) -> Model:
        now = time.time()
        own = now + (deadline - now) / (folds - fold + _FOLDS_TO_JOIN)
        rows = described.take(np.concatenate(own_folds) != fold)
        return learn_model(learner, rows, deadline=own, **options)

    parts: list[Model] = []
    with progress("Folds", folds, "folds") as bar:
        for part in spread(without, range(folds), threads=False):
            parts.append(part)
            bar.update()

    width = len(schema.numeric)
    x, text = argument("x", np.float64, width + 1), argument("text", object, len(schema.text))
    number = symbolic.take(x, width, axis=1)
    fold_of_row = number - symbolic.floor(number / folds) * folds
    results = [
        outputs_of(part, {"x": symbolic.take(x, np.arange(width), axis=1), "text": text}, OUTPUTS) for part in parts
    ]
    chosen = results[0]
    for fold, own_results in enumerate(results[1:], 1):
        chosen = [symbolic.where(symbolic.equal(fold_of_row, fold), new, old) for new, old in zip(own_results, chosen)]
    schema, first = replace(schema, columns=[*schema.columns, event]), parts[0]
    summary = first.summary | {
        **described.record(),
        "sketches": [sketch(*schema.extract(sample.table)) for sample in (h0, h1)],
        "notes": [
            *first.summary["notes"],
            f"Each row is scored by the one of {folds} models that never saw its {event!r}.",
        ],
    }
    return Model(
        serialize(dict(zip(OUTPUTS, chosen))), schema, first.settings | {"event": event, "folds": int(folds)}, summary
    )
