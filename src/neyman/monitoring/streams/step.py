"""The one step behind every scan, update and restart: baseline, evidence and rule, row after row."""

import math

import numpy as np

from neyman.monitoring.baseline.innovations import DOUBT, VALUE, WORK_ROWS, dithered, faded, innovate, less_wander
from neyman.monitoring.evidence.scores import feature_count, write_features
from neyman.monitoring.rule.envelopes import (
    INNOVATION,
    LEVEL,
    MERGE_ROWS,
    READING,
    SMOOTHED,
    SMOOTHING,
    is_outside,
    is_usual,
    merge,
)
from neyman.monitoring.rule.guards import has_moved_on, is_a_step, is_still_shifted, is_thrashing
from neyman.monitoring.rule.statistic import add_increments, add_pools, ratio_of, restart
from neyman.monitoring.rule.stopping import Choice
from neyman.monitoring.state_arrays import record_type
from neyman.numerics.compiled import compiled, inlined

# `kept` is the share of what episodes have taught that outlasts a merge. The statistic was last low after `calm_at`
# rows. Where a run stops early, it leaves the muted group that crossed in `group`, and whether the others `crossed`.
STREAM = record_type("threshold kept", "rows calm_at group crossed")
# A muted group `stirred` last after so many rows, and has `signs` in all. Its first one is `awaited`.
GROUP = record_type("", "stirred signs awaited")
ALL, REST = 0, 1  # two pasts: one of every column, and one in which muted columns are missing
DEVIATION, WHITE = 0, 1
_CALM = 0.25  # of the threshold; an onset is looked for back to twice as far as the statistic was last so low
NONE = -1
# The rows that a further shift takes to be proved, at the least; and two memories of the fading mean.
FURTHER_AGE, _SMOOTHED_AGE = 3, int(2 / SMOOTHING)


