"""Far levels at which a column stands now and then: a stop, a flush, or a logger's code for a lost reading.

Among the other readings they would set the column's scale, and blind it. They are part of normal operation, so they are
no alarms either. So they count as missing, in the recording and in the stream, where too long a stay is `dead`.
So do the readings on the ramp to such a level, for as long as the recording's ramps took.
"""

import numpy as np

from neyman.monitoring.logs.channels import LEAST_READINGS, Channels, Rows
from neyman.monitoring.logs.glitches import are_glitches, burst_starts, is_a_code

NO_LEVELS = np.zeros((0, 3))  # a row is a channel, and the lowest and the highest reading of one of its levels
NO_RAMPS = np.zeros((0, 4))  # the same for the readings on the way to a level, and the most rows that they may take
# These are judgements. A level that is missed blinds its column, and one that is imagined hides short visits to it.
_TAIL, _REACH = 0.15, 25  # the widths of the rest by which it lies from their middle: 52 standard deviations
_TIGHT = 0.1  # its own width, over that distance; a heavy tail has no such clump
_CORE, _CORE_WIDTHS = 1 / 3, 4  # among its ramps, a level is so many times the narrowest span with this share of them
_RAMP_START, _SLOWER_RAMP = 3, 1.5  # widths of the rest, or 6 standard deviations; and times the recording's longest
_FEW_VISITS = 2
_REGULAR = 0.1  # the scatter of the times between visits, over their median, that leaves them to the season


def rare_levels(recordings: list[Rows], channels: Channels) -> np.ndarray:
    """Of one machine."""
    watched, given = (np.concatenate([getattr(own, part) for own in recordings]) for part in ("watched", "given"))
    numeric = (j for j, name in enumerate(channels.names) if name not in channels.statuses)
    return np.array([(j, *ends) for j in numeric for ends in _levels(watched[:, j], given)], float).reshape(-1, 3)


def blank_levels(readings: np.ndarray, levels: np.ndarray) -> None:
    for channel, low, high in levels:
        column = readings[:, int(channel)]
        column[(low <= column) & (column <= high)] = np.nan


def ramps_to(levels: np.ndarray, recordings: list[Rows]) -> np.ndarray:
    """Where many visits to a level begin or end with a reading between it and the rest."""
    ramps = []
    for channel, low, high in levels:
        column = np.concatenate([own.watched[:, int(channel)] for own in recordings])
        first, last = _bulk(column[np.isfinite(column)])
        middle, start = (first + last) / 2, _RAMP_START * (last - first)
        ends = (high, middle - start) if high < middle else (middle + start, low)
        between, there = (ends[0] < column) & (column < ends[1]), (low <= column) & (column <= high)
        beside = between & (np.r_[there[1:], False] | np.r_[False, there[:-1]])
        if beside.sum() > max(_FEW_VISITS, len(burst_starts(there)) / 2):
            ramps.append((channel, *ends, np.ceil(_SLOWER_RAMP * _run_lengths(between, 0).max())))
    return np.array(ramps, float).reshape(-1, 4)


def blank_ramps(readings: np.ndarray, ramps: np.ndarray, runs: np.ndarray) -> None:
    """`runs` holds the rows that each ramp has taken so far, and moves on."""
    columns = [readings[:, int(channel)].copy() for channel in ramps[:, 0]]  # ramps may overlap
    for k, (column, (channel, low, high, longest)) in enumerate(zip(columns, ramps)):
        lengths = _run_lengths(between := (low < column) & (column < high), runs[k])
        readings[between & (lengths <= longest), int(channel)], runs[k] = np.nan, lengths[-1]


def notes_on(levels: np.ndarray, channels: Channels) -> dict[str, str]:
    return {
        (name := channels.names[int(j)]): f"Column {name!r} stands at about {(low + high) / 2:.5g} now and then. "
        "That is taken for a stop or a glitch, and is an alarm only if it lasts."
        for j, low, high in levels
    }


def _levels(column: np.ndarray, given: np.ndarray) -> list[tuple[float, float]]:
    if len(values := np.sort(column[np.isfinite(column)])) < LEAST_READINGS / _TAIL:
        return []
    low, high = _bulk(values)
    middle, reach, found = (low + high) / 2, _REACH * (high - low), []
    far = values[np.abs(values - middle) > reach] if reach else values[:0]
    for clump in np.split(far, np.flatnonzero(np.diff(far) > reach) + 1) if len(far) else ():
        clump = clump if _is_tight(clump, middle) else _core(clump)
        rows = (clump[0] <= column) & (column <= clump[-1])
        if _is_tight(clump, middle) and _recurs_unexplained(column, rows, given):
            margin = np.ptp(clump) / 2 + high - low
            found.append((clump[0] - margin, clump[-1] + margin))
    return found


def _bulk(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[[int(_TAIL * len(values)), -1 - int(_TAIL * len(values))]]


def _is_tight(clump: np.ndarray, middle: float) -> bool:
    return np.ptp(clump) < _TIGHT * np.abs(clump - middle).min()


def _core(clump: np.ndarray) -> np.ndarray:
    """Those of its sorted values that lie near its densest part; all, if they are too few to show one."""
    if (count := int(_CORE * len(clump))) < LEAST_READINGS:
        return clump
    start = np.argmin(widths := clump[count:] - clump[:-count])
    return clump[np.abs(clump - clump[start + count // 2]) <= _CORE_WIDTHS * widths[start]]


def _run_lengths(flags: np.ndarray, earlier: int) -> np.ndarray:
    """At each row, how many flags in a row have been set, with `earlier` ones before the first."""
    rows = np.arange(len(flags))
    return rows - np.maximum.accumulate(np.where(flags, -1 - earlier, rows))


def _recurs_unexplained(column: np.ndarray, rows: np.ndarray, given: np.ndarray) -> bool:
    """What a given column or a cycle foretells must stay, so that it is missed when it fails to come."""
    if len(starts := burst_starts(rows)) <= _FEW_VISITS and are_glitches(column)[rows].all():
        return False
    known = np.ma.masked_invalid(given)
    if (np.abs(known[rows].mean(axis=0) - known.mean(axis=0)) > known.std(axis=0)).filled(False).any():
        return False
    first, usual, last = np.quantile(np.diff(starts), [0.25, 0.5, 0.75]) if len(starts) > _FEW_VISITS else (0, 0, 0)
    return not last - first < _REGULAR * usual or all(map(is_a_code, np.unique(column[rows])))
