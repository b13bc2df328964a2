"""What a report shows of a watch, in constant memory: the extremes over equal stretches of the stream."""

from collections import deque

import numpy as np

from neyman.monitoring.alarms import Alarm
from neyman.monitoring.detector import Detector

BAND = 3.0  # standard deviations to each side of what is expected
_MOST_POINTS, _LEAST_POINTS, _MOST_CELLS = 1024, 64, 2_000_000
_MOST_ALARMS = 2000
OBSERVED, EXPECTED = 0, 1


class History:
    def __init__(self, detector: Detector) -> None:
        self.detector, self.first_row, self.stride = detector, detector.rows_seen, 1
        cells = len(detector.normals) * len(detector.channels.names)
        self._points = 2 * int(np.clip(_MOST_CELLS // cells, _LEAST_POINTS, _MOST_POINTS) // 2)
        self.peaks = np.full(self._points, np.nan)  # of the statistic
        # For each machine, (stretch, observed | expected, minus the lowest | the highest, channel).
        self.extremes: dict[str, np.ndarray] = {}
        self.alarms: deque[Alarm] = deque(maxlen=_MOST_ALARMS)
        self.count = 0  # of all alarms

    @property
    def rows(self) -> np.ndarray:
        """The middle of each stretch."""
        return self.first_row + self.stride * np.arange(self._points) + (self.stride - 1) / 2

    def add(self, name: str, indices: np.ndarray, expected: np.ndarray, path: np.ndarray) -> None:
        while indices[-1] - self.first_row >= self.stride * self._points:
            self.peaks, self.stride = _halved(self.peaks), 2 * self.stride
            self.extremes = {name: _halved(own) for name, own in self.extremes.items()}
        _, centre, spread, readings = expected
        if name not in self.extremes:
            self.extremes[name] = np.full((self._points, 2, 2, centre.shape[1]), np.nan)
        ends = np.array([[-readings, readings], [BAND * spread - centre, centre + BAND * spread]]).transpose(2, 0, 1, 3)
        stretches, starts = np.unique((indices - self.first_row) // self.stride, return_index=True)
        for kept, new in ((self.extremes[name], ends), (self.peaks, path)):
            kept[stretches] = np.fmax(kept[stretches], np.fmax.reduceat(new, starts))

    def note(self, events: list[Alarm]) -> None:
        alarms = [own for own in events if own.event == "alarm"]
        self.alarms += alarms
        self.count += len(alarms)


def _halved(extremes: np.ndarray) -> np.ndarray:
    return np.concatenate([halves := np.fmax(extremes[::2], extremes[1::2]), np.full_like(halves, np.nan)])
