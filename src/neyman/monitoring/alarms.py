"""What a detector reports."""

from dataclasses import dataclass
from typing import TypedDict


@dataclass(frozen=True)
class Alarm:
    """A change in a stream; or, with `event` "cleared", its end.

    Attributes
    ----------
    index, onset
        The row that raised it, and the estimated first row of the change. Both count from 0.
    timestamp, onset_timestamp
        Their times, as the stream gave them; None if it has none.
    fault
        The likeliest known fault, or the kind of change.
    columns
        The most responsible first.
    statistic
        Its value at this row.
    event
        "alarm" or "cleared".
    machine
        Under `by`, its name.
    direction, size
        "up" or "down", if the first column's level moved; and by how many standard deviations of normal operation.
    expected, observed
        For the first column, or for a step of the clock in seconds.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> detector = ny.fit_detector(np.random.default_rng(0).normal(50, 1, size=2000))
    >>> alarm = detector.update(30.0, timestamp="2024-05-01 12:00")
    >>> alarm.timestamp, alarm.fault, alarm.direction, round(alarm.expected), round(alarm.observed)
    ('2024-05-01 12:00', 'level', 'down', 50, 30)
    """

    index: int
    onset: int
    timestamp: object
    fault: str
    columns: list[str]
    statistic: float
    event: str = "alarm"
    machine: str | None = None
    onset_timestamp: object = None
    direction: str | None = None
    size: float | None = None
    expected: float | str | None = None
    observed: float | str | None = None


class Measures(TypedDict, total=False):
    """Those fields of an alarm that measure the change."""

    direction: str | None
    size: float
    expected: float | str
    observed: float | str
