"""What a detector reports."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Alarm:
    """A change in a stream; or, with `event` "cleared", its end. The last four fields are of the first column."""

    index: int  # of the row that raised it, from 0
    onset: int  # the estimated first row of the change
    timestamp: Any  # of the row that raised it, if the stream has times
    fault: str  # the likeliest known fault, or the kind of change
    columns: list[str]  # the most responsible first
    statistic: float
    event: str = "alarm"
    machine: str | None = None
    onset_timestamp: Any = None
    direction: str | None = None  # up or down
    size: float | None = None  # in standard deviations of normal operation
    expected: Any = None
    observed: Any = None
