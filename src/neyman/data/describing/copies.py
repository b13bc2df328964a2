"""Equal rows: ties that the law itself makes, copies within a sample, and twins across the two.

Columns hold the rows of both samples, H0's first, and `y` is true for H1.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neyman.data.describing.scaled import codes_of, level_and_size, spaced
from neyman.numerics.hashing import row_hashes

_CHANCE_OF_A_TIE = 0.02  # with any other row; a likelier match proves nothing
_CONTRARY_SHARE = 0.25  # of the matches of the other kind that ties would bring
_LEAST_SHARE, _LEAST_MATCHES = 0.01, 3  # fewer change no answer, and cannot be told from ties
_LEAST_SHARED = 0.05  # of the smaller sample; fewer twins take too little off the noise to count
_MOST_ATOMS = 10  # rows that the law itself may repeat, such as one of all zeros
_ATOM = 3  # times as often as the commonest of the other rows
_ROWS_FOR_CHANCES = 50_000
_TYPICAL_RANK = 0.53  # in commonness; a random choice of rows has 0.5
_RANK_NOISE = 0.5  # over √n, which is 1.7 standard errors of the mean of n uniform ranks
_COLUMNS_TO_SCREEN = 3
_RELATED = 4.0  # in standard errors, for the best of all columns


@dataclass(frozen=True)
class Matches:
    copy_of: np.ndarray | None = None  # each row's first copy in its sample, which may be itself
    twins: np.ndarray | None = None  # for each row, a number that only its twin in the other sample shares


def find_matches(columns: Sequence[np.ndarray], y: np.ndarray, within: bool) -> Matches:
    """Twins; and copies too, if they are looked for `within` the samples."""
    rows = _perhaps_repeated(columns)
    if not len(rows):
        return Matches()
    _, first, equal = np.unique(
        row_hashes((own[rows] for own in columns), len(rows)), return_index=True, return_inverse=True
    )
    side = y[rows]
    counts = np.array([np.bincount(equal[own], minlength=len(first)) for own in (~side, side)])
    if len(rows) == len(y) and np.array_equal(*counts):
        place = np.empty(len(y), int)
        for own in (~y, y):  # among ties, in the order of the rows
            place[np.flatnonzero(own)[np.argsort(equal[own], kind="stable")]] = np.arange(len(y) // 2)
        return Matches(twins=place)
    if not (repeated := counts.sum(axis=0) > 1).any():
        return Matches()
    distinct = np.ones(len(y), bool)
    distinct[rows], distinct[rows[first]] = False, True
    telling = repeated & ~_are_atoms(counts.max(axis=0), int(distinct.sum()))
    least = np.maximum(_LEAST_SHARE * np.bincount(y), _LEAST_MATCHES)
    if counts[:, telling].sum() < least.min():
        return Matches()
    telling[telling] = _are_no_ties(columns, np.flatnonzero(distinct), rows[first[telling]])
    # Ties fall within and across the samples in known proportions. Copies and twins are each of one kind.
    sizes = np.bincount(y, minlength=2).astype(float)
    across = float(counts[0, telling] @ counts[1, telling]) / sizes.prod()
    inside = (counts[:, telling] * (counts[:, telling] - 1)).sum(axis=1) / sizes**2
    copy_of = twins = None
    in_both = telling & counts.all(axis=0)
    if (
        in_both.sum() >= max(_LEAST_SHARED * sizes.min(), _LEAST_MATCHES)
        and inside[sizes.argmax()] < _CONTRARY_SHARE * across
    ):
        twins, shared = np.arange(len(y)), in_both[equal]
        twins[rows[shared]] = rows[first[equal[shared]]]
    copied = telling & (counts > 1) & (counts[::-1] == 0) & (across < _CONTRARY_SHARE * inside)[:, None]
    copied &= (np.sum(copied * (counts - 1), axis=1) >= least)[:, None]
    if within and copied.any():
        copy_of, own = np.arange(len(y)), copied.any(axis=0)[equal]
        copy_of[rows[own]] = rows[first[equal[own]]]
    return Matches(copy_of, twins)


def gathered_weights(
    columns: Sequence[np.ndarray], weights: np.ndarray, copy_of: np.ndarray, are_yields: bool = False
) -> tuple[np.ndarray, bool]:
    """For one sample: a weight for each row that is its own first copy, and whether the copies were meant.

    Copies by accident count once; so do mere doubles, as when an event is in two streams. Where the number of copies
    goes with the columns, as after resampling by weight, or where their weights differ, the weights add.
    So do yields, whose total is given.
    """
    kept = copy_of == np.arange(len(copy_of))
    counts, totals = (np.bincount(copy_of, own, len(kept))[kept] for own in (None, weights))
    meant = (
        are_yields
        or not np.array_equal(weights, weights[copy_of])
        or (counts.max() > 2 and goes_with(counts, [own[kept] for own in columns]))
    )
    return (totals if meant else weights[kept]), meant


def goes_with(counts: np.ndarray, columns: Sequence[np.ndarray]) -> bool:
    """Whether some column's level or size is correlated with these counts, beyond chance."""
    rows = spaced(len(counts), 100_000)
    centred, largest = counts[rows] - counts[rows].mean(), 0.0
    for column in columns if centred.any() else ():
        both = level_and_size(codes_of(column[rows]), spaced(len(rows))).astype(float)
        products = (both - both.mean(axis=1, keepdims=True)) * centred
        noise = np.maximum(np.square(products).sum(axis=1), both.var(axis=1) * (centred @ centred))
        largest = max(largest, float(np.max(np.abs(products.sum(axis=1)) / np.sqrt(noise + 1e-30))))
    return largest > _RELATED


