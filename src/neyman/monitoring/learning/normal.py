"""One machine's normal operation, as its recording shows it."""

from dataclasses import dataclass, field

import numpy as np

from neyman.monitoring.baseline.counters import fit_sensors, take_differences
from neyman.monitoring.baseline.dynamics import (
    Dynamics,
    HeldOut,
    dithers,
    effective_sample_size,
    fit_dynamics,
    plain_columns,
)
from neyman.monitoring.baseline.given import Given, fit_given
from neyman.monitoring.baseline.innovations import fading_means
from neyman.monitoring.baseline.season import NO_CYCLE, Cycle, Season, find_season, fit_season, stated_cycle
from neyman.monitoring.evidence.scores import fit_scores
from neyman.monitoring.logs.channels import LEAST_READINGS, Rows
from neyman.monitoring.logs.rare_levels import NO_LEVELS, NO_RAMPS
from neyman.monitoring.rule.envelopes import SMOOTHING, fit_envelopes
from neyman.monitoring.rule.guards import fit_guards
from neyman.monitoring.rule.health import NEVER, check, fit_clock, fit_health

# A recording of a real plant shows less than its rows suggest. So the alternatives count in full only after so many
# rows, and only in columns that have swung so often. A judgement, checked by `python -m benchmarks.plants`.
_TRUSTED_ROWS, _TRUSTED_SWINGS, LEAST_TRUST = 1000, 40, 0.3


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
    rare_levels: np.ndarray = field(default_factory=NO_LEVELS.copy)
    ramps: np.ndarray = field(default_factory=NO_RAMPS.copy)


def fit_normal(recordings: list[Rows], settings: Settings) -> tuple[Normal, HeldOut]:
    ends = np.cumsum([len(own.watched) for own in recordings])
    health = fit_health([own.watched for own in recordings], settings.period)
    health["most_equal"][settings.flags] = NEVER
    clocks = fit_clock([own.seconds for own in recordings], settings.of_day, settings.period)
    sensors = fit_sensors([own.watched for own in recordings], settings.flags)
    readings, times = [own.watched.copy() for own in recordings], [own.seconds.copy() for own in recordings]
    for own, seconds in zip(readings, times):
        check(own, seconds, health.copy(), clocks.copy(), np.zeros(len(own), bool))
        take_differences(own, seconds, clocks["step"][0], sensors.copy())
    raw = np.concatenate(readings)
    raw[:, np.count_nonzero(raw == raw, axis=0) < LEAST_READINGS] = np.nan
    given, season, next_slot = _expectations(raw, recordings, np.concatenate(times), clocks["step"][0], settings)
    deviations = season.deviations
    columns = plain_columns(deviations)
    columns["dither"] = dithers(raw, deviations)
    sizes = _effective_sizes(deviations)
    dynamics, held_out = fit_dynamics(np.split(deviations, ends[:-1]), columns, settings.order, sizes)

    # Where a cycle hides a record from the deviations, the readings themselves show it.
    cyclic = np.where(season.profile["rows"].any(axis=0) & (given is None) & (columns["steady"] == 0), raw, np.nan)
    signals = np.array([deviations, fading_means(deviations, SMOOTHING), held_out.white, cyclic])
    envelopes = fit_envelopes(signals, np.c_[sizes, *map(_effective_sizes, signals[1:])], columns, settings.period)
    trusts = np.clip(sizes / _TRUSTED_SWINGS, LEAST_TRUST, 1)
    trusts[columns["steady"] > 0] = 1
    normal = Normal(
        health=health,
        clocks=clocks,
        sensors=sensors,
        given=given,
        cycle=season.cycle,
        profile=season.profile,
        next_slot=next_slot,
        dynamics=dynamics,
        scores=fit_scores(held_out.white),
        handicaps=np.zeros(0),
        envelopes=envelopes,
        guards=fit_guards(deviations),
        trusts=trusts,
        paces=len(raw) / np.maximum(np.count_nonzero(deviations == deviations, axis=0), 1),
        first_trust=trust_after(len(raw)),
        credit=min(1.0, _TRUSTED_ROWS / len(raw)) ** 2,
    )
    return normal, held_out


def trust_after(rows: int) -> float:
    return float(np.clip(rows / _TRUSTED_ROWS, LEAST_TRUST, 1))


def _effective_sizes(rows: np.ndarray) -> np.ndarray:
    return np.array([effective_sample_size(column) for column in rows.T])


def _expectations(
    readings: np.ndarray, recordings: list[Rows], seconds: np.ndarray, step: float, settings: Settings
) -> tuple[Given | None, Season, int]:
    """The cycle goes by the times, if their unit is known. Else it goes by rows, and each recording starts one."""
    wish = settings.season
    timed = bool(settings.in_seconds and step == step and (isinstance(wish, bool) or wish[1]))
    rows = np.concatenate([np.arange(len(own.seconds), dtype=float) for own in recordings])
    known = seconds == seconds
    clock = np.interp(np.arange(len(rows)), np.flatnonzero(known), seconds[known]) if timed else rows
    step = step if timed else 1

    def adjusted(slots: np.ndarray | None) -> tuple[Given | None, np.ndarray]:
        if not recordings[0].given.shape[1]:
            return None, readings
        given, (effects, factors) = fit_given([own.given for own in recordings], readings, slots)
        return given, (readings - effects) / factors

    given, values = adjusted(None)
    stated = isinstance(wish, tuple)
    if isinstance(wish, tuple):
        cycle = stated_cycle(*wish, clock, step, timed)
    else:
        cycle = find_season(values, clock, step, timed) if wish else NO_CYCLE
    season = None
    if given and cycle.slots > 1:
        within, values_within = adjusted(cycle.slots_at(clock))
        if (trial := fit_season(values_within, clock, cycle, stated)).profile["rows"].any():
            given, season = within, trial
    season = season or fit_season(values, clock, cycle, stated)
    if season.cycle is not NO_CYCLE and not season.profile["rows"].any():
        season = fit_season(values, clock, NO_CYCLE)
    return given, season, int(season.cycle.slots_at(clock[-1:] + step)[0])
