"""Units from the order of each sample's rows, and whether two samples in time order follow one path."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from neyman.data.describing.interleaved import one_after_another, sources_of, within_sources
from neyman.data.describing.order import STRETCH, Order, critical_z, order_of, seams_of
from neyman.data.describing.scaled import codes_of, level_and_size, spaced, varies
from neyman.data.sample import Sample
from neyman.stats.serial import scales_of
from neyman.stats.units import Units

_LEAST_STRETCHES = 5  # one for each fold, however long the memory
_SHORT_SAMPLE = 200  # rows, which may be too few to show what the other sample does
_MARGIN = 1.5  # on a design effect, which is itself an estimate
_LEAST_TURNS = 20  # from one sample to the other along a common clock, for them to be interleaved
_FEW_TURNS = 100  # up to this, a turn is so long that its steps would pass for memory
_CELLS_TO_COMPARE, _ONE_PATH = 64, 0.6  # the correlation of their changes; 0.6·√64 is 4.8 standard errors
_ROWS_IN_A_CELL = 4
_FALSE_MEMORY = 1 / 300  # at each scale, in the difference of two paths; it would only lengthen the stretches
_MUCH_LONGER = 2  # then the turns have hidden a memory; two estimates of the same one differ by less
_STEPS_BACK = 0.02  # of a clock, where logs were joined or it was set


def orders_of(
    samples: Sequence[Sample], features: Mapping[str, np.ndarray], times: Sequence[np.ndarray | None], dated: bool
) -> tuple[list[Order], list[np.ndarray]]:
    """Each sample's order; and its rows in that order, which is the table's or else that of its `times`.

    `dated` says that there is a column of times, even if they are in a spelling that cannot order rows.
    """
    spans = slice(len(samples[0])), slice(len(samples[0]), None)

    def judged(side: int, lax: bool = False) -> tuple[Order, np.ndarray]:
        sample, time = samples[side], times[side]
        columns = {name: column[spans[side]] for name, column in features.items()}
        along = (
            time is None
            or len(time) < 2
            or min(np.mean(time[1:] < time[:-1]), np.mean(time[1:] > time[:-1])) < _STEPS_BACK
        )
        order = _order(columns, sample.weights, seams_of(sample), bool(dated and along), lax)
        if order.dependent or time is None or along:
            return order, np.arange(len(sample))
        rows = np.argsort(time, kind="stable")
        in_time = _order({name: own[rows] for name, own in columns.items()}, sample.weights[rows], rows[:0], True, lax)
        return (in_time, rows) if in_time.dependent else (order, np.arange(len(sample)))

    found = [judged(0), judged(1)]
    for side, (other, _) in zip((0, 1), found[::-1]):
        if other.dependent and not found[side][0].dependent:
            found[side] = judged(side, lax=True)
            too_short = len(samples[side]) < min(_SHORT_SAMPLE, STRETCH * other.memory * _LEAST_STRETCHES)
            # In a log, a state that is slow in the other sample may not have changed at all in this one.
            still = dated and not all(varies(column[spans[side]]) for column in features.values())
            if still and other.cuts is not None:
                other = Order.as_if_in_time(len(samples[1 - side]) / (len(other.cuts) + 1))
            if (too_short or still) and other.memory > 2 and not found[side][0].dependent:
                found[side] = replace(other, pattern=""), found[side][1]
    for (order, rows), (other, _), side in zip(found, found[::-1], (0, 1)):
        if order.cuts is not None and (size := len(rows) / len(order.cuts)) < STRETCH * other.memory:
            found[side] = Order.as_if_in_time(size), rows  # one likeness, whose borders show in one sample
    return [order for order, _ in found], [rows for _, rows in found]


def _order(columns: Mapping[str, np.ndarray], weights: np.ndarray, seams: np.ndarray, timed: bool, lax: bool) -> Order:
    """Where rows take turns among sensors, each one's memory spans as many rounds."""
    order = order_of(within_sources(columns), weights, seams, timed, lax)
    for key, source in () if order.pattern else sources_of(columns, timed):
        own = order_of(one_after_another(columns, key, source), np.ones(len(weights)), seams[:0], True, lax)
        memory = own.memory if own.cuts is None else len(weights) / len(own.cuts) / 2
        memory = min(max(memory * (source.max() + 1), order.memory), len(weights))
        if own.dependent and (memory > _MUCH_LONGER * order.memory or own.effect > _MUCH_LONGER * order.effect):
            order = Order(memory=memory, effect=max(own.effect, order.effect), slowest=own.slowest)
    return order


