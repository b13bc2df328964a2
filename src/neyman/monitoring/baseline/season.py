"""Cycles: their length, and each column's profile over one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neyman.errors import NeymanError
from neyman.monitoring.baseline.deviations import SLOT
from neyman.monitoring.logs.times import DAY, HOUR, WEEK, spoken
from neyman.monitoring.state_arrays import records

MOST_SLOTS = 10_080  # the minutes of a week
LEAST_CYCLES = 1.9  # nearly every point of the cycle must be seen twice, to hold one out
# The rest are judgements. A cycle that is missed widens the band, and one that is imagined raises false alarms.
# A machine's own swing keeps no time. So a length that is not the calendar's needs a few cycles that repeat almost
# exactly, or many.
_FEW_CYCLES, _CLEAR_GAIN, _MANY_CYCLES, _FAIR_GAIN = 4, 3.0, 12, 0.5
_LEAST_GAIN, _GAIN_OF_ROWS, _GAIN_OF_CYCLES = 0.03, 30, 1.2  # what chance may give; see `_least_gain`
_GAIN_OF_A_LONGER_CYCLE = 0.05
_LEAST_RISE, _RISE_ERRORS = 0.1, 8  # of a peak in the autocorrelation, whose standard error is 1/√rows
_LEAST_SLOTS = 6
_WIDTHS = (0, 1, 2, 4, 8, 16, 32, 64, 128)  # of the smoothing, in slots to each side
_LEVELS = 6  # the spread may differ between so many levels of the profile
_LEAST_SPREAD = 0.05  # at one level, of the spread over all
_SPREADS_PROOF = 5  # in log-likelihood for each level, ten times what chance gives
_NEARLY_A_DAY = 0.9 * DAY  # with times, a longer cycle is the calendar's or none
_USUAL_SECONDS = (60, 120, 300, 600, 900, 1800, 3600)  # between a logger's rows
_MOST_CELLS_A_ROW = 10  # a clock with more empty steps than that has no rate to search at
_SHORTER_PEAK = 0.75  # of the highest peak's lag, below which a second is sought
_MOST_ROWS = 200_000  # that the search looks at
_PEAKS = 3
# Of a value: what some hundred operations in float64 may do to it, and two or three in float32.
_DOUBLE_ROUNDING, _SINGLE_ROUNDING = 1e-13, 3e-7


@dataclass(frozen=True)
class Cycle:
    length: float  # in seconds, or in rows
    slots: int
    timed: bool

    def slots_at(self, clock: np.ndarray) -> np.ndarray:
        return np.floor(clock % self.length * (self.slots / self.length) + 0.5).astype(int) % self.slots

    @classmethod
    def of(cls, length: float, step: float, timed: bool) -> Cycle:
        return cls(float(length), int(np.clip(round(length / step), 1, MOST_SLOTS)), timed)


NO_CYCLE = Cycle(1.0, 1, False)


@dataclass(frozen=True)
class Season:
    cycle: Cycle
    profile: np.ndarray  # (slot, column)
    deviations: np.ndarray  # of the recording, each row from a profile that did not see its own cycle
    gain: float  # in the log of the variance, summed over the columns


def fit_season(values: np.ndarray, clock: np.ndarray, cycle: Cycle, stated: bool = False) -> Season:
    """A column follows the cycle only if that predicts its held-out cycles better than its mean does."""
    slots, turns = cycle.slots_at(clock), np.unique(clock // cycle.length, return_inverse=True)[1]
    profile, deviations, gains = records(SLOT, (cycle.slots, values.shape[1])), np.full_like(values, np.nan), 0.0
    for j, column in enumerate(values.T):
        present = column == column
        x, own = column[present], profile[:, j]
        centre, floor = x.mean() if len(x) else np.nan, _least_spread(x)  # with no mean, a column is not judged
        own["mean"], own["spread"], left = centre, max(x.std() if len(x) else 0, floor), x - centre
        if cycle.slots > 1 and own["spread"][0] > floor:
            means, rows, held_out, others = _profile(left, slots[present], turns[present], cycle)
            gain = _gain(left, held_out)
            if gain > (0 if stated else _least_gain(len(x), np.ptp(clock) / cycle.length)):
                own["mean"], own["rows"], gains = centre + means, np.maximum(rows, 1), gains + gain
                left = held_out / np.sqrt(1 + 1 / np.maximum(others, 1))  # less the error of the others' mean
                own["spread"] = np.maximum(_spreads(left, means, slots[present]), floor)
        deviations[present, j] = left / own["spread"][slots[present]]
    return Season(cycle, profile, deviations, gains)


def stated_cycle(length: float, in_seconds: bool, clock: np.ndarray, step: float, timed: bool) -> Cycle:
    if in_seconds and not timed:
        raise NeymanError("A season in time needs a column of times in the recording. Give it in rows instead.")
    cycle = Cycle.of(length, step, timed)
    if np.ptp(clock) < LEAST_CYCLES * length or cycle.slots < 2:
        asked, span = (spoken(own) if timed else f"{own:,.0f} rows" for own in (length, np.ptp(clock)))
        raise NeymanError(
            f"A season of {asked} needs a recording of two such cycles, with several rows in each. "
            f"This one spans {span}, in {len(clock):,} rows."
        )
    return cycle


def find_season(values: np.ndarray, clock: np.ndarray, step: float, timed: bool) -> Cycle:
    """A longer cycle must do clearly better than a shorter one."""
    values, clock = values[-_MOST_ROWS:], clock[-_MOST_ROWS:]
    best, span = fit_season(values, clock, NO_CYCLE), np.ptp(clock)
    peaks = list(_peaks(best.deviations, clock, step))
    lengths = {own for own in peaks if span >= _FEW_CYCLES * own and not (timed and own > _NEARLY_A_DAY)}
    lengths |= {DAY, WEEK} if timed else {7 * own for own in lengths} | {own for own in peaks if _is_clear(own, step)}
    for length in sorted(own for own in lengths if span >= LEAST_CYCLES * own and own >= _LEAST_SLOTS * step):
        season = fit_season(values, clock, Cycle.of(length, step, timed))
        named = length in (DAY, WEEK, HOUR) if timed else _is_clear(length, step) or _is_clear(length / 7, step)
        believed = named or season.gain > _CLEAR_GAIN or (span >= _MANY_CYCLES * length and season.gain > _FAIR_GAIN)
        best = season if believed and season.gain > best.gain + _GAIN_OF_A_LONGER_CYCLE * bool(best.gain) else best
    return best.cycle


def _least_spread(x: np.ndarray) -> float:
    """For a constant column, just past the rounding of float32, so that any movement is a change."""
    size, reach = (np.abs(x).max(), np.ptp(x)) if len(x) else (0.0, 0.0)
    rounding = reach <= _DOUBLE_ROUNDING * size or (reach <= _SINGLE_ROUNDING * size and len(np.unique(x)) <= 3)
    return float(1e-6 * (size if rounding else x.std())) or 1e-15


def _is_clear(rows: float, step: float) -> bool:
    """As many rows as a day has, at one of the usual rates of logging."""
    return DAY / (rows / step) in _USUAL_SECONDS


def _least_gain(rows: int, cycles: float) -> float:
    """A wandering column repeats itself by chance, and the more easily the fewer the cycles are."""
    return _LEAST_GAIN + _GAIN_OF_ROWS / rows + _GAIN_OF_CYCLES / cycles**2


def _gain(before: np.ndarray, after: np.ndarray) -> float:
    """The fall in the log of the variance, less any rise in that of what the last row does not predict."""

    def log_variances(x: np.ndarray) -> np.ndarray:
        x = x - x.mean()
        variance = x @ x + 1e-12 * (before @ before)
        return np.log([variance, variance * max(1 - (x[1:] @ x[:-1] / variance) ** 2, 1e-12)])

    level, innovation = log_variances(before) - log_variances(after)
    return float(level + min(innovation, 0) + 0.5 * max(innovation, 0))


def _profile(x: np.ndarray, slots: np.ndarray, turns: np.ndarray, cycle: Cycle) -> tuple[np.ndarray, ...]:
    """Each slot's mean and the rows behind it; and each row less the other cycles' mean, and the rows behind that."""
    best: tuple[float, tuple[np.ndarray, ...]] = (np.inf, ())
    for alike, own_turns in _sharings(x, slots, turns, cycle):
        size, cells = alike.max() + 1, own_turns * (alike.max() + 1) + alike[slots]
        shape = (own_turns.max() + 1, size)
        table = np.array([np.bincount(cells, own, shape[0] * size).reshape(shape) for own in (x, np.ones(len(x)))])
        for width in (own for own in _WIDTHS if 8 * own < size):
            sums, counts = _smoothed(_smoothed(table, width // 2), width - width // 2)
            total, rows = sums.sum(axis=0), counts.sum(axis=0)
            others = (rows - counts).ravel()[cells]
            held_out = x - (total - sums).ravel()[cells] / np.where(others > 1e-6, others, np.inf)
            # Absolute errors, so that one wild row does not choose.
            if (loss := np.abs(held_out).mean()) < best[0]:
                means, behind = total / np.maximum(rows, 1e-9), 1.5 * width + 1
                best = loss, (means[alike], behind * rows[alike], held_out, behind * others)
    return best[1]


def _sharings(x: np.ndarray, slots: np.ndarray, turns: np.ndarray, cycle: Cycle) -> Iterator[tuple[np.ndarray, ...]]:
    """Which slots share a mean, and what is held out together. The days of a week may be of two kinds only."""
    yield np.arange(cycle.slots), turns
    if not cycle.slots % 7 and (day := cycle.slots // 7) >= _LEAST_SLOTS:
        days = (np.bincount(slots, x, cycle.slots) / np.maximum(np.bincount(slots, None, cycle.slots), 1)).reshape(
            7, -1
        )
        contrast = np.linalg.svd(days - days.mean(axis=0), full_matrices=False)[0][:, 0]
        kinds = contrast > (contrast.min() + contrast.max()) / 2
        yield (kinds[:, None] * day + np.arange(day)).ravel(), turns * 7 + slots // day


def _smoothed(table: np.ndarray, width: int) -> np.ndarray:
    """The mean over `width` slots to each side, around the cycle."""
    if not width:
        return table
    sums = np.concatenate([table[..., -width - 1 :], table, table[..., :width]], axis=-1).cumsum(axis=-1)
    return (sums[..., 2 * width + 1 :] - sums[..., : -2 * width - 1]) / (2 * width + 1)


def _spreads(left: np.ndarray, means: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """For each slot, from the rows at about its level, if the levels plainly differ in that."""
    whole, parts = np.sqrt(np.mean(left**2)), np.array_split(np.argsort(means[slots], kind="stable"), _LEVELS)
    spreads = np.array([max(np.sqrt(np.mean(left[own] ** 2)), _LEAST_SPREAD * whole) for own in parts if len(own)])
    if not whole or len(left) * np.log(whole / spreads).mean() < _SPREADS_PROOF * _LEVELS:
        return np.full(len(means), whole)
    return np.interp(means, [means[slots[own]].mean() for own in parts if len(own)], spreads)


def _peaks(deviations: np.ndarray, clock: np.ndarray, step: float) -> Iterator[float]:
    """Whole numbers of steps, after which a column's autocorrelation rises most above its last trough."""
    cells = np.rint((clock - clock.min()) / step).astype(int)
    if not 4 * _LEAST_SLOTS <= (size := cells.max() + 1) <= _MOST_CELLS_A_ROW * len(cells):
        return
    found: dict[int, float] = {}
    for column in np.nan_to_num(deviations).T:
        even = np.bincount(cells, column) / np.maximum(np.bincount(cells), 1)
        power = np.abs(np.fft.rfft(even, 2 * size)) ** 2
        correlation = np.fft.irfft(power)[: int(size / LEAST_CYCLES) + 1] / (even @ even + 1e-300)
        rise = np.minimum(correlation - np.minimum.accumulate(correlation), 2 * correlation)
        rise[:_LEAST_SLOTS] = 0
        for _ in range(2):
            if rise[lag := int(rise.argmax())] > _LEAST_RISE + _RISE_ERRORS / np.sqrt(size):
                exact = _best_folding(even, lag)
                found[exact] = max(found.get(exact, 0), rise[lag])
            rise[int(_SHORTER_PEAK * lag) :] = 0  # a week's peak may stand above a day's
    yield from (lag * step for lag in sorted(found, key=found.__getitem__)[-_PEAKS:])


def _best_folding(even: np.ndarray, lag: int) -> int:
    """The peak of a smooth cycle is flat, but only its true length keeps the cycles on top of each other."""

    def explained(length: int) -> float:
        slots = np.arange(len(even)) % length
        return float(np.sum(np.bincount(slots, even) ** 2 / np.bincount(slots)))

    reach = min(1 + lag // 25, 40)
    return max(range(lag - reach, lag + reach + 1), key=explained)
