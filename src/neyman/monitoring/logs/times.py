"""When each row was taken: as the log says it, for alarms, and in seconds, for cycles and gaps."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import takewhile

import numpy as np
from numpy.typing import ArrayLike

from neyman.data.describing.clocks import readings_of
from neyman.data.joining import as_text
from neyman.data.spellings import SERIAL_DAYS, TIME_NAMES, are_durations, are_times, as_seconds
from neyman.data.table import Table
from neyman.errors import NeymanError

type Timestamps = ArrayLike | Sequence[object]
HOUR, DAY, WEEK = 3600.0, 86_400.0, 604_800.0
_UNITS = {"ms": 1e-3, "s": 1.0, "sec": 1.0, "second": 1.0, "m": 60.0, "min": 60.0, "minute": 60.0, "h": 3600.0}
_UNITS |= {"hour": 3600.0, "d": DAY, "day": DAY, "w": WEEK, "week": WEEK, "y": 365.25 * DAY, "year": 365.25 * DAY}
_ADVERBS = {"hourly": "h", "daily": "d", "weekly": "w", "yearly": "y"}
_CALENDAR = "year", "month", "day", "hour", "minute", "second"
_DIGITS_OF_A_DATE = re.compile(r"(19[7-9]|20\d)\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?")
_EPOCH_SECONDS = 3e8, 5e9  # the years 1980 to 2128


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
    columns: Sequence[str] = ()  # a time; a date and a time of day; or a year, a month, a day and so on
    spelling: str | None = None  # of the recording's dates, which settles whether day or month comes first
    unit: float | None = None  # in seconds, of a time that is a plain number; None if that is not known
    digits: bool = False  # whether such a number spells a date, as 20240210 does

    @classmethod
    def of(cls, table: Table, candidates: Sequence[str] | None = None) -> Times:
        """Among the candidates, which are known to be times; or else among all columns, by type and by name."""
        names = list(table.columns if candidates is None else candidates)
        named = [name for name in names if candidates is not None or name.casefold() in TIME_NAMES]
        worded = [name for name in names if table[name].dtype == object and are_times(table[name])]
        dated = [name for name in names if table[name].dtype.kind == "M" or name in worded or name in named]
        dated = [name for name in dated if _is_dated(table[name])]
        first = [*dated, *(() if calendar_columns(table) else (*named, *worded))][:1]
        own = cls(first or calendar_columns(table))._fitted(table)
        if dated and own._are_midnights(table):  # so the time of day may stand apart
            for other in (name for name in dict.fromkeys([*named, *worded]) if name not in first):
                if not (both := cls([*first, other])._fitted(table))._are_midnights(table):
                    return both
        return own

    def read(self, table: Table) -> tuple[np.ndarray | None, np.ndarray]:
        """The stamps, and the seconds. A stream may name its times otherwise than the recording did."""
        own = self if self.columns and all(map(table.find, self.columns)) else Times.of(table)
        if not own.columns:
            return None, np.full(len(table), np.nan)
        return (stamps := own._stamps(table)), own.seconds(stamps)

    def seconds(self, stamps: np.ndarray) -> np.ndarray:
        """NaN for one that cannot be read."""
        if stamps.dtype.kind in "Mm":
            return _since_1970(stamps)
        if stamps.dtype.kind in "fiub":
            if self.digits:
                return self.seconds(_spaced(stamps, 4))
            return np.where(np.isfinite(stamps), stamps * (self.unit or 1.0), np.nan)
        seconds, texts = np.full(len(stamps), np.nan), np.array([isinstance(own, str) for own in stamps.tolist()])
        for times in readings_of(stamps[texts], [self.spelling]).values() if self.spelling and texts.any() else ():
            seconds[texts] = _since_1970(times)
        unread = np.flatnonzero(np.isnan(seconds))
        seconds[unread] = [self.second(stamp) for stamp in stamps[unread].tolist()]
        if len(unread := np.flatnonzero(np.isnan(seconds) & texts & (stamps != ""))):
            readings, order = readings_of(stamps[unread]), (self.spelling or "")[:8]
            for key in sorted(readings, key=lambda key: key[:8] != order)[::-1]:  # the likeliest comes last
                seconds[unread] = np.where(np.isnat(readings[key]), seconds[unread], _since_1970(readings[key]))
        return seconds

    def _are_midnights(self, table: Table) -> bool:
        return not np.nan_to_num(self.read(table)[1] % DAY).any()

    def _stamps(self, table: Table) -> np.ndarray:
        first, *rest = parts = [table[name] for name in self.columns]
        if len(rest) > 1:
            fields = [*map(as_text, parts), *[np.full(len(first), "0", object)] * 3][:6]
            texts = np.array(["{}-{:0>2}-{:0>2} {:0>2}:{:0>2}:{:0>2}".format(*own) for own in zip(*fields)], object)
            return np.where(np.all([own != "" for own in fields], axis=0), texts, "")
        if rest and rest[0].dtype.kind == "m":
            return _as_times(Times(self.columns[:1])._fitted(table).seconds(first) + _since_1970(rest[0]))
        if rest:
            days = first.astype("M8[D]").astype(str).astype(object) if first.dtype.kind == "M" else _spaced(first, 4)
            hours = _spaced(rest[0], 2)
            return np.where((days != "") & (hours != ""), days + " " + hours, "")
        return first

    def _fitted(self, table: Table) -> Times:
        if not self.columns:
            return self
        if (stamps := self._stamps(table)).dtype.kind in "fiu":
            if _are_digits_of_dates(stamps):
                return replace(self, unit=1.0, digits=True)
            return replace(self, unit=_unit_of(stamps[stamps == stamps], self.columns[0]))
        readings = readings_of(stamps) if stamps.dtype == object else {}
        return replace(self, spelling=min(readings, key=lambda key: _unrest(_since_1970(readings[key])), default=None))

    def second(self, stamp: object) -> float:
        """Of one stamp; NaN unless it is a number, a time, ISO 8601 or a time of day."""
        if isinstance(stamp, str):
            with suppress(ValueError):
                return self.second(float(stamp))
            with suppress(ValueError):
                return self.second(datetime.fromisoformat(stamp))
            return np.nan if (seconds := as_seconds(stamp)) is None else seconds
        if isinstance(stamp, datetime) and stamp == stamp:
            return (stamp if stamp.tzinfo else stamp.replace(tzinfo=UTC)).timestamp()
        with suppress(TypeError, ValueError):
            if isinstance(stamp, int | float | np.integer | np.floating) and not isinstance(stamp, np.timedelta64):
                plain = float(stamp) * (self.unit or 1.0) if math.isfinite(stamp) else np.nan
                return float(self.seconds(np.array([stamp], float))[0]) if self.digits else plain
            return float(_since_1970(np.asarray(stamp, None if isinstance(stamp, np.generic) else "M8")))
        return np.nan

    def are_in_seconds(self, table: Table) -> bool:
        return bool(self.columns) and (self.unit is not None or self._stamps(table).dtype.kind not in "fiu")

    def are_of_day(self, table: Table) -> bool:
        """Such times start again at midnight."""
        own = table[self.columns[0]] if len(self.columns) == 1 else np.zeros(0)
        return own.dtype == object and are_durations(own) and are_times(own)


def label_as_time(label: object) -> object:
    """The label of a row in pandas, if it is plainly a time; else None."""
    if hasattr(label, "to_timestamp"):
        return label.to_timestamp()
    if isinstance(label, int | float | np.integer | np.floating):
        return label if _epoch_unit(float(label)) else None
    return label if isinstance(label, datetime | timedelta) or (isinstance(label, str) and are_times([label])) else None


def given_stamps(timestamps: Timestamps, rows: int) -> np.ndarray:
    stamps = np.asarray(timestamps, None if hasattr(timestamps, "dtype") else object)
    if stamps.shape != (rows,):
        raise NeymanError(f"There are {rows:,} rows, but the timestamps have the shape {stamps.shape}.")
    return stamps.astype(object) if stamps.dtype.kind in "US" else stamps


def calendar_columns(table: Table) -> list[str]:
    """A year, a month and a day, and as many finer parts as follow."""
    found = [table.find(name) for name in _CALENDAR]
    parts = list(takewhile(lambda name: name and table[name].dtype.kind in "fiu", found))
    return [name for name in parts if name] if len(parts) >= 3 else []


def _is_dated(column: np.ndarray) -> bool:
    if column.dtype == object:
        return bool(readings_of(column[:100])) or any(re.match(r"\d{4}-?\d\d-?\d\d[T ]", own) for own in column[:100])
    return column.dtype.kind == "M" or (column.dtype.kind in "fiu" and _are_digits_of_dates(column))


def _are_digits_of_dates(numbers: np.ndarray) -> bool:
    """As in 20240210 or 20240210001000."""
    first = next((own for own in numbers[:100].tolist() if math.isfinite(own)), 0.5)
    return not first % 1 and bool(_DIGITS_OF_A_DATE.fullmatch(str(int(first))))


def _spaced(column: np.ndarray, first: int) -> np.ndarray:
    """Digits as a date or a time of day, whose first part has so many. Text stays as it is."""

    def apart(digits: str) -> str:
        digits = digits.zfill(6) if digits else ""
        pairs = [digits[:first], *(digits[k : k + 2] for k in range(first, len(digits), 2))]
        return ":".join(pairs) if first == 2 else f"{'-'.join(pairs[:3])} {':'.join(pairs[3:])}".strip()

    return np.array([apart(own) if own.isdecimal() else own for own in as_text(column).tolist()], object)


def _unit_of(times: np.ndarray, name: str) -> float | None:
    """As the size of a time since 1970 shows it, or the name does, as in time_s or t [min]."""
    typical, step = (float(np.median(own)) if len(own) else 0.0 for own in (times, np.diff(times)))
    if unit := _epoch_unit(typical):
        return unit
    named = duration([*re.findall("[a-z]+", name.casefold()), ""][-2:][0])
    # A step of minutes or hours is no round decimal of a day, as one of plain seconds would be.
    serial = "date" in name.casefold() or (step < 1 and not math.isclose(1000 * step, round(1000 * step), abs_tol=1e-4))
    return named or (DAY if serial and SERIAL_DAYS[0] <= typical <= SERIAL_DAYS[1] else None)


def _epoch_unit(time: float) -> float | None:
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if _EPOCH_SECONDS[0] < time * unit < _EPOCH_SECONDS[1]), None)


def _since_1970(times: np.ndarray) -> np.ndarray:
    return (times - np.datetime64(0, "s") if times.dtype.kind == "M" else times) / np.timedelta64(1, "s")


def _as_times(seconds: np.ndarray) -> np.ndarray:
    return np.where(seconds == seconds, np.nan_to_num(seconds * 1e6).round().astype("M8[us]"), np.datetime64("NaT"))


def _unrest(seconds: np.ndarray) -> tuple[int, float]:
    """The rows lie closest in the right reading."""
    return int(np.isnan(seconds).sum()), float(np.nansum(np.abs(np.diff(seconds))))
