"""`ny.fit_detector`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from neyman.data.describing.choices import Choices
from neyman.errors import NeymanError, require_count, require_number, require_seed, warn
from neyman.fitting import LearnerLike, LearnerOptions
from neyman.hints import ColumnNames
from neyman.monitoring.baseline.dynamics import HeldOut
from neyman.monitoring.baseline.innovations import unknown_past
from neyman.monitoring.detector import Detector
from neyman.monitoring.evidence.bank import pairs_of
from neyman.monitoring.evidence.learned import filled
from neyman.monitoring.learning.designs import for_any_change, for_known_faults
from neyman.monitoring.learning.normal import Normal, Settings, fit_normal
from neyman.monitoring.learning.sufficiency import leave_out_short_ones, usable
from neyman.monitoring.logs.by_machine import Log, is_in_order, log_of, seconds_a_row
from neyman.monitoring.logs.channels import Channels
from neyman.monitoring.logs.choosing import choose_channels
from neyman.monitoring.logs.glitches import blank_glitches
from neyman.monitoring.logs.lengths import Length, as_length, in_rows, season_wish
from neyman.monitoring.logs.rare_levels import NO_LEVELS, blank_levels, blank_ramps, notes_on, ramps_to, rare_levels
from neyman.monitoring.logs.recordings import Recordings, as_faults, as_recordings
from neyman.monitoring.logs.times import spoken
from neyman.monitoring.rule.run_lengths import simulate
from neyman.monitoring.rule.stopping import DEFAULT_RULE, RULES
from neyman.monitoring.streams.expectation import Expectation
from neyman.monitoring.streams.fleet import DetectorSummary
from neyman.monitoring.streams.machine import Rule
from neyman.parallel import serial_libraries
from neyman.progress import progress
from neyman.text import listing

MAX_ORDER = 50
MAX_MACHINES = 20_000
_LEAST_FAULT_ROWS = 25  # five in each held-out stretch
# A judgement: a longer calm ends fewer faults too early, and a shorter one lets fewer false alarms hide a fault.
_QUIETS_A_PERIOD, _QUIET_ROWS = 10, (5, 200)
_DRIFT_ERRORS = 5  # standard errors between the first and last thirds' means; and one standard deviation at least
_DELAY_STEPS, _DELAY_RUNS = 256, 200  # so many runs give a mean delay to 7% or better


@serial_libraries()
def fit_detector(
    before: Recordings,
    after: Recordings | Mapping[str, Recordings] | None = None,
    order: int | str = "auto",
    false_alarm_period: Length = 1000,
    *,
    season: Length | None = "auto",
    given: ColumnNames = (),
    by: ColumnNames | None = None,
    columns: ColumnNames | None = None,
    exclude: ColumnNames = (),
    include: ColumnNames = (),
    missing: float | None = None,
    rule: str = DEFAULT_RULE,
    learner: LearnerLike = None,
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
    rule
        The name of the stopping rule.
    columns, exclude, include, missing, seed
        As for `fit`.
    learner, effort
        As for `fit`; they serve known faults alone.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> detector = ny.fit_detector({"flow": rng.normal(size=2000)}, false_alarm_period=2000)
    >>> stream = rng.normal(size=100) + 10 * (np.arange(100) >= 60)
    >>> [(alarm.index, alarm.columns, alarm.direction) for alarm in detector.scan({"flow": stream})]
    [(60, ['flow'], 'up')]
    """
    require_seed(seed)
    if not (isinstance(rule, str) and rule in RULES):
        raise NeymanError(f"There is no rule {rule!r:.80}, only {listing(RULES)}.")
    if not (automatic := isinstance(order, str) and order == "auto"):
        require_count('order, unless "auto",', order, least=0, most=MAX_ORDER)
    if missing is not None:
        require_number("missing", missing, -np.inf, np.inf)
    fixed, wish = None if automatic else int(order), season_wish(season)
    asked = as_length("false_alarm_period", false_alarm_period, 10)
    tables = as_recordings(before, "before")
    fault_tables = as_faults(after, tables[0])
    choices = Choices(columns, exclude, include).named_in(tables[0], tables[0])
    channels, notes = choose_channels(tables, choices, given, by, None if missing is None else float(missing))
    log, times = log_of(tables, channels), channels.times
    if len(log) > MAX_MACHINES:
        raise NeymanError(f"A detector takes at most {MAX_MACHINES:,} machines, and `by` gives {len(log):,}.")
    # A known fault may be the very level at which a column stands now and then.
    levels = {name: NO_LEVELS if fault_tables else rare_levels(own, channels) for name, own in log.items()}
    ramps = {name: ramps_to(levels[name], own) for name, own in log.items()}
    notes += _cleaned(log, levels, ramps, channels)
    pace = seconds_a_row(log) if times.are_in_seconds(tables[0]) else None
    period = in_rows(*asked, pace)
    notes += leave_out_short_ones(log, channels, fixed, period)

    flags = np.array([name in channels.statuses for name in channels.names])
    settings = Settings(period, fixed, wish, pace is not None, times.are_of_day(tables[0]), flags)
    machines: dict[str, tuple[Normal, HeldOut]] = {}
    with progress("Learning machines", len(log), "machines") as bar:
        for name, recordings in log.items():
            normal, held_out = fit_normal(recordings, settings)
            machines[name] = replace(normal, rare_levels=levels[name], ramps=ramps[name]), held_out
            bar.update()
    normals = {name: normal for name, (normal, _) in machines.items()}
    if fault_tables:
        quiet = [_filled(own, normal) for normal, held_out in machines.values() for own in held_out.deviations]
        faults = {name: _fault(name, log_of(own, channels), normals, fixed) for name, own in fault_tables.items()}
        options: LearnerOptions = {"learner": learner, "effort": effort, "seed": seed}
        joint = max((own.joint for _, own in machines.values() if own.joint), key=lambda own: own.order, default=None)
        design = for_known_faults(quiet, faults, joint, fixed, period, rule, options)
    else:
        design = for_any_change(list(machines.values()), period, rule, seed)
        normals = {name: replace(own, handicaps=more) for (name, own), more in zip(normals.items(), design.handicaps)}
    threshold = design.calibration.threshold
    delays = {
        name: simulate(design.statistic, change, _DELAY_STEPS, _DELAY_RUNS, seed).mean_length(threshold)
        for name, change in design.changes.items()
    }
    notes += _cautions(machines, channels, period, delays if fault_tables else {})
    for note in notes:
        warn(note)
    orders = [own.dynamics.order for own in normals.values()]
    steps = [own.clocks["step"][0] for own in normals.values()]
    summary: DetectorSummary = {
        "false_alarm_period": period,
        "estimated_period": design.calibration.period,
        "period_log_error": design.calibration.log_error,
        "seconds_a_row": pace,
        "interleaved": bool(channels.by) and is_in_order(times.read(tables[0])[1], steps),
        "threshold": threshold,
        "quiet_rows": int(np.clip(period / _QUIETS_A_PERIOD, *_QUIET_ROWS)),
        "order": design.learned.window - 1 if design.learned else max(orders),
        "window": design.learned.window if design.learned else max(orders) + 3,
        "seasons": sorted({_named(own) for own in normals.values() if own.cycle.slots > 1}),
        "counters": [
            name
            for j, name in enumerate(channels.names)
            if any(own.sensors["is_counter"][j] for own in normals.values())
        ],
        "expected_delay": delays,
        "notes": notes,
    }
    pairs = pairs_of(0 if design.learned else len(flags))
    return Detector(
        channels,
        normals,
        Rule(design.statistic, threshold, period, summary["quiet_rows"], design.learned, pairs),
        summary,
    )


