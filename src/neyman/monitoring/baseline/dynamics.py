"""From a recording's deviations to the step that turns them into white innovations."""

from dataclasses import dataclass

import numpy as np

from neyman.monitoring.baseline.autoregression import Autoregression, choose_autoregression
from neyman.monitoring.baseline.innovations import (
    COLUMN,
    STEADY,
    fading_means,
    innovations_of,
    unknown_past,
    with_dither,
)
from neyman.monitoring.baseline.windows import STRETCHES, Windows
from neyman.monitoring.state_arrays import records

# These are judgements. What the baseline takes off raises no false alarms, and is found later if it is a fault.
_OWN_CLOCK = 0.75  # a column with a value in fewer of its rows is modelled on its own readings
_TIES = 0.1  # the share of readings equal to the last, past which a column is dithered
_NO_STEP = 0.02  # of the mean step
_WIDEST_DITHER = 3.5  # standard deviations
_WANDER_RATES, _WANDER_SHARES = 2.0 ** -np.arange(3, 9), np.array([0.5, 0.75, 1.0])
_WANDER_SPANS = 10  # of its memory, that the recording must hold
_LEAD_IN = 20  # times the order: the rows before a held-out stretch, in which the start is forgotten
_ROWS_TO_UNMIX, _WILD = 20_000, 8  # in standard deviations; one row further out would set a direction
_WANDER_PROOF = 9.0  # twice the log-likelihood that it must gain
_FEW_SWINGS = 20  # a recording with fewer independent values has not shown where the level belongs
_ROWS_A_COLUMN = 100  # that a rotation needs
_NOT_NORMAL, _MIXED = 1.6, 0.9  # a direction that departs so far from normal must have a lower cosine with each column


@dataclass(frozen=True)
class Dynamics:
    columns: np.ndarray
    coefficients: np.ndarray  # (column, lag × column)
    matrices: np.ndarray  # the whitening, as (white, column), and the innovations' precision

    @property
    def order(self) -> int:
        return self.coefficients.shape[1] // len(self.columns)

    def innovations(self, deviations: np.ndarray, first: int = 0) -> np.ndarray:
        """(whitened innovations | filled rows, row, column), from an unknown past."""
        past = unknown_past(self.order, len(self.columns))
        return innovations_of(deviations, first, self.columns.copy(), self.coefficients, self.matrices, past)

    def step_responses(self, rows: int) -> np.ndarray:
        """(row, whitened innovation, column): what a step of 1 in each column leaves in the rows from then on."""
        width = len(self.columns)
        lags = self.coefficients.reshape(width, self.order, width).swapaxes(0, 1)
        responses = self.matrices[0] @ np.concatenate([np.eye(width)[None], -lags]).cumsum(axis=0)
        return responses[np.minimum(np.arange(rows), self.order)]

    @classmethod
    def of(cls, columns: np.ndarray, parts: list[tuple[np.ndarray, Autoregression]]) -> Dynamics:
        """Each part is some columns' positions, and their autoregression."""
        width, order = len(columns), max((own.order for _, own in parts), default=0)
        coefficients, whitening = np.zeros((order, width, width)), np.eye(width)
        for places, own in parts:
            shape = own.order, len(places), len(places)
            coefficients[np.ix_(np.arange(own.order), places, places)] = own.coefficients.reshape(shape)
            whitening[np.ix_(places, places)] = own.whitening
        columns = columns.copy()
        columns["variance"] = np.square(np.linalg.inv(whitening)).sum(axis=0)
        matrices = np.ascontiguousarray([whitening.T, whitening @ whitening.T])
        return cls(columns, np.ascontiguousarray(coefficients.reshape(-1, width).T), matrices)


def plain_columns(deviations: np.ndarray) -> np.ndarray:
    present = deviations == deviations
    steady = np.abs(np.nan_to_num(deviations)).max(axis=0) < STEADY
    return records(COLUMN, deviations.shape[1], own_clock=present.mean(axis=0) < _OWN_CLOCK, steady=steady, variance=1)


