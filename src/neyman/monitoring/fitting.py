"""`ny.fit_detector`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from neyman.data.describing.choices import Choices
from neyman.data.table import Table
from neyman.errors import NeymanError, require_count, require_number, require_seed, warn
from neyman.monitoring.baseline.expectation import Expectation
from neyman.monitoring.baseline.innovations import unknown_past
from neyman.monitoring.channels import Channels, Rows
from neyman.monitoring.choosing import choose_channels
from neyman.monitoring.designs import for_any_change, for_known_faults
from neyman.monitoring.detector import Detector
from neyman.monitoring.evidence.bank import pairs_of
from neyman.monitoring.evidence.learned import filled
from neyman.monitoring.machine import Rule
from neyman.monitoring.normal import HeldOut, Normal, Settings, fit_normal
from neyman.monitoring.recordings import as_faults, as_recordings
from neyman.monitoring.rule.calibration import rows_needed
from neyman.monitoring.rule.run_lengths import simulate
from neyman.monitoring.times import duration, spoken
from neyman.parallel import serial_libraries
from neyman.progress import progress
from neyman.text import listing

MAX_ORDER = 50
MAX_MACHINES = 20_000
_LEAST_FAULT_ROWS = 25
_LARGEST_VALUE = 1e100
_OUTAGE = 10  # times a long step between rows
Log = dict[str, list[Rows]]  # each machine's recordings


@serial_libraries()
def fit_detector(
    before: Any,
    after: Any = None,
    order: int | str = "auto",
    false_alarm_period: float | str | timedelta = 1000,
    *,
    season: float | str | timedelta | None = "auto",
    given: Sequence[str | int] | str = (),
    by: Sequence[str | int] | str | None = None,
    columns: Sequence[str | int] | None = None,
    exclude: Sequence[str | int] = (),
    include: Sequence[str | int] = (),
    missing: float | None = None,
    learner: Any = None,
    effort: str = "quick",
    seed: int = 0,
) -> Detector:
    """Learn normal operation from a recording, and give a detector that watches a stream for changes.

    Parameters
    ----------
    before
        A recording of normal operation, or a list of them.
    after
        The same for a fault, or a dict of several faults by name. With None, any change is watched for.
    order
        The number of earlier rows that a row depends on.
    false_alarm_period
        The mean number of rows between false alarms, or a time such as "30d".
    season
        The length of a cycle, in rows or as a time such as "1d". "auto" looks for one, and None does not.
    given
        Columns such as a load, which are conditioned on and not watched.
    by
        The column that names each row's machine. Each machine has its own normal.
    columns, exclude, include, missing, seed
        As for `fit`.
    learner, effort
        As for `fit`; they serve known faults alone.
    """
    require_seed(seed)
    if not (automatic := isinstance(order, str) and order == "auto"):
        require_count('order, unless "auto",', order, least=0, most=MAX_ORDER)
    if missing is not None:
        require_number("missing", missing, -np.inf, np.inf)
    fixed, wish = None if automatic else int(order), _season_wish(season)
    asked = _length("false_alarm_period", false_alarm_period, 10)
    tables = as_recordings(before, "before")
    fault_tables = as_faults(after, tables[0])
    choices = Choices(columns, exclude, include).named_in(tables[0], tables[0])
    channels, notes = choose_channels(tables, choices, given, by, None if missing is None else float(missing))
    log, times = _log(tables, channels), channels.times
    if len(log) > MAX_MACHINES:
        raise NeymanError(f"A detector takes at most {MAX_MACHINES:,} machines, and `by` gives {len(log):,}.")
    pace = _seconds_a_row(log) if times.are_in_seconds(tables[0]) else None
    period = _in_rows(*asked, pace)
    notes += _leave_out_short_ones(log, channels, fixed, period)

    flags = np.array([name in channels.statuses for name in channels.names])
    settings = Settings(period, fixed, wish, pace is not None, times.are_of_day(tables[0]), flags)
    machines: dict[str, tuple[Normal, HeldOut]] = {}
    with progress("Learning machines", len(log), "machines") as bar:
        for name, recordings in log.items():
            machines[name] = fit_normal(recordings, settings)
            bar.update()
    normals = {name: normal for name, (normal, _) in machines.items()}
    if fault_tables:
        quiet = [_filled(own, normal) for normal, held_out in machines.values() for own in held_out.deviations]
        faults = {name: _fault(name, _log(own, channels), normals, fixed) for name, own in fault_tables.items()}
        options = {"learner": learner, "effort": effort, "seed": seed, "group": False}  # time is held out here
        design = for_known_faults(quiet, faults, fixed, period, options)
    else:
        design = for_any_change(list(machines.values()), period, seed)
        normals = {name: replace(own, handicaps=more) for (name, own), more in zip(normals.items(), design.handicaps)}
    threshold = design.calibration.threshold
    delays = {
        name: simulate(design.statistic, change, 256, 200, seed).mean_length(threshold)
        for name, change in design.changes.items()
    }
    notes += _cautions(machines, channels, period, delays if fault_tables else {})
    for note in notes:
        warn(note)
    orders = [own.dynamics.order for own in normals.values()]
    summary = {
        "false_alarm_period": period,
        "estimated_period": design.calibration.period,
        "period_log_error": design.calibration.log_error,
        "seconds_a_row": pace,
        "threshold": threshold,
        "quiet_rows": int(np.clip(period / 10, 5, 200)),
        "order": design.learned.window - 1 if design.learned else max(orders),
        "window": design.learned.window if design.learned else max(orders) + 3,
        "seasons": sorted({_named(own) for own in normals.values() if own.cycle.slots > 1}),
        "counters": [name for j, name in enumerate(channels.names) if any(own.sensors["is_counter"][j] for own in normals.values())],
        "expected_delay": delays,
        "notes": notes,
    }
    pairs = pairs_of(0 if design.learned else len(flags))
    return Detector(channels, normals, Rule(design.statistic, threshold, period, summary["quiet_rows"], design.learned, pairs), summary)


def _length(name: str, value: Any, least: float) -> tuple[float, bool]:
    """And whether it is in seconds, and not in rows."""
    if isinstance(value, timedelta | np.timedelta64):
        value = f"{np.timedelta64(value) / np.timedelta64(1, 's'):f}s"
    if isinstance(value, str):
        if not (seconds := duration(value)):
            raise NeymanError(f"{name} must be a number of rows, or a time such as 30d, 12h or 15min; not {value!r:.80}.")
        return seconds, True
    require_number(name, value, least, 1e12)
    return float(value), False


def _season_wish(season: Any) -> tuple[float, bool] | bool:
    if season is None or season is False or (isinstance(season, str) and season.lower() in ("auto", "none")):
        return bool(season) and str(season).lower() == "auto"
    return _length("season", season, 2)


def _in_rows(period: float, timed: bool, pace: float | None) -> float:
    if timed and not pace:
        raise NeymanError(
            "A false-alarm period in time needs a column of dates or times in the recording. Give it in rows instead."
        )
    if timed and pace and not 10 <= period / pace <= 1e12:
        raise NeymanError(f"A false-alarm period of {spoken(period)} is {period / pace:.3g} rows; give 10 to 1e12.")
    return period / pace if timed and pace else period


def _seconds_a_row(log: Log) -> float | None:
    """Of the whole log, in which the machines' rates add up. An outage is no part of it."""
    rate = 0.0
    for recordings in log.values():
        steps = np.concatenate([np.diff(own.seconds[own.seconds == own.seconds]) for own in recordings])
        if (steps > 0).any():
            rate += 1 / float(steps[(steps >= 0) & (steps <= _OUTAGE * np.quantile(steps[steps > 0], 0.9))].mean())
    return 1 / rate if rate else None


