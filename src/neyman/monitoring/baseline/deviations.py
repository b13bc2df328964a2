"""Readings as deviations from what the season and the given columns lead one to expect, in units of their spread."""

import math

import numpy as np

from neyman.monitoring.state_arrays import record_type
from neyman.numerics.compiled import compiled

# `shift` and `gain` hold the changes of level and of spread that the user has accepted. The rest are a counter's:
# it may `hold` its count for so many rows between updates, and last fell from `count_before_reset`.
SENSOR = record_type("last_count last_time shift gain slow_mean count_before_reset", "is_counter rows_since_count hold")
SLOT = record_type("mean spread rows")  # of one column, at one point of the cycle. With no rows it never learns

LARGEST_DEVIATION = 1e30
# These are judgements. Each weighs following a cycle as it changes against learning a fault.
_LEARNED_DEVIATION = 3.0  # no row teaches more than one this far out
_MOST_SLOT_ROWS = 200  # then older cycles fade, so that the profile can follow the year
_SLOW_RATE = 1 / 256


@compiled
def deviate(
    readings: np.ndarray, given: np.ndarray, slots: np.ndarray, sensors: np.ndarray, profile: np.ndarray
) -> np.ndarray:
    """(deviation | expected value | spread | reading, row, column).

    `given` is (effect | factor on the spread, row, column).
    Each row refines its slot of the cycle, but only by how it differs from the slow mean of all slots. So the level
    stays where the recording had it, and a drift is still found.
    """
    result = np.empty((4, len(readings), len(sensors)))
    for row in range(len(readings)):
        for j in range(len(sensors)):
            own, slot = sensors[j], profile[slots[row], j]
            effect, factor = (given[0, row, j], given[1, row, j]) if given.shape[1] else (0.0, 1.0)
            spread = (
                factor * slot.spread * (math.sqrt(1 + 1 / slot.rows) if slot.rows else 1.0)
            )  # with the mean's error
            expected, spread = effect + factor * slot.mean + spread * own.shift, spread * own.gain
            deviation = (readings[row, j] - expected) / spread
            result[1, row, j], result[2, row, j], result[3, row, j] = expected, spread, readings[row, j]
            if math.isnan(deviation):
                result[0, row, j] = np.nan
                continue
            result[0, row, j] = min(max(deviation, -LARGEST_DEVIATION), LARGEST_DEVIATION)
            if slot.rows:
                lesson = min(max(deviation, -_LEARNED_DEVIATION), _LEARNED_DEVIATION)
                own.slow_mean += _SLOW_RATE * (lesson - own.slow_mean)
                slot.rows = min(slot.rows + 1, _MOST_SLOT_ROWS)
                slot.mean += slot.spread * (lesson - own.slow_mean) / slot.rows
    return result
