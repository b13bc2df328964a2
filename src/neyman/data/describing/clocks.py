"""Times in any usual spelling."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

import numpy as np

_DAYS = "%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y", "%d %m %y", "%m %d %y", "%d %b %y"
_HOURS = "", " %H %M", " %H %M %S", " %I %M %p", " %I %M %S %p"
_SPELLINGS = [day + hour for day, hour in product(_DAYS, _HOURS)]
_EARLIEST = np.datetime64("1000-01-01")  # or else a year of two digits was read as it stands


def as_clock(column: np.ndarray) -> np.ndarray | None:
    """None unless every row has a time. Where day and month could swap, the rows lie closer in the right reading."""
    if column.dtype != object:
        return column if (column == column).all() else None
    whole = [own for own in readings_of(column).values() if not np.isnat(own).any()]
    return min(whole, key=lambda own: np.abs(np.diff(own)).astype(float).sum(), default=None)


def readings_of(texts: np.ndarray, spellings: Sequence[str] = _SPELLINGS) -> dict[str, np.ndarray]:
    """Under each of the spellings that reads most of the first rows. A row that it cannot read is NaT."""
    import pyarrow.compute as pc

    from neyman.data.arrow import strings, to_numpy

    given = strings(texts)
    fractions = pc.replace_substring_regex(given, r"^.*:\d\d:\d\d[.,](\d+).*$|^.*$", r"0.\1").cast("float64")
    plain = pc.replace_substring_regex(given, r"(:\d\d)[.,]\d+|(\d)(st|nd|rd|th)\b|Z$", r"\1\2")
    plain = pc.replace_substring_regex(plain, r"^[A-Za-z]+day,? |(\d)T", r"\1 ")
    plain = pc.utf8_trim_whitespace(pc.replace_substring_regex(plain, r"[-/.,: ]+", " "))
    first, extra = plain[:100], (1e6 * to_numpy(fractions)).astype("m8[us]")
    # strptime lets spaces be absent, so it would also split a year into a day and a month.
    counts = Counter(own.count(" ") for own in first.to_pylist() if own)
    spellings = [own for own in spellings if counts and own.count(" ") == counts.most_common(1)[0][0]]
    fitting = [own for own in spellings if 2 * pc.strptime(first, own, "s", error_is_null=True).null_count < len(first)]
    readings = {own: to_numpy(pc.strptime(plain, own, "s", error_is_null=True)) + extra for own in fitting}
    return {own: times for own, times in readings.items() if not (times < _EARLIEST).any()}
