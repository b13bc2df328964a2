"""Columns with a list in each row, which stay in their file until they are used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from neyman.data.joining import as_type, common_type


class Lists(NamedTuple):
    """Each row's length, and all the rows' values end to end."""

    counts: np.ndarray
    values: np.ndarray

    def element(self, position: int) -> np.ndarray:
        present, places = places_of(self.counts, np.arange(len(self.counts)), np.full(len(self.counts), position))
        values = self.values[places]
        kind = common_type([values, np.array([np.nan])])
        column = as_type(np.full(len(self.counts), np.nan), kind)
        column[present] = as_type(values, kind)
        return column

    def sums(self) -> np.ndarray:
        return np.bincount(np.repeat(np.arange(len(self.counts)), self.counts), self.values, len(self.counts))

    def take(self, rows: np.ndarray) -> Lists:
        counts, starts = self.counts[rows], starts_of(self.counts)[rows]
        positions = np.repeat(starts - starts_of(counts), counts) + np.arange(counts.sum())
        return Lists(counts, self.values[positions])


@dataclass(frozen=True)
class Jagged:
    """A choice of rows holds only those rows, so a few of them never keep a whole file in memory."""

    names: frozenset[str]
    load: Callable[[str], Lists]
    rows: np.ndarray | None = None
    _loaded: dict[str, Lists] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Lists:
        if name not in self._loaded:
            self._loaded[name] = self._fresh(name)
        return self._loaded[name]

    def take(self, rows: np.ndarray) -> Jagged:
        loaded = {name: lists.take(rows) for name, lists in self._loaded.items()}
        return Jagged(self.names, self.load, rows if self.rows is None else self.rows[rows], loaded)

    def plus(self, name: str, lists: Lists) -> Jagged:
        """With a derived column, which is held since no file has it."""
        return Jagged(self.names | {name}, self.load, self.rows, {**self._loaded, name: lists})

    @classmethod
    def joined(cls, parts: Sequence[Jagged]) -> Jagged:
        return cls(frozenset.intersection(*(part.names for part in parts)), partial(_joined, parts))

    def _fresh(self, name: str) -> Lists:
        return self.load(name) if self.rows is None else self.load(name).take(self.rows)


def starts_of(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts) - counts


def places_of(counts: np.ndarray, rows: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row's list has that position, and where those elements lie among the values."""
    present = (positions >= 0) & (positions < counts[rows])
    return present, starts_of(counts)[rows[present]] + positions[present].astype(np.int64)


def _joined(parts: Sequence[Jagged], name: str) -> Lists:
    return Lists(*map(np.concatenate, zip(*(part[name] for part in parts))))
