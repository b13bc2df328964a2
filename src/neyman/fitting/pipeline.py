"""From two samples to a Model: the steps that surround every learner."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import ClassVar, Protocol, TypedDict, Unpack

import numpy as np

from neyman.data.describing.description import Description
from neyman.data.overlap import Sketch, sketch
from neyman.errors import NeymanError, require_choice, require_count, require_seed, silenced, warn
from neyman.fitting.conditioning import conditioned
from neyman.fitting.graph_outputs import fit_outputs
from neyman.fitting.held_out_figures import held_out_figures
from neyman.fitting.notes import (
    dominating_weights,
    doubted_for_few_units,
    plain,
    separating_columns,
    training_scores,
)
from neyman.fitting.signed_weights import made_positive
from neyman.learners.encoding.encoder import fit_encoder
from neyman.learners.linear.category_ratios import with_category_ratios
from neyman.learners.stack.plan import EFFORTS
from neyman.learners.task import Fit, Task
from neyman.model.graph import evaluated, inputs_of, serialize
from neyman.model.live import LiveModel
from neyman.model.model import Model
from neyman.model.records import Settings, Summary
from neyman.parallel import serial_libraries

LEAST_UNITS = 3  # of a class, so that two are left when one is held out


class LearningOptions(TypedDict, total=False):
    missing: float | None
    effort: str
    seed: int


class Learns(Protocol):
    """What the pipeline needs of a `Learner`."""

    random_state: int | None
    reshapes_columns: ClassVar[bool]
    reorders_columns: ClassVar[bool]

    def learn(self, task: Task) -> Fit: ...

    def get_params(self, deep: bool) -> dict[str, object]: ...


def learn_model(
    learner: Learns, described: Description, context: Sequence[str] = (), **options: Unpack[LearningOptions]
) -> Model:
    """With `context`, the ratio is that of the other columns, given those."""
    return learn_with_held_out(learner, described, context=context, every_fold=False, **options)[0]


@serial_libraries()
def learn_with_held_out(
    learner: Learns,
    described: Description,
    *,
    missing: float | None = None,
    effort: str = "normal",
    seed: int = 0,
    context: Sequence[str] = (),
    every_fold: bool = True,
) -> tuple[Model, np.ndarray]:
    """The model, and for H0's rows and then H1's a log-ratio that the row did not train; NaN where there is none."""
    require_choice("effort", effort, EFFORTS)
    require_seed(seed)
    if learner.random_state is not None:
        require_count("random_state", learner.random_state, least=0, most=2**63 - 1)
    schema, (h0, h1), y = described.schema, described.samples, described.y
    (task, informed), trained, sketches = _task_of(learner, described, missing, effort, seed, every_fold)
    task, kept, signed_notes = made_positive(task)
    trained[trained] = kept
    for note in (later_notes := signed_notes + separating_columns(task) + dominating_weights(task)):
        warn(note)
    notes, task = [*described.notes, *later_notes], task.counting_units()

    fit = conditioned(learner.learn, replace(task, context=tuple(np.flatnonzero(np.isin(task.sources, context)))))
    outputs = fit_outputs(task, fit)
    for note in doubted_for_few_units(task, fit):
        warn(note)
        notes.append(note)
    if not fit.is_log_ratio:
        notes.append("The learner's score was calibrated on held-out rows, so log_ratio is the ratio of that score.")
    if fit.unsaveable:
        notes.append(f"This model cannot be saved: {fit.unsaveable}")
    held_out = outputs.calibration(fit.held_out)
    settings: Settings = {
        "learner": type(learner).__name__,
        "parameters": {name: plain(value) for name, value in learner.get_params(deep=False).items()},
        "effort": effort,
        "seed": int(seed),
        "missing": plain(missing),
        "version": version("neyman"),
    }
    categories = {schema.text[known.column]: known for known in outputs.encoder.categories}
    summary: Summary = {
        **described.record(),
        "sketches": sketches,
        "categories": {name: sorted(known.codes) for name, known in categories.items() if known.complete},
        "stored_values": [name for name in schema.text if name in categories and any(categories[name].codes)],
        "tables": fit.tables,
        "notes": notes,
        **fit.details,
    }
    if fit.unsaveable:
        model: Model = LiveModel(b"", schema, settings, summary, outputs, fit.unsaveable)
    else:
        model = Model(serialize(outputs(*inputs_of(schema).values())), schema, settings, summary)
    every = np.full(len(trained), np.nan)
    every[trained] = held_out
    if every_fold and informed:
        x = task.x.copy()
        x[:, list(informed)] = np.transpose(list(informed.values()))[kept]
        before, after = (fit.forward(own) if fit.unsaveable else evaluated(fit.forward, own) for own in (task.x, x))
        every[trained] = outputs.calibration(after + np.where(np.abs(after - before) < 1, fit.held_out - before, 0))
    with silenced():
        sides = zip(described.samples, (~y, y))
        summary["training_scores"] = [training_scores(model, own, described.units.take(side)) for own, side in sides]
        summary["held_out"] = held_out_figures(model, described, trained, task, fit, held_out)
        if every_fold and not trained.all():  # rows of zero or negative weight
            every[~trained] = np.r_[model.log_ratio(h0.take(~trained[~y])), model.log_ratio(h1.take(~trained[y]))]
    return model, every


def _task_of(
    learner: Learns, described: Description, missing: float | None, effort: str, seed: int, every_fold: bool
) -> tuple[tuple[Task, dict[int, np.ndarray]], np.ndarray, list[Sketch]]:
    """With its informed features. Also which rows are in it, and a sketch of each sample."""
    schema, y, weights, units = described.schema, described.y, described.weights, described.units
    for name, side in (("H0", ~y), ("H1", y)):
        if (count := units.count(side & (weights > 0))) < LEAST_UNITS:
            what = "sample rows" if units.independent else "independent units"
            raise NeymanError(
                f"{name} has {count} {what} of positive weight, and learning needs at least {LEAST_UNITS}."
            )
    numbers, texts = described.matrices()
    first = len(described.samples[0])
    sketches = [sketch(numbers[rows], texts[rows]) for rows in (slice(first), slice(first, None))]
    if not (trained := weights != 0).all():
        numbers, texts, y, weights, units = (
            numbers[trained],
            texts[trained],
            y[trained],
            weights[trained],
            units.take(trained),
        )
    table = described.samples[0].table
    row_shape = table.row_shape if len(schema.columns) == len(table.columns) else ()
    encoder = fit_encoder(
        numbers,
        texts,
        y,
        missing,
        reshape=learner.reshapes_columns,
        reorder=learner.reorders_columns,
        image=bool(row_shape),
    )
    task = Task.of(
        encoder.transform(numbers, texts),
        y,
        weights,
        int(np.random.SeedSequence([seed, learner.random_state or 0]).generate_state(1)[0] >> 1),
        effort=effort,
        names=tuple(encoder.feature_names(schema)),
        sources=tuple(encoder.feature_sources(schema)),
        encoder=encoder,
        row_shape=row_shape,
        pixels=encoder.pixels,
        every_fold=every_fold,
        units=units,
    )
    return with_category_ratios(task, texts), trained, sketches
