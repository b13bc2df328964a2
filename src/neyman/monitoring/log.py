"""Recordings, split by machine: their pace, and whether they are long enough."""

import numpy as np

from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.monitoring.channels import Channels, Rows
from neyman.monitoring.glitches import are_stray_times
from neyman.monitoring.normal import Normal
from neyman.monitoring.rule.threshold import least_rows_for_period
from neyman.text import listing

Log = dict[str, list[Rows]]  # each machine's recordings
_LARGEST_VALUE = 1e100
_NEWEST_FIRST = 0.9  # of its steps go back, in a log that is upside down
_OUTAGE = 10  # times a long step between rows
_ONE_MACHINES_PERIOD = 1000  # the others help it to show the rare events that decide a longer one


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


def is_in_order(seconds: np.ndarray, normals: dict[str, Normal]) -> bool:
    """Whether no row lies further behind the log's latest than a machine's usual step."""
    seconds = np.where(are_stray_times(seconds), np.nan, seconds)
    behind = np.fmax.accumulate(seconds) - seconds
    return bool(np.nan_to_num(behind).max() <= np.median([own.clocks["step"][0] for own in normals.values()]))


def log_of(tables: list[Table], channels: Channels) -> Log:
    log: Log = {}
    for table in map(channels.schema.completed, tables):
        rows = channels.rows(table)
        if np.abs(rows.watched[np.isfinite(rows.watched)]).max(initial=0) > _LARGEST_VALUE:
            raise NeymanError(f"A recording has a value past {_LARGEST_VALUE:g}, which is too large for a detector.")
        for name, own in channels.machines(table).items():
            log.setdefault(name, []).append(rows.take(own))
    return log


def usable(recordings: list[Rows], order: int | None) -> int:
    return sum(max(np.isfinite(own.watched).any(axis=1).sum() - (order or 0), 0) for own in recordings)


def leave_out_short_ones(log: Log, channels: Channels, order: int | None, period: float) -> list[str]:
    """Gives a note, if there are any."""

    def require(recordings: list[Rows], needed: int, whose: str) -> None:
        if (count := usable(recordings, order)) < needed:
            raise NeymanError(
                f"The recording of normal operation is too short: a false-alarm period of {period:,.0f}"
                f"{f' at order {order}' if order else ''} needs at least {needed + (order or 0) * len(recordings):,} "
                f"rows{whose}, and it has {sum(len(own.watched) for own in recordings):,}, of which {count:,} have "
                "values and a past."
            )

    for_the_model = 2 * len(channels.names) * (1 + (order or 0)) + 12 * (order or 0)
    each = max(least_rows_for_period(min(period, _ONE_MACHINES_PERIOD)), for_the_model)
    require([own for recordings in log.values() for own in recordings], max(least_rows_for_period(period), each), "")
    require(max(log.values(), key=lambda own: usable(own, order)), each, " of one machine")
    short = [name for name, own in log.items() if usable(own, order) < each]
    for name in short:
        del log[name]
    return [f"Not watched, with under {each:,} rows each to learn from: {listing(short, 5)}."] if short else []
