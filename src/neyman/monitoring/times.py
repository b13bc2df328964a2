"""When each row was taken: as the log says it, for alarms, and in seconds, for cycles and gaps."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from neyman.data.describing.clocks import readings_of
from neyman.data.joining import as_text
from neyman.data.spellings import TIME_NAMES, are_durations, are_times, as_seconds
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.monitoring.baseline.season import DAY, WEEK

_UNITS = {"ms": 1e-3, "s": 1.0, "sec": 1.0, "second": 1.0, "m": 60.0, "min": 60.0, "minute": 60.0, "h": 3600.0}
_UNITS |= {"hour": 3600.0, "d": DAY, "day": DAY, "w": WEEK, "week": WEEK, "y": 365.25 * DAY, "year": 365.25 * DAY}
_ADVERBS = {"hourly": "h", "daily": "d", "weekly": "w", "yearly": "y"}
_EPOCH_SECONDS = 3e8, 5e9  # the years 1980 to 2128
_SERIAL_DAYS = 36_526, 54_789  # as a spreadsheet counts the years 2000 to 2050


def duration(text: str) -> float | None:
    """In seconds, of such as 30d, 1.5 hours or week."""
    text = _ADVERBS.get(text := text.strip().lower(), text)
    parts = re.fullmatch(r"(\d+\.?\d*|\.\d+)? *([a-z]+)", text)
    unit = parts and (_UNITS.get(parts[2]) or _UNITS.get(parts[2].removesuffix("s")))
    return float(parts[1] or 1) * unit if parts and unit else None


def spoken(seconds: float) -> str:
    unit = next((name for name in ("day", "hour", "minute") if seconds >= _UNITS[name]), "second")
    return f"{(count := seconds / _UNITS[unit]):.4g} {unit}" + "s" * bool(count != 1)


@dataclass(frozen=True)
class Times:
    columns: Sequence[str] = ()  # a time, or a date and then a time of day
    spelling: str | None = None  # of the recording's dates, which settles whether day or month comes first
    unit: float | None = None  # in seconds, of a time that is a plain number; None if that is not known

    @classmethod
    def of(cls, table: Table, candidates: Sequence[str] | None = None) -> "Times":
        """Among the candidates, which are known to be times; or else among all columns, by type and by name."""
        names = list(table.columns if candidates is None else candidates)
        of_day = [name for name in names if _is_time_of_day(table[name])]
        dated = [name for name in names if name not in of_day and _is_dated(table[name])]
        named = [name for name in names if candidates is not None or name.casefold() in TIME_NAMES]
        if not (first := [*dated, *named, *(name for name in of_day if are_times(table[name]))][:1]):
            return cls()
        own = cls(first)
        if (column := table[first[0]]).dtype == object and dated:
            readings = readings_of(column)
            own = replace(
                own, spelling=min(readings, key=lambda key: _unrest(_since_1970(readings[key])), default=None)
            )
        elif column.dtype.kind in "fiu":
            own = replace(own, unit=_unit_of(float(np.median(np.nan_to_num(column))), first[0]))
        midnights = dated and of_day and not np.nan_to_num(own.seconds(column) % DAY).any()
        return replace(own, columns=[*first, of_day[0]]) if midnights else own

    def read(self, table: Table) -> tuple[np.ndarray | None, np.ndarray]:
        """The stamps, and the seconds. A stream may name its times otherwise than the recording did."""
        own = self if self.columns and all(map(table.find, self.columns)) else Times.of(table)
        if not own.columns:
            return None, np.full(len(table), np.nan)
        first, *rest = (table[name] for name in own.columns)
        if not rest:
            return first, own.seconds(first)
        seconds = own.seconds(first) + own.seconds(rest[0])
        days = as_text(first.astype("M8[D]").astype(str).astype(object) if first.dtype.kind == "M" else first)
        return (days + " " + rest[0] if rest[0].dtype == object else _as_times(seconds)), seconds

    def seconds(self, stamps: np.ndarray) -> np.ndarray:
        """NaN for one that cannot be read."""
        if stamps.dtype.kind in "Mm":
            return _since_1970(stamps)
        if stamps.dtype.kind in "fiub":
            return np.where(np.isfinite(stamps), stamps * (self.unit or 1.0), np.nan)
        if self.spelling and not self.spelling.startswith("%Y") and all(isinstance(own, str) for own in stamps[:9]):
            for times in readings_of(stamps.astype(str), [self.spelling]).values():
                if not np.isnat(times[stamps != ""]).any():
                    return _since_1970(times)
        seconds = np.array([self.second(stamp) for stamp in stamps.tolist()], float)
        if len(unread := [k for k in np.flatnonzero(np.isnan(seconds)) if stamps[k] and isinstance(stamps[k], str)]):
            readings = readings_of(stamps[unread])
            ranked = sorted(readings, key=lambda key: key[:8] != (self.spelling or key)[:8])
            for key in reversed(ranked):
                seconds[unread] = np.where(np.isnat(readings[key]), seconds[unread], _since_1970(readings[key]))
        return seconds

    def second(self, stamp: Any) -> float:
        """Of one stamp; NaN unless it is a number, a time, ISO 8601 or a time of day."""
        if isinstance(stamp, str):
            with suppress(ValueError):
                return self.second(datetime.fromisoformat(stamp))
            with suppress(ValueError):
                return self.second(float(stamp))
            return np.nan if (seconds := as_seconds(stamp)) is None else seconds
        if isinstance(stamp, datetime) and stamp == stamp:
            return (stamp if stamp.tzinfo else stamp.replace(tzinfo=UTC)).timestamp()
        with suppress(TypeError, ValueError):
            if isinstance(stamp, int | float | np.integer | np.floating) and not isinstance(stamp, np.timedelta64):
                return float(stamp) * (self.unit or 1.0) if np.isfinite(stamp) else np.nan
            return float(_since_1970(np.asarray(stamp if isinstance(stamp, np.generic) else np.datetime64(stamp))))
        return np.nan

    def are_in_seconds(self, table: Table) -> bool:
        return bool(self.columns) and (self.unit is not None or table[self.columns[0]].dtype.kind not in "fiu")

    def are_of_day(self, table: Table) -> bool:
        """Such times start again at midnight."""
        return len(self.columns) == 1 and _is_time_of_day(table[self.columns[0]]) and are_times(table[self.columns[0]])


def given_stamps(timestamps: Any, rows: int) -> np.ndarray:
    stamps = np.asarray(timestamps, None if hasattr(timestamps, "dtype") else object)
    if stamps.shape != (rows,):
        raise NeymanError(f"There are {rows:,} rows, but the timestamps have the shape {stamps.shape}.")
    return stamps.astype(object) if stamps.dtype.kind in "US" else stamps


def _is_time_of_day(column: np.ndarray) -> bool:
    return column.dtype.kind == "m" or (column.dtype == object and are_durations(column))


def _is_dated(column: np.ndarray) -> bool:
    return column.dtype.kind == "M" or (column.dtype == object and are_times(column))


def _unit_of(typical: float, name: str) -> float | None:
    """As the size of a time since 1970 shows it, or the name does, as in time_s or t [min]."""
    if _SERIAL_DAYS[0] <= typical <= _SERIAL_DAYS[1] and "date" in name.casefold():
        return DAY
    since_1970 = (own for own in (1.0, 1e-3, 1e-6, 1e-9) if _EPOCH_SECONDS[0] < typical * own < _EPOCH_SECONDS[1])
    return next(since_1970, None) or duration(re.findall(r"[a-z]+|$", name.casefold())[-2:][0])


def _since_1970(times: np.ndarray) -> np.ndarray:
    return (times - np.datetime64(0, "s") if times.dtype.kind == "M" else times) / np.timedelta64(1, "s")


def _as_times(seconds: np.ndarray) -> np.ndarray:
    return np.where(seconds == seconds, np.nan_to_num(seconds * 1e6).round().astype("M8[us]"), np.datetime64("NaT"))


def _unrest(seconds: np.ndarray) -> tuple[int, float]:
    """The rows lie closest in the right reading."""
    return int(np.isnan(seconds).sum()), float(np.nansum(np.abs(np.diff(seconds))))
