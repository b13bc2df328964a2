"""Feeding a file or a pipe to a detector, with checkpoints that know how far which file has been read."""

import time
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from neyman.data.table import Table
from neyman.errors import silenced
from neyman.io.files import Files
from neyman.monitoring.alarms import Alarm
from neyman.monitoring.channels import Rows
from neyman.monitoring.detector import Detector
from neyman.monitoring.history import History

_SECONDS_BETWEEN_CHECKPOINTS = 2.0
_WORK_OVER_SAVING = 10  # a large state is saved less often
_REMEMBERED_FILES = 100


class Watch:
    """A file is known by its rows, and not by its name: by their number, and a checksum of all but the last.

    The last may have been only half written.
    """

    def __init__(self, detector: Detector, checkpoint: Path | None, keeps_history: bool) -> None:
        self.detector, self._checkpoint = detector, checkpoint
        self.history = History(detector) if keeps_history else None
        self._saved_at, self._saving_took = time.monotonic(), 0.0

    def events(self, files: Files, replayed: bool = False, follow: bool = False) -> Iterator[Alarm]:
        """A checkpoint is written only after its alarms have been taken."""
        if files.paths[0].is_pipe:
            skip = self.detector.rows_seen if replayed else 0
            yield from self._of(files.live(self.detector.schema), skip, self._last([0, 0]))
            return
        while True:
            source = self._source(files)
            yield from self._of(files.live(self.detector.schema, follow), source[0], source)
            if not follow:
                return

    def _of(self, files: Files, skip: int, source: list) -> Iterator[Alarm]:
        fingerprint = _Fingerprint()
        for table, rows in self._pieces(files):
            seen = max(skip - fingerprint.rows, 0)
            fingerprint.add(rows)
            if seen < len(table):
                table, rows = (table.take(slice(seen, None)), rows.take(slice(seen, None))) if seen else (table, rows)
                events = self.detector.take(table, rows, self.history)[0]
                source[:] = fingerprint.rows, fingerprint.checksum
                yield from events
                waited = time.monotonic() - self._saved_at - _WORK_OVER_SAVING * self._saving_took
                if waited > (0 if events else _SECONDS_BETWEEN_CHECKPOINTS):
                    self._save()
        self._save()

    def _source(self, files: Files) -> list:
        """The longest of the files read so far with which this one starts, or else a new entry."""
        sources, fingerprint, found = self.detector.sources, _Fingerprint(), [0, 0]
        waiting = sorted((own for own in sources if own[0]), key=lambda own: own[0])
        if waiting and self._checkpoint and not (len(files.paths) == 1 and _is_empty(files)):
            with silenced(), closing(self._pieces(files.live(self.detector.schema))) as pieces:  # type: ignore[type-var]
                for _, rows in pieces:
                    while waiting and (count := waiting[0][0] - fingerprint.rows) <= len(rows.seconds):
                        fingerprint.add(rows.take(slice(count)))
                        rows, own = rows.take(slice(count, None)), waiting.pop(0)
                        found = own if own[1] in (None, fingerprint.checksum) else found
                    if not waiting:
                        break
                    fingerprint.add(rows)
        return self._last(found)

    def _last(self, source: list) -> list:
        others = (own for own in self.detector.sources if own is not source and own[0] and own[1] is not None)
        self.detector.sources = [*others, source][-_REMEMBERED_FILES:]
        return source

    def _pieces(self, files: Files) -> Iterator[tuple[Table, Rows]]:
        for piece, chosen in files.pieces():
            if len(table := self.detector.schema.completed(piece.where(chosen))):
                yield table, self.detector.channels.rows(table)

    def _save(self) -> None:
        if self._checkpoint:
            started = time.monotonic()
            self.detector.save(self._checkpoint)
            self._saved_at = time.monotonic()
            self._saving_took = self._saved_at - started


class _Fingerprint:
    def __init__(self) -> None:
        self.rows, self.checksum, self._last = 0, 0, b""

    def add(self, rows: Rows) -> None:
        numbers = np.nan_to_num(np.column_stack([rows.watched, rows.given, rows.seconds]), nan=-np.pi).astype(
            "<f8", "C"
        )
        if len(numbers):
            self.checksum = zlib.crc32(
                numbers[:-1].tobytes(), zlib.crc32(self._last, self.checksum if self.rows > 1 else 0)
            )
            self.rows, self._last = self.rows + len(numbers), numbers[-1].tobytes()
            if self.rows == 1:  # a lone row must tell its file
                self.checksum = zlib.crc32(self._last)


def _is_empty(files: Files) -> bool:
    return bool((path := files.paths[0].path) and not path.stat().st_size)
