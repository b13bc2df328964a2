"""Detectors of earlier formats, as today's parts. Up to format 3, their graph gives the evidence; their sums go on."""

from dataclasses import replace
from typing import TypedDict, cast

import numpy as np

from neyman.data.schema import Schema
from neyman.model.records import SavedDetector
from neyman.monitoring.baseline.autoregression import Autoregression
from neyman.monitoring.baseline.deviations import SENSOR
from neyman.monitoring.baseline.dynamics import Dynamics
from neyman.monitoring.baseline.innovations import COLUMN, innovations_of
from neyman.monitoring.evidence.bank import members_of
from neyman.monitoring.evidence.learned import Learned
from neyman.monitoring.learning.normal import Normal, Settings, fit_normal
from neyman.monitoring.logs.channels import Channels, Rows
from neyman.monitoring.rule.health import HEALTH, NEVER
from neyman.monitoring.rule.statistic import ALTERNATIVE, FADING, Statistic
from neyman.monitoring.state_arrays import records
from neyman.monitoring.streams.diagnosis import MOST_NAMED
from neyman.monitoring.streams.episodes import Episode
from neyman.monitoring.streams.fleet import DetectorSummary, Fleet, Source
from neyman.monitoring.streams.machine import REMEMBERED_ROWS, Rule
from neyman.monitoring.streams.step import ALL, DEVIATION, WHITE
from neyman.monitoring.streams.stream import Stream

_STAND_IN_ROWS = 2000
_DEAD_ROWS = 200  # those files do not say how often a value was missing


class _OldStatistic(TypedDict):
    names: list[str]
    offsets: list[float]
    fading: list[float]
    pooling: list[list[float]]


class _OldNormal(TypedDict):
    mean: list[float]
    coefficients: list[list[float]]
    whitening: list[list[float]]


class _OldState(TypedDict):
    rows_seen: int
    statistic: float
    sums: list[float]
    recent: list[list[float]]
    restarted: int
    silent_until: int
    confirmed: bool


class _OldRecord(TypedDict):
    statistic: _OldStatistic
    normal: _OldNormal
    state: _OldState


def migrated[AnyFleet: Fleet](kind: type[AnyFleet], graph: bytes, record: SavedDetector) -> AnyFleet:
    lacking: dict[str, object] = {"seconds_a_row": None, "interleaved": False, "seasons": [], "counters": []}
    own, summary = cast(_OldRecord, record["detector"]), cast(DetectorSummary, {**lacking, **record["summary"]})
    period, statistic = summary["false_alarm_period"], _statistic(own["statistic"])
    normal = _normal(own["normal"], period)
    centre, scale = (normal.profile[name][0] for name in ("mean", "spread"))
    learned = Learned(graph, summary["window"], len(statistic.start()), centre, scale)
    rule = Rule(statistic, summary["threshold"], period, summary["quiet_rows"], learned)
    detector, state = kind(Channels(Schema.from_record(record)), {"": normal}, rule, summary), own["state"]
    detector.rows_seen, detector.statistic = state["rows_seen"], state["statistic"]
    detector.sources = [Source(state["rows_seen"], None)] if state["rows_seen"] else []
    _resume(detector.stream(""), state, (np.reshape(state["recent"], (-1, len(centre))) - centre) / scale)
    return detector


def _statistic(record: _OldStatistic) -> Statistic:
    names, offsets, kept = record["names"], np.array(record["offsets"]), record["fading"]
    if not kept:
        return Statistic.of_increments(names, offsets)
    pooling = np.array(record["pooling"])
    cusums = len(names) - pooling.shape[1]
    alternatives = records(ALTERNATIVE, len(names), x=1, offset=offsets, at_x=np.arange(len(names)) % cusums)
    fading = records(FADING, len(kept), kept=kept, at=cusums + np.arange(len(kept)), at_present=-1)
    return Statistic(names, alternatives, fading, members_of(pooling, cusums), cusums, 1)


