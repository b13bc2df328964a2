"""One machine's rows in, and its alarms out, in the terms of the log: rows, times, columns and values."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from neyman.monitoring.alarms import Alarm
from neyman.monitoring.baseline.expectation import Expectation, Expected
from neyman.monitoring.channels import Channels, Rows
from neyman.monitoring.machine import REMEMBERED_ROWS, Finding, Machine, Rule
from neyman.monitoring.normal import Normal
from neyman.monitoring.rule.health import FROZEN, KINDS, SOUND
from neyman.monitoring.step import DEVIATION

_SHIFTS = 1.0  # standard errors, that a mean must have moved for a direction to be given


class Stream:
    def __init__(self, name: str | None, normal: Normal, rule: Rule, channels: Channels) -> None:
        self.name, self._channels = name, channels
        self.expectation, self.machine = Expectation(normal), Machine(normal, rule)
        self.places: deque[tuple[int, Any]] = deque(maxlen=REMEMBERED_ROWS)  # the last rows' indices and stamps
        self.ailments: dict[int, tuple[int, int]] = {}  # each ill channel's state, and the row at which that began

    def take(self, rows: Rows, indices: Any, path: np.ndarray) -> tuple[list[Alarm], Expected]:
        """Alarms and their ends, in order. `indices` are the rows' places in the whole log."""
        first, expected = self.machine.rows, self.expectation.take(rows)
        stamps = [None] * len(path) if rows.stamps is None else rows.stamps

        def placed(finding: Finding, **more: Any) -> Alarm:
            row, onset = finding.row - first, finding.onset - first
            index, stamp = (indices[onset], stamps[onset]) if onset >= 0 else self.places[max(onset, -len(self.places))]
            if self.name is None:
                index = indices[row] - (row - onset)
            elif onset < -REMEMBERED_ROWS + row + 1:
                return placed(finding._replace(onset=finding.row + 1 - REMEMBERED_ROWS), **more)
            names = list(dict.fromkeys(self._channels.names[j] for j in finding.channels))
            return Alarm(
                *(int(indices[row]), int(index), stamps[row], finding.fault, names, float(path[row])),
                *("cleared" if finding.cleared else "alarm", self.name, stamp if row - onset < REMEMBERED_ROWS else None),
                **more,
            )

        events = [
            placed(own, **({} if own.cleared else self._measured(own, own.row - first, rows, expected)))
            for own in self.machine.take(expected.table, expected.breaks, path)
        ]
        if expected.changes:
            ill = [placed(own, **more) for own, more in self._ailing(expected, first)]
            events = sorted(ill + events, key=lambda own: own.index)
        self.places.extend(zip(indices[-REMEMBERED_ROWS:], stamps[-REMEMBERED_ROWS:]))
        return (_one_alarm_a_row(events) if len(events) > 1 else events), expected

    def _measured(self, finding: Finding, row: int, rows: Rows, expected: Expected) -> dict[str, Any]:
        """Of the first column: its mean since the onset, beside what is expected at this row."""
        if not finding.channels:
            return {}
        j, count = finding.channels[0], min(finding.row + 1 - finding.onset, REMEMBERED_ROWS)
        if (name := self._channels.names[j]) in self._channels.statuses and rows.texts:
            return {"expected": self._channels.statuses[name][0], "observed": rows.texts[name][row]}
        deviations = self.machine.remembered(DEVIATION, count)[:, j]
        if not len(deviations := deviations[deviations == deviations]):
            return {}
        _, centre, spread = expected.table[:, row, j].tolist()
        if self.machine.columns["steady"][j]:
            size, observed = None, centre + spread * float(deviations[-1])
            observed = float(rows.watched[row, j]) if not self.expectation.sensors["is_counter"][j] else observed
        else:
            size = float(deviations.mean())
            observed = centre + spread * size
        moved = size is None or finding.fault == "level" or abs(size) > _SHIFTS * deviations.std() / len(deviations) ** 0.5 * 2
        direction = ("up" if observed > centre else "down") if moved else None
        return {"direction": direction, "size": size and abs(size), "expected": centre, "observed": observed}

    def _ailing(self, expected: Expected, first: int) -> Iterator[tuple[Finding, dict[str, Any]]]:
        """Sensors that fail together give one alarm, and one end."""
        for (row, state), changes in groupby(sorted(expected.changes, key=lambda own: (own[0], own[2])), lambda own: (own[0], own[2])):
            begun, more = list[int](), dict[str, Any]()
            onset = first + row
            for _, j, _, run, value in changes:
                if (earlier := self.ailments.pop(j, None)) and earlier not in self.ailments.values() and state == SOUND:
                    yield Finding(first + row, first + row, KINDS[earlier[0]], [j] * (j >= 0), cleared=True), {}
                if state != SOUND:
                    own = (state, first + row + 1 - (int(run) if j >= 0 else 1))
                    if not (earlier or own in self.ailments.values()) or (begun and not earlier):
                        begun, onset = [*begun, j], min(onset, own[1])
                        step = float(self.expectation.clocks["step"][0])
                        more = more or ({"expected": step, "observed": run} if j < 0 else {"observed": value} if state == FROZEN else {})
                    self.ailments[j] = own
            if begun:
                yield Finding(first + row, onset, KINDS[state], [j for j in begun if j >= 0]), more


def _one_alarm_a_row(events: list[Alarm]) -> list[Alarm]:
    """So that `update` can give them all. The first takes the others' columns."""
    merged: list[Alarm] = []
    for _, group in groupby(events, lambda own: own.index):
        same = list(group)
        merged += [own for own in same if own.event != "alarm"]
        if alarms := [own for own in same if own.event == "alarm"]:
            merged.append(replace(alarms[0], columns=list(dict.fromkeys(name for own in alarms for name in own.columns))))
    return merged
