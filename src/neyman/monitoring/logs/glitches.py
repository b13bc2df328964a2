"""Absurd entries in a recording. One would set its column's scale, a given column's effect or the clock's limits."""

import math
import re

import numpy as np

from neyman.monitoring.logs.channels import Channels, Rows

# These are judgements. What is left out by mistake raises false alarms; what is kept by mistake blinds a column.
# With this share of the values cut off at each end, a glitch lies so many times the width of the rest from its middle.
# For normal values both come to 50 standard deviations.
_TAIL, _REACH = 0.005, 10
_WIDE_TAIL, _WIDE_REACH = 0.05, 15
_FEW_BURSTS = 2
_MOST_BURSTS_A_ROW = 0.001  # one in the default period; more are part of normal operation
_OUT_OF_LINE = 10  # long steps of the clock


def blank_glitches(recordings: list[Rows], channels: Channels) -> dict[str, str]:
    """Makes them missing, in one machine's recordings. Gives a note for each column that had any."""
    found, ends = dict[str, float](), np.cumsum([len(own.watched) for own in recordings])[:-1]
    for j, name in enumerate(channels.names):
        if (wild := are_glitches(column := np.concatenate([own.watched[:, j] for own in recordings]))).any():
            found[name] = column[wild][0]
            for own, rows in zip(recordings, np.split(wild, ends)):
                own.watched[rows, j] = np.nan
    for j, name in enumerate(channels.given_names):
        if (wild := are_glitches(column := np.concatenate([own.given[:, j] for own in recordings]))).any():
            found[name] = column[wild][0]
            for own, rows in zip(recordings, np.split(wild, ends)):
                own.given[rows, j], own.watched[rows] = np.nan, np.nan  # nothing explains those readings
    notes = {
        name: f"The recording has {own:g} in {name!r}, which is taken for a glitch." for name, own in found.items()
    }
    for own in recordings:
        if (wild := are_stray_times(own.seconds)).any():
            own.seconds[wild], name = np.nan, channels.times.columns[0]
            notes[name] = f"The recording has a time far out of line in {name!r}, which is taken for a glitch."
    return notes


def are_glitches(column: np.ndarray) -> np.ndarray:
    """Values far from all the rest, if they come in few bursts, or are a logger's code for a fault."""
    wild, values = np.zeros(len(column), bool), column[present := np.isfinite(column)]
    if len(values) <= 1 / _TAIL:
        return wild
    lowest, low, high, highest = np.quantile(values, [_TAIL, _WIDE_TAIL, 1 - _WIDE_TAIL, 1 - _TAIL], method="nearest")
    if lowest == highest:  # a constant column has only its level to measure by
        far = np.abs(values - lowest) > _REACH * max(abs(lowest), 1)
        wild[present] = far & (_bursts(far) <= _FEW_BURSTS and len(set(values[far])) == 1)
        return wild
    far = np.abs(values - (low + high) / 2) > _WIDE_REACH * (high - low)
    if low == high or not (_bursts(far) <= _FEW_BURSTS or all(map(is_a_code, np.unique(values[far])))):
        far = np.abs(values - (lowest + highest) / 2) > _REACH * (highest - lowest)
        far &= _bursts(far) <= _FEW_BURSTS + _MOST_BURSTS_A_ROW * len(values)
    wild[present] = far
    return wild


def are_stray_times(seconds: np.ndarray) -> np.ndarray:
    """Those far from all the rest, as from a clock that has not been set; and single ones far from both neighbours."""
    stray = are_glitches(seconds)
    rows = np.flatnonzero(np.isfinite(seconds) & ~stray)
    if (steps := np.diff(seconds[rows])).any():
        there, back, long = steps[:-1], steps[1:], _OUT_OF_LINE * np.quantile(np.abs(steps[steps != 0]), 0.9)
        stray[rows[1:-1]] = (np.minimum(np.abs(there), np.abs(back)) > long) & (np.abs(there + back) < long)
    return stray


def is_a_code(value: float) -> bool:
    """As are −999, 99.99, 32767 and the largest float. 0 or 100 may be a machine that is off, or at full load."""
    size = abs(value)
    is_a_limit = size >= 127 and any(math.log2(own).is_integer() for own in (size, size + 1))
    return is_a_limit or size >= 1e20 or re.fullmatch(r"99+(\.9+)?", f"{size:.6g}") is not None


def burst_starts(flags: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(flags, prepend=False) & flags)


def _bursts(flags: np.ndarray) -> int:
    return len(burst_starts(flags))
