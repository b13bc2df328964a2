"""From a row's features to the statistic.

Each alternative k with a known direction has a sum of log-ratios, which the stopping rule carries from row to row. By
default that is a CUSUM, Sₖ = max(Sₖ, 0) + incrementₖ. The other alternatives are pools of fading sums, F = λF + f, of
features f that are standard and uncorrelated in normal operation. If a change gives each (1 − λ²)½ F a normal mean of
variance v, its log Bayes factor is Sₖ = Σ wF² with w = (1 − λ²) v / (2 + 2v), but for a constant. That is the form of
the multivariate EWMA chart (Lowry, Woodall, Champ and Rigdon, 1992). The statistic is

    log Σₖ exp(trustₖ Sₖ + offsetₖ),

where an offset is a log prior. With one alternative it is the CUSUM itself.

Alternatives belong to groups: a column, all columns together, or a known fault. While a group is in an episode it is
muted: its alternatives have a statistic of their own, which only tells whether the episode goes on.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neyman.monitoring.rule.stopping import DEFAULT_RULE, Choice, carried, choice_of
from neyman.monitoring.state_arrays import record_type, records
from neyman.numerics.compiled import compiled, inlined

# A CUSUM's increment is x·features[at_x] + y·features[at_y] + (constant − handicap)·features[at_present].
# It is of the `group`, or of the `other` group if that one is muted. Pools use only the offset and the groups.
ALTERNATIVE = record_type("x y constant offset", "at_x at_y at_present group other")
FADING = record_type("kept", "at at_present group other")  # sum = kept × sum + features[at]
MEMBER = record_type("weight", "first end pool")  # a stretch of fading sums, whose squares count in a pool
# One stream's own: `trust` scales a part down after it has raised alarms, which `strain` counts.
TALLY = record_type("handicap trust full_trust strain")
_EVERY, _UNMUTED = 0, 1
_NO_POOLS = np.zeros((0, 0))
# exp(−30) counts for nothing beside any threshold, and a sum of exp(600) does not overflow.
_SMALLEST_PART, _LARGEST_PART, _SQUARINGS = -30.0, 600.0, 9


@dataclass(frozen=True)
class Statistic:
    names: list[str]  # of the CUSUMs, then of the pools
    alternatives: np.ndarray
    fading: np.ndarray
    members: np.ndarray
    cusums: int
    groups: int
    stopping: str = DEFAULT_RULE

    @classmethod
    def of_increments(cls, names: list[str], offsets: np.ndarray, stopping: str = DEFAULT_RULE) -> Statistic:
        """Each feature is the increment of a CUSUM, which is a group by itself."""
        own = np.arange(len(names))
        alternatives = records(ALTERNATIVE, len(names), x=1, offset=offsets, at_x=own, group=own, other=own)
        return cls(names, alternatives, records(FADING, 0), records(MEMBER, 0), len(names), len(names), stopping)

    @cached_property
    def definition(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, Choice]:
        """As the compiled steps take it."""
        return self.alternatives, self.fading, self.members, choice_of(self.stopping)

    def start(self) -> np.ndarray:
        return np.zeros(self.cusums + len(self.fading))

    def tallies(self, handicaps: np.ndarray | float = 0.0) -> np.ndarray:
        made = records(TALLY, len(self.names), trust=1, full_trust=1)
        made["handicap"][: self.cusums] = handicaps
        return made

    def path(self, features: np.ndarray, tallies: np.ndarray, pools: np.ndarray = _NO_POOLS) -> tuple[np.ndarray, int]:
        """From a fresh start and with no restart, and the leader at its peak. `pools` may take their parts."""
        return _path(np.ascontiguousarray(features), *self.definition, self.start(), tallies, self.groups, pools)

    def increments(
        self, features: np.ndarray, which: int | None = None, handicaps: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """(row, CUSUM), or those of one CUSUM."""
        own = self.alternatives[slice(self.cusums) if which is None else which]
        steady = (own["constant"] - handicaps) * features[:, own["at_present"]]
        return own["x"] * features[:, own["at_x"]] + own["y"] * features[:, own["at_y"]] + steady


@inlined
def group_of(own: np.record, muted: np.ndarray) -> int:
    return own.other if muted[own.other] else own.group


@inlined
def _exponential(part: float) -> float:
    """As exp(x / 2ⁿ), by its series, squared n times. Unlike math.exp, that is computed several at a time.

    Its logarithm is right to 1e-6 up to 25, and to 1% up to 600.
    """
    x = min(max(part, _SMALLEST_PART), _LARGEST_PART) / 2**_SQUARINGS
    value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24))))
    for _ in range(_SQUARINGS):
        value *= value
    return value


# A row's step is `add_increments`, `add_pools` and `ratio_of`. They stay apart for speed: in one larger function,
# Numba counts each array's references at every row.
@compiled
def add_increments(
    features: np.ndarray,
    alternatives: np.ndarray,
    choice: Choice,
    sums: np.ndarray,
    tallies: np.ndarray,
    parts: np.ndarray,
    cusums: int,
) -> None:
    """Writes the log `parts` of the CUSUMs, and the pools' offsets."""
    for k in range(cusums):
        own = alternatives[k]
        step = own.x * features[np.uint32(own.at_x)] + own.y * features[np.uint32(own.at_y)]
        step += (own.constant - tallies[k].handicap) * features[np.uint32(own.at_present)]
        total = carried(choice, sums[k]) + step
        sums[k], parts[k] = total, tallies[k].trust * total + own.offset
    for k in range(cusums, len(alternatives)):
        parts[k] = alternatives[k].offset


