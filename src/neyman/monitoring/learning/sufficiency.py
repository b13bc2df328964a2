"""Whether the recordings are long enough."""

import numpy as np

from neyman.errors import NeymanError
from neyman.monitoring.logs.by_machine import Log
from neyman.monitoring.logs.channels import Channels, Rows
from neyman.monitoring.rule.threshold import least_rows_for_period
from neyman.text import listing

_ONE_MACHINES_PERIOD = 1000  # the others help it to show the rare events that decide a longer one


def usable(recordings: list[Rows], order: int | None) -> int:
    return sum(max(int(np.isfinite(own.watched).any(axis=1).sum()) - (order or 0), 0) for own in recordings)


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
