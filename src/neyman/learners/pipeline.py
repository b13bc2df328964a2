"""From two samples to a Model: the steps that surround every learner."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from neyman.data.overlap import sketch, without_copies
from neyman.data.sample import Sample
from neyman.data.schema import choose_features
from neyman.errors import NeymanError, require_choice, require_count, require_seed, warn
from neyman.learners.encoding import fit_encoder
from neyman.learners.outputs import fit_outputs
from neyman.learners.remarks import dominating_weights, plain, sample_summary, separating_columns, training_scores
from neyman.learners.signed import made_positive
from neyman.learners.task import Task, held_out_scores
from neyman.model.graph import inputs_of, serialize
from neyman.model.live import LiveModel
from neyman.model.model import Model

EFFORTS = ("quick", "normal", "best")
LEAST_ROWS = 3


def learn_model(learner: Any, h0: Sample, h1: Sample, **options: Any) -> Model:
    return learn_with_held_out(learner, h0, h1, every_fold=False, **options)[0]


def learn_with_held_out(
    learner: Any,
    h0: Sample,
    h1: Sample,
    *,
    columns: Sequence[str | int] | None = None,
    exclude: Sequence[str | int] = (),
    missing: float | None = None,
    effort: str = "normal",
    seed: int = 0,
    every_fold: bool = True,
) -> tuple[Model, np.ndarray]:
    """The model, and for H0's rows and then H1's a log-ratio that the row did not train; NaN where there is none."""
    require_choice("effort", effort, EFFORTS)
    require_seed(seed)
    if learner.random_state is not None:
        require_count("random_state", learner.random_state, least=0, most=2**63 - 1)
    schema, notes = choose_features(h0, h1, columns, exclude)
    for note in notes:
        warn(note)
    sides = [schema.extract(sample.table) for sample in (h0, h1)]
    sketches = [sketch(numbers) for numbers, _ in sides]
    numbers, texts = (np.concatenate(parts) for parts in zip(*sides))
    del sides
    y, weights = np.repeat([False, True], [len(h0), len(h1)]), np.r_[h0.weights, h1.weights]
    weights = without_copies(numbers, texts, y, weights)
    trained = weights != 0
    if not weights.all():
        numbers, texts, y, weights = (part[weights != 0] for part in (numbers, texts, y, weights))
    _require_rows(y, weights)
    whole_rows = len(schema.columns) == len(h0.table.columns)
    row_shape = h0.table.row_shape if whole_rows else ()
    encoder = fit_encoder(numbers, texts, y, missing, learner.reshapes_columns, image=bool(row_shape))
    x = encoder.transform(numbers, texts)
    del numbers, texts
    own_seed = int(np.random.SeedSequence([seed, learner.random_state or 0]).generate_state(1)[0] >> 1)
    names = tuple(encoder.feature_names(schema))
    task = Task.of(
        x,
        y,
        weights,
        own_seed,
        effort=effort,
        names=names,
        sources=tuple(encoder.feature_sources(schema)),
        encoder=encoder,
        row_shape=row_shape,
        pixels=encoder.pixels,
        every_fold=every_fold,
    )

    del x
    task, kept, signed_notes = made_positive(task)
    trained[trained] = kept
    for note in (later_notes := signed_notes + separating_columns(task) + dominating_weights(task)):
        warn(note)
    notes += later_notes

    fit = learner.learn(task)
    outputs = fit_outputs(task, fit)
    if not fit.is_log_ratio:
        notes.append("The learner's score was calibrated on held-out rows, so log_ratio is the ratio of that score.")
    if fit.unsaveable:
        notes.append(f"This model cannot be saved: {fit.unsaveable}")
    held_out = outputs.calibration(fit.held_out)
    settings = {
        "learner": type(learner).__name__,
        "parameters": {name: plain(value) for name, value in learner.get_params(deep=False).items()},
        "effort": effort,
        "seed": int(seed),
        "missing": plain(missing),
        "version": version("neyman"),
    }
    summary = {
        "samples": [sample_summary(h0), sample_summary(h1)],
        "sketches": sketches,
        "categories": {name: sorted(c.codes) for name, c in zip(schema.text, encoder.categories) if c.complete},
        "held_out": held_out_scores(task, held_out),
        "tables": fit.tables,
        "notes": notes,
        **fit.details,
    }
    if fit.unsaveable:
        model: Model = LiveModel(b"", schema, settings, summary, encoder.transform, outputs, fit.unsaveable)
    else:
        model = Model(serialize(outputs(encoder(*inputs_of(schema).values()))), schema, settings, summary)
    summary["training_scores"] = [training_scores(model, sample) for sample in (h0, h1)]
    every = np.full(len(trained), np.nan)
    every[trained] = held_out
    if not trained.all():  # copies, and rows of zero or negative weight
        every[~trained] = np.r_[
            model.log_ratio(h0.take(~trained[: len(h0)])), model.log_ratio(h1.take(~trained[len(h0) :]))
        ]
    return model, every


def _require_rows(y: np.ndarray, weights: np.ndarray) -> None:
    for name, side in (("H0", ~y), ("H1", y)):
        if (count := np.count_nonzero(weights[side] > 0)) < LEAST_ROWS:
            raise NeymanError(
                f"{name} has {count} sample rows of positive weight, and learning needs at least {LEAST_ROWS}."
            )
