"""Faults of the log itself: a sensor that is dead, frozen or infinite, and a clock that jumps."""

import math

import numpy as np

from neyman.monitoring.logs.times import DAY
from neyman.monitoring.state_arrays import record_type, records
from neyman.numerics.compiled import compiled, inlined

KINDS = ("", "dead", "frozen", "infinite", "gap", "backward")
SOUND, DEAD, FROZEN, INFINITE, GAP, BACKWARD = range(len(KINDS))
# A run of `missing` or of `equal` readings, or of `infinite` ones, is a fault once it reaches its limit.
# A sound reading takes only `recovery` off `missing`, which so is a CUSUM for a column that is mostly away.
# A fault that has come back soon must be away for `patience` rows, before it is over. It has been for `well` rows.
HEALTH = record_type(
    "last missing equal infinite most_missing most_equal most_infinite recovery", "state well patience"
)
# In seconds. A time of day has a `turn`.
CLOCK = record_type("last step longest furthest_back turn equal most_equal", "state well patience guessed")

# These are judgements. Each weighs a logger's usual lapses against the delay in reporting a broken sensor.
_SHARE_OF_ALARMS = 0.02  # that runs of one kind may raise, over all columns
_LEAST_RUN = 5  # loggers do drop or repeat a few readings
_BEYOND_THE_LONGEST = 3  # times the longest run or gap of the recording
_LEAST_GAP = 10  # usual steps
_STALE_GAP = 4  # usual steps, after which the last rows say little of the next
_LEAST_PACE = 0.3  # a column that moves in fewer of its rows may stand still for any time
_SOON, _MOST_PATIENCE = 300, 2000  # rows
NEVER = 1e300
_MOSTLY_MISSING = 1 - 1e-9  # keeps the recovery of an empty column finite
Change = tuple[int, int, int, float, float]


def fit_health(recordings: list[np.ndarray], period: float) -> np.ndarray:
    width = recordings[0].shape[1]
    health, chance = records(HEALTH, width, last=np.nan, well=_MOST_PATIENCE), _SHARE_OF_ALARMS / (period * width)
    for j, own in enumerate(health):
        columns = [rows[:, j] for rows in recordings]
        gaps = [~np.isfinite(column) for column in columns]
        share = min(np.concatenate(gaps).mean(), _MOSTLY_MISSING)
        own["recovery"] = (1 + share) / (1 - share)  # it rises once the share of gaps is halfway from its own to 1
        highest = max(_highest_sum(np.where(flags, 1, -own["recovery"])) for flags in gaps)
        own["most_missing"] = max(_limit(gaps, chance), math.ceil(_BEYOND_THE_LONGEST * highest))
        infinite = [np.isinf(column) for column in columns]
        own["most_infinite"] = _limit(infinite, chance) if any(map(np.any, infinite)) else 1
        ties = [np.diff(column[np.isfinite(column)]) == 0 for column in columns]
        moves = sum(np.count_nonzero(~tied) for tied in ties) > _LEAST_PACE * sum(map(len, ties))
        own["most_equal"] = _limit(ties, chance) if moves else NEVER
    return health


def _highest_sum(steps: np.ndarray) -> float:
    """Of any run of steps: the largest value of Page's CUSUM."""
    sums = np.r_[0, steps.cumsum()]
    return float((sums - np.minimum.accumulate(sums)).max())


def _limit(flags: list[np.ndarray], chance: float) -> float:
    """A length that a run of True reaches with less than this chance, if each goes on as those of the recording do."""
    edges = np.flatnonzero(np.diff(np.concatenate([np.r_[False, own] for own in [*flags, flags[0][:0]]])))
    lengths, rows = edges[1::2] - edges[::2], sum(map(len, flags))
    going_on = max((lengths.sum() - len(lengths) + 1) / (lengths.sum() + 2), 1e-9) if len(lengths) else 1 / (rows + 2)
    likely = 1 + math.log(min(chance * (rows + 1) / (len(lengths) + 1), 1)) / math.log(going_on)
    return math.ceil(max(likely, _BEYOND_THE_LONGEST * lengths.max(initial=0), _LEAST_RUN))


