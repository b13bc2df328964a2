"""What keeps a column in a fault from going deaf: tests for a great step, and for a further shift."""

import math

import numpy as np

from neyman.monitoring.baseline.innovations import STEADY
from neyman.monitoring.state_arrays import record_type, records
from neyman.numerics.compiled import inlined

GUARD = record_type(
    # A column's last two deviations and their fading mean; its usual `jump` from one to the next, and that of late.
    "last before_last smoothed jump unrest "
    # A step is a jump of more than `bar`. The last one came from `origin`.
    "bar origin "
    # In an episode: a shift lasts while it is past `halfway`. The rest are of `has_moved_on`.
    "halfway count centre variance rise fall",
    # For `hush` rows an excursion may unfold. The level was last unusual after `stirred` rows. In the last row, the
    # column passed a limit, within `age` rows, or did not; by a `step`, or `by_reading` and not by its innovation.
    # Its last jumps were so many `wild` ones, or so many `still` ones.
    "hush stirred age step by_reading wild still",
)

# These are judgements. Each weighs repeated alarms from a column in a fault against missing its next change.
_FURTHER_SHIFT, _LARGEST_SCORE, _AWAY = 3.0, 4.0, 2.2  # in standard deviations
_MORE_PROOF = 6.0  # over the threshold, since a changed state is less well known than the normal one
_FIRST_READINGS, _CHANGED_RATE = 5, 1 / 64
_BAR_OVER_UNREST, _UNREST_RATE = 6.0, 1 / 12
_SPELL, _STILL = 3, 20  # jumps in a row; and the part of the unrest under which one is still
_STEP = 25.0  # standard deviations of the noise: far past any tail, and half of what must never be missed
_OVER_THE_LARGEST = 1.5  # times the recording's largest jump


def fit_guards(deviations: np.ndarray) -> np.ndarray:
    guards = records(GUARD, deviations.shape[1], jump=1, bar=_STEP, origin=np.nan)
    for own, column in zip(guards, deviations.T):
        if len(jumps := np.abs(np.diff(column[column == column]))) and np.abs(column[column == column]).max() > STEADY:
            own["jump"] = np.sqrt(np.mean(jumps**2))
            own["bar"] = max(_STEP * own["jump"] / np.sqrt(2), _OVER_THE_LARGEST * jumps.max())
    return guards


@inlined
def is_a_step(value: float, own: np.record, level: np.record) -> bool:
    """Whether the column jumped, and not back to where it came from. Only its present unrest blunts this."""
    jump, bar = abs(value - own.last), max(own.bar, _BAR_OVER_UNREST * own.unrest)
    own.before_last, own.last = own.last, value
    own.unrest += (_CHANGED_RATE if bar > own.bar and jump < bar / 2 else _UNREST_RATE) * (
        min(jump, bar / 2) - own.unrest
    )
    own.wild = own.wild + 1 if jump > bar / 3 else 0
    own.still = own.still + 1 if jump < own.unrest / _STILL else 0
    if own.wild > _SPELL or own.still >= _SPELL:  # a column has begun to thrash about, or has stopped
        own.unrest = jump if own.still >= _SPELL else max(own.unrest, jump)
    if not jump > bar or own.wild > _SPELL:
        return False
    slack = own.bar / 8
    back = level.usual_low - slack <= value <= level.usual_high + slack or abs(value - own.origin) < 2 * slack
    own.origin = math.nan if back else own.before_last
    return not back


@inlined
def is_thrashing(own: np.record) -> bool:
    return own.wild > _SPELL or _BAR_OVER_UNREST * own.unrest > own.bar


@inlined
def has_moved_on(white: float, own: np.record, threshold: float) -> bool:
    """In an episode: two CUSUMs for a further shift, against the fading mean and variance of the changed state."""
    own.count += 1
    rate, moved = max(1 / own.count, _CHANGED_RATE), False
    if own.count > _FIRST_READINGS:
        spread = math.sqrt(max(own.variance, 1.0))
        z = min(max((white - own.centre) / spread, -_LARGEST_SCORE), _LARGEST_SCORE)
        own.rise = max(own.rise + _FURTHER_SHIFT * (z - _FURTHER_SHIFT / 2), 0.0)
        own.fall = max(own.fall - _FURTHER_SHIFT * (z + _FURTHER_SHIFT / 2), 0.0)
        white, moved = own.centre + z * spread, max(own.rise, own.fall) > threshold + _MORE_PROOF
    own.variance += rate * ((1 - rate) * (white - own.centre) ** 2 - own.variance)
    own.centre += rate * (white - own.centre)
    if moved:
        own.count = own.rise = own.fall = 0
    # A way back to normal is no further change.
    return moved and abs(own.last + own.before_last) / 2 > _AWAY


@inlined
def is_still_shifted(value: float, own: np.record) -> bool:
    """A column that wanders may lie within its envelope, and yet not have come back."""
    return own.halfway != 0 and value / own.halfway > 1 and own.smoothed / own.halfway > 1
