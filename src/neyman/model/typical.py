"""A few typical values of each column, which stand in for the training rows that a model does not hold."""

from collections.abc import Container, Mapping, Sequence

import numpy as np

from neyman.data.schema import Schema

COUNT = 16  # of values; they give a column's mean effect to a few percent of its range
_ROWS_TO_DRAW = 4096
_POOLED = 5  # rows that share a value, or that it is the mean of, so that it is no one row's

type Typical = dict[str, list[float | None] | list[str]]


def typical_values(
    schema: Schema, numbers: np.ndarray, texts: np.ndarray, labels: np.ndarray, stored: Mapping[int, Container[str]]
) -> Typical:
    """Evenly spaced quantiles, with all classes counted equally. Only `stored` texts of each text column may appear."""
    rng, sizes = np.random.default_rng(0), np.bincount(labels)
    each = max(min(_ROWS_TO_DRAW // len(sizes), sizes.min()), _POOLED)
    rows = np.concatenate([rng.permutation(np.flatnonzero(labels == k))[:each] for k in range(len(sizes))])
    middles = ((np.arange(COUNT) + 0.5) / COUNT * len(rows)).astype(int)
    windows = np.clip(middles - _POOLED // 2, 0, len(rows) - _POOLED)[:, None] + np.arange(_POOLED)
    near = np.sort(numbers[rows].astype(float), axis=0)[windows]
    middle = near[:, _POOLED // 2]
    values = np.where((near == middle[:, None]).sum(axis=1) > _POOLED // 2, middle, (near / _POOLED).sum(axis=1))
    found: Typical = {
        name: [None if np.isnan(v) else v for v in own] for name, own in zip(schema.numeric, values.T.tolist())
    }
    for j, name in enumerate(schema.text):
        found[name] = [text if text in stored.get(j, ()) else "" for text in np.sort(texts[rows, j])[middles]]
    return found


def as_background(schema: Schema, typical: Typical) -> tuple[np.ndarray, np.ndarray]:
    """Numeric and text rows in which the columns are independent. A column with no typical values is 0."""
    rng = np.random.default_rng(0)

    def shuffled(names: Sequence[str], kind: type) -> np.ndarray:
        columns: np.ndarray = np.array([typical.get(name, [0.0] * COUNT) for name in names], kind).reshape(
            len(names), COUNT
        )
        return rng.permuted(columns, axis=1).T

    return shuffled(schema.numeric, float), shuffled(schema.text, object)