def fit_clock(times: list[np.ndarray], of_day: bool, period: float) -> np.ndarray:
    steps = np.concatenate([np.diff(own[own == own]) for own in times])
    steps = (steps + DAY / 8) % DAY - DAY / 8 if of_day else steps
    clock = records(CLOCK, 1, last=np.nan, step=np.nan, well=_MOST_PATIENCE, turn=DAY * of_day)
    clock["longest"] = clock["furthest_back"] = clock["most_equal"] = NEVER
    if (steps > 0).any():
        clock["step"] = step = np.median(steps[steps > 0])
        clock["longest"] = max(_BEYOND_THE_LONGEST * steps.max(), _LEAST_GAP * step)
        clock["furthest_back"] = max(-2 * steps.min(), 0)
        clock["most_equal"] = _LEAST_GAP + _limit([steps == 0], _SHARE_OF_ALARMS / period)
    return clock


@inlined
def _clock_state(step: float, clock: np.record) -> int:
    clock.equal = clock.equal + 1 if step == 0 else 0
    if step > clock.longest:
        return GAP
    if step < -clock.furthest_back:
        return BACKWARD
    return FROZEN if clock.equal >= clock.most_equal else SOUND


@inlined
def _has_changed(state: int, own: np.record) -> bool:
    """Takes the state of this row. A fault that flickers is one fault."""
    if state and not own.state:
        own.patience = min(4 * max(own.well, own.patience), _MOST_PATIENCE) if own.well < _SOON + own.patience else 0
    own.well = 0 if state else own.well + 1
    if state == own.state or (not state and own.well <= own.patience):
        return False
    own.state = state
    return True


@compiled
def check(
    readings: np.ndarray, times: np.ndarray, health: np.ndarray, clocks: np.ndarray, breaks: np.ndarray
) -> list[Change]:
    """Each change of state: its row, its column or -1, the new state, the run or the step of time, and the reading.

    Readings that cannot be believed become NaN, and `breaks` marks the rows that do not follow on from the last.
    A missing time is taken to be one step after the last.
    """
    changes, clock = [(0, 0, 0, 0.0, 0.0)][:0], clocks[0]
    for row in range(len(readings)):
        if math.isnan(times[row]):
            times[row] = clock.last + clock.step
            clock.last, clock.guessed = times[row], True
        else:
            if clock.turn and times[row] < clock.last:
                times[row] += clock.turn * math.ceil((clock.last - times[row]) / clock.turn - 1 / 8)
            if clock.guessed:
                clock.last, clock.guessed = min(clock.last, times[row]), False
            step = times[row] - clock.last
            breaks[row] = abs(step) > _STALE_GAP * clock.step
            state, clock.last = _clock_state(step, clock), times[row]
            if _has_changed(state, clock):
                changes.append((row, -1, state, step, 0.0))
        for j in range(len(health)):
            own, value = health[j], readings[row, j]
            state, run = (SOUND if own.well else own.state), 0.0
            if math.isfinite(value):
                own.equal = own.equal + 1 if value == own.last else 0
                own.missing = max(min(own.missing, own.most_missing) - own.recovery, 0.0)
                own.infinite, own.last = 0, value
                state, run = (FROZEN, own.equal) if own.equal >= own.most_equal else (SOUND, 0.0)
            else:
                own.missing, own.infinite = own.missing + 1, own.infinite + math.isinf(value)
                if own.infinite >= own.most_infinite:
                    state, run = INFINITE, own.infinite
                elif own.missing >= own.most_missing:
                    state, run = DEAD, own.missing
            if _has_changed(state, own):
                changes.append((row, j, state, run, value))
            if state or math.isinf(value):
                readings[row, j] = np.nan
    return changes
