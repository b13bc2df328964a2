"""A log in long form, whose rows take turns among sensors. Their different levels would hide each one's memory."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from neyman.data.describing.scaled import codes_of, is_coded, spaced

_MOST_SOURCES, _MOST_KEYS = 64, 4  # they bound the search
_LEAST_ROWS_EACH = 16  # fewer show no memory
_MOST_UNNAMED, _ROWS_FOR_TURNS = 16, 1024  # the same bounds, for sources that no column names
_STRICT = 0.9  # the share of rows that have the source of one round before
_EXPLAINED = 0.5  # of a column's variance, past which the levels hide too much
_UNSORTED = 0.01  # of its steps each way; a column that the rows are sorted by must stay as it is
_TAKING_TURNS = 0.4  # the share of rows whose source is not that of the row before


def within_sources(features: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
    """With each column that such a key mostly explains standardised within the key's values."""
    count, found = len(next(iter(features.values()), ())), dict(features)
    some = spaced(count)
    for key in _keys(features, some):
        source = _numbered(features[key][some])
        for name, column in found.items():
            explained = name != key and column.dtype != object and _explained(column[some], source) > _EXPLAINED
            if explained and min(np.mean(column[1:] > column[:-1]), np.mean(column[1:] < column[:-1])) > _UNSORTED:
                found[name] = _standardised(column, _numbered(features[key]))
    return found


def sources_of(features: Mapping[str, np.ndarray], timed: bool) -> Iterator[tuple[str, np.ndarray]]:
    """Each key that could name a row's sensor, with its codes. With no clock, they must come in strict turns.

    Turns may also show in the levels alone, and then have no name.
    """
    count = len(next(iter(features.values()), ()))
    for key in _keys(features, spaced(count)):
        source = _numbered(features[key])
        if timed or np.mean(source[source.max() + 1 :] == source[: -source.max() - 1]) > _STRICT:
            yield key, source
    first = [own[:_ROWS_FOR_TURNS] for own in islice(features.values(), _MOST_KEYS) if own.dtype.kind == "f"]
    for period in range(2, min(_MOST_UNNAMED, count // _LEAST_ROWS_EACH) + 1) if timed else ():
        if any(_explained(own, np.arange(len(own)) % period) > _EXPLAINED for own in first):
            yield "", np.arange(count) % period
            return


def one_after_another(features: Mapping[str, np.ndarray], key: str, source: np.ndarray) -> dict[str, np.ndarray]:
    """Each sensor's own series, standardised, end to end."""
    rows = np.argsort(source, kind="stable")
    return {
        name: _standardised(own, source)[rows] for name, own in features.items() if name != key and own.dtype != object
    }


def _keys(features: Mapping[str, np.ndarray], some: np.ndarray) -> Iterator[str]:
    return islice((name for name, own in features.items() if _could_name_sources(own, some)), _MOST_KEYS)


def _could_name_sources(column: np.ndarray, some: np.ndarray) -> bool:
    first = column[:1000]
    if len(first) < 2 * _LEAST_ROWS_EACH or not is_coded(first) or np.mean(first[1:] != first[:-1]) < _TAKING_TURNS:
        return False
    return bool(1 < _numbered(column[some]).max() + 1 <= min(_MOST_SOURCES, len(column) // _LEAST_ROWS_EACH))


def _numbered(column: np.ndarray) -> np.ndarray:
    return np.unique(codes_of(column), return_inverse=True)[1]


def _means(values: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Each row's source's, over the values that are present."""
    present = ~np.isnan(values)
    return (np.bincount(source, np.where(present, values, 0)) / np.maximum(np.bincount(source, present), 1))[source]


def _scaled(column: np.ndarray) -> np.ndarray:
    """So that squares stay finite."""
    return column.astype(float) / (np.fmax.reduce(np.abs(column.astype(float)), initial=0) or 1)


def _explained(column: np.ndarray, source: np.ndarray) -> float:
    values = _scaled(column)
    left, whole = (np.nansum((values - _means(values, own)) ** 2) for own in (source, 0 * source))
    return float(1 - left / whole) if whole else 0.0


def _standardised(column: np.ndarray, source: np.ndarray) -> np.ndarray:
    values = _scaled(column)
    rest = values - _means(values, source)
    return rest / (np.sqrt(_means(rest**2, source)) + 1e-9)
