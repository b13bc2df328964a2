"""A period or a season, as the user gives it: in rows or as a time."""

from datetime import timedelta

import numpy as np

from neyman.errors import NeymanError, require_number
from neyman.monitoring.logs.times import duration, spoken

type Length = float | str | timedelta | np.timedelta64


def as_length(name: str, value: Length, least: float) -> tuple[float, bool]:
    """And whether it is in seconds, and not in rows."""
    if isinstance(value, timedelta | np.timedelta64):
        value = f"{np.timedelta64(value) / np.timedelta64(1, 's'):f}s"
    if isinstance(value, str):
        if not (seconds := duration(value)):
            raise NeymanError(
                f"{name} must be a number of rows, or a time such as 30d, 12h or 15min; not {value!r:.80}."
            )
        return seconds, True
    require_number(name, value, least, 1e12)
    return float(value), False


def season_wish(season: Length | None) -> tuple[float, bool] | bool:
    if season is None or season is False or (isinstance(season, str) and season.lower() in ("auto", "none")):
        return bool(season) and str(season).lower() == "auto"
    return as_length("season", season, 2)


def in_rows(period: float, timed: bool, pace: float | None) -> float:
    if timed and not pace:
        raise NeymanError(
            "A false-alarm period in time needs a column of dates or times in the recording. Give it in rows instead."
        )
    if timed and pace and not 10 <= period / pace <= 1e12:
        raise NeymanError(f"A false-alarm period of {spoken(period)} is {period / pace:.3g} rows; give 10 to 1e12.")
    return period / pace if timed and pace else period
