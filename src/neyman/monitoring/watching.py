"""Feeding a file or a pipe to a detector, with checkpoints that know how far which file has been read."""

import re
import threading
import time
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from neyman.data.table import Table
from neyman.errors import NeymanError, silenced, warn
from neyman.io.files import Files
from neyman.monitoring.alarms import Alarm
from neyman.monitoring.detector import Detector
from neyman.monitoring.history import History
from neyman.monitoring.logs.channels import Rows
from neyman.monitoring.streams.fleet import Source

_SECONDS_BETWEEN_CHECKPOINTS = 2.0
_WORK_OVER_SAVING = 10  # a large state is saved less often
_REMEMBERED_FILES = 100
_ROWS_AT_ONCE = 2**17
_LAST_BYTES = 4096
Pieces = Generator[tuple[Table, Rows]]


class Watch:
    """A file is known by its rows, and not by its name: by their number, and a checksum of them."""

    def __init__(self, detector: Detector, checkpoint: Path | None, keeps_history: bool) -> None:
        self.detector, self._checkpoint = detector, checkpoint and _Checkpoint(detector, checkpoint)
        self.history = History(detector) if keeps_history else None

    def events(self, files: Files, replayed: bool = False, follow: bool = False) -> Iterator[Alarm]:
        """A checkpoint is written only after its alarms have been taken."""
        if files.paths[0].is_pipe:
            skip = self.detector.rows_seen if replayed else 0
            yield from self._of(self._pieces(files.live(self.detector.schema)), skip, self._last(Source()))
            return
        while True:
            source = self._source(files)
            pieces = self._pieces(files.live(self.detector.schema, follow))
            yield from self._of(
                _whole_lines(pieces, files) if self._checkpoint and not follow else pieces, source.rows, source
            )
            if not follow:
                return

    def _of(self, pieces: Pieces, skip: int, source: Source) -> Iterator[Alarm]:
        checkpoint, history, read = self._checkpoint, self.history, Source()
        for table, rows in pieces:
            seen = max(skip - read.rows, 0)
            read = _extended(read, rows) if checkpoint else Source(read.rows + len(table))
            if seen < len(table):
                table, rows = (table.take(slice(seen, None)), rows.take(slice(seen, None))) if seen else (table, rows)
                if checkpoint:
                    checkpoint.hold()
                events = self.detector.take(table, rows, history.add if history else None)[0]
                source.rows, source.checksum = read.rows, read.checksum
                if history:
                    history.note(events)
                yield from events
                if checkpoint:
                    checkpoint.save_soon(urgent=bool(events))
        if checkpoint:
            checkpoint.save()

    def _source(self, files: Files) -> Source:
        """The longest of the files read so far with which this one starts, or else a new entry."""
        read, found = Source(), Source()
        waiting = sorted((own for own in self.detector.sources if own.rows), key=lambda own: own.rows)
        if waiting and self._checkpoint and not (len(files.paths) == 1 and _is_empty(files)):
            with silenced(), closing(self._pieces(files.live(self.detector.schema))) as pieces:
                for _, rows in pieces:
                    while waiting and (count := waiting[0].rows - read.rows) <= len(rows.seconds):
                        read = _extended(read, rows.take(slice(count)))
                        rows, own = rows.take(slice(count, None)), waiting.pop(0)
                        found = own if own.checksum in (None, read.checksum) else found
                    if not waiting:
                        break
                    read = _extended(read, rows)
        return self._last(found)

    def _last(self, source: Source) -> Source:
        others = (own for own in self.detector.sources if own is not source and own.rows and own.checksum is not None)
        self.detector.sources = [*others, source][-_REMEMBERED_FILES:]
        return source

    def _pieces(self, files: Files) -> Pieces:
        for piece, chosen in files.pieces():
            whole = self.detector.schema.completed(piece.where(chosen))
            for start in range(0, len(whole), _ROWS_AT_ONCE):
                table = whole.take(slice(start, start + _ROWS_AT_ONCE)) if len(whole) > _ROWS_AT_ONCE else whole
                yield table, self.detector.channels.rows(table)


class _Checkpoint:
    """A save that is not yet due is left to a timer, since the next row may be long in coming."""

    def __init__(self, detector: Detector, path: Path) -> None:
        self._detector, self._path, self._lock = detector, path, threading.Lock()
        self._saved_at, self._saving_took = time.monotonic(), 0.0
        self._due: float | None = None  # of a state that has not been saved
        self._timer: threading.Timer | None = None

    def hold(self) -> None:
        """The state is about to change, and must not be saved until that is done."""
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._timer = None

    def save_soon(self, urgent: bool) -> None:
        due = self._saved_at + _WORK_OVER_SAVING * self._saving_took + (0 if urgent else _SECONDS_BETWEEN_CHECKPOINTS)
        self._due = min(due, self._due or due)
        if (wait := self._due - time.monotonic()) <= 0:
            return self.save()
        self._timer = threading.Timer(wait, self._save_while_idle)
        self._timer.daemon = True
        return self._timer.start()

    def save(self) -> None:
        self.hold()
        self._write()

    def _save_while_idle(self) -> None:
        with self._lock, suppress(NeymanError, OSError):  # the save stays due, and the next row reports the fault
            if self._timer is threading.current_thread():
                self._write()

    def _write(self) -> None:
        started = time.monotonic()
        self._detector.save(self._path)
        self._saved_at, self._due = time.monotonic(), None
        self._saving_took = self._saved_at - started


def _extended(read: Source, rows: Rows) -> Source:
    numbers = np.nan_to_num(np.column_stack([rows.watched, rows.given, rows.seconds]), nan=-np.pi)
    return Source(read.rows + len(numbers), zlib.crc32(numbers.astype("<f8").tobytes(), read.checksum or 0))


def _whole_lines(pieces: Pieces, files: Files) -> Pieces:
    """A logger may be in the middle of a text file's last line, which the next run will find whole."""
    cut_short, last = _ends_within_a_line(files), next(pieces, None)
    for piece in pieces:
        yield last or piece
        last = piece
    if last and (cut_short or _ends_within_a_line(files)):
        warn(f"The last line of {files.paths[-1]} has no end yet, and is left for the next run.")
        last = last[0].take(slice(-1)), last[1].take(slice(-1))
    if last:
        yield last


def _ends_within_a_line(files: Files) -> bool:
    if not (path := files.paths[-1].path):
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _LAST_BYTES, 0))
        return bool(re.search(rb"[\r\n][^\r\n]+\Z", tail := file.read())) and b"\0" not in tail


def _is_empty(files: Files) -> bool:
    return bool((path := files.paths[0].path) and not path.stat().st_size)
