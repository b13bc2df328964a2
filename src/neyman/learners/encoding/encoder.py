"""Raw columns to bounded float32 features of unit scale. The same code runs in training and in the graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from types import ModuleType

import numpy as np

from neyman.data.describing.scaled import own_order, varies
from neyman.data.schema import Schema
from neyman.errors import NeymanError
from neyman.hints import AnyArray
from neyman.learners.encoding.categories import LEAST_STORED, Categories, fit_categories
from neyman.learners.encoding.pixels import are_pixels
from neyman.learners.encoding.warping import choose_warp

LIMIT = 10.0  # features are clipped here, which tames outliers and keeps every score finite
MANY_VALUES = 25  # a column with more is continuous; one with fewer is better served by a value for each
_ROWS_FOR_STATISTICS, _LEAST_FOR_STATISTICS = 8192, 500  # of each class; a scale need only be right to a few percent
# A spike has this share of the rows, so many times the rows of the next commonest value, and at least so many.
_SPIKE_SHARE, _SPIKE_OVER_NEXT, _SPIKE_ROWS = 0.03, 8, 10
_OUTER_SPREAD = 1.04  # a normal law's standard deviation, over that of its 99 inner quantiles
_ROUNDING = 2.0**-23  # of a number that has been a float32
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
    """The features are the numbers, their flags, and then each text column's."""

    taken: Sequence[int]  # the numeric columns that become features, in that order
    numeric: Sequence[_Numeric]  # for each of those
    sentinel: float | None
    flag_missing: Sequence[int]
    flag_special: Sequence[int]
    categories: Sequence[Categories]
    pixels: bool
    usual: np.ndarray  # for every numeric column: its value if it was constant, and else NaN
    had_gaps: np.ndarray  # and whether it was ever missing
    gaps: np.ndarray | float = 0.0  # what a missing value becomes

    def __call__(self, numbers: AnyArray, texts: AnyArray) -> AnyArray:
        xp = numbers.__array_namespace__()
        in_order = list(self.taken) == list(range(len(self.usual)))
        parts = self._numbers(numbers if in_order else xp.take(numbers, self.taken, axis=1), xp) if self.numeric else []
        parts += [part for known in self.categories for part in known.features(texts)]
        return parts[0] if len(parts) == 1 else xp.concat(parts, axis=1)

    def watchful(self, numbers: Sequence[int], texts: Sequence[int], seen: np.ndarray) -> Encoder:
        """For rows unlike all those seen: in these columns, a change in a constant, a first gap or a new text shows."""
        taken = [*self.taken, *(j for j in numbers if j not in self.taken)]
        more = [fit_categories(seen, j, 1) for j in texts if all(known.column != j for known in self.categories)]
        numeric = [
            self.numeric[k]
            if np.isnan(self.usual[j]) and k < len(self.numeric)
            else _Numeric(usual, 1e-4 * abs(usual) + 1e-30)
            for k, (j, usual) in enumerate(zip(taken, np.nan_to_num(self.usual[taken])))
        ]
        categories = [replace(known, marks_rare=True) for known in (*self.categories, *more)]
        gaps = np.array([0 if k in self.flag_missing else -LIMIT for k in range(len(taken))], np.float32)
        return replace(self, taken=taken, numeric=numeric, categories=categories, gaps=gaps)

    def novelties(self, numbers: AnyArray, texts: AnyArray) -> AnyArray | np.float32:
        """(row, 1): how many of a row's values are of a kind that training never saw, and no feature shows."""
        xp, flags = numbers.__array_namespace__(), []
        if len(whole := np.flatnonzero(~self.had_gaps)):
            flags.append(self._missing(xp.take(numbers, whole, axis=1), xp))
        if len(fixed := np.flatnonzero(~np.isnan(self.usual))):
            flags.append(
                xp.abs(xp.take(numbers, fixed, axis=1) - self.usual[fixed]) > _ROUNDING * np.abs(self.usual[fixed])
            )
        flags += [xp.equal(known.coded(texts), -1.0) for known in self.categories if not known.marks_rare]
        return sum((xp.sum(xp.astype(own, np.float32), axis=1, keepdims=True) for own in flags), np.float32(0))

    def number_features(self) -> np.ndarray:
        """For each text column, the place of its last feature, which is its last number if it has any."""
        sizes = [len(known.feature_names("")) for known in self.categories]
        return len(self.numeric) + len(self.flag_missing) + len(self.flag_special) + np.cumsum(sizes, dtype=int) - 1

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
        names = [schema.numeric[j] for j in self.taken]
        return [
            *names,
            *(f"{names[j]} is missing" for j in self.flag_missing),
            *(_spike_name(names[j], self.numeric[j]) for j in self.flag_special),
            *(name for known in self.categories for name in known.feature_names(schema.text[known.column])),
        ]

    def feature_sources(self, schema: Schema) -> list[str]:
        """The column that each feature comes from."""
        names = [schema.numeric[j] for j in self.taken]
        flagged = [names[j] for j in (*self.flag_missing, *self.flag_special)]
        return [*names, *flagged, *(schema.text[own.column] for own in self.categories for _ in own.feature_names(""))]

    def restricted(self, features: Sequence[int] | np.ndarray) -> Encoder:
        """For describing a subset of the features, which come in their own order."""
        return replace(self, numeric=[self.numeric[j] for j in features if j < len(self.numeric)])

    def spikes(self, names: Sequence[str]) -> Iterator[tuple[int, int, float]]:
        """Among the features of these names: each that has a spike, its flag, and the spike's value on its scale."""
        for feature, (name, column) in enumerate(zip(names, self.numeric)):
            if not np.isnan(column.special) and (flag := _spike_name(name, column)) in names:
                place = (column.special - column.origin) / column.unit
                place = (np.arcsinh(place) - column.centre) / column.scale if column.warped else place
                yield feature, names.index(flag), float(np.clip(place, -LIMIT, LIMIT))

    def unwarped(self, feature: int, values: np.ndarray) -> np.ndarray | None:
        """A warped feature's values on the column's own scale, up to units; None if it is not warped."""
        if feature >= len(self.numeric) or not (column := self.numeric[feature]).warped:
            return None
        return np.sinh(np.clip(values * column.scale + column.centre, -80, 80))  # within the range of float32

    def raw_value(self, feature: int, value: float) -> float:
        """The value of a numeric column that is encoded as `value`."""
        column = self.numeric[feature]
        inner = value * column.scale + column.centre
        return float(column.origin + column.unit * (np.sinh(inner) if column.warped else inner))

    def _each(self, field: str, dtype: type, columns: Sequence[int] | slice = slice(None)) -> np.ndarray:
        return np.array([getattr(column, field) for column in self.numeric], dtype)[columns]

    def _numbers(self, x: AnyArray, xp: ModuleType) -> list[AnyArray]:
        def flag(truth: AnyArray, columns: Sequence[int]) -> AnyArray:
            return xp.astype(xp.take(truth, list(columns), axis=1), np.float32)

        z = xp.astype((x - self._each("origin", float)) * (1 / self._each("unit", float)), np.float32)
        if warped := np.flatnonzero(self._each("warped", bool)).tolist():
            centre, scale = (self._each(field, np.float32, warped) for field in ("centre", "scale"))
            bent = (xp.asinh(xp.take(z, warped, axis=1)) - centre) / scale
            source = np.arange(len(self.numeric))
            source[warped] = len(self.numeric) + np.arange(len(warped))
            z = bent if len(warped) == len(self.numeric) else xp.take(xp.concat([z, bent], axis=1), source, axis=1)
        absent = xp.isnan(z) if self.sentinel is None else self._missing(x, xp)
        flags = [flag(absent, self.flag_missing)] if self.flag_missing else []
        z = xp.where(absent, self.gaps, z)
        if self.flag_special:
            special = _equal(x, self._each("special", float), self._each("unit", float), xp)
            flags.append(flag(special, self.flag_special))
            z = xp.where(special, 0.0, z)
        return [xp.clip(z, -LIMIT, LIMIT), *flags]

    def _missing(self, x: AnyArray, xp: ModuleType) -> AnyArray:
        absent = xp.isnan(x)
        return absent if self.sentinel is None else xp.logical_or(absent, _equal(x, self.sentinel, np.inf, xp))


