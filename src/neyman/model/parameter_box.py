"""The simulated range of a family's parameters, and its map to the cube [−1, 1]^p."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from neyman.data.sample import real_numbers
from neyman.errors import NeymanError
from neyman.hints import AnyArray
from neyman.text import listing

type Point = Mapping[str, float] | float  # a number will do for a family of one parameter
MOST_PARAMETERS = 5
_MOST_GRID_VALUES, _ROWS_OF_A_GRID_VALUE = 200, 10  # more values, or fewer rows at each, are scattered
_SPACINGS_SHORT, _MOST_MARGIN = 8, 0.01  # scattered values stop short of their range by more with the chance e^−8
_ROUNDING = 2.0**-23  # of a number that has been a float32
_POINTS_IN_A_CELL, _MOST_CELLS_ALONG = 50, 16  # so that no cell is empty by chance
_MORE_EVEN = 0.5  # the logarithm is taken if it brings the values this much nearer to an even spread


@dataclass(frozen=True)
class Box:
    names: list[str]
    low: np.ndarray
    high: np.ndarray
    logarithmic: np.ndarray
    gridded: np.ndarray
    simulated: np.ndarray  # for each of some even cells of the cube, whether it has a simulation

    @classmethod
    def around(cls, names: Sequence[str], values: np.ndarray) -> Box:
        """`values` is (row, parameter)."""
        low, high, logarithmic, gridded = map(np.array, zip(*map(_range_of, names, values.T)))
        points = np.unique(values, axis=0)
        along = int(np.clip((len(points) / _POINTS_IN_A_CELL) ** (1 / len(names)), 1, _MOST_CELLS_ALONG))
        box = cls(list(names), low, high, logarithmic, gridded, np.zeros((along,) * len(names), bool))
        box.simulated.flat[box.cells(box.to_cube(points))] = True
        return box

    def to_cube(self, values: AnyArray) -> AnyArray:
        low, high = self._bent(np.array([self.low, self.high]))
        return (self._bent(values) - (low + high) / 2) * (2 / (high - low))

    def from_cube(self, points: np.ndarray) -> np.ndarray:
        low, high = self._bent(np.array([self.low, self.high]))
        bent = low + (points + 1) / 2 * (high - low)
        values = np.where(self.logarithmic, np.exp(bent * self.logarithmic), bent)
        return np.where(points == -1, self.low, np.where(points == 1, self.high, values))

    def stretch(self, point: np.ndarray) -> np.ndarray:
        """Each parameter's change for a unit step in the cube."""
        low, high = self._bent(np.array([self.low, self.high]))
        return (high - low) / 2 * np.where(self.logarithmic, self.from_cube(point), 1)

    def cells(self, points: np.ndarray) -> np.ndarray:
        places = ((points + 1) / 2 * len(self.simulated)).astype(int)
        return np.ravel_multi_index(tuple(places.T), self.simulated.shape, mode="clip")

    def holds(self, points: np.ndarray) -> np.ndarray:
        return self.simulated.ravel()[self.cells(points)]

    def place_of(self, name: object) -> int:
        """Of a parameter, whatever the letter case of its name."""
        for form in (str, str.casefold):
            if (names := list(map(form, self.names))).count(own := form(str(name))) == 1:
                return names.index(own)
        raise NeymanError(f"The family has no parameter {name!r:.80}, only {listing(self.names)}.")

    def checked(self, point: Point, whole: bool = True) -> np.ndarray:
        """Its values in order, within the range. Unless it must be `whole`, NaN stands for those that it lacks."""
        named = dict(cast(Mapping[str, float], point)) if hasattr(point, "keys") else {self.names[0]: point}
        if not named or (len(self.names) > 1 and not hasattr(point, "keys")):
            raise NeymanError(f"Give the values of {listing(self.names)} as a dict, by name; not {point!r:.80}.")
        values = np.full(len(self.names), np.nan)
        for name, given in named.items():
            low, high = self.low[k := self.place_of(name)], self.high[k]
            if (value := real_numbers(given)) is None or value.ndim or np.isnan(value):
                raise NeymanError(f"The value of {name!r} must be one number, not {given!r:.80}.")
            if not low - _ROUNDING * abs(low) <= value <= high + _ROUNDING * abs(high):
                raise NeymanError(f"{name} = {value:g} is outside the simulated range, from {low:g} to {high:g}.")
            values[k] = np.clip(value, low, high)
        absent = [name for name, value in zip(self.names, values) if np.isnan(value)]
        if absent and whole:
            raise NeymanError(f"No value is given for {listing(absent)}.")
        if not (absent or self.holds(self.to_cube(values))):
            raise NeymanError(f"{self.in_words(values)} is outside the simulated range: no simulation lies near it.")
        return values

    def in_words(self, values: np.ndarray) -> str:
        return ", ".join(f"{name} = {value:.6g}" for name, value in zip(self.names, values) if not np.isnan(value))

    def _bent(self, values: AnyArray) -> AnyArray:
        flags = self.logarithmic.astype(float)
        return values * (1 - flags) + values.__array_namespace__().log(values * flags + (1 - flags))


def _range_of(name: str, column: np.ndarray) -> tuple[float, float, bool, bool]:
    """Its ends, whether it is taken on a logarithmic scale, and whether it lies on a grid."""
    values = np.unique(column)
    if len(values) < 3:
        raise NeymanError(
            f"A family needs three values or more of each parameter, and {name!r} has only {listing(values)}. "
            "For separate hypotheses, use ny.fit or ny.fit_many."
        )
    gridded = len(values) <= min(_MOST_GRID_VALUES, len(column) / _ROWS_OF_A_GRID_VALUE)
    logarithmic = bool(values[0] > 0 and _unevenness(np.log(values)) < _MORE_EVEN * _unevenness(values))
    ends = np.log(values[[0, -1]]) if logarithmic else values[[0, -1]]
    ends += np.ptp(ends) * np.array([-1, 1]) * (0 if gridded else min(_SPACINGS_SHORT / len(values), _MOST_MARGIN))
    ends = np.exp(ends) if logarithmic else ends
    slack = np.minimum(_ROUNDING * np.abs(ends), _MOST_MARGIN * np.ptp(ends))
    low, high = (
        _roundest(ends[0] - slack[0], values[0] + slack[0]),
        _roundest(values[-1] - slack[1], ends[1] + slack[1]),
    )
    return low, high, logarithmic, gridded


def _unevenness(ordered: np.ndarray) -> float:
    return float(np.abs((ordered - ordered[0]) / np.ptp(ordered) - np.linspace(0, 1, len(ordered))).max())


def _roundest(low: float, high: float) -> float:
    """The number between them with the fewest digits, since a range is mostly chosen so."""
    if low <= 0 <= high:
        return 0.0
    middle = float(low + high) / 2
    first = -math.floor(math.log10(abs(middle))) - 1
    return next((own for digits in range(first, first + 17) if low <= (own := round(middle, digits)) <= high), middle)
