"""What the CUSUMs cannot see: a reading far outside all that has been."""

import math

import numpy as np

from neyman.monitoring.state_arrays import record_type, records
from neyman.numerics.compiled import compiled, inlined

SIGNALS = 4  # of a column, each with an envelope
LEVEL, SMOOTHED, INNOVATION, READING = range(SIGNALS)
# The recording spanned `usual`, and the stream has spanned `low` to `high`, in so many `rows`. What it has `reached`
# counts only once the excursion is over, so that a creep is noticed. `calm` is where they stood before an episode.
ENVELOPE = record_type(
    "usual_low usual_high low high reached_low reached_high calm_low calm_high rows calm_rows "
    "most_rows safe_rows independence margin"
)

# These are judgements. A wider envelope misses more brief events, and a narrower one reports more harmless records.
SMOOTHING = 1 / 12
MERGE_ROWS = 64
PERIODS_REMEMBERED = 5  # then what the stream has taught has faded to 1/e
_LEAST_MARGIN, _LEAST_EPISODE_MARGIN, _HUSHED_MARGIN = 0.05, 0.2, 2.0  # of the width
_SHARE_OF_ALARMS = 0.3  # that all envelopes together may raise, if the tails are as heavy as is feared
_MOST_FREEDOM = 4.0  # a plant's tails are heavier than its recording shows
_MOST_LEARNED = 2.0  # widths, by which episodes may widen an envelope
# Of an episode's reach past the envelope, so that one more of its size is an alarm too. On the series of
# `python -m benchmarks.plants` that are not set aside, 1/4 to 3/4 do about equally well, and better than 0 or 1.
_LEARNED_SHARE = 0.5


ENDLESS = 1e300


def fit_envelopes(signals: np.ndarray, effective_sizes: np.ndarray, columns: np.ndarray, period: float) -> np.ndarray:
    """(column, signal), from (signal, row, column) and the effective sample size of each (column, signal).

    A signal that is all NaN is never outside.
    """
    rows = np.count_nonzero(signals == signals, axis=1).T
    low, high = np.fmin.reduce(signals, axis=1).T, np.fmax.reduce(signals, axis=1).T
    low[rows == 0], high[rows == 0] = -ENDLESS, ENDLESS
    low[columns["steady"] > 0, :INNOVATION], high[columns["steady"] > 0, :INNOVATION] = -1, 1
    low[:, LEVEL], high[:, LEVEL] = low[:, LEVEL] - columns["dither"] / 2, high[:, LEVEL] + columns["dither"] / 2
    ends = {name + end: own for name in ("usual_", "", "reached_") for end, own in (("low", low), ("high", high))}
    safe, counted = 2 * period * np.count_nonzero(rows) / _SHARE_OF_ALARMS, np.maximum(rows, 1)
    envelopes = records(
        ENVELOPE, low.shape, rows=counted, safe_rows=safe, independence=effective_sizes / counted, **ends
    )
    envelopes["most_rows"] = np.maximum(rows, PERIODS_REMEMBERED * period * rows / signals.shape[1])
    for own in envelopes.ravel():
        set_margin(own, _LEAST_MARGIN)
    return envelopes


@compiled
def set_margin(own: np.record, least: float) -> None:
    """A record among n rows comes once in n/2, which is rare enough from `safe_rows` on.

    It passes the last by an exponential amount, whose mean is about width / (4 ln m) for m independent normal values.
    Since m values show that mean only roughly, the tail is Lomax's, with few degrees of freedom.
    """
    size = max(own.rows * own.independence, 2.0)
    freedom = min(size / 2, _MOST_FREEDOM)
    tail = math.expm1(math.log(own.safe_rows / max(own.rows, 1.0)) / freedom) * freedom
    own.margin = max(tail / (4 * math.log(size)), least)


@inlined
def is_outside(value: float, own: np.record, hush: int) -> bool:
    own.reached_low, own.reached_high = min(own.reached_low, value), max(own.reached_high, value)
    own.rows += 1
    reach = (max(own.margin, _HUSHED_MARGIN) if hush else own.margin) * (own.high - own.low)
    return value > own.high + reach or value < own.low - reach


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


def widen(own: np.ndarray, newly: bool) -> None:
    """A column's present state becomes the measure of its next change."""
    if newly:
        own["calm_low"], own["calm_high"], own["calm_rows"] = own["low"], own["high"], own["rows"]
    own["low"], own["high"] = np.minimum(own["low"], own["reached_low"]), np.maximum(own["high"], own["reached_high"])
    own["rows"] = 0


def release(own: np.ndarray, guard: np.void, credit: float) -> None:
    """An episode that has passed widens a column's envelopes by a share of its reach."""
    width, share = own["usual_high"] - own["usual_low"], _LEARNED_SHARE * credit
    low = np.maximum(np.minimum(own["low"], own["reached_low"]), own["usual_low"] - _MOST_LEARNED * width)
    high = np.minimum(np.maximum(own["high"], own["reached_high"]), own["usual_high"] + _MOST_LEARNED * width)
    own["low"] = own["calm_low"] - share * np.maximum(own["calm_low"] - low, 0)
    own["high"] = own["calm_high"] + share * np.maximum(high - own["calm_high"], 0)
    own["reached_low"], own["reached_high"], own["rows"] = own["usual_low"], own["usual_high"], own["calm_rows"]
    for signal in own:
        set_margin(signal, _LEAST_MARGIN)
    guard["hush"], guard["smoothed"] = 0, min(max(guard["smoothed"], own["low"][SMOOTHED]), own["high"][SMOOTHED])
