"""One machine's state under the compiled step, and how its columns are muted and released."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from neyman.monitoring.baseline.innovations import DOUBT, VALUE, unknown_past
from neyman.monitoring.evidence.bank import pairs_of
from neyman.monitoring.evidence.learned import Learned, filled
from neyman.monitoring.evidence.scores import features_of
from neyman.monitoring.learning.normal import LEAST_TRUST, Normal
from neyman.monitoring.rule import envelopes
from neyman.monitoring.rule.statistic import Statistic, restart
from neyman.monitoring.state_arrays import records
from neyman.monitoring.streams.diagnosis import supports
from neyman.monitoring.streams.step import ALL, DEVIATION, GROUP, NONE, REST, STREAM, WHITE, run

REMEMBERED_ROWS = 256  # an onset is looked for among these
# Two judgements, between repeated alarms and a late one.
_MOST_SIGNS_OF_A_FLUKE = 8  # an episode with more was a real change, and would be found at any threshold
_LEAST_HUSH = 50  # readings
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


class Machine:
    STATE = (
        *("streams", "columns", "pasts", "scores", "sums", "tallies", "envelopes", "guards", "faulty", "muted"),
        *("groups", "memory", "recent", "filling_past"),
    )

    def __init__(self, normal: Normal, rule: Rule) -> None:
        dynamics, statistic, width = normal.dynamics, rule.statistic, len(normal.sensors)
        self.normal, self.rule, self.rows = normal, rule, 0
        self.due: int | None = None  # the rows after which the step must stop, whatever happens
        kept = np.exp(-envelopes.MERGE_ROWS / (envelopes.PERIODS_REMEMBERED * rule.period))
        self.streams = records(STREAM, 1, threshold=rule.threshold, kept=kept)
        self.columns, self.scores = dynamics.columns.copy(), normal.scores.copy()
        self.pasts = np.array([unknown_past(dynamics.order, width)] * 2)
        self.sums, self.tallies, self._parts = statistic.start(), statistic.tallies(), np.zeros(len(statistic.names))
        if not rule.learned:
            trusts, own = np.r_[normal.trusts, normal.trusts.min()], statistic.alternatives
            self.tallies["full_trust"] = np.minimum(trusts[own["group"]], trusts[own["other"]])
            self.tallies["trust"] = normal.first_trust * self.tallies["full_trust"]
            self.tallies["handicap"][: statistic.cusums] = normal.handicaps
        self.envelopes, self.guards = normal.envelopes.copy(), normal.guards.copy()
        self.faulty, self.muted = np.zeros(width, np.int64), np.zeros(statistic.groups, np.int64)
        self.groups, self.memory = records(GROUP, statistic.groups), np.full((2, REMEMBERED_ROWS, width), np.nan)
        # A graph's windows have their own past, with no gaps.
        self.recent = np.zeros((rule.learned.window - 1 if rule.learned else 0, width))
        self.filling_past, self._features = self.pasts[ALL].copy(), _NO_FEATURES

    def stops(self, expected: np.ndarray, breaks: np.ndarray, path: np.ndarray) -> Iterator[bool]:
        """Takes the rows, and writes the statistic into `path`. Pauses where something crossed, or where it is due."""
        rule, dynamics, done, count = self.rule, self.normal.dynamics, 0, len(path)
        learned = self._learned(expected[0], rule.learned) if rule.learned else _NO_FEATURES
        while done < count:
            end = count if self.due is None else min(count, done + max(self.due - self.rows, 1))
            taken = run(
                *(expected, breaks, learned, path, done, end, self.streams),
                *(self.columns, dynamics.coefficients, dynamics.matrices, self.pasts, self.scores, rule.pairs),
                *rule.statistic.definition,
                *(self.sums, self.tallies, self._parts, self.envelopes, self.guards),
                *(self.faulty, self.muted, self.groups, self.memory),
            )
            self.rows, done = self.rows + abs(taken), done + abs(taken)
            if taken < 0 or (self.due is not None and self.rows >= self.due):
                self._features = learned[:done]
                yield taken < 0
        self._features = _NO_FEATURES

    def remembered(self, kind: int, count: int) -> np.ndarray:
        return self.memory[kind, np.arange(self.rows - min(count, REMEMBERED_ROWS), self.rows) % REMEMBERED_ROWS]

    def leader(self, group: int) -> int:
        """The alternative with the largest part, in a muted group or, for NONE, in all the others."""
        own = self.rule.statistic.alternatives
        groups = np.where(self.muted[own["other"]], own["other"], own["group"])
        among = self.muted[groups] == 0 if group == NONE else groups == group
        return int(np.where(among, self._parts, -np.inf).argmax())

    def supports(self, count: int, leader: int, columns: np.ndarray) -> np.ndarray:
        """The log Bayes factor that the last 1, 2... rows are changed, in the columns that a mask chooses."""
        white, rule, increments = self.remembered(WHITE, min(count, self.rows)), self.rule, None
        if 0 <= leader < rule.statistic.cusums:
            if not rule.learned:
                features = features_of(white, self.normal.scores.copy(), rule.pairs)
            elif len(features := self._features[-len(white) :]) < len(white):  # they began in an earlier batch
                rows = np.r_[np.zeros_like(self.recent), np.nan_to_num(self.remembered(DEVIATION, REMEMBERED_ROWS))]
                features = rule.learned.features(rows[-len(white) - len(self.recent) :])
            increments = rule.statistic.increments(features, leader)
        return supports(np.where(columns, white, np.nan), increments)

    def mute(self, columns: list[int], groups: list[int]) -> None:
        """To the other columns these are missing from now on, and were so of late."""
        statistic, width = self.rule.statistic, len(self.faulty)
        restart(
            NONE, np.inf, statistic.alternatives, statistic.fading, self.muted, self.sums, self.tallies, self._parts
        )
        if not self.faulty.any():
            self.pasts[REST] = self.pasts[ALL]
        for j in columns:
            hush = int(max(self.rule.quiet_rows, _LEAST_HUSH) * self.normal.paces[j])
            envelopes.widen(self.envelopes[j], newly=not self.faulty[j])
            self.guards[["hush", "count", "rise", "fall", "halfway"]][j] = hush, 0, 0, 0, 0
            if not self.faulty[j]:
                self.faulty[j], self.pasts[REST, VALUE, j::width], self.pasts[REST, DOUBT, j::width] = 1, 0, 1
        innovations, sound = self.envelopes[:, envelopes.INNOVATION], self.faulty == 0
        for end in ("low", "high"):  # what leaked into the others' innovations was not their own
            innovations[f"reached_{end}"][sound] = innovations[f"usual_{end}"][sound]
        for group in groups:
            self.muted[group], self.groups[group] = 1, (self.rows, 0, 0)

    def release(self, columns: list[int], groups: list[int], credit: float) -> None:
        """What has passed by itself may have been normal. It counts as such by its `credit`, from 0 to 1."""
        own = self.alternatives_of(groups)
        trust, full = self.tallies["trust"], self.tallies["full_trust"]
        if self.groups["signs"][groups].sum() <= _MOST_SIGNS_OF_A_FLUKE:
            lowered = trust / (1 + credit * np.minimum(self.tallies["strain"], 1))
            trust[own] = np.maximum(lowered, np.minimum(LEAST_TRUST * full, trust))[own]
        self.tallies["strain"][own] = 0
        for j in columns:
            envelopes.release(self.envelopes[j], self.guards[j], credit)
        self.faulty[columns], self.muted[groups], self.groups["awaited"][groups] = 0, 0, 0

    def alternatives_of(self, groups: list[int]) -> np.ndarray:
        chosen, own = np.zeros(len(self.muted), bool), self.rule.statistic.alternatives
        chosen[groups] = True
        return chosen[own["group"]] | chosen[own["other"]]

    def _learned(self, deviations: np.ndarray, learned: Learned) -> np.ndarray:
        rows = whole = filled(deviations, self.rows, self.normal.dynamics, self.filling_past)
        if learned.window > 1:
            rows = np.concatenate([self.recent, whole])
            self.recent = rows[len(whole) :].copy()
        features = learned.features(rows)
        if self.rows < learned.window:  # the first rows have no past to be judged by
            features[: learned.window - 1 - self.rows] = 0
        if whole is not deviations:
            features[np.isnan(deviations).all(axis=1)] = 0
        return features
