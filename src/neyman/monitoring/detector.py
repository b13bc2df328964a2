"""A fitted detector, and the state of the stream that it watches."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike

from neyman.data.column_subset import ColumnSubset
from neyman.data.sample import real_numbers
from neyman.errors import NeymanError, require_number
from neyman.io.sources import SampleLike
from neyman.model.records import SavedDetector
from neyman.monitoring.alarms import Alarm
from neyman.monitoring.logs.channels import Rows, machine_name
from neyman.monitoring.logs.recordings import as_log
from neyman.monitoring.logs.times import Timestamps, given_stamps, label_as_time, spoken
from neyman.monitoring.streams.expectation import Expectation
from neyman.monitoring.streams.fleet import Fleet
from neyman.text import aligned, listing, printable

_WORST_LOG_ERROR = 3.0  # past it, the range of the period would span five powers of ten
_NOTHING_GIVEN, _NO_TIME = np.zeros((1, 0)), np.full(1, np.nan)


class Detector(Fleet):
    """Watches a stream for changes. `update`, `scan` and `events` continue the same stream, in any mixture.

    A lasting fault gives one alarm. The other columns are still watched, and its own for a much larger change.
    A detector comes from `fit_detector` or from `load`.

    Attributes
    ----------
    threshold
        Of the statistic. It may be set.
    order
        The number of earlier rows that a row depends on.
    rows_seen, statistic
        The stream's rows so far, and the statistic at the last.
    summary
        The figures and notes of the fit, by name.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> detector = ny.fit_detector(rng.normal(size=(2000, 2)))
    >>> detector.update([0.3, -1.2]) is None
    True
    >>> [(alarm.index, alarm.columns) for alarm in detector.scan(rng.normal([0, 10], size=(60, 2)))]
    [(1, ['x1'])]
    >>> detector.accept()
    ['x1']
    >>> detector.save("detector.onnx")
    >>> ny.load("detector.onnx").rows_seen
    61
    """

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

    def update(
        self, row: ArrayLike | Sequence[object] | Mapping[str, object], timestamp: object = None
    ) -> Alarm | None:
        """Take one row, and give its alarm if it raises one.

        Parameters
        ----------
        row
            A number, a sequence in the order of the columns, or a mapping by name, such as a row of a frame.
        timestamp
            Its time, unless the row holds that.
        """
        channels, columns, values = self.channels, self.schema.columns, None
        if isinstance(row, Mapping) or hasattr(row, "to_dict"):
            named: Mapping[str, object] = row if isinstance(row, Mapping) else row.to_dict()
            if timestamp is None and len(channels.times.columns) == 1:
                timestamp = named.get(channels.times.columns[0])
            if timestamp is None and named is not row:
                timestamp = label_as_time(getattr(row, "name", None))
            if channels.are_plain and (timestamp is not None or len(named) == len(columns)):
                with suppress(KeyError):
                    values = real_numbers([named[name] for name in columns])
        elif channels.are_plain:
            if (values := real_numbers(row)) is None or values.size != len(columns):
                raise NeymanError(f"A row must hold {len(columns)} numbers, for {listing(columns)}; not {row!r:.80}.")
        elif not np.iterable(row) or isinstance(row, str) or len(row := list(row)) != len(columns):
            raise NeymanError(f"A row must hold {len(columns)} values, for {listing(columns)}; not {row!r:.80}.")
        else:
            named = dict(zip(columns, row))
        stamps = None if timestamp is None else given_stamps([timestamp], 1)
        if values is None or values.size != len(columns):
            table = {name: [value] for name, value in named.items()}
            return next(iter(self.scan(cast(SampleLike, table), stamps)), None)
        seconds = _NO_TIME
        if stamps is not None and math.isnan((seconds := np.array([channels.times.second(timestamp)]))[0]):
            seconds = channels.times.seconds(stamps)
        rows, path = Rows(channels.readings(values.reshape(1, -1)), _NOTHING_GIVEN, seconds, stamps), np.empty(1)
        events = self.stream("").take(rows, (self.rows_seen,), path)[0]
        self.rows_seen, self.statistic = self.rows_seen + 1, path.item()
        return events[-1] if events and events[-1].event == "alarm" else None

    def scan(self, rows: SampleLike, timestamps: Timestamps | None = None) -> list[Alarm]:
        """Take many rows, and give their alarms.

        Parameters
        ----------
        rows
            An array, a frame or a file.
        timestamps
            One for each row. By default the times come from its columns or its index.
        """
        return self.trace(rows, timestamps)[0]

    def events(self, rows: SampleLike, timestamps: Timestamps | None = None) -> list[Alarm]:
        """The alarms, and also an event "cleared" where a fault has ended.

        Parameters
        ----------
        rows, timestamps
            As for `scan`.
        """
        return self._of(rows, timestamps)[0]

    def trace(self, rows: SampleLike, timestamps: Timestamps | None = None) -> tuple[list[Alarm], np.ndarray]:
        """The alarms, and also the statistic at each row.

        Parameters
        ----------
        rows, timestamps
            As for `scan`.
        """
        events, path = self._of(rows, timestamps)
        return [own for own in events if own.event == "alarm"], path

    def accept(self, machine: object = None) -> list[str]:
        """Take each change that lasts as the new normal, and give the columns concerned.

        Parameters
        ----------
        machine
            The name of the only machine to do so for. By default all.
        """
        if machine is not None and machine_name(machine) not in self.normals:
            raise NeymanError(f"The detector has no machine {machine!r:.80}.")
        streams = [own for name, own in self.streams.items() if machine is None or name == machine_name(machine)]
        return list(dict.fromkeys(self.channels.names[j] for own in streams for j in own.accept()))

    def evidence(self, rows: np.ndarray) -> np.ndarray:
        """Each known fault's increments, as (row, fault). The stream is not touched.

        Parameters
        ----------
        rows
            An array of (row, column). Its first `order` rows serve only as a past.
        """
        if not self.rule.learned or not self.channels.are_plain:
            raise NeymanError("Only a detector of known faults in plain numeric columns has such increments.")
        plain = Rows(self.channels.readings(rows), np.zeros((len(rows), 0)), np.full(len(rows), np.nan))
        return self.rule.learned.features(Expectation(self.normals[""], learns=False).take(plain).table[0])

    def false_alarm_chance(self, horizon: float) -> float:
        """The chance of a false alarm within a horizon.

        Parameters
        ----------
        horizon
            A number of rows.
        """
        require_number("horizon", horizon, 0, math.inf)
        return -math.expm1(-horizon / self.summary["estimated_period"])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the detector with the state of its stream, which includes the last few hundred rows.

        Parameters
        ----------
        path
            Of the file, which `load` reads.
        """
        from neyman.monitoring.saved.saving import save

        save(self, path)

    @classmethod
    def from_record(cls, graph: bytes, record: SavedDetector, origin: object) -> Self:
        from neyman.monitoring.saved.saving import load

        return load(cls, graph, record, origin)

    def __repr__(self) -> str:
        summary, period, channels = self.summary, self.summary["false_alarm_period"], self.channels
        horizon, pace = round(period / 10), summary["seconds_a_row"]
        estimate, error = summary["estimated_period"], summary["period_log_error"]
        likely = "the recordings cannot show how many there will be"
        if error < _WORST_LOG_ERROR:
            likely = f"probably one in {estimate / math.exp(2 * error):,.0f} to {estimate * math.exp(2 * error):,.0f}"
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
            ("false alarms", f"{asked} asked for; {likely}"),
            (f"in {horizon:,} rows", f"a false alarm has the chance {self.false_alarm_chance(horizon):.2g}"),
            *((f"delay for {name}", f"{delay:.3g} rows") for name, delay in summary["expected_delay"].items()),
        ]
        notes = (f"Note: {printable(note)}" for note in summary["notes"])
        return "\n".join(["Change detector", aligned([row for row in rows if row[1] != ""]), *notes])

    def _of(self, source: SampleLike, timestamps: Timestamps | None) -> tuple[list[Alarm], np.ndarray]:
        """Rows that cannot be read leave the stream as it was."""
        table = as_log(source, "the stream", ColumnSubset().with_text(self.schema.text))
        if not len(table := self.schema.completed(table)):
            return [], np.empty(0)
        rows = self.channels.rows(table)
        if timestamps is not None:
            stamps = given_stamps(timestamps, len(table))
            rows = rows._replace(stamps=stamps, seconds=self.channels.times.seconds(stamps))
        return self.take(table, rows)
