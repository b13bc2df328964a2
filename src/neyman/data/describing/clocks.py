"""Times in any usual spelling, as far as is needed to put rows in order."""

from itertools import product

import numpy as np

_DAYS = "%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%b %d %Y"
_HOURS = "", " %H %M", " %H %M %S", " %I %M %p", " %I %M %S %p"


def as_clock(column: np.ndarray) -> np.ndarray | None:
    """None unless every row has a time. Where day and month could swap, the rows lie closer in the right reading."""
    if column.dtype != object:
        return column if (column == column).all() else None
    import pyarrow.compute as pc

    from neyman.data.arrow import strings, to_numpy

    texts = pc.replace_substring_regex(strings(column), r"(:\d\d)[.,]\d+|(\d)(st|nd|rd|th)\b", r"\1\2")
    texts = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, r"[-/.,: ]+", " "))
    spellings = [day + hour for day, hour in product(_DAYS, _HOURS)]
    fitting = [own for own in spellings if not pc.strptime(texts[:100], own, "s", error_is_null=True).null_count]
    readings = [pc.strptime(texts, own, "s", error_is_null=True) for own in fitting]
    whole = [to_numpy(own) for own in readings if not own.null_count]
    return min(whole, key=lambda own: np.abs(np.diff(own)).astype(float).sum(), default=None)
