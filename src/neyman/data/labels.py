"""Which rows of a labelled table belong to which hypothesis."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from neyman.data.sample import Sample
from neyman.data.spellings import TRUTHS, as_number, spelled
from neyman.errors import NeymanError
from neyman.text import listing

_H1_WORDS = {"s", "sig", "signal", "true", "yes", "h1", "data", "target", "after", "fault", "anomaly", "positive"}


@dataclass
class Labels:
    """Takes a table piece by piece, and numbers the classes as it meets them."""

    column: str | int
    signal: object = None
    most: int = 2  # classes
    _values: list[str] = field(default_factory=list)

    def split(self, piece: Sample) -> Iterator[tuple[int, Sample]]:
        table = piece.table
        self.column = name = table.resolve(self.column)
        if (column := table[name]).dtype == object:
            distinct = np.array(list(dict.fromkeys(column)), object)
        else:
            distinct = np.unique(column)
        values = [spelled(value).casefold() for value in distinct.tolist()]
        where = f"The label column {name!r} of {table.origin}"
        if "" in values:
            raise NeymanError(f"{where} is empty in {table.row_name(np.argmax(table.texts([name]) == ''))}.")
        self._values = list(dict.fromkeys([*self._values, *values]))
        if len(self._values) > self.most:
            values = sorted(self._values)
            raise NeymanError(f"{where} has {len(values):,} values ({listing(values, 5)}); it needs {self._needed}.")
        for number, value in enumerate(self._values):
            rows = np.zeros(len(column), bool)
            for k in np.flatnonzero([own == value for own in values]):
                rows |= column == distinct[k : k + 1]  # a lone text would lose a trailing NUL
            yield number, replace(piece.take(rows), label_column=name, label=value)

    @property
    def _needed(self) -> str:
        return "exactly two classes" if self.most == 2 else f"from 2 to {self.most} classes"

    def order(self, origin: str) -> list[int]:
        """The numbers of H0 and of H1, or of many classes by their values, once all pieces have been seen."""
        where, values = f"The label column {self.column!r} of {origin}", self._values
        if len(values) < 2:
            count = f"only one class ({listing(values)})" if values else "no rows"
            raise NeymanError(f"{where} has {count}; it needs {self._needed}.")
        numbers = range(len(values))
        if self.signal is not None:
            signal = spelled(self.signal).casefold()
            signal = signal if signal in values else TRUTHS.get(signal, signal)
            if signal not in values:
                raise NeymanError(f"{where} has no value {self.signal!r:.200}, only {listing(values)}.")
            return sorted(numbers, key=lambda k: values[k] == signal)
        if None in map(as_number, values):
            return sorted(numbers, key=lambda k: (len(values) == 2 and values[k] in _H1_WORDS, values[k]))
        return sorted(numbers, key=lambda k: as_number(values[k]) or 0)
