"""Raw columns to bounded float32 features of unit scale. The same code runs in training and in the graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from neyman.data.schema import Schema
from neyman.errors import NeymanError
from neyman.learners.categories import Categories, fit_categories
from neyman.learners.warping import choose_warp

LIMIT = 10.0  # features are clipped here, which tames outliers and keeps every score finite
_ROWS_FOR_STATISTICS = 8192
_INNER = np.linspace(0.01, 0.99, 99)


@dataclass(frozen=True)
class _Numeric:
    """feature = (warp((x − origin) / unit) − centre) / scale, or 0 where x is missing or the special value."""

    origin: float = 0.0
    unit: float = 1.0
    warped: bool = False
    centre: float = 0.0
    scale: float = 1.0
    special: float = np.nan


@dataclass(frozen=True)
class Encoder:
    numeric: Sequence[_Numeric]
    sentinel: float | None
    flag_missing: Sequence[int]
    flag_special: Sequence[int]
    categories: Sequence[Categories]
    pixels: bool

    def __call__(self, numbers: Any, texts: Any) -> Any:
        xp = numbers.__array_namespace__()
        parts = self._numbers(numbers, xp) if self.numeric else []
        parts += [known.one_hot(xp.take(texts, [j], axis=1)) for j, known in enumerate(self.categories)]
        return parts[0] if len(parts) == 1 else xp.concat(parts, axis=1)

    def transform(self, numbers: np.ndarray, texts: np.ndarray) -> np.ndarray:
        """All rows, a chunk at a time to bound the float64 copies."""
        size = 1 + 2**18 // max(numbers.shape[1], 1)
        features = np.empty((len(numbers), self(numbers[:0].astype(float), texts[:0]).shape[1]), np.float32)
        with np.errstate(over="ignore"):
            for start in range(0, len(numbers), size):
                rows = slice(start, start + size)
                features[rows] = self(numbers[rows].astype(float), texts[rows])
        return features

    def feature_names(self, schema: Schema) -> list[str]:
        names = schema.numeric
        return [
            *names,
            *(f"{names[j]} is missing" for j in self.flag_missing),
            *(f"{names[j]} is {self.numeric[j].special:g}" for j in self.flag_special),
            *(f"{name} is {value!r}" for name, known in zip(schema.text, self.categories) for value in known.names),
        ]

    def feature_sources(self, schema: Schema) -> list[str]:
        """The column that each feature comes from."""
        names = schema.numeric
        flagged = [names[j] for j in (*self.flag_missing, *self.flag_special)]
        return [*names, *flagged, *(name for name, known in zip(schema.text, self.categories) for _ in known.names)]

    def restricted(self, features: np.ndarray) -> "Encoder":
        """For describing a subset of the features, which come in their own order."""
        return replace(self, numeric=[self.numeric[j] for j in features if j < len(self.numeric)])

    def raw_value(self, feature: int, value: float) -> float:
        """The value of a numeric column that is encoded as `value`."""
        column = self.numeric[feature]
        inner = value * column.scale + column.centre
        return float(column.origin + column.unit * (np.sinh(inner) if column.warped else inner))

    def _each(self, field: str, dtype: type, columns: Sequence[int] | slice = slice(None)) -> np.ndarray:
        return np.array([getattr(column, field) for column in self.numeric], dtype)[columns]

    def _numbers(self, x: Any, xp: Any) -> list[Any]:
        def flag(truth: Any, columns: Sequence[int]) -> Any:
            return xp.astype(xp.take(truth, list(columns), axis=1), np.float32)

        z = xp.astype((x - self._each("origin", float)) * (1 / self._each("unit", float)), np.float32)
        if warped := np.flatnonzero(self._each("warped", bool)).tolist():
            centre, scale = (self._each(field, np.float32, warped) for field in ("centre", "scale"))
            bent = (xp.asinh(xp.take(z, warped, axis=1)) - centre) / scale
            source = np.arange(len(self.numeric))
            source[warped] = len(self.numeric) + np.arange(len(warped))
            z = bent if len(warped) == len(self.numeric) else xp.take(xp.concat([z, bent], axis=1), source, axis=1)
        absent = xp.isnan(z)
        if self.sentinel is not None:
            absent = xp.logical_or(absent, xp.equal(x, self.sentinel))
        flags = [flag(absent, self.flag_missing)] if self.flag_missing else []
        if self.flag_special:
            special = xp.equal(x, self._each("special", float))
            flags.append(flag(special, self.flag_special))
            absent = xp.logical_or(absent, special)
        return [xp.clip(xp.where(absent, 0.0, z), -LIMIT, LIMIT), *flags]


def fit_encoder(
    numbers: np.ndarray, texts: np.ndarray, labels: np.ndarray, sentinel: float | None, reshape: bool, image: bool
) -> Encoder:
    """`reshape` allows warps and special values. The pixels of an `image` share one scale."""
    if not (sentinel is None or isinstance(sentinel, Real)):
        raise NeymanError(f"missing must be the number that marks a missing value, such as -999, not {sentinel!r:.80}.")
    # Both classes count alike, however unequal their sizes.
    rng = np.random.default_rng(0)
    size = min(_ROWS_FOR_STATISTICS, max(500, min(labels.sum(), (~labels).sum())))
    rows = np.concatenate([rng.permutation(np.flatnonzero(side))[:size] for side in (labels, ~labels)])
    absent = np.isnan(numbers) | (numbers == sentinel) if sentinel is not None else np.isnan(numbers)
    pixels = not (absent.any() or texts.size) and (image or _looks_like_pixels(numbers))
    if pixels:
        chosen = numbers[rows[:: 1 + len(rows) // 2048]].astype(float)
        unit = 2 * float(chosen.std()) or 1.0
        numeric = [_Numeric(origin, unit) for origin in chosen.mean(axis=0)]
    else:
        numeric = []
        for column, gaps in zip(numbers.T, absent.T):
            present = rows[~gaps[rows]]
            if len(present) < 50 or column[present].min() == column[present].max():  # a rare value may lie elsewhere
                present = np.flatnonzero(~gaps)
            values = np.clip(column[present].astype(float), -1e300, 1e300)  # so that differences stay finite
            numeric.append(_fit_column([np.sort(values[labels[present] == side]) for side in (False, True)], reshape))
    patterns = {absent[:, j].tobytes(): int(j) for j in np.flatnonzero(absent.any(axis=0))[::-1]}
    special = [j for j, column in enumerate(numeric) if not np.isnan(column.special)]
    categories = [fit_categories(column) for column in texts.T]
    return Encoder(numeric, sentinel, sorted(patterns.values()), special, categories, pixels)


def _fit_column(by_class: list[np.ndarray], reshape: bool) -> _Numeric:
    values = np.sort(np.concatenate(by_class))
    if not len(values) or values[0] == values[-1]:
        return _Numeric(values[0] if len(values) else 0.0, 1e300)  # unseen variation says nothing about the ratio
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 2:
        return _Numeric(distinct.mean(), np.ptp(distinct) / 2)
    special, continuous = np.nan, reshape and len(distinct) > 25
    runner_up, most = np.sort(counts)[-2:]
    if continuous and most >= max(0.03 * len(values), 8 * runner_up, 10):
        special = distinct[counts.argmax()]  # a spike, such as an undeclared sentinel or an exact zero
        values, *by_class = (part[part != special] for part in (values, *by_class))
    quantiles = _inner_quantiles(values)
    # Values beyond the inner quantiles may be wild. They set the scale only where nothing else varies.
    basis = quantiles if quantiles[0] < quantiles[-1] else values
    middle, size = basis[len(basis) // 2], np.ptp(basis)
    if (
        continuous
        and basis is quantiles
        and (warp := choose_warp(quantiles, np.array([_inner_quantiles(part) for part in by_class if len(part)])))
    ):
        bent = np.arcsinh((quantiles - warp[0]) / warp[1])
        return _Numeric(*warp, True, bent.mean(), 1.04 * bent.std(), special)
    relative = (basis - middle) / size  # squaring raw values could overflow
    return _Numeric(middle + size * relative.mean(), 1.04 * size * relative.std(), special=special)


def _inner_quantiles(ordered: np.ndarray) -> np.ndarray:
    return ordered[np.rint(_INNER * (len(ordered) - 1)).astype(int)]


def _looks_like_pixels(numbers: np.ndarray) -> bool:
    """Many columns that share a floor and a ceiling. Scaling each alone would blow up the rarely lit ones."""
    if numbers.shape[1] < 64:
        return False
    low, high = numbers.min(axis=0), numbers.max(axis=0)
    return bool((low == low.min()).mean() > 0.9 and (high > 0.9 * high.max()).mean() > 0.5)
