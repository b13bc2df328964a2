"""Operations on the list in each row: elements, masks and reductions."""

import numpy as np

from neyman.data.expressions.arithmetic import choose, whole
from neyman.data.expressions.values import Unfit, Value, aligned, held_exactly, largest, rows_of
from neyman.data.jagged import Lists, places_of, starts_of


def size(lists: Value) -> Value:
    return Value(_counts(lists).astype(np.int64))


def subscript(lists: Value, key: Value) -> Value:
    """As with ROOT's RVec, a list in the brackets is a mask."""
    if key.counts is None:
        return take(lists, key)
    counts, kept = _counts(lists), aligned(lists, key)[1].truths()
    return lists.at(kept, np.bincount(rows_of(counts)[kept], minlength=len(counts)))


def take(lists: Value, positions: Value) -> Value:
    """The element at a position, or at each of a list of them. It is missing if there is none."""
    counts, positions = _counts(lists), whole(positions)
    rows = np.arange(len(counts)) if positions.counts is None else rows_of(positions.counts)
    present, places = places_of(counts, rows, positions.data)
    found = lists.at(places, None)
    data, gaps = np.zeros(len(rows), found.data.dtype), ~present
    data[present], gaps[present] = found.data, found.missing
    return Value(data, positions.counts, is_text=lists.is_text).without(gaps | positions.missing)


def take_each(lists: Value, positions: Value) -> Value:
    _counts(positions)  # with a number, ROOT's Take means the first so many
    return take(lists, positions)


def take_or(lists: Value, position: Value, default: Value) -> Value:
    found = take(lists, position)
    return choose(Value(found.missing, found.counts), default, found)


def total(lists: Value) -> Value:
    counts = _counts(lists)
    if not lists.is_integer:
        return Value(Lists(counts, lists.reals()).sums().astype(float))
    return _reduced(np.add, lists, largest(lists.data) * largest(counts))


def mean(lists: Value) -> Value:
    """0 for an empty list, as in ROOT."""
    return Value(total(lists).reals() / np.maximum(_counts(lists), 1))


def extreme(function: np.ufunc, lists: Value) -> Value:
    return _reduced(function, lists, largest(lists.data) if lists.is_integer else 0).without(_counts(lists) == 0)


def place_of_extreme(function: np.ufunc, lists: Value) -> Value:
    """The first one; and 0 for an empty list, as in ROOT."""
    counts, best = _counts(lists), extreme(function, lists)
    rows = rows_of(counts)
    places = np.where(lists.data == best.data[rows], np.arange(len(rows)) - starts_of(counts)[rows], len(rows))
    return _reduced(np.minimum, Value(places, counts), len(rows)).without(best.missing & (counts > 0))


def count_true(lists: Value) -> np.ndarray:
    return total(Value(lists.truths(), lists.counts)).data


def _reduced(function: np.ufunc, lists: Value, bound: int) -> Value:
    """0 for an empty list, and missing for one with a missing element."""
    counts = _counts(lists)
    data, filled = held_exactly(lists.data, bound) if lists.is_integer else lists.reals(), counts > 0
    result, gaps, starts = np.zeros(len(counts), data.dtype), np.zeros(len(counts), bool), starts_of(counts)[filled]
    result[filled], gaps[filled] = function.reduceat(data, starts), np.logical_or.reduceat(lists.missing, starts)
    return Value(result).without(gaps)


def _counts(lists: Value) -> np.ndarray:
    if lists.counts is None:
        raise Unfit("it needs a list in each row, and has a single value")
    return lists.counts