def dithers(readings: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """A column's small step, if it often stays on a value: a count, a flag, or a coarse sensor."""
    widths = np.zeros(readings.shape[1])
    for j, present in enumerate((deviations == deviations).T):
        steps, moves = np.abs(np.diff(readings[present, j])), np.abs(np.diff(deviations[present, j]))
        if steps.any() and (moved := steps > _NO_STEP * steps[steps > 0].mean()).mean() < 1 - _TIES:
            widths[j] = min(np.quantile(moves[moved], 0.25), _WIDEST_DITHER)
    return widths


@dataclass(frozen=True)
class HeldOut:
    """What the recording would have looked like as a stream."""

    deviations: list[np.ndarray]
    white: np.ndarray  # each row's whitened innovations, from a fit that did not see its stretch
    persistence: float
    joint: Autoregression | None  # of the columns that move and have a value in most rows


def fit_dynamics(
    recordings: list[np.ndarray], columns: np.ndarray, order: int | None, effective_sizes: np.ndarray
) -> tuple[Dynamics, HeldOut]:
    firsts = np.cumsum([0, *map(len, recordings)])
    blurred = [with_dither(own, first, columns) for own, first in zip(recordings, firsts)]
    moving, alone = columns["steady"] == 0, columns["own_clock"] > 0
    places = [np.flatnonzero(moving & ~alone), *np.flatnonzero(moving & alone)[:, None]]
    series = [(own, [_without_gaps(rows[:, own], alone[own[0]]) for rows in blurred]) for own in places if len(own)]
    parts = [(own, choose_autoregression(rows, None if alone[own[0]] else order)) for own, rows in series]
    folds = [Windows.of(rows, part.order).split() for (_, rows), (_, part) in zip(series, parts)]

    white, edges = np.empty((firsts[-1], len(columns))), np.linspace(0, firsts[-1], STRETCHES + 1).astype(int)
    for k in range(STRETCHES):
        rest = Dynamics.of(columns, [(own, part.refitted(fold[k][0])) for (own, part), fold in zip(parts, folds)])
        for own, first in zip(recordings, firsts):
            start, end = np.clip(edges[k : k + 2] - first, 0, len(own))
            lead = min(start, _LEAD_IN * rest.order)
            white[first + start : first + end] = rest.innovations(own[start - lead : end], first + start - lead)[
                0, lead:
            ]
    joint = parts[0][1] if len(places[0]) else None
    if joint:
        (own, part), rotation = parts[0], _unmixing(white[:, parts[0][0]])
        if rotation is not None:
            parts[0] = own, Autoregression(part.mean, part.coefficients, part.whitening @ rotation)
            white[:, own] = np.where(np.isnan(white[:, own]), np.nan, np.nan_to_num(white[:, own]) @ rotation)
    dynamics = Dynamics.of(columns, parts)
    for j in np.flatnonzero(moving):
        present = white[:, j] == white[:, j]
        white[present, j] = _fit_wander(white[present, j], dynamics.columns[j : j + 1], effective_sizes[j])
    return dynamics, HeldOut(recordings, white, max((part.persistence for _, part in parts), default=0.0), joint)


def effective_sample_size(column: np.ndarray) -> float:
    """n / (1 + 2 Σ ρₖ), with the autocorrelations up to the first that is negative."""
    x = column[column == column][-100_000:]
    if len(x) < 3 or not x.std():
        return float(len(x))
    sums = np.fft.irfft(np.abs(np.fft.rfft(x - x.mean(), 2 * len(x))) ** 2)[: len(x)]
    return float(len(x) / (2 * sums[: np.argmax(sums < 0)].sum() / sums[0] - 1))


def _without_gaps(rows: np.ndarray, alone: bool) -> np.ndarray:
    """Scattered holes are bridged, since few windows of many columns would have none."""
    if alone:
        return rows[rows[:, 0] == rows[:, 0]]
    rows, at = rows[~np.isnan(rows).all(axis=1)], np.arange(np.count_nonzero(~np.isnan(rows).all(axis=1)))
    for column in rows.T:
        if (gaps := np.isnan(column)).any():
            column[gaps] = np.interp(at[gaps], at[~gaps], column[~gaps]) if not gaps.all() else 0
    return rows


def _fit_wander(white: np.ndarray, column: np.ndarray, effective_size: float) -> np.ndarray:
    """Sets the column's rate and share, and gives what they leave."""
    tame = np.clip(white, -4, 4)
    forced = effective_size < _FEW_SWINGS
    least, best = np.inf if forced else np.log(np.mean(tame**2) + 1e-300) - _WANDER_PROOF / len(white), white
    for rate in _WANDER_RATES[: max(int(np.sum(_WANDER_SPANS / len(white) < _WANDER_RATES)), 1)]:
        slow = fading_means(white[:, None], rate)[:, 0]
        for share in _WANDER_SHARES[-1:] if forced else _WANDER_SHARES:
            if (loss := np.log(np.mean((tame - share * slow) ** 2) + 1e-300)) < least:
                least, best, column["wander_rate"], column["wander_share"] = loss, white - share * slow, rate, share
    return best


def _unmixing(white: np.ndarray) -> np.ndarray | None:
    """A rotation to independent directions, each in the place of its nearest column, if the columns are mixtures."""
    from neyman.numerics.ica import MOST_ROTATED, independent_directions

    whole, width = white[~np.isnan(white).any(axis=1)][:_ROWS_TO_UNMIX], white.shape[1]
    if 1 < width <= min(MOST_ROTATED, len(whole) // _ROWS_A_COLUMN):
        rotation, departures = independent_directions(np.clip(whole, -_WILD, _WILD))
        if (np.abs(rotation[:, departures > _NOT_NORMAL]).max(axis=0) < _MIXED).any():
            from scipy.optimize import linear_sum_assignment

            rotation = rotation[:, linear_sum_assignment(np.abs(rotation), maximize=True)[1]]
            return rotation * np.where(np.diag(rotation) < 0, -1, 1)
    return None
