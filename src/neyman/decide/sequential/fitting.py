"""`ny.fit_detector`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from neyman.data.describing.choices import Choices
from neyman.data.describing.roles import choose_roles, schema_of
from neyman.data.schema import Schema
from neyman.data.table import Table
from neyman.decide.sequential.autoregression import choose_autoregression
from neyman.decide.sequential.calibration import rows_needed
from neyman.decide.sequential.designs import for_any_change, for_known_faults
from neyman.decide.sequential.detector import Detector
from neyman.decide.sequential.recordings import Windows, as_faults, as_recordings
from neyman.decide.sequential.run_lengths import simulate
from neyman.errors import NeymanError, require_count, require_number, require_seed, warn
from neyman.io.sources import as_sample
from neyman.model.graph import serialize
from neyman.parallel import serial_libraries
from neyman.text import listing

MAX_ORDER = 50
MAX_COLUMNS = 200
_LEAST_FAULT_ROWS = 25
_LARGEST_VALUE = 1e100


@serial_libraries()
def fit_detector(
    before: Any,
    after: Any = None,
    order: int | str = "auto",
    false_alarm_period: float = 1000,
    *,
    columns: Sequence[str | int] | None = None,
    exclude: Sequence[str | int] = (),
    include: Sequence[str | int] = (),
    learner: Any = None,
    effort: str = "quick",
    seed: int = 0,
) -> Detector:
    """A detector with one false alarm in `false_alarm_period` rows of normal operation.

    `before` is a recording of normal operation, or a list of them. `after` is the same for a fault, a dict of
    several faults by name, or None to watch for any change. `order` is the number of earlier rows that a row
    depends on. `learner` and `effort` serve known faults alone.
    """
    require_number("false_alarm_period", false_alarm_period, 10, 1e12)
    require_seed(seed)
    if not (automatic := isinstance(order, str) and order == "auto"):
        require_count('order, unless "auto",', order, least=0, most=MAX_ORDER)
    fixed, period = None if automatic else int(order), float(false_alarm_period)
    tables = as_recordings(before, "before")
    fault_tables = as_faults(after, tables[0])
    schema, notes = _numeric_features(tables[0], Choices(columns, exclude, include).named_in(tables[0], tables[0]))
    recordings = [schema.extract(table)[0].astype(float) for table in tables]
    faults = {name: [schema.extract(table)[0].astype(float) for table in own] for name, own in fault_tables.items()}
    if max(np.nanmax(np.abs(own), initial=0) for own in chain(recordings, *faults.values())) > _LARGEST_VALUE:
        raise NeymanError(f"A recording has a value past {_LARGEST_VALUE:g}, which is too large for a detector.")
    needed = max(rows_needed(period), 2 * len(schema.columns) * (1 + (fixed or 0)) + 12 * (fixed or 0))
    _require_rows("normal operation", recordings, fixed, needed, f"a false-alarm period of {period:,.0f}")
    for name, own in faults.items():
        _require_rows(f"the fault {name!r}", own, fixed, _LEAST_FAULT_ROWS + 12 * (fixed or 0), "learning")

    options = {"learner": learner, "effort": effort, "seed": seed, "group": False}  # the detector holds out time itself
    normal = choose_autoregression(recordings, fixed)
    if faults:
        design = for_known_faults(recordings, faults, normal, fixed, period, options)
    else:
        design = for_any_change(recordings, normal, period, seed)
    threshold = design.calibration.threshold
    delays = {
        name: simulate(design.statistic, change, 256, 200, seed).mean_length(threshold)
        for name, change in design.changes.items()
    }
    notes += _cautions(recordings, schema, period, delays if faults else {})
    for note in notes:
        warn(note)
    summary = {
        "false_alarm_period": period,
        "estimated_period": design.calibration.period,
        "period_log_error": design.calibration.log_error,
        "threshold": threshold,
        "quiet_rows": int(np.clip(period / 10, 5, 200)),
        "order": design.order,
        "window": design.window,
        "expected_delay": delays,
        "notes": notes,
    }
    return Detector(
        serialize({"evidence": design.evidence}, width=len(design.statistic.start())),
        schema,
        normal,
        design.statistic,
        summary,
    )


def _numeric_features(table: Table, choices: Choices) -> tuple[Schema, list[str]]:
    sample = as_sample(table, None, "before")
    roles, columns = choose_roles(sample, sample, choices), choices.columns
    schema, notes = schema_of(roles.features, table, table), roles.notes
    if schema.text and (columns is not None or not schema.numeric):
        raise NeymanError(f"A detector takes numbers, but {listing(schema.text)} holds text.")
    notes += [f"Column {name!r} holds text and is not watched." for name in schema.text]
    empty = [name for name in schema.numeric if columns is None and np.isnan(table.numeric(name)).all()]
    if len(empty) < len(schema.numeric):
        notes += [f"Column {name!r} has no values and is not watched." for name in empty]
        schema = replace(schema, columns=[name for name in schema.columns if name not in empty])
    if len(schema.numeric) > MAX_COLUMNS:
        raise NeymanError(
            f"A detector takes at most {MAX_COLUMNS} columns, not {len(schema.numeric)}. Is the table transposed?"
        )
    return Schema(schema.numeric, [], schema.unnamed_width, schema.definitions), notes


def _require_rows(what: str, recordings: list[np.ndarray], order: int | None, needed: int, purpose: str) -> None:
    if (usable := len(Windows.of(recordings, order or 0))) < needed:
        lost = sum(map(len, recordings)) - usable
        detail = f" at order {order}" if order else ""
        raise NeymanError(
            f"The recording of {what} is too short: {purpose}{detail} needs at least {needed + lost:,} rows, "
            f"and it has {usable + lost:,}, of which {usable:,} have all their values and their past."
        )


def _cautions(recordings: list[np.ndarray], schema: Schema, period: float, delays: dict[str, float]) -> list[str]:
    rows, notes = Windows.of(recordings, 0).rows[:, 0], []
    first, last = rows[: len(rows) // 3], rows[-(len(rows) // 3) :]
    change = np.abs(last.mean(axis=0) - first.mean(axis=0))
    drifting = change > max(1.0, 7 / len(first) ** 0.5) * np.sqrt(
        (first.var(axis=0) + last.var(axis=0)) / 2
    ) + 1e-9 * np.abs(first[0])
    if drifting.any():
        names = listing(np.array(schema.columns)[drifting], 5)
        notes.append(f"The recording drifts in {names}. Further drift will raise alarms sooner than the period says.")
    if len(rows) < period:
        notes.append(
            f"The recording, of {len(rows):,} rows, is too short to show a period of {period:,.0f}. "
            "The threshold assumes that nothing rarer happens in normal operation."
        )
    return notes + [
        f"The fault {name!r} can hardly be told from normal operation."
        for name, delay in delays.items()
        if delay > period / 4
    ]
