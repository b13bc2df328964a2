"""From a row's features to the statistic.

Each alternative with a known direction has a CUSUM, S = max(S, 0) + increment. The others have pools of fading sums of
features that are standard and uncorrelated in normal operation, whose squares give a log Bayes factor. The statistic
is the logarithm of the prior-weighted sum of all these likelihood ratios: with one alternative, its CUSUM.

Alternatives belong to groups: a column, all columns together, or a known fault. While a group is in an episode it is
muted: its alternatives have a statistic of their own, which only tells whether the episode goes on.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from neyman.monitoring.compiled import compiled, inlined, record_type, records

# A CUSUM's increment is x·features[at_x] + y·features[at_y] + (constant − handicap)·features[at_present].
# It is of the `group`, or of the `other` group if that one is muted. Pools use only the offset and the groups.
ALTERNATIVE = record_type("x y constant offset", "at_x at_y at_present group other")
FADING = record_type("kept", "at at_present group other")  # sum = kept × sum + features[at]
MEMBER = record_type("weight", "first end pool")  # a stretch of fading sums, whose squares count in a pool
# One stream's own: `trust` scales a part down after it has raised alarms, which `strain` counts.
TALLY = record_type("handicap trust full_trust strain part")
_SMALLEST_PART, _LARGEST_PART, _CELLS_IN_ONE = -24.0, 24.0, 64
_EXPONENTIALS = np.exp(np.arange(_SMALLEST_PART * _CELLS_IN_ONE, _LARGEST_PART * _CELLS_IN_ONE + 1) / _CELLS_IN_ONE)


@dataclass(frozen=True)
class Statistic:
    names: list[str]  # of the CUSUMs, then of the pools
    alternatives: np.ndarray
    fading: np.ndarray
    members: np.ndarray
    cusums: int
    groups: int

    @classmethod
    def of_increments(cls, names: list[str], offsets: np.ndarray) -> "Statistic":
        """Each feature is the increment of a CUSUM, which is a group by itself."""
        own = np.arange(len(names))
        alternatives = records(ALTERNATIVE, len(names), x=1, offset=offsets, at_x=own, group=own, other=own)
        return cls(names, alternatives, records(FADING, 0), records(MEMBER, 0), len(names), len(names))

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.alternatives, self.fading, self.members

    def start(self) -> np.ndarray:
        return np.zeros(self.cusums + len(self.fading))

    def tallies(self, handicaps: np.ndarray | float = 0.0) -> np.ndarray:
        made = records(TALLY, len(self.names), trust=1, full_trust=1)
        made["handicap"][: self.cusums] = handicaps
        return made

    def increments(self, features: np.ndarray, which: Any = None, handicaps: Any = 0.0) -> np.ndarray:
        """(row, CUSUM), or those of one CUSUM."""
        own = self.alternatives[slice(self.cusums) if which is None else which]
        steady = (own["constant"] - handicaps) * features[:, own["at_present"]]
        return own["x"] * features[:, own["at_x"]] + own["y"] * features[:, own["at_y"]] + steady


@inlined
def group_of(own: np.record, muted: np.ndarray) -> int:
    return own.other if muted[own.other] else own.group


@inlined
def _exponential(part: float) -> float:
    """From a table, to one part in 30,000. Hundreds for each row would otherwise take most of its time."""
    place = (part - _SMALLEST_PART) * _CELLS_IN_ONE if part > _SMALLEST_PART else 0.0
    if part >= _LARGEST_PART:
        return math.exp(min(part, 600.0))
    cell = np.uint32(place + 0.5)
    return _EXPONENTIALS[cell] * (1 + (place - cell) / _CELLS_IN_ONE)


@compiled
def accumulate(
    features: np.ndarray,
    alternatives: np.ndarray,
    fading: np.ndarray,
    members: np.ndarray,
    muted: np.ndarray,
    sums: np.ndarray,
    tallies: np.ndarray,
    ratios: np.ndarray,
) -> float:
    """Gives the ratio of what is not muted, and writes each muted group's own into `ratios`."""
    cusums, any_muted, total = len(sums) - len(fading), False, 0.0
    for group in range(len(muted)):
        ratios[group], any_muted = 0.0, any_muted or muted[group] > 0
    for k in range(cusums):
        own = alternatives[k]
        step = own.x * features[np.uint32(own.at_x)] + own.y * features[np.uint32(own.at_y)]
        sums[k] = max(sums[k], 0.0) + step + (own.constant - tallies[k].handicap) * features[np.uint32(own.at_present)]
        tallies[k].part = sums[k]
    for k in range(cusums, len(alternatives)):
        tallies[k].part = 0.0
    faded = sums[cusums:]
    for k in range(len(fading)):
        own = fading[k]
        if own.at_present < 0 or features[np.uint32(own.at_present)]:
            faded[k] = own.kept * faded[k] + features[np.uint32(own.at)]
    for k in range(len(members)):
        own, squares = members[k], 0.0
        for m in range(np.uint32(own.first), np.uint32(own.end)):
            group = group_of(fading[m], muted) if any_muted else 0
            if not (any_muted and muted[group]) or group == alternatives[own.pool].group:
                squares += faded[m] ** 2
        tallies[own.pool].part += own.weight * squares
    for k in range(len(alternatives)):
        tallies[k].part = part = tallies[k].trust * tallies[k].part + alternatives[k].offset
        group = group_of(alternatives[k], muted) if any_muted else 0
        if any_muted and muted[group]:
            ratios[group] += _exponential(part)
        else:
            total += _exponential(part)
    return total


@compiled
def restart(
    group: int,
    ratio: float,
    alternatives: np.ndarray,
    fading: np.ndarray,
    muted: np.ndarray,
    sums: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """After a crossing by a muted group, or by all the others if `group` is -1."""
    cusums = len(sums) - len(fading)
    for k in range(len(alternatives)):
        own = group_of(alternatives[k], muted)
        if own == group or (group < 0 and not muted[own]):
            tallies[k].strain += _exponential(tallies[k].part) / ratio
            if k < cusums:
                sums[k] = 0.0
    for k in range(len(fading)):
        own = group_of(fading[k], muted)
        if own == group or (not muted[own] and (group < 0 or group == len(muted) - 1)):
            sums[cusums + k] = 0.0


@compiled
def paths_of(
    features: np.ndarray,
    alternatives: np.ndarray,
    fading: np.ndarray,
    members: np.ndarray,
    sums: np.ndarray,
    tallies: np.ndarray,
    groups: int,
    pools: np.ndarray,
) -> tuple[np.ndarray, int]:
    """With no restart: the statistic after each row, and the leader at its peak. `pools` may take their parts."""
    path, muted, ratios = np.empty(len(features)), np.zeros(groups, np.int64), np.empty(groups)
    peak, leader = 0.0, 0
    for row in range(len(features)):
        ratio = accumulate(features[row], alternatives, fading, members, muted, sums, tallies, ratios)
        path[row] = math.log(ratio)
        for k in range(len(tallies) if ratio > peak else 0):
            leader = k if tallies[k].part > tallies[leader].part else leader
        peak = max(peak, ratio)
        for k in range(pools.shape[1]):
            pools[row, k] = tallies[len(tallies) - pools.shape[1] + k].part
    return path, leader
