"""Finding a sample's events again in another, where a variation may have moved every feature a little.

Rows are paired by their places, or by a column of distinct values, whichever makes their features most alike. A false
pairing does no harm, since it only says which rows to keep together.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neyman.data.describing.scaled import spaced
from neyman.data.table import Table

_ROWS_TO_JUDGE = 500
_LEAST_LIKENESS = 0.3  # the share of rows that are found, times their mean correlation; chance gives about 0.02
_LEAST_DISTINCT = 0.9  # of a key's values; half a million float32 numbers repeat a few percent


@dataclass(frozen=True)
class Events:
    table: Table
    features: np.ndarray  # (row, numeric feature)

    def found_in(self, other: Events) -> np.ndarray:
        """For each of the other's rows, that of the same event here, or −1."""
        every, some = np.arange(len(other.table)), spaced(len(other.table), _ROWS_TO_JUDGE)
        likeness = {
            key: self._likeness(self._rows_by(key, other, some), other.features[some]) for key in self._keys(other)
        }
        best = max(likeness, key=likeness.__getitem__, default=None)
        return self._rows_by(best, other, every) if likeness.get(best, 0) > _LEAST_LIKENESS else np.full(len(every), -1)

    def _keys(self, other: Events) -> Iterator[str | None]:
        """None stands for the rows' places."""
        if len(other.table) == len(self.table):
            yield None
        yield from (key for key in self._orders if key in other.table.columns and not other.table.is_text(key))

    def _rows_by(self, key: str | None, other: Events, rows: np.ndarray) -> np.ndarray:
        if key is None:
            return rows
        wanted, own, order = other.table[key][rows], self.table[key], self._orders[key]
        nearest = order.take(np.searchsorted(own, wanted, sorter=order), mode="clip")
        return np.where(own[nearest] == wanted, nearest, -1)

    def _likeness(self, rows: np.ndarray, features: np.ndarray) -> float:
        """By the correlation of ranks, which neither gaps nor wild values upset."""
        found = rows >= 0
        ours, theirs = (
            np.array([np.searchsorted(np.sort(column), column) for column in own.T], float, ndmin=2)
            for own in (self.features[rows[found]], features[found])
        )
        if not ours.size:
            return 0.0
        ours, theirs = (own - own.mean(axis=1, keepdims=True) for own in (ours, theirs))
        return float(found.mean() * np.vdot(ours, theirs) / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1))

    @cached_property
    def _orders(self) -> dict[str, np.ndarray]:
        some = spaced(len(self.table), 10 * _ROWS_TO_JUDGE)
        numeric = ((name, own) for name, own in self.table.columns.items() if own.dtype.kind in "fiu")
        return {k: np.argsort(own) for k, own in numeric if len(np.unique(own[some])) > _LEAST_DISTINCT * len(some)}
