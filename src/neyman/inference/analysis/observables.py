"""The few numbers of an event that say all that it can about μ.

With the intensity λ, an event's scores are u = ∂log λ/∂(μ, ν), and their information is I = ∫λuuᵀ, plus 1 for each
nuisance's constraint. The efficient score t = u_μ − I_μν I_νν⁻¹ u_ν has all the information on μ that the nuisances
leave (Cox and Hinkley, 1974, §9.3). So bins of t alone reach the least error, however many nuisances there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from neyman import fitting
from neyman.hints import AnyArray
from neyman.inference.analysis.binning import OBSERVABLES, Scored
from neyman.inference.analysis.simulated_rows import Effect, Rows, Simulation
from neyman.inference.further_outputs import with_output
from neyman.model.model import Model
from neyman.numerics.draws import endless_draws
from neyman.numerics.hashing import row_hashes
from neyman.parallel import in_threads
from neyman.progress import progress

_LEADING = 2  # scores of the nuisances
_ROWS_TO_HOLD = 30_000  # of each class, with all their functions; they give a slope to a few percent
_PAIRED_ROWS = 20_000  # the same events under a variation show as much as far more of independent ones
_BATCHES, _BLOCK = 32, 2048  # for the noise of a sum; and the rows whose functions are made at once
_MOST_LOG_ODDS = 30.0


@dataclass(frozen=True)
class _Observables:
    functions: fitting.Functions
    log_odds: float  # of the yields
    coefficients: np.ndarray  # (class, function, score)

    def __call__(self, numbers: AnyArray, texts: AnyArray, log_ratio: AnyArray) -> AnyArray:
        xp, design = numbers.__array_namespace__(), self.functions(numbers, texts, log_ratio)
        background, signal = (xp.astype(design @ own.astype(np.float32), np.float64) for own in self.coefficients)
        odds = _odds(log_ratio, self.log_odds)
        scores = (background + signal * odds) / (1 + odds)
        rest = [xp.take(scores, list(range(1, count)), axis=1)] if (count := self.coefficients.shape[2]) > 1 else []
        return xp.concat([xp.take(scores, [0], axis=1), xp.log(1 + odds), *rest], axis=1)


def with_observables(model: Model, simulation: Simulation, missing: float | None) -> tuple[Model, Scored]:
    """The model of the signal against the background, with the further output `OBSERVABLES`."""
    rng = np.random.default_rng([simulation.seed, 9])
    numbers, texts, yields, is_signal = _learning_rows(simulation)
    log_ratio = model.runtime.run("log_ratio", numbers, texts)
    functions = fitting.Functions.of(numbers, texts, log_ratio, is_signal, missing, rng)
    log_odds = float(np.log(yields[is_signal].sum() / yields[~is_signal].sum()))
    held = [_held(np.flatnonzero(side), yields, rng) for side in (~is_signal, is_signal)]
    designs = [functions(numbers[rows].astype(float), texts[rows], log_ratio[rows]) for rows, _ in held]
    projections = [fitting.Projection.of(design, own, functions.sizes) for design, (_, own) in zip(designs, held)]
    slopes = _slopes(model, functions, projections, simulation)

    information = np.diag([0.0] + [1.0] * (slopes.shape[2] - 1))
    noise = 1 + yields @ yields / yields.sum()  # of the simulation and the data together, over that of the data
    for design, (rows, weights) in zip(designs, held):
        (background, signal), odds = design @ slopes.astype(np.float32), _odds(log_ratio[rows], log_odds)
        scores = (background + signal * odds) / (1 + odds)
        information += scores.T * np.abs(weights) @ scores * (weights.sum() / np.abs(weights).sum() / noise)
    observables = _Observables(functions, log_odds, slopes @ _directions(information))
    own_slopes = slopes[..., 1:].astype(np.float32)
    blocks = []
    for start in range(0, len(yields), _BLOCK):
        block = slice(start, start + _BLOCK)
        inputs = numbers[block].astype(float), texts[block], log_ratio[block]
        background, signal = functions(*inputs) @ own_slopes
        blocks.append(np.where(is_signal[block, None], signal, background))
    model = with_output(model, OBSERVABLES, observables, 1 + observables.coefficients.shape[2])
    return model, Scored(model.runtime.run(OBSERVABLES, numbers, texts), yields, is_signal, np.concatenate(blocks))


def _odds(log_ratio: AnyArray, log_odds: float) -> AnyArray:
    """(row, 1): s/b."""
    xp = log_ratio.__array_namespace__()
    return xp.reshape(xp.exp(xp.clip(log_ratio + log_odds, -_MOST_LOG_ODDS, _MOST_LOG_ODDS)), (-1, 1))


def _learning_rows(simulation: Simulation) -> list[np.ndarray]:
    parts = [(own.rows.learning, own.is_signal) for own in simulation.nominal.values()]
    columns = ((rows.numbers, rows.texts, rows.yields, np.full(len(rows.yields), side)) for rows, side in parts)
    return list(map(np.concatenate, zip(*columns)))


def _held(rows: np.ndarray, yields: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Some of these rows, with weights that have the total of all."""
    if len(rows) <= _ROWS_TO_HOLD:
        return rows, yields[rows]
    drawn = next(endless_draws(rows, np.abs(yields[rows]), _ROWS_TO_HOLD, rng))
    return drawn, np.full(len(drawn), yields[rows].sum() / len(drawn))


