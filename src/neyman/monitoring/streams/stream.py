"""One machine's rows in, and its alarms out, in the terms of the log: rows, times, columns and values."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from neyman.monitoring.alarms import Alarm, Measures
from neyman.monitoring.learning.normal import Normal
from neyman.monitoring.logs.channels import Channels, Rows
from neyman.monitoring.streams import ailments
from neyman.monitoring.streams.accepting import make_normal, ripe_at, still_lasts
from neyman.monitoring.streams.episodes import Episodes, Finding
from neyman.monitoring.streams.expectation import Expectation, Expected
from neyman.monitoring.streams.machine import REMEMBERED_ROWS, Machine, Rule
from neyman.monitoring.streams.step import DEVIATION

_STANDARD_ERRORS = 2.0  # that a mean must have moved, for a direction to be given


class Stream:
    def __init__(self, name: str | None, normal: Normal, rule: Rule, channels: Channels) -> None:
        self.name, self._channels = name, channels
        self.expectation, self.machine = Expectation(normal), Machine(normal, rule)
        self.episodes = Episodes(self.machine, channels.names)
        self.places: deque[tuple[int, object]] = deque(maxlen=REMEMBERED_ROWS)  # the last rows' indices and stamps
        self.ailments: ailments.Ailments = {}

    def take(self, rows: Rows, indices: Sequence[int], path: np.ndarray) -> tuple[list[Alarm], np.ndarray]:
        """Alarms and their ends, in order, and the table of what was expected. `indices` count the log's rows."""
        if self.episodes.open and (wait := self._rows_before_accepting()) and wait < len(path):
            parts = [self.take(rows.take(own), indices[own], path[own]) for own in (slice(wait), slice(wait, None))]
            return parts[0][0] + parts[1][0], np.concatenate([own[1] for own in parts], axis=1)
        first, expected = self.machine.rows, self.expectation.take(rows)
        stamps = [None] * len(path) if rows.stamps is None else rows.stamps
        found: list[tuple[Finding, Measures]] = [
            (own, {} if own.cleared else self._measured(own, own.row - first, rows, expected))
            for own in self.episodes.findings(expected.table, expected.breaks, path)
        ]
        if expected.changes:
            step = float(self.expectation.clocks["step"][0])
            found = sorted([*ailments.findings(expected.changes, first, step, self.ailments), *found], key=_row)
        events = [self._placed(own, first, indices, stamps, path, values) for own, values in found]
        self.places.extend(zip(indices[-REMEMBERED_ROWS:], stamps[-REMEMBERED_ROWS:]))
        return (_one_alarm_a_row(events) if len(events) > 1 else events), expected.table

    def accept(self) -> list[int]:
        """The channels concerned."""
        for episode in self.episodes.open:
            episode.accepted = True
        channels = [j for episode in self.episodes.open for j in episode.columns]
        self._rows_before_accepting()
        return channels

    def _rows_before_accepting(self) -> int:
        """Of the next episode that waits for that, or 0. Those that need wait no longer become normal."""
        waits = []
        for episode in [own for own in self.episodes.open if own.accepted]:
            if (wait := ripe_at(episode, self.machine) - self.machine.rows) > 0:
                waits.append(wait)
            elif still_lasts(episode, self.machine):
                make_normal(episode, self.machine, self.expectation)
                self.episodes.end(episode, 0.0)
            else:
                episode.accepted = False
        return min(waits, default=0)

    def _placed(
        self,
        finding: Finding,
        first: int,
        indices: Sequence[int],
        stamps: Sequence[object] | np.ndarray,
        path: np.ndarray,
        values: Measures,
    ) -> Alarm:
        row, onset = finding.row - first, max(finding.onset, finding.row + 1 - REMEMBERED_ROWS) - first
        index, stamp = (indices[onset], stamps[onset]) if onset >= 0 else self.places[max(onset, -len(self.places))]
        names = list(dict.fromkeys(self._channels.names[j] for j in finding.channels))
        event = "cleared" if finding.cleared else "alarm"
        return Alarm(
            indices[row], index, stamps[row], finding.fault, names, float(path[row]), event, self.name, stamp, **values
        )

    def _measured(self, finding: Finding, row: int, rows: Rows, expected: Expected) -> Measures:
        """Of the first column: what is expected at this row, and that plus the mean deviation since the onset."""
        if not finding.channels:
            return {}
        if (name := self._channels.names[j := finding.channels[0]]) in self._channels.statuses and rows.texts:
            return {"expected": self._channels.statuses[name][0], "observed": rows.texts[name][row]}
        deviations = self.machine.remembered(DEVIATION, finding.row + 1 - finding.onset)[:, j]
        if not len(deviations := deviations[deviations == deviations]):
            return {}
        centre, spread = expected.table[1:3, row, j].tolist()
        if self.machine.columns["steady"][j]:  # it has no spread to measure by
            observed = float(expected.table[3, row, j])
            return {"direction": "up" if observed > centre else "down", "expected": centre, "observed": observed}
        size = float(deviations.mean())
        if finding.step:  # a column that wanders was not expected at its mean
            centre, size = centre + spread * (size - finding.step), finding.step
        moved = finding.fault == "level" or abs(size) > _STANDARD_ERRORS * deviations.std() / len(deviations) ** 0.5
        direction = ("up" if size > 0 else "down") if moved else None
        return {"direction": direction, "size": abs(size), "expected": centre, "observed": centre + spread * size}


def _row(found: tuple[Finding, Measures]) -> int:
    return found[0].row


def _one_alarm_a_row(events: list[Alarm]) -> list[Alarm]:
    """So that `update` can give them all. The first takes the others' columns."""
    merged: list[Alarm] = []
    for _, group in groupby(events, lambda own: own.index):
        same = list(group)
        merged += [own for own in same if own.event != "alarm"]
        if alarms := [own for own in same if own.event == "alarm"]:
            columns = list(dict.fromkeys(name for own in alarms for name in own.columns))
            merged.append(replace(alarms[0], columns=columns))
    return merged
