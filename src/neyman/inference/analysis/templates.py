"""The yields of each process in the bins, from rows that learned nothing, as the samples of a HistFactory model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from neyman.inference.analysis.histfactory import SIGNAL_STRENGTH, STAT_ERRORS, Modifier, Template
from neyman.inference.analysis.likelihood import Likelihood
from neyman.inference.analysis.shapes import Filled, Trends, smoothed
from neyman.inference.analysis.simulated_rows import Effect, Rows, Simulation
from neyman.parallel import in_threads
from neyman.progress import progress
from neyman.stats.weights import effective_size

# Judgements.
_MOST_MOVED = 0.3  # of a process, to other bins. A normal peak that moves by its width moves 0.38
_FEW_ROWS, _HEAVY = 30, 0.5  # effective rows of a process, and the events that each stands for


class _Varied(NamedTuple):
    effect: Effect
    rates: list[float]  # up and down
    shapes: np.ndarray | None  # (side, bin): the changes
    doubt: np.ndarray  # the variance that they add

    def given(self, left: float) -> _Varied:
        """With the doubt that the likelihood lacks, if the data leave the nuisance so much variance, p.

        A slope's noise ε moves μ by εν̂, with the variance ε²(1 − p). The likelihood takes it for a part of the slope,
        and so has ε²p already.
        """
        return self if self.shapes is None else self._replace(doubt=self.doubt * max(1 - 2 * left, 0))

    def modifiers(self, yields: np.ndarray) -> Iterator[Modifier]:
        name = self.effect.systematic
        yield {"name": name, "type": "normsys", "data": {"hi": self.rates[0], "lo": self.rates[1]}}
        if self.shapes is not None:
            high, low = np.where(yields < 0, yields + self.shapes, np.maximum(yields + self.shapes, 0)).tolist()
            yield {"name": name, "type": "histosys", "data": {"hi_data": high, "lo_data": low}}


def fill(
    simulation: Simulation, bins_of: Callable[[Rows], np.ndarray], trends: Trends
) -> tuple[list[Template], list[str]]:
    """Also notes on what the templates describe poorly."""
    count, names = trends.slopes.shape[1], simulation.systematics
    bins = {name: bins_of(own.rows.filling) for name, own in simulation.nominal.items()}
    nominal = {name: Filled.of(own.rows.filling, bins[name], count) for name, own in simulation.nominal.items()}
    variances = {name: own.variance() for name, own in nominal.items()}

    def vary(effect: Effect) -> _Varied:
        own, sides, rates = simulation.nominal[effect.process], [], []
        for rows in simulation.varied(effect):
            rates.append(float(rows.yields.sum() / (own.rows.yields.sum() or np.inf)) or 1.0)
            filling, is_same = rows.filling, rows.numbers is own.rows.numbers
            sides.append(Filled.of(filling, bins[effect.process] if is_same else bins_of(filling), count, rates[-1]))
        directions = trends.directions(own.is_signal, names.index(effect.systematic))
        shapes, doubt = smoothed(nominal[effect.process], sides, variances[effect.process], *directions)
        return _Varied(effect, [*rates, 1 / rates[0]][:2], shapes, doubt)

    found: list[_Varied] = []
    with progress("Filling bins", len(simulation.effects), "samples") as bar:
        for varied in in_threads(vary, simulation.effects, ahead=1):
            found.append(varied)
            bar.update()
    yields = {name: own.yields for name, own in nominal.items()}
    signals, backgrounds = ([k for k, own in simulation.nominal.items() if own.is_signal == s] for s in (True, False))
    yields |= _raised(yields, signals, 0) | _raised(yields, backgrounds, sum(variances[k] for k in backgrounds) ** 0.5)

    def templates(varied: Sequence[_Varied]) -> list[Template]:
        return [
            _template(name, name in signals, own, variances[name], [v for v in varied if v.effect.process == name])
            for name, own in yields.items()
        ]

    likelihood = Likelihood.of(templates(found))
    left = dict(zip(likelihood.nuisances, likelihood.expected_errors[1:] ** 2))
    found = [own.given(left[own.effect.systematic]) for own in found]
    return templates(found), [*_on_variations(found, yields), *_on_heavy_rows(simulation)]


def _raised(yields: Mapping[str, np.ndarray], names: Sequence[str], least: np.ndarray | float) -> dict[str, np.ndarray]:
    """The largest of these processes, with what their sum lacks of `least` in each bin."""
    largest = max(names, key=lambda name: yields[name].sum())
    return {largest: yields[largest] + np.maximum(least - sum(yields[name] for name in names), 0)}


def _template(name: str, is_signal: bool, yields: np.ndarray, variance: np.ndarray, varied: list[_Varied]) -> Template:
    errors = np.sqrt(sum((own.doubt for own in varied), variance)).tolist()
    modifiers: list[Modifier] = [{"name": STAT_ERRORS[is_signal], "type": "staterror", "data": errors}]
    if is_signal:
        modifiers.append({"name": SIGNAL_STRENGTH, "type": "normfactor", "data": None})
    modifiers += (modifier for own in varied for modifier in own.modifiers(yields))
    return {"name": name, "data": yields.tolist(), "modifiers": modifiers}


def _on_variations(found: Sequence[_Varied], yields: Mapping[str, np.ndarray]) -> Iterator[str]:
    acting = {own.effect.systematic for own in found if own.shapes is not None or not np.allclose(own.rates, 1)}
    for name in dict.fromkeys(own.effect.systematic for own in found if own.effect.systematic not in acting):
        yield f"The systematic {name!r} changes no yield, and no shape that the simulated features show."
    for (name, process, _), _, shapes, _ in found:
        if (
            shapes is not None
            and (moved := np.abs(shapes).sum(axis=1).max() / 2) > _MOST_MOVED * np.abs(yields[process]).sum()
        ):
            yield (
                f"The systematic {name!r} moves {moved / np.abs(yields[process]).sum():.0%} of {process!r} to other "
                "bins. So large a change is interpolated poorly, and μ may be biased by more than its error."
            )


def _on_heavy_rows(simulation: Simulation) -> Iterator[str]:
    for name, own in simulation.nominal.items():
        sizes = np.abs(own.rows.yields)
        if sizes.any() and (rows := effective_size(sizes)) < _FEW_ROWS and sizes.sum() > _HEAVY * rows:
            yield (
                f"The process {name!r} has only {rows:.0f} effective rows for {sizes.sum():.3g} events. Its shape is "
                "hardly known, and a significance may be too high. Simulate more of it."
            )
