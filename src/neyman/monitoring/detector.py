"""A fitted detector, and the state of the stream that it watches."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from neyman.data.sample import real_numbers
from neyman.data.table import Table
from neyman.errors import NeymanError, require_number
from neyman.monitoring.alarms import Alarm
from neyman.monitoring.baseline.expectation import Expectation
from neyman.monitoring.channels import Channels, Rows, machine_name
from neyman.monitoring.history import History
from neyman.monitoring.machine import Rule
from neyman.monitoring.normal import Normal
from neyman.monitoring.recordings import as_log
from neyman.monitoring.silence import Silence
from neyman.monitoring.stream import Stream
from neyman.monitoring.times import given_stamps, label_as_time, spoken
from neyman.progress import progress
from neyman.text import aligned, listing, printable

_CELLS_AT_ONCE = 2**17  # so that a batch stays in the cache
_NOTHING_GIVEN, _NO_TIME = np.zeros((1, 0)), np.full(1, np.nan)


class Detector:
    """Watches a stream for changes. `update`, `scan` and `events` continue the same stream, in any mixture.

    A lasting fault gives one alarm. The other columns are still watched, and its own for a much larger change.
    """

    def __init__(self, channels: Channels, normals: dict[str, Normal], rule: Rule, summary: dict[str, Any]) -> None:
        self.channels, self.normals, self.rule, self.summary = channels, normals, rule, summary
        self.schema, self.quiet_rows = channels.schema, rule.quiet_rows
        self._clocks = {name: own.clocks[["step", "longest"]][0].item() for name, own in normals.items()}
        self.reset()

    @property
    def order(self) -> int:
        return self.summary["order"]

    @property
    def threshold(self) -> float:
        return self.rule.threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        self.rule.threshold = value
        for stream in self.streams.values():
            stream.machine.streams["threshold"] = value

    def reset(self) -> None:
        """Forget the stream and all that it has taught, and count from 0 again."""
        self.rows_seen, self.statistic = 0, 0.0
        self.streams: dict[str, Stream] = {}
        self.strangers: set[str] = set()  # machines that have no normal
        self.silence = Silence()
        self.sources: list[list] = []  # the files that `neyman watch` has read: their rows, and a checksum

    def update(self, row: Any, timestamp: Any = None) -> Alarm | None:
        """Take one row: a number, a sequence in the order of the columns, or a mapping by name."""
        channels, columns = self.channels, self.schema.columns
        if isinstance(row, Mapping) or hasattr(row, "to_dict"):
            label, values = getattr(row, "name", None) if hasattr(row, "to_dict") else None, None
            row = row if isinstance(row, Mapping) else row.to_dict()
            if timestamp is None and len(channels.times.columns) == 1:
                timestamp = row.get(channels.times.columns[0])
            if timestamp is None and label is not None:
                timestamp = label_as_time(label)
            if channels.are_plain and (timestamp is not None or len(row) == len(columns)):
                with suppress(KeyError):
                    values = real_numbers([row[name] for name in columns])
        elif channels.are_plain:
            if (values := real_numbers(row)) is None or values.size != len(columns):
                raise NeymanError(f"A row must hold {len(columns)} numbers, for {listing(columns)}; not {row!r:.80}.")
        elif not np.iterable(row) or isinstance(row, str) or len(row := list(row)) != len(columns):
            raise NeymanError(f"A row must hold {len(columns)} values, for {listing(columns)}; not {row!r:.80}.")
        else:
            row, values = dict(zip(columns, row)), None
        stamps = None if timestamp is None else [timestamp]
        if values is None or values.size != len(columns):
            return next(iter(self.scan({name: [value] for name, value in row.items()}, stamps)), None)
        seconds = _NO_TIME
        if stamps and math.isnan((seconds := np.array([channels.times.second(timestamp)]))[0]):
            seconds = channels.times.seconds(given_stamps(stamps, 1))
        rows, path = Rows(channels.readings(values.reshape(1, -1)), _NOTHING_GIVEN, seconds, stamps), np.empty(1)
        events = self.stream("").take(rows, (self.rows_seen,), path)[0]
        self.rows_seen, self.statistic = self.rows_seen + 1, path.item()
        return events[-1] if events and events[-1].event == "alarm" else None

    def scan(self, rows: Any, timestamps: Sequence[Any] | None = None) -> list[Alarm]:
        """Take an array, a frame or a file of rows, and give its alarms. Times come from its columns, unless given."""
        return [own for own in self.events(rows, timestamps) if own.event == "alarm"]

    def events(self, rows: Any, timestamps: Sequence[Any] | None = None) -> list[Alarm]:
        """As `scan`, and also an event "cleared" where a fault has ended."""
        return self._of(rows, timestamps)[0]

    def trace(self, rows: Any, timestamps: Any = None) -> tuple[list[Alarm], np.ndarray]:
        """As `scan`, and also the statistic at each row."""
        events, path = self._of(rows, timestamps)
        return [own for own in events if own.event == "alarm"], path

    def take(self, table: Table, every: Rows, history: History | None = None) -> tuple[list[Alarm], np.ndarray]:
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
                    if history:
                        history.add(name, indices[part], expected, piece)
                    bar.update(len(part))
        if self.summary["interleaved"] and every.stamps is not None:
            events = self.silence.noticed(every, machines, self._clocks, self.rows_seen, events)
        if history:
            history.note(events)
        self.rows_seen, self.statistic = self.rows_seen + len(table), float(path[-1])
        return sorted(events, key=lambda own: (own.index, own.machine or "")), path

    def accept(self, machine: Any = None) -> list[str]:
        """Take each change that lasts as the new normal, or only one machine's. Gives the columns concerned."""
        if machine is not None and machine_name(machine) not in self.normals:
            raise NeymanError(f"The detector has no machine {machine!r:.80}.")
        streams = [own for name, own in self.streams.items() if machine is None or name == machine_name(machine)]
        return list(dict.fromkeys(self.channels.names[j] for own in streams for j in own.accept()))

    def evidence(self, rows: np.ndarray) -> np.ndarray:
        """Each known fault's increments, for the rows of an array that have a full past. The stream is not touched."""
        if not self.rule.learned or not self.channels.are_plain:
            raise NeymanError("Only a detector of known faults in plain numeric columns has such increments.")
        plain = Rows(self.channels.readings(rows), np.zeros((len(rows), 0)), np.full(len(rows), np.nan))
        return self.rule.learned.features(Expectation(self.normals[""], learns=False).take(plain).table[0])

    def false_alarm_chance(self, horizon: float) -> float:
        """The chance of a false alarm within so many rows."""
        require_number("horizon", horizon, 0, math.inf)
        return -math.expm1(-horizon / self.summary["estimated_period"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the detector with the state of its stream, which includes the last few hundred rows."""
        from neyman.monitoring.saving import save

        save(self, path)

    def __repr__(self) -> str:
        summary, period, channels = self.summary, self.summary["false_alarm_period"], self.channels
        horizon, pace = round(period / 10), summary["seconds_a_row"]
        low, high = (summary["estimated_period"] * math.exp(sign * 2 * summary["period_log_error"]) for sign in (-1, 1))
        asked = f"one in {period:,.0f} rows" + (f" ({spoken(period * pace)})" if pace else "")
        rows = [
            ("columns", listing(channels.watched)),
            ("counters", listing(summary["counters"])),
            ("given", listing(channels.given)),
            ("machines", f"{len(self.normals):,}, by {listing(channels.by)}" if channels.by else ""),
            ("time", listing(channels.times.columns)),
            ("season", listing(summary["seasons"])),
            ("order", summary["order"]),
            ("threshold", self.threshold),
            ("false alarms", f"{asked} asked for; probably one in {low:,.0f} to {high:,.0f}"),
            (f"in {horizon:,} rows", f"a false alarm has the chance {self.false_alarm_chance(horizon):.2g}"),
            *((f"delay for {name}", f"{delay:.3g} rows") for name, delay in summary["expected_delay"].items()),
        ]
        notes = (f"Note: {printable(note)}" for note in summary["notes"])
        return "\n".join(["Change detector", aligned([row for row in rows if row[1] != ""]), *notes])

    def _of(self, source: Any, timestamps: Any) -> tuple[list[Alarm], np.ndarray]:
        """Rows that cannot be read leave the stream as it was."""
        if not len(table := self.schema.completed(as_log(source, "the stream"))):
            return [], np.empty(0)
        rows = self.channels.rows(table)
        if timestamps is not None:
            stamps = given_stamps(timestamps, len(table))
            rows = rows._replace(stamps=stamps, seconds=self.channels.times.seconds(stamps))
        return self.take(table, rows)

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
