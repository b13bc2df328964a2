"""The yields of each process in the bins, from rows that learned nothing, as the samples of a HistFactory model.

Noise in a varied histogram would look like information on its nuisance. So a variation's shape is split into
directions, smooth ones first, and each is kept only as far as it stands out from the noise. The noise that is left
moves μ, and is added to the simulation's statistical error.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import sparse

from neyman.inference.analysis.binning import Scored
from neyman.inference.analysis.histfactory import SIGNAL_STRENGTH, STAT_ERRORS, Modifier, Template
from neyman.inference.analysis.simulation import Effect, Rows, Simulation
from neyman.parallel import in_threads
from neyman.progress import progress
from neyman.stats.shrinkage import kept_shares

_DOUBT_OF_NONE = 0.5  # of the noise: the variance of a change of shape that was too faint to keep; a judgement
_ROUNDING = 1e-12  # of the nominal variance


class _Filled(NamedTuple):
    yields: np.ndarray
    by_unit: sparse.coo_array  # (unit, bin)


@dataclass(frozen=True)
class Trends:
    """The means in each bin of the rows that learned, as (class, bin, column): smooth ways for a shape to change."""

    observables: np.ndarray
    slopes: np.ndarray

    @classmethod
    def of(cls, rows: Scored, bins: np.ndarray, count: int) -> Trends:
        places = rows.is_signal * count + bins, np.arange(len(bins))
        members = sparse.csr_array((np.abs(rows.yields), places), (2 * count, len(bins)))
        totals = members.sum(axis=1)[:, None] + 1e-300
        return cls(*(np.array(np.split(members @ own / totals, 2)) for own in (rows.observables, rows.slopes)))

    def directions(self, is_signal: bool, systematic: int) -> tuple[np.ndarray, list[int]]:
        """(bin, direction): a constant, t, the learned slope, and so on. Also the sizes of their groups."""
        efficient, *others = self.observables[int(is_signal)].T
        lines = [efficient, self.slopes[int(is_signal), :, systematic], *others]
        curves = [first * second for first, second in combinations_with_replacement(lines[:3], 2)]
        return np.transpose([np.ones(len(efficient)), *lines, *curves]), [
            1,
            1,
            1,
            len(others),
            len(curves),
            len(efficient),
        ]


def fill(simulation: Simulation, bins_of: Callable[[Rows], np.ndarray], trends: Trends) -> list[Template]:
    count, names = trends.slopes.shape[1], list(dict.fromkeys(effect.systematic for effect in simulation.effects))
    bins = {name: bins_of(own.rows.filling) for name, own in simulation.nominal.items()}
    nominal = {name: _filled(own.rows.filling, bins[name], count) for name, own in simulation.nominal.items()}
    variances = {name: _variance(own) for name, own in nominal.items()}

    def varied(effect: Effect) -> tuple[list[Modifier], np.ndarray]:
        own, middle = simulation.nominal[effect.process], nominal[effect.process]
        sides, rates = [], []
        for rows in simulation.varied(effect):
            rates.append(float(rows.yields.sum() / (own.rows.yields.sum() or np.inf)) or 1.0)
            filling, is_same = rows.filling, rows.numbers is own.rows.numbers
            sides.append(_filled(filling, bins[effect.process] if is_same else bins_of(filling), count, rates[-1]))
        directions = trends.directions(own.is_signal, names.index(effect.systematic))
        shapes, doubt = _smoothed(middle, sides, variances[effect.process], *directions)
        rate: Modifier = {
            "name": effect.systematic,
            "type": "normsys",
            "data": {"hi": rates[0], "lo": [*rates, 1 / rates[0]][1]},
        }
        if shapes is None:
            return [rate], doubt
        data = {"hi_data": shapes[0].tolist(), "lo_data": shapes[1].tolist()}
        return [rate, {"name": effect.systematic, "type": "histosys", "data": data}], doubt

    modifiers, doubts = {name: list[Modifier]() for name in nominal}, dict(variances)
    with progress("Filling bins", len(simulation.effects), "samples") as bar:
        for effect, (found, doubt) in zip(simulation.effects, in_threads(varied, simulation.effects, ahead=1)):
            modifiers[effect.process] += found
            doubts[effect.process] = doubts[effect.process] + doubt
            bar.update()
    templates: list[Template] = []
    for name, yields in _positive(simulation, nominal, variances).items():
        is_signal = simulation.nominal[name].is_signal
        for shape in (own["data"] for own in modifiers[name] if own["type"] == "histosys"):
            assert isinstance(shape, dict)
            shape |= {
                key: np.maximum(yields + np.array(own), np.minimum(yields, 0) * 2).tolist()
                for key, own in shape.items()
            }
        own: list[Modifier] = [
            {"name": STAT_ERRORS[is_signal], "type": "staterror", "data": np.sqrt(doubts[name]).tolist()}
        ]
        own += [{"name": SIGNAL_STRENGTH, "type": "normfactor", "data": None}] * is_signal
        templates.append({"name": name, "data": yields.tolist(), "modifiers": own + modifiers[name]})
    return templates


def _filled(rows: Rows, bins: np.ndarray, count: int, rate: float = 1.0) -> _Filled:
    """With any change of the rate taken out."""
    by_unit = sparse.coo_array((rows.yields / rate, (rows.units, bins)), (rows.units.max(initial=0) + 1, count))
    return _Filled(np.bincount(bins, rows.yields / rate, count), by_unit)


def _covariance(*terms: tuple[float, _Filled]) -> np.ndarray:
    """Of a weighted sum of histograms. What one unit adds to several of them cancels."""
    parts = ((factor * own.by_unit.data, *own.by_unit.coords) for factor, own in terms)
    values, units, bins = map(np.concatenate, zip(*parts))
    total = sparse.csr_array((values, (units, bins)), (units.max(initial=0) + 1, len(terms[0][1].yields)))
    return (total.T @ total).toarray()


def _variance(own: _Filled) -> np.ndarray:
    """The bins that a process has no row in share the doubt of one."""
    variance, sizes = np.diag(_covariance((1, own))), np.abs(own.by_unit.data)
    empty = variance == 0
    return variance + empty * (sizes @ sizes / (sizes.sum() or 1)) ** 2 / max(empty.sum(), 1)


def _smoothed(
    middle: _Filled, sides: list[_Filled], variance: np.ndarray, directions: np.ndarray, sizes: list[int]
) -> tuple[np.ndarray | None, np.ndarray]:
    """The changes up and down, or None; and the variance that they add to each bin."""
    scale = np.sqrt(variance) + 1e-150
    axes = np.linalg.qr(directions * (middle.yields / scale)[:, None], mode="complete")[0]

    def measured(*terms: tuple[float, _Filled]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Along each axis: the coordinate, its variance, and the share of it to keep."""
        coordinates, dual = sum(factor * own.yields for factor, own in terms) / scale @ axes, axes / scale[:, None]
        noise = np.maximum(np.sum(dual * (_covariance(*terms) @ dual), axis=0), _ROUNDING)
        return coordinates, noise, kept_shares(coordinates, noise, sizes)

    if len(sides) == 1:
        (slope, noise, shares), bend = measured((1, sides[0]), (-1, middle)), np.zeros(len(scale))
    else:
        slope, noise, shares = measured((0.5, sides[0]), (-0.5, sides[1]))
        coordinates, _, kept = measured((0.5, sides[0]), (0.5, sides[1]), (-1, middle))
        bend = coordinates * kept
    doubt = variance * noise[1:2].sum()
    if not (shares.any() or bend.any()):
        return None, _DOUBT_OF_NONE * doubt
    shares[:2] = 1  # a bias along t would be one of μ
    return (bend + np.outer([1, -1], slope * shares)) @ axes.T * scale, doubt


def _positive(
    simulation: Simulation, nominal: dict[str, _Filled], variances: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """No signal is negative in a bin, and the backgrounds together have at least their own error there."""
    yields = {
        name: np.maximum(own.yields, 0) if simulation.nominal[name].is_signal else own.yields
        for name, own in nominal.items()
    }
    backgrounds = [name for name in nominal if not simulation.nominal[name].is_signal]
    total, variance = (np.sum([own[name] for name in backgrounds], axis=0) for own in (yields, variances))
    largest = max(backgrounds, key=lambda name: yields[name].sum())
    return yields | {largest: yields[largest] + np.maximum(np.sqrt(variance) - total, 0)}
