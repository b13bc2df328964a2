"""The coordinates that terms are functions of, each cut into cells so that any function of one is a table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from neyman.hints import AnyArray
from neyman.learners.task import Task
from neyman.numerics.ica import MOST_ROTATED, independent_directions
from neyman.numerics.whitening import whitening

CELLS = 1024  # a cell is about 0.01 standard deviations wide, and tables are interpolated between cells
_BEYOND = 0.12  # of an axis's range at each end, so that trends go on a little past the last row
_SMOOTHING = 0.25  # in standard deviations, for the density along an axis
_DENSITY_POWER = 0.4  # a curve's detail may go as density^(2/5), which is how a smoother's error falls with its rows
_ROWS_TO_ROTATE, _ROWS_A_FEATURE = 12_000, 10  # directions come out to about 0.01; with fewer rows they are noise
_LEAST_VARIANCE = 1e-4  # of the largest; a thinner direction is the rounding of a derived column
_SAME_AS_A_FEATURE = 0.97  # the correlation past which a direction adds no axis


@dataclass(frozen=True)
class Coordinates:
    """The features, then independent directions and the Mahalanobis radius. None has seen a label."""

    features: np.ndarray
    centre: np.ndarray
    directions: np.ndarray
    whitening: np.ndarray  # onto all independent directions, where there are few enough columns to find them

    def __call__(self, x: AnyArray) -> AnyArray:
        xp = x.__array_namespace__()
        parts = [xp.take(x, self.features, axis=1)]
        if self.directions.size:
            parts.append((x - self.centre) @ self.directions)
        if self.whitening.size:
            white = (x - self.centre) @ self.whitening
            parts.append(xp.sqrt((white * white) @ np.ones((self.whitening.shape[1], 1), np.float32)))
        return xp.concat(parts, axis=1)


@dataclass(frozen=True)
class Axis:
    low: float
    step: float
    counts: np.ndarray  # of rows in each cell
    raw: np.ndarray | None  # each cell's value before the column was warped

    @cached_property
    def values(self) -> np.ndarray:
        return self.standardised(np.arange(CELLS, dtype=float))

    @cached_property
    def occupied(self) -> np.ndarray:
        return np.flatnonzero(self.counts)

    @cached_property
    def place(self) -> np.ndarray:
        """Each cell's place in [0, 1], which runs faster where rows are dense, as their precision allows."""
        width = _SMOOTHING / max(self.values[1] - self.values[0], 1e-3)
        speed = ndimage.gaussian_filter1d(self.counts.astype(float), min(width, 100), mode="constant")
        speed **= _DENSITY_POWER
        speed[: self.occupied[0]] = speed[self.occupied[-1] + 1 :] = 0
        return (np.cumsum(speed) - speed / 2) / speed.sum()

    def centred(self, table: np.ndarray) -> np.ndarray:
        return table - self.counts @ table / self.counts.sum()

    def standardised(self, table: np.ndarray) -> np.ndarray:
        """Mean 0 over the rows, and a total variance of 1."""
        centred = self.centred(table)
        spread = np.sqrt(np.sum(self.counts @ centred**2) / self.counts.sum())
        return centred / spread if spread > 1e-9 else 0 * centred  # what never varied in training must not count later


@dataclass(frozen=True)
class Grid:
    coordinates: Coordinates
    axes: list[Axis]

    @property
    def features(self) -> int:
        """The first this many axes are the features themselves."""
        return len(self.coordinates.features)

    def position(self, x: AnyArray) -> AnyArray:
        """(row, axis), in cells."""
        low, step = (np.array([getattr(axis, name) for axis in self.axes], np.float32) for name in ("low", "step"))
        return x.__array_namespace__().clip((self.coordinates(x) - low) * (1 / step), 0.0, CELLS - 1.0)

    def cells(self, x: np.ndarray) -> np.ndarray:
        """(axis, row)."""
        return np.ascontiguousarray((self.position(x) + 0.5).astype(np.int16).T)


def fit_grid(task: Task, features: np.ndarray) -> tuple[Grid, np.ndarray]:
    """The grid, and the task's cells in it."""
    coordinates = fit_coordinates(task, features)
    values = np.ascontiguousarray(coordinates(task.x).T)
    low, span = values.min(axis=1), np.maximum(np.ptp(values, axis=1), 1e-3)
    low, step = low - _BEYOND * span, (1 + 2 * _BEYOND) * span / (CELLS - 1)
    cells = ((values - low[:, None]) / step[:, None] + 0.5).astype(np.int16)
    axes = []
    for j, own in enumerate(cells):
        encoder = task.encoder if j < len(features) else None
        raw = encoder.unwarped(features[j], low[j] + step[j] * np.arange(CELLS)) if encoder else None
        axes.append(Axis(float(low[j]), float(step[j]), np.bincount(own, minlength=CELLS), raw))
    return Grid(coordinates, axes), cells


def fit_coordinates(task: Task, features: np.ndarray) -> Coordinates:
    x, width = task.x[task.sample_rows(_ROWS_TO_ROTATE)], task.x.shape[1]
    centre, empty = x.mean(axis=0), np.zeros((width, 0), np.float32)
    continuous = task.continuous
    if not 2 <= len(continuous) <= len(x) // _ROWS_A_FEATURE:
        return Coordinates(features, centre, empty, empty)
    own = whitening(np.cov(x[:, continuous].T), least_share=_LEAST_VARIANCE)
    white = np.zeros((width, own.shape[1]), np.float32)
    white[continuous] = own
    directions = empty
    if len(continuous) <= MOST_ROTATED:
        rotation, departures = independent_directions((x - centre) @ white)
        white = white @ rotation
        directions = white[:, departures > 1]
        correlations = ((x - centre) / np.maximum(x.std(axis=0), 1e-6)).T @ ((x - centre) @ directions) / len(x)
        directions = directions[:, np.abs(correlations).max(axis=0, initial=0) < _SAME_AS_A_FEATURE]
    return Coordinates(features, centre, directions, white)
