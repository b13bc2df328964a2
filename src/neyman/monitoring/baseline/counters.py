"""Columns that add up, which are watched by their increase."""

import math

import numpy as np

from neyman.monitoring.baseline.deviations import SENSOR
from neyman.monitoring.state_arrays import records
from neyman.numerics.compiled import compiled

# A counter that falls to this share of its count, or lower, has started again: it has at least 50 rises to a reset.
_RESET = 0.1
# These are judgements. A counter that is missed can only drift, and a level that is taken for one hides a slow change.
_LEAST_RISES = 10
_MOST_RESETS = 0.02  # of its rises
_PARTS, _STEPS_IN_A_PART = 5, 40  # a noisy total climbs in each part of the recording,
_CLIMB, _STRIDE = 1.4, 8  # by so many standard deviations, over so many steps
_LEAST_HOLD, _JITTER = 3, 1.5  # rows between a meter's updates; and nearly the longest of them over nearly the shortest


def fit_sensors(recordings: list[np.ndarray], flags: np.ndarray) -> np.ndarray:
    sensors = records(SENSOR, len(flags), last_count=np.nan, last_time=np.nan, gain=1)
    for j in np.flatnonzero(~flags):
        columns = [_without_lost_polls(own[:, j]) for own in recordings]
        if _is_counter([own[np.isfinite(own)] for own in columns]):
            sensors[["is_counter", "hold"]][j] = 1, _hold(columns)
    return sensors


def _without_lost_polls(column: np.ndarray) -> np.ndarray:
    """Zeros after which the count is back where it was stand for the count before them."""
    read, zeros = np.flatnonzero(np.isfinite(column) & (column != 0)), np.flatnonzero(column == 0)
    counts, places = np.r_[np.nan, column[read], np.nan], np.searchsorted(read, zeros)
    before, after, mended = counts[places], counts[places + 1], column.copy()
    mended[zeros] = np.where(after > _RESET * before, before, 0)
    return mended


def _is_counter(parts: list[np.ndarray]) -> bool:
    """It only rises, or climbs steadily through the noise of its readings; but for a rare fall to near its start."""
    before, after = (np.concatenate([own[rows] for own in parts]) for rows in (np.s_[:-1], np.s_[1:]))
    resets = (after < before) & (after <= _RESET * before)
    steps = (after - before)[~resets]
    rises = np.count_nonzero(steps > 0)
    if (before < 0).any() or rises < _LEAST_RISES or resets.sum() > _MOST_RESETS * rises:
        return False
    if steps.min() >= 0 or len(steps) < _PARTS * _STEPS_IN_A_PART:
        return bool(steps.min() >= 0)
    strides = np.convolve(steps, np.ones(_STRIDE), "valid")  # the noise of readings does not add up along a stride
    return all(own.mean() > _CLIMB * own.std() for own in np.array_split(strides, _PARTS))


def _hold(columns: list[np.ndarray]) -> int:
    """The rows between updates, for a meter that is logged more often than it is read; else 0."""
    waits = np.concatenate([np.diff(np.flatnonzero(np.abs(np.diff(own)) > 0)) for own in columns])
    shortest, longest = np.quantile(waits, [0.1, 0.9]) if len(waits) >= _LEAST_RISES else (0, 0)
    return math.ceil(longest) if shortest >= _LEAST_HOLD and longest <= _JITTER * shortest else 0


@compiled
def take_differences(readings: np.ndarray, seconds: np.ndarray, step: float, sensors: np.ndarray) -> None:
    """Turns each counter into its increase for each row. A fall that is no reset is a negative increase.

    There is none across a reset or lost rows, on the return from a reset that was only a lost reading, or while a meter
    holds its count for no longer than usual.
    """
    for j in range(len(sensors)):
        own = sensors[j]
        for row in range(len(readings) if own.is_counter else 0):
            own.rows_since_count += 1
            count = readings[row, j]
            if count == own.last_count and own.rows_since_count <= own.hold:
                readings[row, j] = np.nan
            elif math.isfinite(count):
                rise = (count - own.last_count) / max(own.rows_since_count, own.hold)
                lost = abs(seconds[row] - own.last_time) > (own.rows_since_count + 0.5) * step
                reset, back = rise < 0 and count <= _RESET * own.last_count, 0 < _RESET * own.count_before_reset < count
                readings[row, j] = np.nan if lost or reset or back else rise
                if rise:
                    own.count_before_reset = own.last_count if reset else 0.0
                own.last_count, own.last_time, own.rows_since_count = count, seconds[row], 0
