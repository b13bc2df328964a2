"""A lasting change, taken as the new normal."""

import numpy as np

from neyman.monitoring.baseline.innovations import DOUBT, VALUE
from neyman.monitoring.learning.normal import trust_after
from neyman.monitoring.rule.envelopes import ENDLESS, READING
from neyman.monitoring.streams.episodes import Episode
from neyman.monitoring.streams.expectation import Expectation
from neyman.monitoring.streams.machine import REMEMBERED_ROWS, Machine
from neyman.monitoring.streams.step import DEVIATION

_LEAST_READINGS = 50  # they give the level to a seventh of the spread
# The rest are judgements. Each weighs alarms for what was accepted against deafness to what was not.
_NEWEST_READINGS = 8
_LEAST_STRAIN = 0.2  # of the kind that crossed most, for another kind to be part of the change
_SMALL_SHIFT = 0.5  # spreads
_SAME_SPREAD = 0.3  # in its logarithm
_SPREADS_OF_A_STEADY_COLUMN = 6  # its envelope reaches one of its own


def ripe_at(episode: Episode, machine: Machine) -> int:
    """The rows after which it has shown enough of itself."""
    moving = [j for j in episode.columns if not machine.columns["steady"][j]]
    return episode.onset + int(min(_LEAST_READINGS * machine.normal.paces[moving].max(initial=0), REMEMBERED_ROWS))


def still_lasts(episode: Episode, machine: Machine) -> bool:
    """Whether the newest of the rows that would be learned from are like the rest, and not nearer to normal."""
    rows = machine.remembered(DEVIATION, machine.rows - episode.onset)[:, episode.named]
    for own in (column[column == column] for column in rows.T):
        early, late = own[: max(len(own) // 3, 1)], own[-_NEWEST_READINGS:]
        if len(own) and abs(late.mean()) < min(abs(early.mean()) / 3, abs(early.mean()) - 2):
            return False
    half = max(len(rows) / 2, _NEWEST_READINGS)
    return machine.rows - episode.stirred(machine) <= half


def make_normal(episode: Episode, machine: Machine, expectation: Expectation) -> None:
    """Moves each column's level and spread. A change that these do not explain is of a kind no longer watched for."""
    rows, explained, width = machine.remembered(DEVIATION, machine.rows - episode.onset), False, len(machine.faulty)
    for j in episode.columns:
        if not len(own := _settled(rows[rows[:, j] == rows[:, j], j], machine.guards["bar"][j])):
            continue
        shift, gain = own.mean(), _gain(own, machine, j)
        explained |= abs(shift) > _SMALL_SHIFT or gain != 1
        sensor, guard = expectation.sensors[j], machine.guards[j]
        sensor["shift"], sensor["gain"] = sensor["shift"] + sensor["gain"] * shift, sensor["gain"] * gain
        guard["last"], guard["smoothed"], guard["unrest"], guard["origin"] = 0, 0, 0, np.nan
        machine.pasts[:, VALUE, j::width], machine.pasts[:, DOUBT, j::width], machine.columns["wander"][j] = 0, 1, 0
        machine.memory[:, :, j] = np.nan
        machine.envelopes[["usual_low", "usual_high", "calm_low", "calm_high"]][j, READING] = (-ENDLESS, ENDLESS) * 2
    tallies, names = machine.tallies, np.array(machine.rule.statistic.names)
    own = machine.alternatives_of(episode.groups if machine.rule.learned else [*episode.groups, width])
    if not machine.rule.learned:
        tallies["trust"][own] = np.minimum(tallies["trust"], trust_after(len(rows)) * tallies["full_trust"])[own]
    if not explained:
        strain = {kind: tallies["strain"][own & (names == kind)].sum() for kind in set(names.tolist()) - {"level"}}
        kinds = [kind for kind, total in strain.items() if total > _LEAST_STRAIN * max(strain.values())]
        off = own & np.isin(names, [*kinds, "distribution"])
        tallies["trust"][off] = tallies["full_trust"][off] = 0
    machine.sums[:] = 0
    if not explained or len(expectation.profile) > 1:
        expectation.search_again()


def _settled(deviations: np.ndarray, bar: float) -> np.ndarray:
    """Less the first few, and all before the last great step."""
    if len(deviations) < 2:
        return deviations
    jumps = np.abs(np.diff(deviations))
    steps = np.flatnonzero(jumps > max(bar, 8 * np.median(jumps)))
    return deviations[max(len(deviations) // 10, steps.max(initial=-1) + 1) :]


def _gain(deviations: np.ndarray, machine: Machine, column: int) -> float:
    """From the steps between rows, which a slow wander leaves alone."""
    if machine.columns["steady"][column]:
        return max(_SPREADS_OF_A_STEADY_COLUMN * deviations.std(), 1.0)
    if len(deviations) < _LEAST_READINGS / 2 or not (steps := np.diff(deviations).std()):
        return 1.0
    ratio = steps / machine.guards["jump"][column]
    return ratio if abs(np.log(ratio)) > _SAME_SPREAD else 1.0