def fit_encoder(
    numbers: np.ndarray,
    texts: np.ndarray,
    labels: np.ndarray,
    sentinel: float | None,
    *,
    reshape: bool,
    reorder: bool,
    image: bool = False,
    least_stored: int = LEAST_STORED,
) -> Encoder:
    """`reshape` allows warps and special values. The pixels of an `image` share one scale.

    `reorder` leaves out constant columns and puts the rest in an order of their own, so that neither changes a fit.
    """
    if not (sentinel is None or isinstance(sentinel, Real)):
        raise NeymanError(f"missing must be the number that marks a missing value, such as -999, not {sentinel!r:.80}.")
    # All classes count alike, however unequal their sizes.
    rng = np.random.default_rng(0)
    sizes = np.bincount(labels, minlength=2)
    size = min(2 * _ROWS_FOR_STATISTICS // len(sizes), max(_LEAST_FOR_STATISTICS, sizes.min()))
    classes = range(len(sizes))[::-1]
    rows = np.concatenate([rng.permutation(np.flatnonzero(labels == k))[:size] for k in classes])
    absent = np.isnan(numbers) if sentinel is None else np.isnan(numbers) | _equal(numbers, sentinel, np.inf, np)
    pixels = not (absent.any() or texts.size) and (image or are_pixels(numbers))
    taken, texts_taken = (_in_own_order(own, reorder and not pixels) for own in (numbers, texts))
    if pixels:
        chosen = numbers[rows[:: 1 + len(rows) // 2048]].astype(float)
        unit = 2 * float(chosen.std()) or 1.0
        numeric = [_Numeric(origin, unit) for origin in chosen.mean(axis=0)]
    else:
        numeric = []
        for column, gaps in ((numbers[:, j], absent[:, j]) for j in taken):
            present = rows[~gaps[rows]]
            if len(present) < 50 or column[present].min() == column[present].max():  # a rare value may lie elsewhere
                present = np.flatnonzero(~gaps)
            values = np.clip(column[present].astype(float), -1e300, 1e300)  # so that differences stay finite
            numeric.append(_fit_column([np.sort(values[labels[present] == k]) for k in classes[::-1]], reshape))
    had_gaps = absent.any(axis=0)
    patterns = {absent[:, j].tobytes(): k for k, j in reversed(list(enumerate(taken))) if had_gaps[j]}
    special = [j for j, column in enumerate(numeric) if not np.isnan(column.special)]
    categories = [fit_categories(texts, j, least_stored, len(sizes)) for j in texts_taken]
    usual = np.array([np.nan if pixels or varies(column) else column[0] for column in numbers.T], float)
    return Encoder(taken, numeric, sentinel, sorted(patterns.values()), special, categories, pixels, usual, had_gaps)


def _spike_name(name: str, column: _Numeric) -> str:
    return f"{name} is {column.special:g}"


def _in_own_order(matrix: np.ndarray, reorder: bool) -> list[int]:
    """One column stays even if all are constant, so that the graph keeps its input."""
    every = list(range(matrix.shape[1]))
    varied = [j for j in every if varies(matrix[:, j])] or every[:1]
    return [varied[k] for k in own_order((matrix[:, j] for j in varied), len(matrix))] if reorder else every


def _equal(x: AnyArray, value: np.ndarray | float, unit: np.ndarray | float, xp: ModuleType) -> AnyArray:
    """Up to the rounding of float32, where that is far below the column's unit."""
    if not np.any(np.nan_to_num(value) % 1):
        with np.errstate(over="ignore"):  # a mark past the range of float32 equals none of its numbers
            return xp.equal(x, value)
    return xp.abs(x - value) < np.minimum(_ROUNDING * np.abs(value), 1e-4 * unit) + 1e-300


def _fit_column(by_class: list[np.ndarray], reshape: bool) -> _Numeric:
    values = np.sort(np.concatenate(by_class))
    if not len(values) or values[0] == values[-1]:
        return _Numeric(values[0] if len(values) else 0.0, 1e300)  # unseen variation says nothing about the ratio
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) == 2:
        return _Numeric(distinct.mean(), np.ptp(distinct) / 2)
    special, continuous = np.nan, reshape and len(distinct) > MANY_VALUES
    runner_up, most = np.sort(counts)[-2:]
    if continuous and most >= max(_SPIKE_SHARE * len(values), _SPIKE_OVER_NEXT * runner_up, _SPIKE_ROWS):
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
        return _Numeric(*warp, True, bent.mean(), _OUTER_SPREAD * bent.std(), special)
    relative = (basis - middle) / size  # squaring raw values could overflow
    return _Numeric(middle + size * relative.mean(), _OUTER_SPREAD * size * relative.std(), special=special)


def _inner_quantiles(ordered: np.ndarray) -> np.ndarray:
    return ordered[np.rint(_INNER * (len(ordered) - 1)).astype(int)]
