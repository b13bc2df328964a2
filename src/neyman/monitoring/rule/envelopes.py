"""What the CUSUMs cannot see: a reading far outside all that has been, and a change on top of a lasting one."""

import math

import numpy as np

from neyman.monitoring.baseline.innovations import STEADY
from neyman.monitoring.compiled import compiled, inlined, record_type, records

SIGNALS = 4  # of a column, each with an envelope
LEVEL, SMOOTHED, INNOVATION, READING = range(SIGNALS)
# The recording spanned `usual`, and the stream has spanned `low` to `high`, in so many `rows`. What it has `reached`
# counts only once the excursion is over, so that a creep is noticed. `calm` is where they stood before an episode.
ENVELOPE = record_type(
    "usual_low usual_high low high reached_low reached_high calm_low calm_high rows calm_rows "
    "most_rows safe_rows independence margin"
)
# A step is a jump of more than `bar`, to three `recent` readings near each other, and away from both the last such
# `plateau` and the value last `reported`. `unrest` is the usual jump of late. For `hush` rows an excursion may unfold.
# In the last row, the column left an envelope in `age` rows, or did not; `by_reading` unless its innovation alone did.
# In an episode, its level was last unusual after `stirred` rows, and a shift lasts while it is past `halfway`.
GUARD = record_type(
    "smoothed jump bar plateau reported unrest halfway count centre variance rise fall",
    "hush age by_reading stirred",
    recent=3,
)

SMOOTHING = 1 / 12
MERGE_ROWS = 64
PERIODS_REMEMBERED = 5  # then what the stream has taught has faded to 1/e
_LEAST_MARGIN, _LEAST_EPISODE_MARGIN, _HUSHED_MARGIN = 0.05, 0.2, 2.0  # of the width
_SHARE_OF_ALARMS = 0.3  # that all envelopes together may raise, if the tails are as heavy as is feared
_MOST_FREEDOM = 4.0  # a plant's tails are heavier than its recording shows
_MOST_LEARNED = 2.0  # widths, by which episodes may widen an envelope
_FURTHER_SHIFT, _LARGEST_SCORE, _AWAY = 3.0, 4.0, 2.2  # in standard deviations
_MORE_PROOF = 6.0  # over the threshold, since a changed state is less well known than the normal one
_FIRST_READINGS, _CHANGED_RATE = 5, 1 / 64
_STEP = 25.0  # standard deviations of the noise: far past any tail, and half of what must never be missed
ENDLESS = 1e300


def fit_envelopes(signals: np.ndarray, independent: np.ndarray, columns: np.ndarray, period: float) -> np.ndarray:
    """(column, signal), from (signal, row, column) and the number of independent values in each (column, signal).

    A signal that is all NaN is never outside.
    """
    rows = np.count_nonzero(signals == signals, axis=1).T
    low, high = np.fmin.reduce(signals, axis=1).T, np.fmax.reduce(signals, axis=1).T
    low[rows == 0], high[rows == 0] = -ENDLESS, ENDLESS
    low[columns["steady"] > 0, :INNOVATION], high[columns["steady"] > 0, :INNOVATION] = -1, 1
    low[:, LEVEL], high[:, LEVEL] = low[:, LEVEL] - columns["dither"] / 2, high[:, LEVEL] + columns["dither"] / 2
    ends = {name + end: own for name in ("usual_", "", "reached_") for end, own in (("low", low), ("high", high))}
    safe, counted = 2 * period * np.count_nonzero(rows) / _SHARE_OF_ALARMS, np.maximum(rows, 1)
    envelopes = records(ENVELOPE, low.shape, rows=counted, safe_rows=safe, independence=independent / counted, **ends)
    envelopes["most_rows"] = np.maximum(rows, PERIODS_REMEMBERED * period * rows / signals.shape[1])
    for own in envelopes.ravel():
        set_margin(own, _LEAST_MARGIN)
    return envelopes


def fit_guards(deviations: np.ndarray) -> np.ndarray:
    guards = records(GUARD, deviations.shape[1], jump=1, bar=_STEP, reported=np.nan)
    for own, column in zip(guards, deviations.T):
        if len(jumps := np.abs(np.diff(column[column == column]))) and np.abs(column[column == column]).max() > STEADY:
            own["jump"] = np.sqrt(np.mean(jumps**2))
            own["bar"] = max(_STEP * own["jump"] / np.sqrt(2), 1.5 * jumps.max())
    return guards


