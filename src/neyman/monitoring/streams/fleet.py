"""The streams of all machines in a log: all that a detector knows, and all that it has seen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from neyman.data.table import Table
from neyman.monitoring.alarms import Alarm
from neyman.monitoring.learning.normal import Normal
from neyman.monitoring.logs.channels import Channels, Rows
from neyman.monitoring.streams.machine import Rule
from neyman.monitoring.streams.silence import Silence
from neyman.monitoring.streams.stream import Stream
from neyman.progress import progress

_CELLS_AT_ONCE = 2**17  # so that a batch stays in the cache
# Takes a machine's name, and some of its rows: their indices, the table of `Expected`, and the statistic.
type Observer = Callable[[str, np.ndarray, np.ndarray, np.ndarray], None]


class DetectorSummary(TypedDict):
    false_alarm_period: float  # in rows, as asked for
    estimated_period: float
    period_log_error: float  # the standard error of the estimate's logarithm
    seconds_a_row: float | None
    interleaved: bool  # whether the machines' rows come in the order of time
    threshold: float
    quiet_rows: int  # after which a long fault is over
    order: int
    window: int  # the rows that one increment depends on
    seasons: list[str]
    counters: list[str]
    expected_delay: dict[str, float]  # in rows, for each fault
    notes: list[str]


@dataclass
class Source:
    """A file, as far as `neyman watch` has read it."""

    rows: int = 0
    checksum: int | None = 0  # None in formats 1 to 3


class Fleet:
    def __init__(self, channels: Channels, normals: dict[str, Normal], rule: Rule, summary: DetectorSummary) -> None:
        self.channels, self.normals, self.rule, self.summary = channels, normals, rule, summary
        self.schema, self.quiet_rows = channels.schema, rule.quiet_rows
        self._clocks = {name: own.clocks[["step", "longest"]][0].item() for name, own in normals.items()}
        self.reset()

    def reset(self) -> None:
        """Forget the stream and all that it has taught, and count from 0 again."""
        self.rows_seen, self.statistic = 0, 0.0
        self.streams: dict[str, Stream] = {}
        self.strangers: set[str] = set()  # machines that have no normal
        self.silence = Silence()
        self.sources: list[Source] = []

    def take(self, table: Table, every: Rows, observe: Observer | None = None) -> tuple[list[Alarm], np.ndarray]:
        """The events and the statistic, for a table whose rows have been read already."""
        events, path = list[Alarm](), np.zeros(len(table))
        size, indices = _CELLS_AT_ONCE // max(len(self.channels.names), 16), self.rows_seen + np.arange(len(table))
        with progress("Scanning", len(table), "rows") as bar:
            for name, own in (machines := self.channels.machines(table)).items():
                if name not in self.normals:
                    events += self._stranger(name, int(indices[own[0]]), every.take(own[:1]))
                    continue
                for part in np.split(own, range(size, len(own), size)) if len(own) > size else [own]:
                    rows, piece = (
                        every.take(part if self.channels.by else slice(part[0], part[-1] + 1)),
                        np.empty(len(part)),
                    )
                    found, expected = self.stream(name).take(rows, indices[part].tolist(), piece)
                    events += found
                    path[part] = piece
                    if observe:
                        observe(name, indices[part], expected, piece)
                    bar.update(len(part))
        if self.summary["interleaved"] and every.stamps is not None:
            events = self.silence.noticed(every, machines, self._clocks, self.rows_seen, events)
        self.rows_seen, self.statistic = self.rows_seen + len(table), float(path[-1])
        return sorted(events, key=lambda own: (own.index, own.machine or "")), path

    def stream(self, name: str) -> Stream:
        if name not in self.streams:
            self.streams[name] = Stream(
                name if self.channels.by else None, self.normals[name], self.rule, self.channels
            )
        return self.streams[name]

    def _stranger(self, name: str, index: int, rows: Rows) -> list[Alarm]:
        if name in self.strangers or not name.strip("/"):  # a malformed line names no machine
            return []
        self.strangers.add(name)
        stamp = None if rows.stamps is None else rows.stamps[0]
        return [Alarm(index, index, stamp, "unknown machine", list(self.channels.by), 0.0, "alarm", name, stamp)]
