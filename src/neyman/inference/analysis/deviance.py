"""HistFactory's likelihood and its gradient, compiled, since toys need some ten thousand fits.

An outcome is one vector: the counts, then each nuisance's auxiliary measurement, then those of the background's and of
the signal's statistical error in each bin. The last three are in standard deviations. Half the deviance is

    Σ [λ − n + n log(n/λ) + (λ − m)²/2V] + Σ (ν − a)²/2,

where m is a bin's yield and V its statistical variance. The λ that makes it least solves λ² + (V − m)λ = nV (Conway,
2011), so no fit needs a parameter for each bin. Interpolation is pyhf's default: codes 4 for rates and 4p for shapes.
"""

from typing import NamedTuple

import numpy as np

from neyman.numerics.compiled import compiled, inlined

_LEAST_YIELD = 0.02  # of a bin's nominal yield. Below that it bends towards 0, where HistFactory's would pass it


class Tables(NamedTuple):
    yields: np.ndarray  # (process, bin)
    errors: np.ndarray  # (4, bin): the relative ones of the background and of the signal; and then their nominal yields
    shapes: np.ndarray  # (effect, 2, bin): half the difference of up and down, and their mean less the nominal
    rates: np.ndarray  # (effect, 8): the logarithms of the factors up and down, and the polynomial between
    places: np.ndarray  # (effect, 2): its parameter and its process
    kinds: np.ndarray  # of each process: 1 for a signal


def rate_row(up: float, down: float) -> np.ndarray:
    """1 + Σ aᵢνⁱ for i up to 6 meets upᵛ at 1 and down⁻ᵛ at −1, with two derivatives."""
    powers, (high, low) = np.arange(1, 7), np.log([up, down])
    factors = np.array([np.ones(6), powers, powers * (powers - 1)])
    signs = (-1.0) ** (powers - np.arange(3)[:, None])
    ends = [up - 1, up * high, up * high**2, down - 1, -down * low, down * low**2]
    return np.r_[high, low, np.linalg.solve(np.vstack([factors, factors * signs]), ends)]


@inlined
def _positive(value: float, least: float) -> tuple[float, float]:
    """With its slope, which has no jump for a fit to stall at."""
    if value >= least:
        return value, 1.0
    share = least / (2 * least - value)
    return least * share, share**2


@compiled
def half_deviance(
    parameters: np.ndarray,
    outcome: np.ndarray,
    gradient: np.ndarray,
    means: np.ndarray,
    by_process: np.ndarray,
    yields: np.ndarray,
    errors: np.ndarray,
    shapes: np.ndarray,
    rates: np.ndarray,
    places: np.ndarray,
    kinds: np.ndarray,
) -> float:
    """It fills in the `gradient`, the `means` of an outcome under these parameters, and each process's yields."""
    (processes, bins), nuisances = yields.shape, len(parameters) - 1
    factors, by_effect = np.ones(processes), np.empty((len(places), 2))
    by_process[:] = yields
    for e in range(len(places)):
        nu, j = parameters[places[e, 0]], places[e, 1]
        if abs(nu) < 1:
            factor, slope = 0.0, 0.0
            for i in range(6, 0, -1):
                factor, slope = (factor + rates[e, 1 + i]) * nu, slope * nu + i * rates[e, 1 + i]
            factor, slope = 1 + factor, slope / (1 + factor)
            bend = nu**2 * (15 + nu**2 * (3 * nu**2 - 10)) / 8
            turn = nu * (30 + nu**2 * (18 * nu**2 - 40)) / 8
        else:
            slope = rates[e, 0] if nu > 0 else -rates[e, 1]
            factor, bend, turn = np.exp(min(slope * nu, 50.0)), abs(nu), np.sign(nu)
        factors[j] *= factor
        by_effect[e, 0], by_effect[e, 1] = slope, turn
        for b in range(bins):
            by_process[j, b] += nu * shapes[e, 0, b] + bend * shapes[e, 1, b]

    total, pulls, sums = 0.0, np.zeros((2, bins)), np.zeros((2, bins))
    for j in range(processes):
        for b in range(bins):
            sums[kinds[j], b] += factors[j] * by_process[j, b]
    gradient[:] = 0
    for b in range(bins):
        background, rise = _positive(sums[0, b], _LEAST_YIELD * errors[2, b])
        unit_signal, signal_rise = _positive(sums[1, b], _LEAST_YIELD * errors[3, b])
        count, at = outcome[b], bins + nuisances + b
        first, second = errors[0, b] * background, errors[1, b] * parameters[0] * unit_signal
        mean = background + parameters[0] * unit_signal + first * outcome[at] + second * outcome[at + bins]
        variance = first**2 + second**2 + 1e-300
        gap, root = mean - variance, np.sqrt((mean - variance) ** 2 + 4 * count * variance)
        rate = (gap + root) / 2 if gap > 0 else 2 * count * variance / (root - gap + 1e-300)
        excess = count / rate - 1 if count > 0 else max(-1.0, -mean / variance)  # which is (λ − m)/V
        total += excess**2 * variance / 2 + (count * (np.log1p(excess) - excess / (1 + excess)) if count > 0 else rate)
        means[b], means[at], means[at + bins] = rate, outcome[at] + first * excess, outcome[at + bins] + second * excess
        pulls[0, b] = -excess * (1 + errors[0, b] * means[at]) * rise
        pull = -excess * (1 + errors[1, b] * means[at + bins])
        pulls[1, b] = pull * parameters[0] * signal_rise
        gradient[0] += pull * unit_signal

    for e in range(len(places)):
        j = places[e, 1]
        for b in range(bins):
            change = by_effect[e, 0] * by_process[j, b] + shapes[e, 0, b] + by_effect[e, 1] * shapes[e, 1, b]
            gradient[places[e, 0]] += pulls[kinds[j], b] * factors[j] * change
    for k in range(nuisances):
        means[bins + k], off = parameters[1 + k], parameters[1 + k] - outcome[bins + k]
        total += off**2 / 2
        gradient[1 + k] += off
    for j in range(processes):
        for b in range(bins):
            shift = 1 + errors[kinds[j], b] * means[bins + nuisances + kinds[j] * bins + b]
            by_process[j, b] *= factors[j] * shift * (parameters[0] if kinds[j] else 1.0)
    return total