def _log(tables: list[Table], channels: Channels) -> Log:
    log: Log = {}
    for table in map(channels.schema.completed, tables):
        rows = channels.rows(table)
        if np.abs(rows.watched[np.isfinite(rows.watched)]).max(initial=0) > _LARGEST_VALUE:
            raise NeymanError(f"A recording has a value past {_LARGEST_VALUE:g}, which is too large for a detector.")
        for name, own in channels.machines(table).items():
            log.setdefault(name, []).append(rows.take(own))
    return log


def _usable(recordings: list[Rows], order: int | None) -> int:
    return sum(max(np.isfinite(own.watched).any(axis=1).sum() - (order or 0), 0) for own in recordings)


def _leave_out_short_ones(log: Log, channels: Channels, order: int | None, period: float) -> list[str]:
    """Machines help each other to show the rare events that decide a long period."""
    least = 2 * len(channels.names) * (1 + (order or 0)) + 12 * (order or 0)
    each, together = (max(rows_needed(own), least) for own in (min(period, 1000) if channels.by else period, period))
    usable = {name: _usable(own, order) for name, own in log.items()}
    short = [name for name in log if usable[name] < each]
    if len(short) == len(log) or sum(usable.values()) < together:
        own = max(log.values(), key=lambda own: _usable(own, order)) if len(short) == len(log) else [r for own in log.values() for r in own]
        rows, needed = sum(len(part.watched) for part in own), each if len(short) == len(log) else together
        raise NeymanError(
            f"The recording of normal operation is too short: a false-alarm period of {period:,.0f}"
            + (f" at order {order}" if order else "")
            + f" needs at least {needed + (order or 0) * len(own):,} rows"
            + " for a machine" * bool(channels.by and len(short) == len(log))
            + f", and it has {rows:,}, of which {_usable(own, order):,} have values and a past."
        )
    for name in short:
        del log[name]
    return [f"Not watched, with under {each:,} rows each to learn from: {listing(short, 5)}."] if short else []