def _normal(record: _OldNormal, period: float) -> Normal:
    """The recording was not saved, so rows drawn from its autoregression stand in for it."""
    mean, whitening = np.array(record["mean"]), np.array(record["whitening"])
    width, coefficients = len(mean), np.reshape(record["coefficients"], (-1, len(mean)))
    order = len(coefficients) // width
    rows = np.random.default_rng(0).normal(size=(order + _STAND_IN_ROWS, width)) @ np.linalg.inv(whitening)
    for row in range(order, len(rows)):
        rows[row] = np.clip(rows[row] + rows[row - order : row][::-1].ravel() @ coefficients, -1e100, 1e100)
    stand_in = Rows(rows + mean, np.zeros((len(rows), 0)), np.full(len(rows), np.nan))
    normal = fit_normal([stand_in], Settings(period, 0, False, False, False, np.zeros(width, bool)))[0]
    normal.profile["mean"], scale = mean, normal.profile["spread"][0]
    normal.health[["most_missing", "most_equal", "recovery"]] = _DEAD_ROWS, NEVER, NEVER
    standard = Autoregression(
        0 * mean, np.tile(scale, order)[:, None] * coefficients / scale, scale[:, None] * whitening
    )
    columns = records(COLUMN, width, steady=normal.dynamics.columns["steady"])
    return replace(normal, dynamics=Dynamics.of(columns, [(np.arange(width), standard)]))


def _resume(stream: Stream, state: _OldState, recent: np.ndarray) -> None:
    machine, dynamics, seen = stream.machine, stream.machine.normal.dynamics, state["rows_seen"]
    white = innovations_of(recent, 0, machine.columns, dynamics.coefficients, dynamics.matrices, machine.pasts[ALL])[0]
    machine.filling_past[:], machine.sums[:] = machine.pasts[ALL], state["sums"]
    machine.recent = np.concatenate([machine.recent, recent])[len(recent) :]
    rows = np.arange(seen - len(recent), seen)
    machine.memory[DEVIATION, rows % REMEMBERED_ROWS], machine.memory[WHITE, rows % REMEMBERED_ROWS] = recent, white
    machine.rows = machine.streams["rows"][0] = seen
    machine.streams["calm_at"] = state["restarted"]
    stream.places.extend((row, None) for row in rows.tolist())
    if len(recent) >= 2:
        machine.guards["before_last"], machine.guards["last"] = recent[-2:]
    if seen < state["silent_until"]:  # an alarm had been given, of which the file keeps only the last sign
        statistic, last, every = machine.rule.statistic, state["restarted"] - 1, list(range(len(machine.faulty)))
        learned, active = machine.rule.learned, 0
        if learned and statistic.groups > 1 and len(recent) >= learned.window:
            active = int(learned.features(recent)[-machine.rule.quiet_rows :].clip(0).sum(axis=0).argmax())
        groups = [active]
        onset = last - machine.rule.quiet_rows * state["confirmed"]
        stream.episodes.open.append(Episode(statistic.names[active], every[:MOST_NAMED], onset, last, every, groups))
        for signal in range(machine.envelopes.shape[1] - 2 if len(recent) else 0):
            machine.envelopes["reached_low"][:, signal], machine.envelopes["reached_high"][:, signal] = (
                recent.min(0),
                recent.max(0),
            )
        machine.mute(every, groups)
        machine.sums[:], machine.groups[:], machine.due = state["sums"], (last + 1, 0, not state["confirmed"]), seen + 1


def with_todays_fields(array: np.ndarray) -> np.ndarray:
    """Formats 4 and 5 had fewer fields for a counter, which do nothing at 0; and one reading ended any run of gaps."""
    names = array.dtype.names or ()
    known = {name: array[name] for name in names}
    if "most_missing" in names:
        return records(HEALTH, array.shape, recovery=NEVER, **known)
    return records(SENSOR, array.shape, **known) if "is_counter" in names else array