def _perhaps_repeated(columns: Sequence[np.ndarray]) -> np.ndarray:
    """The rows that match another in the most varied columns, which saves hashing the rest."""
    some = spaced(len(columns[0]), 256)
    varied = sorted(columns, key=lambda column: -len(set(column[some].tolist())))[:_COLUMNS_TO_SCREEN]
    hashes = row_hashes(varied, len(columns[0]))
    ordered = np.sort(hashes)
    if not len(repeats := ordered[1:][ordered[1:] == ordered[:-1]]):
        return np.zeros(0, int)
    return np.flatnonzero(repeats.take(np.searchsorted(repeats, hashes), mode="clip") == hashes)


def _are_atoms(counts: np.ndarray, distinct: int) -> np.ndarray:
    """A few rows that repeat far more than the others are part of the law."""
    rank = min(_MOST_ATOMS, distinct // 2)
    usual = np.sort(counts)[-rank - 1] if len(counts) > rank else 1
    return counts > _ATOM * usual + 1


def _are_no_ties(columns: Sequence[np.ndarray], distinct: np.ndarray, repeated: np.ndarray) -> np.ndarray:
    """For rows that are among the `distinct` ones. A measured value that no other row has settles it.

    So does a row too rare to tie, unless the repeated rows are those of the commonest values, as ties would be.
    """
    others = distinct[spaced(len(distinct), _ROWS_FOR_CHANCES)]
    rows = np.r_[repeated, others[spaced(len(others))]]
    itself, rarest, log_chance = np.isin(rows, others), np.ones((2, len(rows))), np.zeros(len(rows))
    for column in columns:
        codes = np.nan_to_num(codes_of(column[np.r_[others, rows]]).astype(float), nan=np.inf, posinf=np.inf)
        ordered, own = np.sort(codes[: len(others)]), codes[len(others) :]
        gaps = np.diff(np.unique(ordered[ordered < np.inf]) / 2)
        # The other rows with this value; or if there are none, those expected on one step of the column's grid.
        count = np.searchsorted(ordered, own, "right") - np.searchsorted(ordered, own) - itself
        expected = np.maximum(count, gaps.min() / np.median(gaps) if len(gaps) > _MOST_ATOMS else 1)
        rarest = np.sort(np.vstack([rarest, expected]), axis=0)[:2]
        log_chance += np.log(np.maximum(count, 1) / len(others))
    measured = rarest.prod(axis=0)[: len(repeated)] < _CHANCE_OF_A_TIE
    own, usual = log_chance[: len(repeated)], np.sort(log_chance[len(repeated) :])
    rank = (np.searchsorted(usual, own) + np.searchsorted(usual, own, "right")) / (2 * len(usual))
    typical = len(own) > 2 * _MOST_ATOMS and rank.mean() < _TYPICAL_RANK + _RANK_NOISE / len(own) ** 0.5
    return measured | (typical & (own + np.log(len(distinct)) < np.log(_CHANCE_OF_A_TIE)))