def _filled(deviations: np.ndarray, normal: Normal) -> np.ndarray:
    whole = filled(deviations, 0, normal.dynamics, unknown_past(normal.dynamics.order, deviations.shape[1]))
    return np.where(np.isnan(deviations).all(axis=1, keepdims=True), np.nan, whole)


def _fault(name: str, log: Log, normals: dict[str, Normal], order: int | None) -> list[np.ndarray]:
    if unknown := [machine for machine in log if machine not in normals]:
        raise NeymanError(f"The fault {name!r} is of a machine with no recording of normal operation: {unknown[0]!r}.")
    usable, needed = sum(_usable(own, order) for own in log.values()), _LEAST_FAULT_ROWS + 12 * (order or 0)
    if usable < needed:
        raise NeymanError(
            f"The recording of the fault {name!r} is too short: learning needs at least {needed:,} rows with values "
            f"and a past, and it has {usable:,}."
        )
    return [
        _filled(Expectation(normals[machine], learns=False).take(rows).table[0], normals[machine])
        for machine, own in log.items()
        for rows in own
    ]


def _named(normal: Normal) -> str:
    return spoken(normal.cycle.length) if normal.cycle.timed else f"{normal.cycle.length:,.6g} rows"


def _cautions(
    machines: dict[str, tuple[Normal, HeldOut]], channels: Channels, period: float, delays: dict[str, float]
) -> list[str]:
    drifting, notes = np.zeros(len(channels.names), bool), []
    for _, held_out in machines.values():
        rows = np.ma.masked_invalid(np.concatenate(held_out.deviations))
        first, last = rows[: len(rows) // 3], rows[-(len(rows) // 3) :]
        usual = np.sqrt((first.var(axis=0) + last.var(axis=0)) / 2) * max(1.0, 7 / len(first) ** 0.5) + 1e-3
        drifting |= (np.abs(last.mean(axis=0) - first.mean(axis=0)) > usual).filled(False)
    if drifting.any():
        names = listing(list(dict.fromkeys(np.array(channels.names)[drifting].tolist())), 5)
        notes.append(f"The recording drifts in {names}. Such a drift is taken as normal there, and is found late.")
    if (count := sum(len(held_out.white) for _, held_out in machines.values())) < period:
        notes.append(
            f"The recording, of {count:,} rows, is too short to show a period of {period:,.0f}. "
            "Events rarer than that raise alarms at first, and less so once they have come and gone."
        )
    return notes + [
        f"The fault {name!r} can hardly be told from normal operation."
        for name, delay in delays.items()
        if delay > period / 4
    ]