def _slopes(
    model: Model, functions: fitting.Functions, projections: Sequence[fitting.Projection], simulation: Simulation
) -> np.ndarray:
    """(class, function, parameter): the coefficients of each class's slope in μ, and then in each nuisance."""
    names = simulation.systematics
    slopes = np.zeros((2, sum(functions.sizes), 1 + len(names)))
    slopes[1, 0, 0] = 1
    changes = in_threads(partial(_change, model, functions, simulation), simulation.effects, ahead=1)
    with progress("Learning variations", len(simulation.effects), "samples") as bar:
        for effect, change in zip(simulation.effects, changes):
            side = int(simulation.nominal[effect.process].is_signal)
            slopes[side, :, 1 + names.index(effect.systematic)] += projections[side].slope(change)
            bar.update()
    return slopes


def _change(model: Model, functions: fitting.Functions, simulation: Simulation, effect: Effect) -> np.ndarray:
    """(batch, function): the change in the sums for one standard deviation."""
    nominal, sides = simulation.nominal[effect.process].rows, simulation.varied(effect)
    reach = min(_PAIRED_ROWS / (1 + int(np.count_nonzero(nominal.position < 1))), 1)
    reach = reach if all(side.is_paired for side in sides) else 1
    up, down = (_sums(model, functions, own.part(own.position < reach)) for own in [*sides, nominal][:2])
    return (up - down) / len(sides)


def _sums(model: Model, functions: fitting.Functions, rows: Rows) -> np.ndarray:
    sums, count = np.zeros((_BATCHES, sum(functions.sizes))), len(rows.yields)
    batch = (row_hashes([rows.units], count) >> np.uint64(32)) % np.uint64(_BATCHES)
    log_ratio = model.runtime.run("log_ratio", rows.numbers, rows.texts)
    for block in (slice(start, start + _BLOCK) for start in range(0, count, _BLOCK)):
        design = functions(rows.numbers[block].astype(float), rows.texts[block], log_ratio[block])
        sums += ((batch[block] == np.arange(_BATCHES)[:, None]) * rows.yields[block]).astype(np.float32) @ design
    return sums


def _directions(information: np.ndarray) -> np.ndarray:
    """(parameter, score): t, and then those that the data tell more of than their constraints do."""
    of_nuisances = information[1:, 1:]
    efficient = np.r_[1, -np.linalg.solve(of_nuisances, information[1:, 0])]
    values, vectors = np.linalg.eigh(of_nuisances)
    leading = vectors[:, values > 2][:, ::-1][:, :_LEADING]
    return np.c_[efficient, np.pad(leading, ((1, 0), (0, 0)))]
