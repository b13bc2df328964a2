"""A fitted detector, and the state of the stream that it watches."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from neyman.data.sample import real_numbers
from neyman.data.schema import Schema
from neyman.decide.sequential.alarms import Alarm, look_back
from neyman.decide.sequential.autoregression import Autoregression
from neyman.decide.sequential.recordings import lagged, time_column
from neyman.decide.sequential.statistic import Statistic
from neyman.errors import NeymanError, require_number
from neyman.io.sources import as_table
from neyman.model.archive import write_archive
from neyman.model.runtime import Runtime
from neyman.progress import progress
from neyman.text import aligned, listing, printable

_REMEMBERED_ROWS = 256  # an onset is looked for among these
_LEAST_CALM_ROWS = 8
_CELLS_SCORED_AT_ONCE = 2**22


class Detector:
    """Watches a stream for a change. `update` and `scan` continue the same stream, in any mixture.

    After an alarm the statistic restarts. Further crossings are taken for the same fault, and stay silent until
    `quiet_rows` rows have passed without one. But if the stream calms straight after an alarm, that alarm was
    probably false, and it silences nothing.
    """

    def __init__(
        self, graph: bytes, schema: Schema, normal: Autoregression, statistic: Statistic, summary: dict[str, Any]
    ) -> None:
        self._graph, self.schema, self._normal, self.recursion, self.summary = graph, schema, normal, statistic, summary
        self.threshold: float = summary["threshold"]
        self.quiet_rows: int = summary["quiet_rows"]
        self._lags, self._width = summary["window"], len(schema.columns)
        self._runtime = Runtime(graph)
        self.reset()

    @property
    def order(self) -> int:
        return self.summary["order"]

    def reset(self) -> None:
        """Forget the stream, and count from 0 again."""
        self.rows_seen, self.statistic = 0, 0.0
        self._state, self._restarted, self._silent_until = self.recursion.start(), 0, 0
        self._confirmed = False  # whether the last alarm was followed at once by another crossing
        self._recent = np.tile(self._normal.mean, (2 * _REMEMBERED_ROWS + self._lags, 1))  # the newest is at _end - 1
        self._end = _REMEMBERED_ROWS + self._lags

    def update(self, row: Any, timestamp: Any = None) -> Alarm | None:
        """Take one row: a number, a sequence in the order of the columns, or a mapping by name."""
        if isinstance(row, Mapping) or hasattr(row, "to_dict"):
            named = row if isinstance(row, Mapping) else row.to_dict()
            alarms = self.scan(
                {name: [value] for name, value in named.items()}, None if timestamp is None else [timestamp]
            )
            return alarms[0] if alarms else None
        values = real_numbers(row)
        if values is None or values.size != self._width:
            raise NeymanError(
                f"A row must hold {self._width} numbers, for {listing(self.schema.columns)}; not {row!r:.80}."
            )
        alarms = self.take(values.reshape(1, -1), (timestamp,))[0]
        return alarms[0] if alarms else None

    def scan(self, rows: Any, timestamps: Sequence[Any] | None = None) -> list[Alarm]:
        """Take an array, a frame or a file of rows. Times come from its time column, unless given."""
        return self.trace(rows, timestamps)[0]

    def trace(self, rows: Any, timestamps: Any = None) -> tuple[list[Alarm], np.ndarray]:
        """As `scan`, and also the statistic at each row."""
        table = self.schema.completed(as_table(rows, "the stream"))
        if not len(table):
            return [], np.empty(0)
        if timestamps is None and (clock := time_column(table)):
            timestamps = table[clock]
        if timestamps is not None:
            timestamps = np.asarray(timestamps, None if hasattr(timestamps, "dtype") else object)
            if timestamps.shape != (len(table),):
                raise NeymanError(
                    f"There are {len(table):,} rows, but the timestamps have the shape {timestamps.shape}."
                )
        values, alarms, path = table.numbers(self.schema.match(table), finite=False), [], []
        size = max(256, _CELLS_SCORED_AT_ONCE // (self._lags * self._width + len(self._state)))
        with progress("Scanning", len(values), "rows") as bar:
            for start in range(0, len(values), size):
                part = slice(start, start + size)
                found, own = self.take(
                    np.asarray(values[part], float), None if timestamps is None else timestamps[part]
                )
                alarms += found
                path += own
                bar.update(size)
        return alarms, np.concatenate(path)

    def take(self, values: np.ndarray, timestamps: Any) -> tuple[list[Alarm], list[np.ndarray]]:
        """The one step behind `update` and `scan`, for float64 (row, column). Also returns the statistic, in pieces."""
        first, count = self.rows_seen, len(values)
        rows, end = self._appended(values)
        fresh = rows[end - count - self._lags + 1 : end]
        windows = fresh[::-1].reshape(1, -1) if count == 1 else lagged(fresh, self._lags - 1).reshape(count, -1)
        evidence = self._runtime.matrix("evidence", windows)
        if first < self._lags - 1:  # the first rows have no past to be judged by
            evidence[: self._lags - 1 - first] = 0
        alarms, path, done, size = [], [], 0, self.recursion.most_steps
        while done < count:
            statistic, parts, states = self.recursion.advance(self._state, evidence[done : done + size])
            crossed = statistic >= self.threshold
            last = int(crossed.argmax())
            if crossed[last]:
                index = first + done + last
                if index >= self._silent_until or not self._confirmed:
                    stamp = None if timestamps is None else timestamps[done + last]
                    seen = done + last + 1
                    alarm = self._alarm(
                        index, stamp, rows[: end - count + seen], evidence[:seen], parts[last], statistic[last]
                    )
                    self._confirmed = index < self._silent_until and alarm.onset < self._restarted + _LEAST_CALM_ROWS
                    alarms += [] if self._confirmed else [alarm]
                self._state, self._restarted = self.recursion.start(), index + 1
                self._silent_until = index + 1 + self.quiet_rows
            else:
                last, self._state = len(statistic) - 1, states[-1]
            path.append(statistic[: last + 1])
            done, size = done + last + 1, min(4 * last + 16, self.recursion.most_steps)
        self.rows_seen, self.statistic = first + count, float(path[-1][-1])
        return alarms, path

    def evidence(self, rows: np.ndarray) -> np.ndarray:
        """The increments, for each row of an array that has a full past. The stream is not touched."""
        windows = lagged(rows, self._lags - 1)
        return self._runtime.matrix("evidence", windows.reshape(len(windows), -1))

    def false_alarm_chance(self, horizon: float) -> float:
        """The chance of a false alarm within so many rows."""
        require_number("horizon", horizon, 0, math.inf)
        return -math.expm1(-horizon / self.summary["estimated_period"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the detector with the state of its stream, which includes the last few hundred rows."""
        state = {
            "rows_seen": self.rows_seen,
            "statistic": self.statistic,
            "sums": self._state.tolist(),
            "restarted": self._restarted,
            "silent_until": self._silent_until,
            "confirmed": self._confirmed,
            "recent": self._recent[: self._end][
                len(self._recent[: self._end]) - min(self.rows_seen, _REMEMBERED_ROWS + self._lags) :
            ].tolist(),
        }
        own = {"normal": self._normal.record(), "statistic": self.recursion.record(), "state": state}
        write_archive(
            path, self._graph, {"kind": "detector", **asdict(self.schema), "summary": self.summary, "detector": own}
        )

    @classmethod
    def from_record(cls, graph: bytes, record: dict[str, Any]) -> "Detector":
        own, state = record["detector"], record["detector"]["state"]
        parts = Autoregression.from_record(own["normal"]), Statistic.from_record(own["statistic"])
        detector = cls(graph, Schema.from_record(record), *parts, record["summary"])
        detector._appended(np.reshape(state["recent"], (-1, detector._width)))
        detector.rows_seen, detector.statistic, detector._state = (
            state["rows_seen"],
            state["statistic"],
            np.array(state["sums"]),
        )
        detector._restarted, detector._silent_until = state["restarted"], state["silent_until"]
        detector._confirmed = state["confirmed"]
        return detector

    def __repr__(self) -> str:
        summary, period = self.summary, self.summary["false_alarm_period"]
        horizon = round(period / 10)
        low, high = (summary["estimated_period"] * math.exp(sign * 2 * summary["period_log_error"]) for sign in (-1, 1))
        rows = [
            ("columns", listing(self.schema.columns)),
            ("order", summary["order"]),
            ("threshold", self.threshold),
            (
                "false alarms",
                f"one in {period:,.0f} rows asked for; probably one in {low:,.0f} to {high:,.0f}",
            ),
            (f"in {horizon:,} rows", f"a false alarm has the chance {self.false_alarm_chance(horizon):.2g}"),
            *((f"delay for {name}", f"{delay:.3g} rows") for name, delay in summary["expected_delay"].items()),
        ]
        return "\n".join(["Change detector", aligned(rows), *(f"Note: {printable(note)}" for note in summary["notes"])])

    def _appended(self, values: np.ndarray) -> tuple[np.ndarray, int]:
        """An array that ends, at the returned position, with the recent rows and these; their gaps filled."""
        kept, start = _REMEMBERED_ROWS + self._lags, self._end
        rows, end = self._recent, start + len(values)
        if end > len(rows):
            rows, start, end = np.concatenate([rows[start - kept : start], values]), kept, kept + len(values)
        rows[start:end] = values
        if not np.abs(values).max(initial=0) < 1e100:
            rows[start:end] = np.where(np.isfinite(values), np.clip(values, -1e100, 1e100), np.nan)
            for row in np.flatnonzero(np.isnan(rows[start:end]).any(axis=1)):
                rows[start + row] = self._normal.filled(
                    rows[start + row], rows[: start + row], self.rows_seen + int(row)
                )
        if rows is not self._recent:
            self._recent[:kept] = rows[end - kept : end]
        self._end = end if rows is self._recent else kept
        return rows, end

    def _alarm(
        self, index: int, timestamp: Any, rows: np.ndarray, evidence: np.ndarray, parts: np.ndarray, statistic: float
    ) -> Alarm:
        count = max(1, min(index + 1 - max(self._restarted, self._lags - 1), _REMEMBERED_ROWS))
        recent, leader = rows[-(count + self._lags - 1) :], int(parts.argmax())
        increments = None
        if leader < self.recursion.cusums:  # this batch's evidence may not reach back far enough
            increments = (evidence[-count:] if len(evidence) >= count else self.evidence(recent))[:, leader]
        changed, columns = look_back(self._normal.white(lagged(recent, self._lags - 1)), increments)
        names = [self.schema.columns[column] for column in columns]
        return Alarm(index, index + 1 - changed, timestamp, self.recursion.names[leader], names, float(statistic))
