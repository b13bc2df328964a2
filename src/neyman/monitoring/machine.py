"""One machine's stream: runs the compiled step, and decides whenever that stops."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from neyman.monitoring.alarms import responsible, supports
from neyman.monitoring.baseline.innovations import DOUBT, VALUE, unknown_past
from neyman.monitoring.compiled import records
from neyman.monitoring.episodes import Episode
from neyman.monitoring.evidence.bank import pairs_of
from neyman.monitoring.evidence.learned import Learned, filled
from neyman.monitoring.evidence.scores import features_of
from neyman.monitoring.normal import Normal
from neyman.monitoring.rule import envelopes
from neyman.monitoring.rule.statistic import Statistic, restart
from neyman.monitoring.step import ALL, DEVIATION, GROUP, NONE, REST, STREAM, WHITE, run

REMEMBERED_ROWS = 256  # an onset is looked for among these
_PROOF_OF_A_NEW_ONSET = 3.0  # a log Bayes factor
_MOST_STRAIN = 2.0  # so one episode leaves an alternative at least a third of its weight
_NO_FEATURES = np.zeros((0, 0))


@dataclass
class Rule:
    """What all machines share."""

    statistic: Statistic
    threshold: float
    period: float
    quiet_rows: int
    learned: Learned | None = None
    pairs: np.ndarray = field(default_factory=lambda: pairs_of(0))


class Finding(NamedTuple):
    row: int  # counted within the machine, as is the onset
    onset: int
    fault: str
    channels: list[int]
    cleared: bool = False


class Machine:
    STATE = (
        *("streams", "columns", "pasts", "scores", "sums", "tallies", "envelopes", "guards", "faulty", "muted"),
        *("groups", "memory", "recent", "filling_past"),
    )

    def __init__(self, normal: Normal, rule: Rule) -> None:
        dynamics, statistic, width = normal.dynamics, rule.statistic, len(normal.sensors)
        self.normal, self._rule, self.episodes, self.rows = normal, rule, list[Episode](), 0
        kept = np.exp(-envelopes.MERGE_ROWS / (envelopes.PERIODS_REMEMBERED * rule.period))
        self.streams = records(STREAM, 1, threshold=rule.threshold, kept=kept)
        self.columns, self.scores = dynamics.columns.copy(), normal.scores.copy()
        self.pasts = np.array([unknown_past(dynamics.order, width)] * 2)
        self.sums, self.tallies = statistic.start(), statistic.tallies(normal.handicaps if len(normal.handicaps) else 0)
        if not rule.learned:
            trusts = np.r_[normal.trusts, normal.trusts.min()]
            own = np.minimum(trusts[statistic.alternatives["group"]], trusts[statistic.alternatives["other"]])
            self.tallies["trust"], self.tallies["full_trust"] = own * normal.first_trust, own
        self.envelopes, self.guards = normal.envelopes.copy(), normal.guards.copy()
        self.faulty, self.muted = np.zeros(width, np.int64), np.zeros(statistic.groups, np.int64)
        self.groups, self.memory = records(GROUP, statistic.groups), np.full((2, REMEMBERED_ROWS, width), np.nan)
        # A graph's windows have their own past, with no gaps.
        self.recent = np.zeros((rule.learned.window - 1 if rule.learned else 0, width))
        self.filling_past = self.pasts[ALL].copy()
        self._due = 0
        self._fixed = (dynamics.coefficients, dynamics.matrices)

    def take(self, expected: np.ndarray, breaks: np.ndarray, path: np.ndarray) -> Iterator[Finding]:
        """Writes the statistic into `path`. The state is that of a finding's row while it is handed out."""
        rule, done, count = self._rule, 0, len(path)
        learned = self._learned(expected[0], rule.learned) if rule.learned else _NO_FEATURES
        while done < count:
            end = min(count, done + max(self._due - self.rows, 1)) if self.episodes else count
            taken = run(
                *(expected, breaks, learned, path, done, end),
                *(self.streams, self.columns, *self._fixed, self.pasts, self.scores, rule.pairs, *rule.statistic.arrays),
                *(self.sums, self.tallies, self.envelopes, self.guards, self.faulty, self.muted, self.groups),
                self.memory,
            )
            self.rows, done = self.rows + abs(taken), done + abs(taken)
            if taken < 0:
                yield from self._decided(learned[:done])
            if self.episodes and (taken < 0 or self.rows >= self._due):
                yield from self._cleared()

    def remembered(self, kind: int, count: int) -> np.ndarray:
        return self.memory[kind, np.arange(self.rows - count, self.rows) % REMEMBERED_ROWS]

    def _learned(self, deviations: np.ndarray, learned: Learned) -> np.ndarray:
        rows = whole = filled(deviations, self.rows, self.normal.dynamics, self.filling_past)
        if learned.window > 1:
            rows = np.concatenate([self.recent, whole])
            self.recent = rows[len(whole) :].copy()
        features = learned.features(rows)
        features[: max(learned.window - 1 - self.rows, 0)] = 0  # the first rows have no past to be judged by
        if whole is not deviations:
            features[np.isnan(deviations).all(axis=1)] = 0
        return features

    def _decided(self, learned: np.ndarray) -> Iterator[Finding]:
        """A crossing is a new change, or more of one that has been reported."""
        stream, statistic, row = self.streams[0], self._rule.statistic, self.rows - 1
        column, group = int(stream["column"]), int(stream["group"])
        alternatives = statistic.alternatives
        own_groups = np.where(self.muted[alternatives["other"]], alternatives["other"], alternatives["group"])
        if group != NONE and not (stream["crossed"] or column != NONE):
            episode = next(own for own in self.episodes if group in own.groups)
            self.groups["awaited"][episode.groups] = 0
            leader = int(np.where(own_groups == group, self.tallies["part"], -np.inf).argmax())
            support = self._supports(min(row - episode.reported, REMEMBERED_ROWS), leader, learned, episode.columns)
            # A false alarm must not hide a fault that comes soon after it.
            if support.max() > support[-1] + _PROOF_OF_A_NEW_ONSET and row - support.argmax() > episode.reported + 8:
                yield self._close(episode, episode.reported + 1)
                yield from self._opened(statistic.names[leader], leader, row - int(support.argmax()), NONE)
            return
        leader = int(np.where(self.muted[own_groups], -np.inf, self.tallies["part"]).argmax()) if stream["crossed"] else NONE
        if column != NONE and self.faulty[column]:
            episode = next(own for own in self.episodes if column in own.columns)
            self._mute(episode, [column], [])
            yield Finding(row, row + 1 - min(int(stream["age"]), 3), "level", [column])
            column = NONE
        if leader == NONE and column == NONE:
            return
        span = max(2 * (self.rows - int(stream["calm_at"])) + 8, 2 * stream["age"] if column != NONE else 0)
        latest = max(self.episodes, key=lambda own: own.reported, default=None)
        near = latest is not None and row - latest.reported < REMEMBERED_ROWS
        reach = max(span, row - latest.onset + 1) if latest and near else span
        support = self._supports(min(reach, self.rows, REMEMBERED_ROWS), leader, learned, [])
        onset = row - int(support[:span].argmax())
        if latest and near and support[row - latest.reported :].max() > support.max() - _PROOF_OF_A_NEW_ONSET:
            if not (self._rule.learned and leader != NONE):
                self._mute(latest, *self._involved(leader, max(onset, latest.onset), column))
                return
        yield from self._opened(statistic.names[leader] if leader != NONE else "level", leader, onset, column)

    def _supports(self, count: int, leader: int, learned: np.ndarray, faulty: list[int]) -> np.ndarray:
        """Among the columns that are in no episode, and these."""
        white, statistic, increments = self.remembered(WHITE, count), self._rule.statistic, None
        if 0 <= leader < statistic.cusums:
            if self._rule.learned and len(learned) < count:
                rows = np.nan_to_num(self.remembered(DEVIATION, count + self._rule.learned.window - 1))
                learned = self._rule.learned.features(rows)
            features = learned[-count:] if self._rule.learned else features_of(white, self.normal.scores.copy(), self._rule.pairs)
            increments = statistic.increments(features, leader)
        white[:, [j for j in np.flatnonzero(self.faulty) if j not in faulty]] = np.nan
        return supports(white, increments)

    def _involved(self, leader: int, onset: int, column: int) -> tuple[list[int], list[int]]:
        """The columns, the most responsible first, and the groups to mute."""
        white, width = self.remembered(WHITE, min(self.rows - onset, REMEMBERED_ROWS)), len(self.faulty)
        if not self._rule.learned:
            white[:, self.faulty > 0] = np.nan
        columns = responsible(white, self.normal.dynamics.matrices[0])
        own = self._rule.statistic.alternatives[leader]
        groups = list(dict.fromkeys([int(own["group"]), int(own["other"])])) if leader != NONE else []
        if self._rule.learned:
            return columns or [column] * (column != NONE), groups
        if column != NONE and (self.columns["steady"][column] or leader == NONE and self.streams["age"][0] > 1):
            columns = [column]
        if leader != NONE and self._rule.statistic.names[leader] in ("correlation", "dynamics", "shape"):
            columns = [j for j in groups if j < width] or columns
        columns = columns or [j for j in (column, *groups) if 0 <= j < width]
        if column != NONE and column not in columns and self._is_far(column):
            columns.append(column)
        return columns, columns + [group for group in groups if group == width]

    def _is_far(self, column: int) -> bool:
        own = self.envelopes[column, envelopes.LEVEL]
        return not own["low"] <= self.guards["recent"][column, 0] <= own["high"]

    def _opened(self, fault: str, leader: int, onset: int, column: int) -> Iterator[Finding]:
        columns, groups = self._involved(leader, onset, column)
        self.episodes.append(episode := Episode(fault, columns, onset, self.rows - 1))
        self._mute(episode, [j for j in columns if not self.faulty[j]], groups)
        self.groups["awaited"][episode.groups] = 1
        yield Finding(episode.reported, onset, fault, columns)

    def _mute(self, episode: Episode, columns: list[int], groups: list[int]) -> None:
        """To the other columns these are missing from now on, and were so of late."""
        statistic, width = self._rule.statistic, len(self.faulty)
        restart(NONE, np.inf, statistic.alternatives, statistic.fading, self.muted, self.sums, self.tallies)
        if not self.faulty.any():
            self.pasts[REST] = self.pasts[ALL]
        for j in columns:
            envelopes.report(self.envelopes, self.guards, j, not self.faulty[j], self._hush(j))
            if not self.faulty[j]:
                self.faulty[j], self.pasts[REST, VALUE, j::width], self.pasts[REST, DOUBT, j::width] = 1, 0, 1
                episode.columns.append(j)
        for j in np.flatnonzero(self.faulty == 0):  # what leaked into their innovations was not their own
            own = self.envelopes[j : j + 1, envelopes.INNOVATION]
            own["reached_low"], own["reached_high"] = own["usual_low"], own["usual_high"]
        for group in groups:
            if not self.muted[group]:
                self.muted[group], self.groups[group] = 1, (self.rows, 0, 0)
                episode.groups.append(group)

    def _hush(self, column: int) -> int:
        return int(max(self._rule.quiet_rows, 50) * self.normal.paces[column])

    def _cleared(self) -> Iterator[Finding]:
        dues = []
        for episode in list(self.episodes):
            pace = self.normal.paces[episode.columns].max(initial=1)
            if self.rows < (due := episode.due(self.groups, pace, self._rule.quiet_rows)):
                dues.append(due)
            elif episode.columns and np.isnan(self.remembered(DEVIATION, min(int(5 * pace), REMEMBERED_ROWS))[:, episode.columns]).all():
                dues.append(self.rows + self._rule.quiet_rows)  # a dead sensor shows no recovery
                self.groups["stirred"][episode.groups] = self.rows
            else:
                yield self._close(episode, episode.stirred(self.groups))
        self._due = min(dues, default=0)

    def _close(self, episode: Episode, ended: int) -> Finding:
        """What has passed by itself may have been normal, all the more so after a short recording."""
        alternatives, credit = self._rule.statistic.alternatives, 0.0 if self._rule.learned else self.normal.credit
        own = np.isin(alternatives["group"], episode.groups) | np.isin(alternatives["other"], episode.groups)
        self.tallies["trust"][own] /= 1 + credit * np.minimum(self.tallies["strain"][own], _MOST_STRAIN)
        self.tallies["strain"][own] = 0
        for j in episode.columns:
            envelopes.release(self.envelopes, self.guards, j, credit)
        self.faulty[episode.columns], self.muted[episode.groups], self.groups["awaited"][episode.groups] = 0, 0, 0
        self.episodes.remove(episode)
        return Finding(self.rows - 1, min(ended, self.rows - 1), episode.fault, episode.named, cleared=True)
