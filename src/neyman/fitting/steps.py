"""From described samples to a Fit: the steps that come before and around every learner."""

import math
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from neyman.data.describing.description import Description
from neyman.data.overlap import Sketch, sketch
from neyman.errors import NeymanError, require_choice, require_count, require_seed, warn
from neyman.fitting.against_rest import against_the_rest
from neyman.fitting.conditioning import conditioned
from neyman.fitting.notes import (
    dominating_weights,
    doubted_for_few_units,
    plain,
    separating_columns,
)
from neyman.fitting.signed_weights import made_positive
from neyman.fitting.time_limit import learned_in_time
from neyman.learners.encoding.encoder import fit_encoder
from neyman.learners.linear.category_ratios import with_category_ratios
from neyman.learners.stack.plan import EFFORTS
from neyman.learners.task import Fit, Task
from neyman.model.records import Settings, Summary
from neyman.model.typical import Typical, typical_values

LEAST_UNITS = 3  # of a class, so that two are left when one is held out


class Learns(Protocol):
    """What the pipeline needs of a `Learner`."""

    random_state: int | None
    reshapes_columns: ClassVar[bool]
    reorders_columns: ClassVar[bool]

    @property
    def takes_many_classes(self) -> bool: ...

    @property
    def takes_effort(self) -> bool: ...

    def learn(self, task: Task) -> Fit: ...

    def get_params(self, deep: bool) -> dict[str, object]: ...


class Learned(NamedTuple):
    task: Task
    fit: Fit
    trained: np.ndarray  # which of the described rows are in the task
    informed: dict[int, np.ndarray]  # some features as all rows would give them: see `with_category_ratios`
    settings: Settings
    summary: Summary  # all that does not need the model's own scores


def learned(
    learner: Learns,
    described: Description,
    *,
    missing: float | None = None,
    effort: str = "normal",
    seed: int = 0,
    deadline: float = math.inf,
    context: Sequence[str] = (),
    every_fold: bool = False,
) -> Learned:
    require_choice("effort", effort, EFFORTS)
    require_seed(seed)
    if learner.random_state is not None:
        require_count("random_state", learner.random_state, least=0, most=2**63 - 1)
    task, informed, sketches, typical = _task_of(learner, described, missing, seed)
    task, kept, notes = made_positive(replace(task, effort=effort if deadline == math.inf else EFFORTS[0]))
    if task.classes > 2 and len(lone := task.lone_classes):
        raise NeymanError(f"{task.class_name(lone[0])} has too few independent units to learn from and to hold out.")
    trained = described.weights != 0
    trained[trained] = kept
    notes += separating_columns(task) + dominating_weights(task)
    for note in notes:
        warn(note)
    given = tuple(np.flatnonzero(np.isin(task.sources, context)).tolist())
    task = replace(task.counting_units(), effort=effort, every_fold=every_fold, deadline=deadline)

    def learn(task: Task) -> Fit:
        if task.classes > 2 and not learner.takes_many_classes:
            return against_the_rest(learner.learn, task)
        return conditioned(learner.learn, replace(task, context=given))

    if deadline == math.inf:
        fit, later_notes = learn(task), []
    else:
        count, efforts = len(task.x), EFFORTS[: 1 + EFFORTS.index(effort)] if learner.takes_effort else ["normal"]
        task, rows, fit, _ = learned_in_time(learn, task, efforts)
        trained[trained] = np.isin(np.arange(count), rows)
        later_notes = [f"The time limit allowed {len(rows):,} of the {count:,} rows."] * (len(rows) < count)
    for note in (later_notes := later_notes + doubted_for_few_units(task, fit)):
        warn(note)
    notes = [*described.notes, *notes, *later_notes]
    if not fit.is_log_ratio:
        notes.append("The learner's score was calibrated on held-out rows, so log_ratio is the ratio of that score.")
    if fit.unsaveable:
        notes.append(f"This model cannot be saved: {fit.unsaveable}")
    settings: Settings = {
        "learner": type(learner).__name__,
        "parameters": {name: plain(value) for name, value in learner.get_params(deep=False).items()},
        "effort": task.effort,
        "seed": int(seed),
        "missing": plain(missing),
        "version": version("neyman"),
    }
    assert task.encoder is not None
    text = described.schema.text
    categories = {text[known.column]: known for known in task.encoder.categories}
    summary: Summary = {
        **described.record(),
        "sketches": sketches,
        "categories": {name: sorted(known.codes) for name, known in categories.items() if known.complete},
        "stored_values": [name for name in text if name in categories and any(categories[name].codes)],
        "typical": typical,
        "tables": fit.tables,
        "notes": notes,
        **fit.details,
    }
    return Learned(task, fit, trained, {feature: own[kept] for feature, own in informed.items()}, settings, summary)


def _task_of(
    learner: Learns, described: Description, missing: float | None, seed: int
) -> tuple[Task, dict[int, np.ndarray], list[Sketch], Typical]:
    """Of the rows that have a weight. Also its informed features, and what a model keeps of the samples."""
    schema, labels, weights, units = described.schema, described.labels, described.weights, described.units
    names = described.names if len(described.samples) > 2 else ("H0", "H1")
    for label, name in enumerate(names):
        if (count := units.count((labels == label) & (weights > 0))) < LEAST_UNITS:
            what = "sample rows" if units.independent else "independent units"
            if column := len(names) > 2 and described.samples[label].label_column:
                name = f"The class {name} of the label column {column!r}"
            raise NeymanError(
                f"{name} has {count} {what} of positive weight, and learning needs at least {LEAST_UNITS}."
            )
    numbers, texts = described.matrices()
    ends = np.cumsum([len(own) for own in described.samples])[:-1]
    sketches = list(map(sketch, np.split(numbers, ends), np.split(texts, ends)))
    if not (trained := weights != 0).all():
        numbers, texts, labels, weights = (own[trained] for own in (numbers, texts, labels, weights))
        units = units.take(trained)
    table = described.samples[0].table
    row_shape = table.row_shape if len(schema.columns) == len(table.columns) else ()
    encoder = fit_encoder(
        numbers,
        texts,
        labels,
        missing,
        reshape=learner.reshapes_columns,
        reorder=learner.reorders_columns,
        image=bool(row_shape),
    )
    task = Task.of(
        encoder.transform(numbers, texts),
        labels,
        weights,
        int(np.random.SeedSequence([seed, learner.random_state or 0]).generate_state(1)[0] >> 1),
        names=tuple(encoder.feature_names(schema)),
        sources=tuple(encoder.feature_sources(schema)),
        encoder=encoder,
        row_shape=row_shape,
        pixels=encoder.pixels,
        units=units,
        class_names=tuple(names),
    )
    typical = typical_values(schema, numbers, texts, labels, {own.column: own.codes for own in encoder.categories})
    task, informed = with_category_ratios(task, texts)
    return task, informed, sketches, typical