@compiled
def add_pools(
    features: np.ndarray,
    alternatives: np.ndarray,
    fading: np.ndarray,
    members: np.ndarray,
    muted: np.ndarray,
    sums: np.ndarray,
    tallies: np.ndarray,
    parts: np.ndarray,
    totals: np.ndarray,
) -> None:
    """`totals` is work space: (every | unmuted, len(fading) + 1), for running totals of the squares, from 0."""
    cusums, any_muted, every, unmuted = len(sums) - len(fading), False, 0.0, 0.0
    for group in range(len(muted)):
        any_muted |= muted[group] > 0
    for k in range(len(fading)):
        own, at = fading[k], np.uint32(cusums + k)
        kept = own.kept if own.at_present < 0 or features[np.uint32(own.at_present)] else 1.0
        sums[at] = faded = kept * sums[at] + features[np.uint32(own.at)]
        totals[_EVERY, np.uint32(k + 1)] = every = every + faded * faded
    for k in range(len(fading) if any_muted else 0):
        unmuted += 0.0 if muted[group_of(fading[k], muted)] else sums[cusums + k] ** 2
        totals[_UNMUTED, k + 1] = unmuted
    for k in range(len(members)):
        own, pool = members[k], np.uint32(members[k].pool)
        # A muted column's sums count only in its own pools.
        among = _UNMUTED if any_muted and fading[own.first].group != alternatives[pool].group else _EVERY
        squares = totals[among, np.uint32(own.end)] - totals[among, np.uint32(own.first)]
        parts[pool] += tallies[pool].trust * own.weight * squares


@compiled
def ratio_of(parts: np.ndarray, alternatives: np.ndarray, muted: np.ndarray, ratios: np.ndarray) -> float:
    """Of what is not muted. Those of the muted groups go into `ratios`."""
    total, any_muted = 0.0, False
    for group in range(len(muted)):
        ratios[group] = 0.0
        any_muted |= muted[group] > 0
    for k in range(0 if any_muted else len(parts)):
        total += _exponential(parts[k])
    for k in range(len(parts) if any_muted else 0):
        group = group_of(alternatives[k], muted)
        if muted[group]:
            ratios[group] += _exponential(parts[k])
        else:
            total += _exponential(parts[k])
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
    parts: np.ndarray,
) -> None:
    """After a crossing by a muted group, or by all the others if `group` is -1."""
    cusums = len(sums) - len(fading)
    for k in range(len(alternatives)):
        own = group_of(alternatives[k], muted)
        if own == group or (group < 0 and not muted[own]):
            tallies[k].strain += _exponential(parts[k]) / ratio
            if k < cusums:
                sums[k] = 0.0
    for k in range(len(fading)):
        own = group_of(fading[k], muted)
        if own == group or (not muted[own] and (group < 0 or group == len(muted) - 1)):
            sums[cusums + k] = 0.0


@compiled
def _path(
    features: np.ndarray,
    alternatives: np.ndarray,
    fading: np.ndarray,
    members: np.ndarray,
    choice: Choice,
    sums: np.ndarray,
    tallies: np.ndarray,
    groups: int,
    pools: np.ndarray,
) -> tuple[np.ndarray, int]:
    path, muted, ratios = np.empty(len(features)), np.zeros(groups, np.int64), np.empty(groups)
    peak, leader, parts, totals = 0.0, 0, np.empty(len(tallies)), np.zeros((2, len(fading) + 1))
    for row in range(len(features)):
        add_increments(features[row], alternatives, choice, sums, tallies, parts, len(sums) - len(fading))
        add_pools(features[row], alternatives, fading, members, muted, sums, tallies, parts, totals)
        ratio = ratio_of(parts, alternatives, muted, ratios)
        path[row] = math.log(ratio)
        for k in range(len(tallies) if ratio > peak else 0):
            leader = k if parts[k] > parts[leader] else leader
        peak = max(peak, ratio)
        for k in range(pools.shape[1]):
            pools[row, k] = parts[len(parts) - pools.shape[1] + k]
    return path, leader
