"""Weighted or dependent rows, reduced to units that are exchangeable under the null, as permutation needs."""

import math
from dataclasses import dataclass

import numpy as np

from neyman.data.dependence import block_length
from neyman.decide.twosample.views import mid_ranks
from neyman.errors import NeymanError


@dataclass(frozen=True)
class Units:
    """Each is (unit, row): positions among the reference's rows followed by the sample's."""

    reference: np.ndarray
    sample: np.ndarray
    notes: list[str]


def exchangeable_units(x: np.ndarray, weights: np.ndarray, block: int | None, rng: np.random.Generator) -> Units:
    """The first rows of x are the reference's, with these weights. The rest are the sample's."""
    reference, sample = np.arange(len(weights)), np.arange(len(weights), len(x))
    weighted = np.ptp(weights) > 0
    lengths = [block or memory_of(x[rows]) for rows in (reference, sample)]
    if block is None and max(lengths) >= 12:  # the shorter sample may be too short to show it
        lengths = [max(lengths) if own > 1 or len(rows) < 200 else 1 for own, rows in zip(lengths, (reference, sample))]
    longest, notes = max(lengths), []
    if longest > 1 and min(len(reference) // lengths[0], len(sample) // lengths[1]) < 2:
        raise NeymanError(
            f"Rows depend on those up to about {longest:,} before them, which leaves too few independent stretches "
            "to test. If the rows are independent and only sorted, give block=1."
        )
    if block is None and longest > 1:
        notes.append(f"The rows look like a time series, and only those {longest} apart were taken as independent.")
    if min(lengths) > 1 and not weighted:
        return Units(_blocks(reference, longest), _blocks(sample, longest), notes)
    if weighted and block:  # a simulation's rows are independent, so the block is the sample's
        lengths[0] = memory_of(x[reference])
    reference, sample = reference[:: lengths[0]], sample[:: lengths[1]]
    if weighted:
        reference, sample = _unweighted(reference, weights[reference], sample, rng)
        notes.append(f"The weighted reference was thinned to {len(reference):,} rows of equal weight.")
    return Units(reference[:, None], sample[:, None], notes)


def _unweighted(
    reference: np.ndarray, weights: np.ndarray, sample: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows kept in proportion to their weights follow the weighted law exactly.

    Negative rows change sides: if the sample follows f₊ − f₋, then with its share of those it follows f₊.
    """
    plus, minus = np.maximum(weights, 0), np.maximum(-weights, 0)
    kept = reference[rng.random(len(plus)) * plus.max() < plus]
    if not minus.any():
        return kept, sample
    if weights.sum() <= 0:
        raise NeymanError("The weights of the reference cancel.")
    size = min(len(sample), weights.sum() / minus.max())  # no negative row may be needed twice
    added = reference[rng.random(len(minus)) < minus * size / weights.sum()]
    return kept, np.r_[rng.permutation(sample)[: math.ceil(size)], added]


def _blocks(rows: np.ndarray, length: int) -> np.ndarray:
    """The last quarter of each is left out, so that neighbouring blocks are nearly independent."""
    return rows[: len(rows) - len(rows) % length].reshape(-1, length)[:, : length - length // 4]


def memory_of(x: np.ndarray) -> int:
    """The distance at which rows can be taken as independent, judged by their ranks and by their sizes."""
    if len(x) < 16:
        return 1
    columns = x[:20_000, :: 1 + x.shape[1] // 64].T
    ranks = mid_ranks(np.sort(columns, axis=1), columns).T.astype(float)
    ranks -= ranks.mean(axis=0)
    series = np.hstack([ranks, np.abs(ranks) - np.abs(ranks).mean(axis=0)])
    series = series[:, (series != np.median(series, axis=0)).sum(axis=0) >= 10]  # a few odd rows show no pattern
    series = series[:, np.ptp(series, axis=0) > 1e-4]
    if not series.size:
        return 1
    lag_one = np.abs(np.sum(series[1:] * series[:-1], axis=0) / np.sum(series**2, axis=0)).max()
    visible = lag_one > max(0.05, np.sqrt(2 * np.log(1000 * series.shape[1]) / len(series)))
    return max(math.ceil(-6 / np.log(min(lag_one, 1 - 1e-9))) if visible else 1, block_length(series))