def units_of(orders: Sequence[Order], sequences: Sequence[np.ndarray], common: np.ndarray | None) -> Units:
    """`common` places the rows of both samples on one clock, if there is one."""
    if not any(order.dependent for order in orders):
        return Units()
    stretch = math.ceil(round(STRETCH * max(order.memory for order in orders), 6))
    ids, clocks = [], []
    for order, rows in zip(orders, sequences):
        place, count = np.argsort(rows), max(len(rows) // max(stretch, 1), _LEAST_STRETCHES)
        own = place if order.cuts is None else np.searchsorted(order.cuts, place, "right")
        ids.append(place * count // len(rows) if order.memory else own)
        clocks.append((place + 0.5) / len(rows) if order.memory else np.full(len(rows), np.nan))
    joined, clock = np.r_[ids[0], ids[1] + ids[0].max() + 1], np.concatenate(clocks)
    periods = None
    if common is not None and all(order.memory for order in orders):
        in_turn = np.argsort(common, kind="stable")
        turns = np.cumsum(np.diff(in_turn >= len(ids[0]), prepend=in_turn[0] >= len(ids[0])))
        if turns[-1] >= _LEAST_TURNS:
            periods = (turns // 2)[np.argsort(in_turn)] if turns[-1] <= _FEW_TURNS else None
            clock[in_turn] = (np.arange(len(clock)) + 0.5) / len(clock)
    together = _MARGIN * max(order.effect for order in orders if order.memory) if stretch else 1.0
    return Units(
        joined,
        clock if stretch else None,
        stretch,
        together,
        periods=periods,
        arranged=any(own.pattern for own in orders),
    )


def shared_stretches(features: Mapping[str, np.ndarray], y: np.ndarray, units: Units) -> np.ndarray | None:
    """Where both samples follow one path, as parts of one log do: stretches over which their difference forgets."""
    smaller = int(min(y.sum(), (~y).sum()))
    if units.clock is None or np.isnan(units.clock).any() or smaller < _CELLS_TO_COMPARE * _ROWS_IN_A_CELL:
        return None
    clock, sides = units.clock, (~y, y)
    levels = [
        [level_and_size(codes_of(column[side]), spaced(int(side.sum())))[0] for column in features.values()]
        for side in sides
    ]

    def means(cells: int) -> np.ndarray:
        """(sample, column, cell), for the cells that both samples have rows in."""
        places = [(clock[side] * cells).astype(int) for side in sides]
        counts = np.array([np.bincount(place, minlength=cells) for place in places])
        sums = np.array([[np.bincount(place, own, cells) for own in side] for place, side in zip(places, levels)])
        return (sums / np.maximum(counts, 1)[:, None])[..., counts.all(axis=0)]

    first, second = np.diff(means(_CELLS_TO_COMPARE))
    scale = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1) + 1e-30
    if first.shape[1] < _CELLS_TO_COMPARE / 2 or np.max(np.sum(first * second, axis=1) / scale) < _ONE_PATH:
        return None
    first, second = means(cells := smaller // _ROWS_IN_A_CELL)
    memory = scales_of(first - second).memory(critical_z(len(first), _FALSE_MEMORY))[0].max()
    return (clock * max(cells // max(math.ceil(STRETCH * memory), 1), 1)).astype(int)
