"""Recordings split by machine, and the pace of their rows."""

import numpy as np

from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.monitoring.logs.channels import Channels, Rows
from neyman.monitoring.logs.glitches import are_stray_times

Log = dict[str, list[Rows]]  # each machine's recordings
_LARGEST_VALUE = 1e100  # its square must not overflow
_NEWEST_FIRST = 0.9  # of its steps go back, in a log that is upside down
_OUTAGE = 10  # times a long step between rows


def seconds_a_row(log: Log) -> float | None:
    """Of the whole log, in which the machines' rates add up. An outage is no part of it."""
    rate = 0.0
    for recordings in log.values():
        steps = np.concatenate([np.diff(own.seconds[own.seconds == own.seconds]) for own in recordings])
        if (steps < 0).sum() > _NEWEST_FIRST * np.count_nonzero(steps):
            raise NeymanError("The recording's times fall from row to row. Put its oldest row first.")
        if (steps > 0).any():
            rate += 1 / float(steps[(steps >= 0) & (steps <= _OUTAGE * np.quantile(steps[steps > 0], 0.9))].mean())
    return 1 / rate if rate else None


def is_in_order(seconds: np.ndarray, steps: list[float]) -> bool:
    """Whether no row lies further behind the log's latest than a machine's usual step."""
    seconds = np.where(are_stray_times(seconds), np.nan, seconds)
    behind = np.fmax.accumulate(seconds) - seconds
    return bool(np.nan_to_num(behind).max() <= np.median(steps))


def log_of(tables: list[Table], channels: Channels) -> Log:
    log: Log = {}
    for table in map(channels.schema.completed, tables):
        rows = channels.rows(table)
        if np.abs(rows.watched[np.isfinite(rows.watched)]).max(initial=0) > _LARGEST_VALUE:
            raise NeymanError(f"A recording has a value past {_LARGEST_VALUE:g}, which is too large for a detector.")
        for name, own in channels.machines(table).items():
            log.setdefault(name, []).append(rows.take(own))
    return log
