"""From two samples to a Model: the steps that surround every learner."""

from collections.abc import Sequence
from importlib.metadata import version
from numbers import Real
from typing import Any

import numpy as np

from neyman.data.overlap import sketch
from neyman.data.sample import Sample, effective_size
from neyman.data.schema import choose_features
from neyman.errors import NeymanError, require_choice, require_count, warn
from neyman.learners.encoding import fit_encoder
from neyman.learners.outputs import fit_outputs
from neyman.learners.signed import made_positive
from neyman.learners.task import Task, held_out_scores
from neyman.model.graph import argument, serialize
from neyman.model.live import LiveModel
from neyman.model.model import Model
from neyman.text import listing

EFFORTS = ("quick", "normal", "best")
LEAST_ROWS = 3


def learn_model(
    learner: Any,
    h0: Sample,
    h1: Sample,
    *,
    columns: Sequence[str | int] | None = None,
    exclude: Sequence[str | int] = (),
    missing: float | None = None,
    effort: str = "normal",
    seed: int = 0,
) -> Model:
    require_choice("effort", effort, EFFORTS)
    require_count("seed", seed, least=0, most=2**63 - 1)
    if not (missing is None or isinstance(missing, Real)):
        raise NeymanError(f"missing must be the number that marks a missing value, such as -999, not {missing!r}.")
    schema, notes = choose_features(h0, h1, columns, exclude)
    for note in notes:
        warn(note)
    sides = [schema.extract(sample.table) for sample in (h0, h1)]
    sketches = [sketch(numbers) for numbers, _ in sides]
    numbers, texts = (np.concatenate(parts) for parts in zip(*sides))
    del sides
    y, weights = np.repeat([False, True], [len(h0), len(h1)]), np.r_[h0.weights, h1.weights]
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
        encoder=encoder,
        row_shape=row_shape,
        pixels=encoder.pixels,
    )

    del x
    task, signed_notes = made_positive(task)
    for note in (later_notes := signed_notes + _separating_columns(task)):
        warn(note)
    notes += later_notes

    fit = learner.learn(task)
    outputs = fit_outputs(task, fit)
    if not fit.is_log_ratio:
        notes.append("The learner's score was calibrated on held-out rows, so log_ratio is the ratio of that score.")
    if fit.unsaveable:
        notes.append(f"This model cannot be saved: {fit.unsaveable}")
    settings = {
        "learner": type(learner).__name__,
        "parameters": {name: _plain(value) for name, value in learner.get_params(deep=False).items()},
        "effort": effort,
        "seed": int(seed),
        "missing": _plain(missing),
        "version": version("neyman"),
    }
    summary = {
        "samples": [_sample_summary(h0), _sample_summary(h1)],
        "sketches": sketches,
        "categories": {name: sorted(c.codes) for name, c in zip(schema.text, encoder.categories) if c.complete},
        "held_out": held_out_scores(task, outputs.calibration(fit.held_out)),
        "tables": fit.tables,
        "notes": notes,
        **fit.details,
    }
    if fit.unsaveable:
        return LiveModel(b"", schema, settings, summary, encoder.transform, outputs, fit.unsaveable)
    inputs = argument("x", np.float64, len(schema.numeric)), argument("text", object, len(schema.text))
    return Model(serialize(outputs(encoder(*inputs))), schema, settings, summary)


def _separating_columns(task: Task) -> list[str]:
    if min(task.y.sum(), (~task.y).sum()) < 30:
        return []
    x0, x1 = (task.x[task.probe[task.y[task.probe] == side]] for side in (False, True))
    apart = (x0.max(axis=0) < x1.min(axis=0)) | (x1.max(axis=0) < x0.min(axis=0))
    names = listing(task.names[j] for j in np.flatnonzero(apart))
    return [f"{names} alone separates the classes. If it gives the label away, exclude it."] if names else []


def _require_rows(y: np.ndarray, weights: np.ndarray) -> None:
    for name, side in (("H0", ~y), ("H1", y)):
        if (count := np.count_nonzero(weights[side] > 0)) < LEAST_ROWS:
            raise NeymanError(
                f"{name} has {count} sample rows of positive weight, and learning needs at least {LEAST_ROWS}."
            )


def _sample_summary(sample: Sample) -> dict[str, Any]:
    return {
        "rows": len(sample),
        "effective_rows": effective_size(sample.weights),
        "weight_column": sample.weight_column,
        "label_column": sample.label_column,
        "label": sample.label,
    }


def _plain(value: Any) -> Any:
    """A setting as JSON."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    finite = isinstance(value, float) and np.isfinite(value)
    return value if finite or value is None or isinstance(value, str | int) else repr(value)