@compiled
def run(
    expected: np.ndarray,
    breaks: np.ndarray,
    learned: np.ndarray,
    path: np.ndarray,
    first: int,
    end: int,
    streams: np.ndarray,
    columns: np.ndarray,
    coefficients: np.ndarray,
    matrices: np.ndarray,
    pasts: np.ndarray,
    scores: np.ndarray,
    pairs: np.ndarray,
    alternatives: np.ndarray,
    fading: np.ndarray,
    members: np.ndarray,
    choice: Choice,
    sums: np.ndarray,
    tallies: np.ndarray,
    parts: np.ndarray,
    envelopes: np.ndarray,
    guards: np.ndarray,
    faulty: np.ndarray,
    muted: np.ndarray,
    groups: np.ndarray,
    memory: np.ndarray,
) -> int:
    """Takes rows until one needs a decision, and gives their number: negative if one does.

    The statistic at each goes into `path`.
    `learned` holds each row's features, if a graph gives them; else they come from the bank. `faulty` marks the columns
    that are in an episode, and `muted` the groups. `memory` is a ring of (deviation | white innovation, row, column).
    """
    deviations = expected[0]
    stream, width, banked = streams[0], len(columns), not learned.shape[1]
    features = np.empty(learned.shape[1] or feature_count(width, len(pairs)))
    work = np.empty((WORK_ROWS + 4, width))
    values, rest, white, remembered = work[-4], work[-3], work[-2], work[-1]
    ratios, limit = np.empty(len(muted)), math.exp(min(stream.threshold, 700.0))
    whole_past, rest_past, totals = pasts[ALL], pasts[REST], np.zeros((2, len(fading) + 1))
    any_faulty = False
    for j in range(width):
        any_faulty |= faulty[j] > 0
    stream.group, stream.crossed, outside = NONE, False, False
    for row in range(first, end):
        if breaks[row]:
            for k in range(pasts.shape[2]):
                pasts[ALL, VALUE, k] = pasts[REST, VALUE, k] = 0.0
                pasts[ALL, DOUBT, k] = pasts[REST, DOUBT, k] = 1.0
        place = stream.rows % memory.shape[1]
        dithered(deviations[row], stream.rows, columns, values)
        for j in range(width):
            rest[j] = np.nan if faulty[j] else values[j]
            memory[DEVIATION, place, j] = deviations[row, j]
        innovate(values, columns, coefficients, matrices, whole_past, work, remembered)
        if any_faulty:
            innovate(rest, columns, coefficients, matrices, rest_past, work, white)
        stream.rows += 1

        for j in range(width):
            if any_faulty and not faulty[j]:
                remembered[j] = white[j]
            if not math.isnan(remembered[j]):
                remembered[j] = less_wander(remembered[j], columns[j])
            memory[WHITE, place, j] = remembered[j]
            guard, value, reading = guards[j], deviations[row, j], expected[3, row, j]
            innovation = np.nan if faulty[j] else remembered[j]
            guard.age, guard.step, guard.by_reading = 0, False, False
            if not math.isnan(value):
                limits = envelopes[j, LEVEL], envelopes[j, SMOOTHED], envelopes[j, INNOVATION], envelopes[j, READING]
                age = _limit_passed(value, reading, remembered[j], faulty[j], banked, stream, guard, limits)
                if age and (banked or any_faulty):
                    guard.age, outside = age, True
            if guard.hush == 1 or not (guard.hush or stream.rows % MERGE_ROWS):
                for signal, now in enumerate((value, guard.smoothed, innovation, reading)):
                    merge(envelopes[j, signal], now, faulty[j], stream.kept)
            guard.hush = max(guard.hush - 1, 0)
        if not stream.rows % MERGE_ROWS:
            for k in range(len(tallies)):
                tallies[k].trust = tallies[k].full_trust - stream.kept * (tallies[k].full_trust - tallies[k].trust)

        if banked:
            write_features(remembered, muted, scores, pairs, features)
        else:
            _against_open_faults(learned[row], muted, features)
        add_increments(features, alternatives, choice, sums, tallies, parts, len(sums) - len(fading))
        add_pools(features, alternatives, fading, members, muted, sums, tallies, parts, totals)
        ratio = total = ratio_of(parts, alternatives, muted, ratios)
        for group in range(len(muted)):
            total += ratios[group]
            if ratios[group] >= limit:
                restart(group, ratios[group], alternatives, fading, muted, sums, tallies, parts)
                groups[group].stirred, groups[group].signs = stream.rows, groups[group].signs + 1
                if groups[group].awaited:
                    stream.group = group
        path[row] = math.log(total)
        if ratio >= limit:
            restart(NONE, ratio, alternatives, fading, muted, sums, tallies, parts)
            stream.crossed = True
        if stream.crossed or stream.group != NONE or outside:
            return -(row + 1 - first)
        if path[row] < _CALM * stream.threshold:
            stream.calm_at = stream.rows
    return end - first


@inlined
def _limit_passed(
    value: float,
    reading: float,
    white: float,
    faulty: int,
    banked: bool,
    stream: np.record,
    guard: np.record,
    envelopes: tuple[np.record, ...],
) -> int:
    """Shows a deviation to its column's envelopes and guard. Gives the rows within which it passed a limit, or 0."""
    level, age = envelopes[LEVEL], 0
    guard.smoothed = faded(guard.smoothed, value, SMOOTHING)
    if is_outside(guard.smoothed, envelopes[SMOOTHED], 0) and banked and not guard.hush:
        age = _SMOOTHED_AGE
    if is_outside(value, level, guard.hush) | is_outside(reading, envelopes[READING], guard.hush):  # both learn
        age = 1
    if is_a_step(value, guard, level):
        age, guard.step = 1, True
    elif faulty and is_thrashing(guard):  # its extremes are no news
        age = 0
    if faulty:
        if not math.isnan(white) and has_moved_on(white, guard, stream.threshold):
            age = age or FURTHER_AGE
        if is_still_shifted(value, guard) or not is_usual(value, level):
            guard.stirred = stream.rows
    guard.by_reading = age > 0
    if not (faulty or math.isnan(white)) and is_outside(white, envelopes[INNOVATION], 0):
        age = age or 1
    return age


@compiled
def _against_open_faults(learned: np.ndarray, muted: np.ndarray, features: np.ndarray) -> None:
    """While a known fault lasts, another must explain the rows better than that one does."""
    best = 0.0
    for k in range(len(muted) if len(muted) > 1 else 0):
        best = max(best, learned[k] * muted[k])
    for k in range(len(learned)):
        features[k] = learned[k] - (best if best and not muted[k] else 0.0)
