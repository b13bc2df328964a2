"""Samples as they really come. Each kind is worth the same number of independent rows, and can be shifted alike."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

COLUMNS, WIDE_COLUMNS = 4, 100
_MEMORY = 0.9
_ROWS_IN_A_GROUP, _NOISE_IN_A_GROUP = 5, 0.3
_NEGATIVE_SHARE = 0.1
_TILT = 0.6


@dataclass(frozen=True)
class Drawn:
    rows: dict[str, np.ndarray]
    weights: np.ndarray | None = None


def _named(x, shift, **more):
    """The alternative moves the first two columns."""
    return {f"x{k}": column + shift * (k < 2) for k, column in enumerate(x.T)} | more


def _taken(rows, order):
    return {name: column[order] for name, column in rows.items()}


def independent(rng, units, shift, is_h0):
    return Drawn(_named(rng.normal(size=(units, COLUMNS)), shift))


def tied(rng, units, shift, is_h0):
    return Drawn({name: np.round(2 * own) / 2 for name, own in independent(rng, units, shift, is_h0).rows.items()})


def with_an_atom(rng, units, shift, is_h0):
    """As many rows again are all zero, under either hypothesis."""
    kept = rng.random(2 * units) < 0.5
    return Drawn({name: own * kept for name, own in independent(rng, 2 * units, shift, is_h0).rows.items()})


def with_copies(rng, units, shift, is_h0):
    order = rng.permutation(np.repeat(np.arange(units), rng.integers(1, 5, units)))
    return Drawn(_taken(independent(rng, units, shift, is_h0).rows, order))


def grouped(rng, units, shift, is_h0):
    subjects = np.repeat(rng.normal(size=(units, COLUMNS)), _ROWS_IN_A_GROUP, axis=0)
    return Drawn(_named(rng.normal(subjects, _NOISE_IN_A_GROUP) / np.hypot(1, _NOISE_IN_A_GROUP), shift))


def keyed(rng, units, shift, is_h0):
    """The same groups, shuffled, with the subject's number in a column whose name does not say so."""
    numbers = np.repeat(np.arange(units) + rng.integers(1000, 10**6), _ROWS_IN_A_GROUP)
    return Drawn(_taken(grouped(rng, units, shift, is_h0).rows | {"k": numbers}, rng.permutation(len(numbers))))


def in_time_order(rng, units, shift, is_h0):
    """AR(1), whose mean is as precise as that of one row in (1 + ρ)/(1 − ρ)."""
    rows, warm_up = round(units * (1 + _MEMORY) / (1 - _MEMORY)), 100
    x = signal.lfilter([(1 - _MEMORY**2) ** 0.5], [1, -_MEMORY], rng.normal(size=(rows + warm_up, COLUMNS)), axis=0)
    return Drawn(_named(x[warm_up:], shift))


def in_sorted_order(rng, units, shift, is_h0):
    rows = independent(rng, units, shift, is_h0).rows
    return Drawn(_taken(rows, np.argsort(rows["x0"])))


def joined(rng, units, shift, is_h0):
    """Three processes, one after the other, which differ in the last columns."""
    x, process = rng.normal(size=(units, COLUMNS)), np.sort(rng.choice(3, units, p=[0.5, 0.3, 0.2]))
    x[:, 2:] += np.array([[0, 0], [2, 0], [0, -2]])[process]
    return Drawn(_named(x, shift))


def weighted(rng, units, shift, is_h0):
    """H0 is drawn off centre, and weighted back."""
    if not is_h0:
        return independent(rng, units, shift, is_h0)
    x = rng.normal(size=(round(units * np.exp(_TILT**2)), COLUMNS))
    x[:, 2] -= _TILT
    return Drawn(_named(x, shift), np.exp(_TILT * x[:, 2]))


def signed(rng, units, shift, is_h0):
    """H0 has rows of another law, which as many negative rows cancel."""
    if not is_h0:
        return independent(rng, units, shift, is_h0)
    rows = round(units / (1 - 2 * _NEGATIVE_SHARE) ** 2)
    x, draw = rng.normal(size=(rows, COLUMNS)), rng.random(rows)
    x[draw < 2 * _NEGATIVE_SHARE, 2] += 1
    return Drawn(_named(x, shift), np.where(draw < _NEGATIVE_SHARE, -1.0, 1.0))


def wide(rng, units, shift, is_h0):
    """The further columns are noise, which every procedure must pay to rule out."""
    return Drawn(_named(rng.normal(size=(units, WIDE_COLUMNS)), shift))


KINDS = {
    "independent": independent,
    "tied": tied,
    "with an atom": with_an_atom,
    "with copies": with_copies,
    "grouped": grouped,
    "grouped by a key": keyed,
    "in time order": in_time_order,
    "sorted": in_sorted_order,
    "joined": joined,
    "weighted": weighted,
    "signed": signed,
    "wide": wide,
}


def new_rows(kind, rng, count, shift):
    """Unweighted rows of the kind's law, and a mask of those that a shift can move."""
    rows = kind(rng, count // 10 if kind is in_time_order else count, shift, False).rows
    return rows, (rows["x3"] != 0) | (kind is not with_an_atom)
