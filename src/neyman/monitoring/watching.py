"""Feeding a file or a pipe to a detector, with checkpoints."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neyman.data.table import Table
from neyman.monitoring.alarms import Alarm
from neyman.monitoring.detector import Detector
from neyman.monitoring.recordings import time_column

_SECONDS_BETWEEN_CHECKPOINTS = 2.0
_MOST_POINTS = 4000
_ROWS_IN_A_BATCH = 4096


class Batch(NamedTuple):
    values: np.ndarray  # (row, column)
    timestamps: list[str | None]


class Watch:
    """Keeps, in constant memory, the statistic's peaks over equal stretches of the stream."""

    def __init__(self, detector: Detector, checkpoint: Path | None) -> None:
        self.detector, self._checkpoint, self._saved_at = detector, checkpoint, time.monotonic()
        self.first_row, self.stride, self.peaks = detector.rows_seen, 1, np.full(_MOST_POINTS, np.nan)
        self.alarm_rows: list[int] = []

    def events(self, batches: Iterator[Batch], skip: int) -> Iterator[Alarm]:
        """A checkpoint is written only after its alarms have been taken."""
        for batch in batches:
            seen, skip = min(skip, len(batch.values)), max(skip - len(batch.values), 0)
            if seen < len(batch.values):
                alarms, path = self.detector.take(batch.values[seen:], batch.timestamps[seen:])
                self._remember(np.concatenate(path), alarms)
                yield from alarms
                if alarms or time.monotonic() - self._saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
                    self._save()
        self._save()

    def _save(self) -> None:
        if self._checkpoint:
            self.detector.save(self._checkpoint)
            self._saved_at = time.monotonic()

    def _remember(self, path: np.ndarray, alarms: list[Alarm]) -> None:
        end = self.detector.rows_seen - self.first_row
        while end > self.stride * _MOST_POINTS:
            self.peaks = np.r_[np.fmax(self.peaks[::2], self.peaks[1::2]), np.full(_MOST_POINTS // 2, np.nan)]
            self.stride *= 2
        np.fmax.at(self.peaks, np.arange(end - len(path), end) // self.stride, path)
        self.alarm_rows = [*self.alarm_rows, *(alarm.index for alarm in alarms)][-_MOST_POINTS:]


def table_batches(table: Table, detector: Detector) -> Iterator[Batch]:
    values, clock = table.numbers(detector.schema.match(table), finite=False), time_column(table)
    for start in range(0, len(values), _ROWS_IN_A_BATCH):
        rows = slice(start, start + _ROWS_IN_A_BATCH)
        stamps = (
            table.written.get(clock, table[clock])[rows].astype(str).tolist() if clock else [""] * len(values[rows])
        )
        yield Batch(values[rows].astype(float), [stamp or None for stamp in stamps])
