"""One machine's normal operation, as its recording shows it."""

from dataclasses import dataclass

import numpy as np

from neyman.errors import NeymanError
from neyman.monitoring.baseline.deviations import SENSOR, take_differences
from neyman.monitoring.baseline.dynamics import (
    Dynamics,
    dithers,
    fit_dynamics,
    independent_values,
    plain_columns,
    smoothed,
)
from neyman.monitoring.baseline.given import Given, fit_given
from neyman.monitoring.baseline.season import LEAST_CYCLES, NO_CYCLE, Cycle, Season, find_season, fit_season
from neyman.monitoring.channels import Rows
from neyman.monitoring.compiled import records
from neyman.monitoring.evidence.scores import fit_scores
from neyman.monitoring.rule.envelopes import SMOOTHING, fit_envelopes, fit_guards
from neyman.monitoring.rule.health import NEVER, check, fit_clock, fit_health
from neyman.monitoring.times import spoken

# A recording of a real plant shows less than its rows suggest. So the alternatives count in full only after so many
# rows, and only in columns that have swung so often.
_TRUSTED_ROWS, _TRUSTED_SWINGS, LEAST_TRUST = 1000, 40, 0.3
_LEAST_RISES = 10  # that a counter must make
_MOST_RESETS = 0.02  # of its rises, each of which falls by more than half


@dataclass(frozen=True)
class Settings:
    period: float  # in rows
    order: int | None
    season: tuple[float, bool] | bool  # its length, and whether that is in seconds; or whether to look for one
    in_seconds: bool  # whether the times' unit is known
    of_day: bool  # whether they start again at midnight
    flags: np.ndarray  # the channels that stand for statuses


@dataclass(frozen=True)
class Normal:
    """Its arrays are also the state in which a stream starts."""

    health: np.ndarray
    clocks: np.ndarray
    sensors: np.ndarray
    given: Given | None
    cycle: Cycle
    profile: np.ndarray
    next_slot: int  # after the recording's last row
    dynamics: Dynamics
    scores: np.ndarray
    handicaps: np.ndarray
    envelopes: np.ndarray
    guards: np.ndarray
    trusts: np.ndarray  # in each column's alternatives, from 0 to 1
    paces: np.ndarray  # each column's rows for one reading
    first_trust: float  # the share of that with which a stream starts
    credit: float  # how far an episode that has passed counts as normal operation, from 0 to 1


@dataclass(frozen=True)
class HeldOut:
    """What the recording would have looked like as a stream."""

    deviations: list[np.ndarray]
    white: np.ndarray
    persistence: float


def fit_normal(recordings: list[Rows], settings: Settings) -> tuple[Normal, HeldOut]:
    width, ends = recordings[0].watched.shape[1], np.cumsum([len(own.watched) for own in recordings])
    health = fit_health([own.watched for own in recordings], settings.period)
    health["most_equal"][settings.flags] = NEVER
    clocks = fit_clock([own.seconds for own in recordings], settings.of_day)
    counters = [
        not flag and _is_counter([own.watched[:, j] for own in recordings]) for j, flag in enumerate(settings.flags)
    ]
    sensors = records(SENSOR, width, is_counter=counters, last_count=np.nan, gain=1)
    readings, times = [own.watched.copy() for own in recordings], [own.seconds.copy() for own in recordings]
    for own, seconds in zip(readings, times):
        check(own, seconds, health.copy(), clocks.copy(), breaks := np.zeros(len(own), bool))
        take_differences(own, breaks, sensors.copy())
    values = raw = np.concatenate(readings)
    given = None
    if recordings[0].given.shape[1]:
        given, (effects, factors) = fit_given([own.given for own in recordings], values)
        values = (values - effects) / factors
    season, next_slot = _season(values, np.concatenate(times), clocks["step"][0], ends, settings)
    deviations = season.deviations
    columns = plain_columns(deviations)
    columns["dither"] = dithers(raw, deviations)
    dynamics, white, persistence = fit_dynamics(parts := np.split(deviations, ends[:-1]), columns, settings.order)

    # Where a cycle hides a record from the deviations, the readings themselves show it.
    cyclic = np.where(season.profile["rows"].any(axis=0) & (given is None) & (columns["steady"] == 0), raw, np.nan)
    signals = np.array([deviations, smoothed(deviations, SMOOTHING), white, cyclic])
    independent = np.array([[independent_values(column) for column in own.T] for own in signals]).T
    envelopes = fit_envelopes(signals, independent, columns, settings.period)
    trusts = np.clip(independent[:, 0] / _TRUSTED_SWINGS, LEAST_TRUST, 1)
    trusts[columns["steady"] > 0] = 1
    paces = len(values) / np.maximum(np.count_nonzero(deviations == deviations, axis=0), 1)
    normal = Normal(
        *(health, clocks, sensors, given, season.cycle, season.profile, next_slot, dynamics, fit_scores(white)),
        *(
            np.zeros(0),
            envelopes,
            fit_guards(deviations),
            trusts,
            paces,
            trust_after(len(values)),
            min(1.0, _TRUSTED_ROWS / len(values)) ** 2,
        ),
    )
    return normal, HeldOut(parts, white, persistence)


def trust_after(rows: int) -> float:
    return float(np.clip(rows / _TRUSTED_ROWS, LEAST_TRUST, 1))


def _is_counter(parts: list[np.ndarray]) -> bool:
    """It only rises, but for a rare fall to near its start."""
    rises = resets = 0
    for part in parts:
        steps = np.diff(counts := part[np.isfinite(part)])
        if (counts[1:][steps < 0] > counts[:-1][steps < 0] / 2).any() or (counts < 0).any():
            return False
        rises, resets = rises + int((steps > 0).sum()), resets + int((steps < 0).sum())
    return rises >= _LEAST_RISES and resets <= _MOST_RESETS * rises


def _season(
    values: np.ndarray, seconds: np.ndarray, step: float, ends: np.ndarray, settings: Settings
) -> tuple[Season, int]:
    """By the times, if their unit is known. Else by the rows, of which each recording starts a cycle."""
    wish = settings.season
    timed = bool(settings.in_seconds and step == step and (isinstance(wish, bool) or wish[1]))
    rows = np.concatenate([np.arange(count, dtype=float) for count in np.diff(np.r_[0, ends])])
    known = seconds == seconds
    clock = np.interp(np.arange(len(rows)), np.flatnonzero(known), seconds[known]) if timed else rows
    if isinstance(wish, tuple):
        if wish[1] and not timed:
            raise NeymanError("A season in time needs a column of times in the recording. Give it in rows instead.")
        cycle = Cycle.of(wish[0], step if timed else 1, timed)
        if np.ptp(clock) < LEAST_CYCLES * cycle.length or cycle.slots < 2:
            said = (lambda own: spoken(own)) if timed else (lambda own: f"{own:,.0f} rows")
            raise NeymanError(
                f"A season of {said(cycle.length)} needs a recording of two such cycles, with several rows in each. "
                f"This one spans {said(np.ptp(clock))}, in {len(rows):,} rows."
            )
    else:
        cycle = find_season(values, clock, step if timed else 1, timed) if wish else NO_CYCLE
    season = fit_season(values, clock, cycle, stated=isinstance(wish, tuple))
    if not season.profile["rows"].any() and cycle is not NO_CYCLE:
        season = fit_season(values, clock, NO_CYCLE)
    return season, int(season.cycle.slots_at(clock[-1:] + (step if timed else 1))[0])
