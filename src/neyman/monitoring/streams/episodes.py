"""Whether a crossing is a new change or more of one that has been reported, and when a change is over."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from neyman.monitoring.streams.attribution import Cause, cause_of, likeliest_onset
from neyman.monitoring.streams.diagnosis import MOST_NAMED
from neyman.monitoring.streams.machine import REMEMBERED_ROWS, Machine
from neyman.monitoring.streams.step import DEVIATION, FURTHER_AGE, NONE

# These are judgements. Each weighs a second alarm for one fault against no alarm for a second fault.
_PROOF_OF_A_NEW_ONSET = 3.0  # a log Bayes factor: odds of 20 to 1
_CALM_AFTER_A_FALSE_ALARM = 8  # rows, at the least
_LEAST_CALM = 20  # readings
_CALM_OVER_LENGTH = 3  # a short episode ends after a calm of so many times its length
_CALM_OVER_SPACING = 6  # signs that come at random leave such a gap once in 400
_LONGEST_CALM = 10  # times the quiet rows
_FLOOD = 3  # alarms in quick succession, after which an upset may spread through a plant without more
_PLAIN_SHIFT, _ROWS_BEFORE = 1.5, 12  # standard deviations, from the mean of so many rows before the onset
# So many alarms at one level, which is the same within this share, and then no more.
_MOST_REPEATS, _SAME_LEVEL, _REMEMBERED_LEVELS = 3, 0.25, 30
_DEAD_READINGS = 5
_NEVER = 0, 0, -(2**62)


class Finding(NamedTuple):
    row: int  # counted within the machine, as is the onset
    onset: int
    fault: str
    channels: list[int]
    cleared: bool = False
    step: float | None = None  # its size, if a step in the first channel explains it


@dataclass
class Episode:
    """It lasts from an alarm until its columns are normal again."""

    fault: str
    named: list[int]  # the channels that its alarm named
    onset: int
    reported: int
    columns: list[int] = field(default_factory=list)  # all channels that are in it
    groups: list[int] = field(default_factory=list)  # of the statistic's alternatives
    relapses: int = 0  # how many episodes of its column came just before
    least_calm: int = 0
    levels: list[list[float]] = field(default_factory=list)  # each channel and deviation that has been reported
    accepted: bool = False  # it becomes normal once it has shown enough rows

    def stirred(self, machine: Machine) -> int:
        """The rows up to its last sign."""
        signs = *machine.groups["stirred"][self.groups].tolist(), *machine.guards["stirred"][self.columns].tolist()
        return max([self.reported + 1, *signs])

    def due(self, machine: Machine, pace: float) -> int:
        """The rows after which it is over, if there is no further sign."""
        stirred, quiet_rows = self.stirred(machine), machine.rule.quiet_rows
        length, signs = stirred - self.onset, 1 + machine.groups["signs"][self.groups].sum()
        spacing = min(_CALM_OVER_SPACING * length / signs * (signs > 1), _LONGEST_CALM * quiet_rows)
        longest = max(quiet_rows, spacing, _LEAST_CALM * (pace - 1))
        return stirred + int(max(min(_LEAST_CALM * pace + _CALM_OVER_LENGTH * length, longest), self.least_calm))

    def is_news(self, column: int, level: float, bar: float) -> bool:
        """A fault that shows only at times, as when its machine runs, returns to a level again and again."""
        repeats = sum(j == column and abs(own - level) < min(_SAME_LEVEL * abs(own), bar) for j, own in self.levels)
        if repeats < _MOST_REPEATS:
            self.levels = [*self.levels, [column, level]][-_REMEMBERED_LEVELS:]
        return repeats < _MOST_REPEATS


class Episodes:
    def __init__(self, machine: Machine, names: list[str]) -> None:
        """`names` gives the log's column for each channel."""
        self._machine, self._names, self.open = machine, names, list[Episode]()
        self.upsets: list[int] = []  # the rows of the last few alarms, and of what a flood has kept silent
        self.ended: dict[int, tuple[int, int, int]] = {}  # each channel's last episode: its relapses, last sign and end

    def findings(self, expected: np.ndarray, breaks: np.ndarray, path: np.ndarray) -> Iterator[Finding]:
        """The machine's state is that of a finding's row while it is handed out."""
        for crossed in self._machine.stops(expected, breaks, path):
            if crossed:
                yield from self._decided()
            yield from self._cleared()

    def end(self, episode: Episode, credit: float) -> None:
        self._machine.release(episode.columns, episode.groups, credit)
        self.open.remove(episode)
        ending = episode.relapses, episode.stirred(self._machine), self._machine.rows
        self.ended |= {} if episode.accepted else dict.fromkeys(episode.named[:1], ending)
        self.upsets = self.upsets if self.open else []

    def _decided(self) -> Iterator[Finding]:
        machine, stream, flooded = self._machine, self._machine.streams[0], self._is_flooded()
        outside = np.flatnonzero(machine.guards["age"]).tolist()
        if worse := [j for j in outside if machine.faulty[j]]:
            yield from self._of_faulty_columns(worse, flooded)
        if stream["crossed"] or len(worse) < len(outside):
            yield from self._of_sound_columns([j for j in outside if j not in worse], flooded)
        elif stream["group"] != NONE and not worse:
            yield from self._after_a_first_sign(int(stream["group"]))

    def _is_flooded(self) -> bool:
        """Whether an upset is spreading. A great step is reported even so."""
        row, quiet_rows = self._machine.rows - 1, self._machine.rule.quiet_rows
        many = len(self.upsets) >= _FLOOD and row - self.upsets[-_FLOOD] < _FLOOD * quiet_rows
        return many and row - self.upsets[-1] < quiet_rows and not self._machine.guards["step"].any()

    def _of_faulty_columns(self, worse: list[int], flooded: bool) -> Iterator[Finding]:
        machine, guards, row = self._machine, self._machine.guards, self._machine.rows - 1
        machine.mute(worse, [])
        self.upsets, onset = [*self.upsets, row][-_FLOOD:], row + 1 - min(int(guards["age"][worse].min()), FURTHER_AGE)
        levels, episodes = guards["last"].tolist(), {j: own for own in self.open for j in own.columns}
        if not flooded and (news := [j for j in worse if episodes[j].is_news(j, levels[j], guards["bar"][j])]):
            self._mark_shifts(news, onset)
            yield Finding(row, onset, "level", news)

    def _of_sound_columns(self, outside: list[int], flooded: bool) -> Iterator[Finding]:
        machine = self._machine
        leader = machine.leader(NONE) if machine.streams["crossed"][0] else NONE
        cause = cause_of(machine, leader, likeliest_onset(machine, leader, outside), outside)
        latest = max(self.open, key=lambda own: own.reported, default=None)
        if not (continues := latest and self._continues(latest, leader, cause.columns, outside)):
            self.upsets = [*self.upsets, machine.rows - 1][-_FLOOD:]
        if latest and (continues or flooded):
            self._join(latest, cause)
        else:
            yield self._opened(cause)

    def _continues(self, latest: Episode, leader: int, columns: list[int], outside: list[int]) -> bool:
        """Whether a crossing is more of the last episode: its columns may have been changed since before that alarm."""
        machine, since = self._machine, self._machine.rows - 1 - latest.reported
        if machine.rule.learned and leader != NONE:  # a known fault resembles several at first
            return since < _LEAST_CALM and not outside
        if since >= REMEMBERED_ROWS or machine.guards["step"][outside].any():
            return False
        support = machine.supports(machine.rows - latest.onset, leader, np.isin(range(len(machine.faulty)), columns))
        return bool(support[since:].max() > max(support.max() - _PROOF_OF_A_NEW_ONSET, 0))

    def _after_a_first_sign(self, group: int) -> Iterator[Finding]:
        """If the stream calmed straight after an alarm, that was probably false, and must not hide this."""
        machine, row = self._machine, self._machine.rows - 1
        episode, leader = next(own for own in self.open if group in own.groups), machine.leader(group)
        machine.groups["awaited"][episode.groups] = 0
        columns = (machine.faulty == 0) | np.isin(np.arange(len(machine.faulty)), episode.columns)
        support = machine.supports(row - episode.reported, leader, columns)
        onset = row - int(support.argmax())
        between = np.nan_to_num(
            machine.remembered(DEVIATION, row - episode.reported)[: onset - row - 1, episode.columns]
        )
        halfway = machine.guards["halfway"][episode.columns]
        calmed = len(between) >= _CALM_AFTER_A_FALSE_ALARM and (between.mean(axis=0) * halfway <= halfway**2).all()
        if calmed and support.max() > support[-1] + _PROOF_OF_A_NEW_ONSET:
            self.end(episode, 0.0)
            yield Finding(row, episode.reported + 1, episode.fault, episode.named, cleared=True)
            yield self._opened(cause_of(machine, leader, onset, []))

    def _opened(self, cause: Cause) -> Finding:
        machine, onset, columns = self._machine, cause.onset, cause.columns
        self.open.append(episode := Episode(cause.fault, columns[:MOST_NAMED], onset, machine.rows - 1))
        self._join(episode, cause)
        self._mark_shifts(episode.columns, onset)
        episode.levels = [[j, float(machine.guards["last"][j])] for j in episode.columns]
        relapses, stirred, end = self.ended.get(columns[0], _NEVER) if columns else _NEVER
        if onset < end + machine.rule.quiet_rows:  # what comes and goes must stay away for longer each time
            episode.relapses, longest = relapses + 1, _LONGEST_CALM * machine.rule.quiet_rows
            episode.least_calm = min(max(machine.rule.quiet_rows, 2 * (onset - stirred) * min(relapses, 2)), longest)
        machine.groups["awaited"][episode.groups] = not episode.relapses
        return Finding(episode.reported, onset, cause.fault, episode.named, step=cause.step)

    def _mark_shifts(self, columns: list[int], onset: int) -> None:
        count = min(self._machine.rows - onset, REMEMBERED_ROWS - _ROWS_BEFORE)
        rows = self._machine.remembered(DEVIATION, count + _ROWS_BEFORE)
        for j in columns:
            before, after = (
                np.nansum(own) / max((own == own).sum(), 1) for own in (rows[:-count, j], rows[-count:, j])
            )
            halfway = (before + after) / 2
            if abs(after - before) > _PLAIN_SHIFT and np.sign(after - before) * halfway > _PLAIN_SHIFT / 2:
                self._machine.guards["halfway"][j] = halfway

    def _join(self, episode: Episode, cause: Cause) -> None:
        """The flags of one column of statuses join together, since one cannot change without the others."""
        machine, named = self._machine, {self._names[j] for j in cause.columns}
        flags = [j for j, name in enumerate(self._names) if name in named and j not in cause.columns]
        columns = [j for j in cause.columns + flags if not machine.faulty[j]]
        groups = [k for k in cause.groups + ([] if machine.rule.learned else flags) if not machine.muted[k]]
        machine.mute(columns, groups)
        episode.columns += columns
        episode.groups += groups

    def _cleared(self) -> Iterator[Finding]:
        machine, dues = self._machine, []
        for episode in list(self.open):
            pace = machine.normal.paces[episode.columns].max(initial=1)
            if machine.rows < (due := episode.due(machine, pace)):
                dues.append(due)
            elif (
                episode.columns
                and np.isnan(machine.remembered(DEVIATION, int(_DEAD_READINGS * pace))[:, episode.columns]).all()
            ):
                machine.guards["stirred"][episode.columns] = machine.rows  # a dead sensor shows no recovery
                dues.append(episode.due(machine, pace))
            else:
                ended = min(episode.stirred(machine), machine.rows - 1)
                self.end(episode, 0.0 if machine.rule.learned else machine.normal.credit)
                yield Finding(machine.rows - 1, ended, episode.fault, episode.named, cleared=True)
        machine.due = min(dues, default=None)