def _cleaned(log: Log, levels: dict[str, np.ndarray], ramps: dict[str, np.ndarray], channels: Channels) -> list[str]:
    """Makes rare levels, their ramps and glitches missing, and gives a note for each column that had any."""
    notes = dict[str, str]()
    for name, recordings in log.items():
        for rows in recordings:
            blank_ramps(rows.watched, ramps[name], np.zeros(len(ramps[name]), int))
            blank_levels(rows.watched, levels[name])
        notes |= blank_glitches(recordings, channels) | notes_on(levels[name], channels)
    return list(notes.values())


def _filled(deviations: np.ndarray, normal: Normal) -> np.ndarray:
    whole = filled(deviations, 0, normal.dynamics, unknown_past(normal.dynamics.order, deviations.shape[1]))
    return np.where(np.isnan(deviations).all(axis=1, keepdims=True), np.nan, whole)


def _fault(name: str, log: Log, normals: dict[str, Normal], order: int | None) -> list[np.ndarray]:
    if unknown := [machine for machine in log if machine not in normals]:
        raise NeymanError(f"The fault {name!r} is of a machine with no recording of normal operation: {unknown[0]!r}.")
    count, needed = sum(usable(own, order) for own in log.values()), _LEAST_FAULT_ROWS + 12 * (order or 0)
    if count < needed:
        raise NeymanError(
            f"The recording of the fault {name!r} is too short: learning needs at least {needed:,} rows with values "
            f"and a past, and it has {count:,}."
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
        spread = np.sqrt((first.var(axis=0) + last.var(axis=0)) / 2)
        usual = spread * max(1.0, _DRIFT_ERRORS * (2 / len(first)) ** 0.5) + 1e-3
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
