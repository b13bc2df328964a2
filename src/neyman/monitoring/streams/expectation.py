"""A stream's readings, checked and set against what is expected of them. Nothing here depends on an alarm."""

from typing import NamedTuple

import numpy as np

from neyman.monitoring.baseline.counters import take_differences
from neyman.monitoring.baseline.deviations import deviate
from neyman.monitoring.baseline.phase import SUMMER_TIME, follow_summer_time, slots_by_rows, start_costs
from neyman.monitoring.learning.normal import Normal
from neyman.monitoring.logs.channels import Rows
from neyman.monitoring.logs.rare_levels import blank_levels, blank_ramps
from neyman.monitoring.logs.times import DAY, HOUR, WEEK
from neyman.monitoring.rule.health import NEVER, Change, check
from neyman.monitoring.state_arrays import records

_NOTHING_GIVEN = np.zeros((2, 0, 0))


class Expected(NamedTuple):
    table: np.ndarray  # (deviation | expected value | spread | reading, row, column)
    breaks: np.ndarray  # the rows that do not follow on from the last
    changes: list[Change]  # of health


class Expectation:
    STATE = ("health", "clocks", "sensors", "profile", "given_past", "phase_costs", "summer_time", "counts", "ramps")

    def __init__(self, normal: Normal, learns: bool = True) -> None:
        self._normal, self._has_counters = normal, normal.sensors["is_counter"].any()
        self.health, self.clocks, self.sensors = normal.health.copy(), normal.clocks.copy(), normal.sensors.copy()
        self.profile = normal.profile.copy()
        if not learns:  # a recorded fault is taken as it is
            self.profile["rows"], self.health["most_equal"] = 0, NEVER
        self.given_past = normal.given.start() if normal.given else np.zeros(0)
        self.phase_costs = start_costs(normal.cycle, normal.next_slot)
        self.summer_time = records(SUMMER_TIME, 1)
        self.ramps = np.zeros(len(normal.ramps), int)
        self.counts = np.zeros(2, int)  # the rows seen, and the row at which the search for the phase began

    def take(self, rows: Rows) -> Expected:
        readings, seconds, breaks = rows.watched.copy(), rows.seconds.copy(), np.zeros(len(rows.seconds), bool)
        blank_ramps(readings, self._normal.ramps, self.ramps)
        blank_levels(readings, self._normal.rare_levels)
        changes = check(readings, seconds, self.health, self.clocks, breaks)
        if self._has_counters:
            take_differences(readings, seconds, self.clocks["step"][0], self.sensors)
        given = _NOTHING_GIVEN
        if self._normal.given:
            given = self._normal.given.effects(rows.given, self.given_past, int(self.counts[0]))
        slots = self._slots(readings, given, seconds) if len(self.profile) > 1 else np.zeros(len(seconds), int)
        self.counts[0] += len(seconds)
        return Expected(deviate(readings, given, slots, self.sensors, self.profile), breaks, changes)

    def search_again(self) -> None:
        self.phase_costs = np.where(self.phase_costs > self.phase_costs.min(), 1.0, 0.0)
        self.counts[1] = self.counts[0]

    def _slots(self, readings: np.ndarray, given: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        cycle, (first, since) = self._normal.cycle, self.counts.tolist()
        values = (readings - given[0]) / given[1] if given.size else readings
        # Once a stream has shown a time, every row has one.
        untimed = int(np.isnan(seconds).sum()) if cycle.timed else len(seconds)
        slots = cycle.slots_at(times := seconds[untimed:])
        if cycle.timed and cycle.length in (DAY, WEEK):
            hour = round(cycle.slots * HOUR / cycle.length)
            follow_summer_time(values[untimed:], times // DAY, slots, hour, self._normal.profile, self.summer_time)
        if not untimed:
            return slots
        turn = cycle.length / (self.clocks["step"][0] if cycle.timed else 1)
        by_rows = slots_by_rows(values[:untimed], first, since, turn, self._normal.profile, self.phase_costs)
        return np.concatenate([by_rows, slots])