@compiled
def set_margin(own: np.record, least: float) -> None:
    """A record among n rows comes once in n/2, which is rare enough from `safe_rows` on.

    It passes the last by an exponential amount, whose mean is about width / (4 ln m) for m independent normal values.
    Since m values show that mean only roughly, the tail is Lomax's, with few degrees of freedom.
    """
    independent = max(own.rows * own.independence, 2.0)
    freedom = min(independent / 2, _MOST_FREEDOM)
    tail = math.expm1(math.log(own.safe_rows / max(own.rows, 1.0)) / freedom) * freedom
    own.margin = max(tail / (4 * math.log(independent)), least)


@inlined
def is_outside(value: float, own: np.record, hush: int) -> bool:
    own.reached_low, own.reached_high = min(own.reached_low, value), max(own.reached_high, value)
    own.rows += 1
    reach = (max(own.margin, _HUSHED_MARGIN) if hush else own.margin) * (own.high - own.low)
    return value > own.high + reach or value < own.low - reach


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
    return moved and abs(own.recent[0] + own.recent[1]) / 2 > _AWAY


@inlined
def is_still_shifted(value: float, own: np.record) -> bool:
    """A column that wanders may lie within its envelope, and yet not have come back."""
    return own.halfway != 0 and value / own.halfway > 1 and own.smoothed / own.halfway > 1


@inlined
def is_usual(value: float, own: np.record) -> bool:
    """Within what was known before the episode."""
    reach = _LEAST_MARGIN * (own.calm_high - own.calm_low)
    return own.calm_low - reach <= value <= own.calm_high + reach


@inlined
def merge(own: np.record, value: float, faulty: int, kept: float) -> None:
    """Outside an episode, what lies past the recording's span fades."""
    if faulty or not value < own.low:
        own.low = min(own.usual_low + (1.0 if faulty else kept) * (own.low - own.usual_low), own.reached_low)
        own.reached_low = own.usual_low
    if faulty or not value > own.high:
        own.high = max(own.usual_high + (1.0 if faulty else kept) * (own.high - own.usual_high), own.reached_high)
        own.reached_high = own.usual_high
    own.rows = min(own.rows, own.most_rows)
    set_margin(own, _LEAST_EPISODE_MARGIN if faulty else _LEAST_MARGIN)


@inlined
def is_a_step(value: float, own: np.record, level: np.record) -> bool:
    """Whether the column stepped two readings ago, to a level that has not been reported. Nothing blunts this."""
    last, second, third = own.recent[0], own.recent[1], own.recent[2]
    bar = max(own.bar, 5 * own.unrest)
    own.recent[0], own.recent[1], own.recent[2] = value, last, second
    own.unrest += (min(abs(value - last), bar / 2) - own.unrest) / 16
    usual = level.usual_low - own.bar / 8 <= value <= level.usual_high + own.bar / 8
    if not usual and max(value, last, second) - min(value, last, second) > bar / 3:
        return False
    known = abs(value - own.plateau) < bar or abs(value - own.reported) < bar
    own.plateau, own.reported = value, math.nan
    return not (usual or known) and abs(second - third) > bar


def widen(own: np.ndarray, newly: bool) -> None:
    """A column's present state becomes the measure of its next change."""
    if newly:
        own["calm_low"], own["calm_high"], own["calm_rows"] = own["low"], own["high"], own["rows"]
    own["low"], own["high"] = np.minimum(own["low"], own["reached_low"]), np.maximum(own["high"], own["reached_high"])
    own["rows"] = 0


def release(own: np.ndarray, guard: np.void, credit: float) -> None:
    """An episode that has passed widens a column's envelopes by a share of its reach."""
    width = own["usual_high"] - own["usual_low"]
    low = np.maximum(np.minimum(own["low"], own["reached_low"]), own["usual_low"] - _MOST_LEARNED * width)
    high = np.minimum(np.maximum(own["high"], own["reached_high"]), own["usual_high"] + _MOST_LEARNED * width)
    own["low"] = own["calm_low"] - credit * np.maximum(own["calm_low"] - low, 0)
    own["high"] = own["calm_high"] + credit * np.maximum(high - own["calm_high"], 0)
    own["reached_low"], own["reached_high"], own["rows"] = own["usual_low"], own["usual_high"], own["calm_rows"]
    for signal in own:
        set_margin(signal, _LEAST_MARGIN)
    guard["hush"], guard["smoothed"] = 0, min(max(guard["smoothed"], own["low"][SMOOTHED]), own["high"][SMOOTHED])
