"""A resonance over a falling background, with features that know the mass in different ways."""

from collections.abc import Callable

import numpy as np

PEAK = 400
type Columns = dict[str, np.ndarray]


def _linear(mass, signal, rng):
    noise = rng.normal(size=(3, len(mass)))
    return {"a": mass / 100 + 0.5 * noise[0], "b": noise[1] + signal, "c": noise[2] + mass / 200 + signal / 2}


def _sharp_hint(mass, signal, rng):
    noise = rng.normal(size=(3, len(mass)))
    return {"hint": mass + 10 * noise[0], "b": noise[1] + signal, "c": noise[2] * (1 + signal / 2)}


def _jets(mass, signal, rng):
    """Skewed and bounded features, and a count, whose shapes all change with the mass."""
    size = len(mass)
    return {
        "pt": mass * rng.lognormal(0.3 * signal, 0.3, size),
        "tau": rng.beta(2 + (1 - signal) * (1 + mass / 200), 4, size),
        "tracks": rng.poisson((4 - signal) * np.log(mass)).astype(float),
        "width": rng.gamma(3, np.sqrt(mass) * (1 - 0.3 * signal)),
    }


def _pair(mass, signal, rng):
    """Two particles, whose momenta and angles give the mass exactly."""
    size = len(mass)
    gap, turn = rng.normal(0, 0.8 if signal else 0.9 + mass / 600, size), np.pi - rng.exponential(60 / mass) % 3
    product, balance = mass**2 / (2 * (np.cosh(gap) - np.cos(turn))), np.exp(np.abs(rng.normal(0, 4 / np.sqrt(mass))))
    return {
        "pt1": np.sqrt(product) * balance,
        "pt2": np.sqrt(product) / balance,
        "gap": gap,
        "turn": turn,
        "isolation": rng.exponential(1 - 0.5 * signal, size),
    }


def _difference(mass, signal, rng):
    noise = rng.normal(size=(3, len(mass)))
    part = 60 * (noise[0] + signal)
    return {"a": part, "b": mass - part + 2 * noise[1], "c": noise[2] + signal}


def _momentum(mass, signal, rng):
    """An energy and a momentum, which give the mass exactly."""
    momentum = rng.gamma(3 + 2 * signal, 60, len(mass))
    return {"energy": np.hypot(mass, momentum), "momentum": momentum, "b": rng.normal(signal, 1, len(mass))}


def _two_protected(mass, signal, rng):
    noise, pt = rng.normal(size=(3, len(mass))), 200 + rng.exponential(100 + mass / 4 + 50 * signal)
    return {
        "pt": pt,
        "a": np.log(mass / pt) + 0.4 * (noise[0] + signal),
        "b": noise[1] + signal + mass * pt / 2e5,
        "c": noise[2],
    }


def _sum(mass, signal, rng):
    """Three energies that add up to the mass."""
    shares = rng.gamma(
        [4, 2, 1] if signal else np.c_[2 + 0 * mass, 2 + 0 * mass, 0.5 + mass / 200], size=(len(mass), 3)
    )
    energies = mass * (shares / shares.sum(axis=1, keepdims=True)).T
    return {"e1": energies[0], "e2": energies[1], "e3": energies[2], "b": rng.normal(0.7 * signal, 1, len(mass))}


def _turning(mass, signal, rng):
    """A correlation that turns with the mass, a wave, and heavy tails."""
    noise, angle = rng.normal(size=(2, len(mass))), mass / 250
    return {
        "a": noise[0] + 0.7 * signal,
        "b": 0.8 * np.cos(angle) * noise[0] + 0.6 * noise[1] + np.sin(mass / 60) + 0.5 * signal,
        "c": (rng.standard_t(3, len(mass)) + signal) * mass / 300,
    }


def _threshold(mass, signal, rng):
    """A second component that turns on below the peak, and a flag."""
    size, heavy = len(mass), rng.random(len(mass)) < 0.4 / (1 + np.exp((340 - mass) / 25))
    return {
        "a": rng.normal(1.2 * signal + 1.0 * heavy * (1 - signal), 1, size),
        "tagged": (rng.random(size) < (0.7 if signal else 0.15 + 0.4 * heavy)).astype(float),
        "ht": mass + rng.exponential(80 + 60 * signal, size),
    }


def _product(mass, signal, rng):
    """Two factors that give the mass to 1%."""
    noise = rng.normal(size=(3, len(mass)))
    factor = np.exp(0.4 * (noise[0] + signal))
    return {"u": factor * np.sqrt(mass), "v": np.sqrt(mass) / factor * (1 + noise[1] / 100), "b": noise[2] + signal}


def _plane(mass, signal, rng):
    """Two components whose length is the mass, and a feature that saturates."""
    angle, noise = rng.beta(2 + 3 * signal, 2, len(mass)) * np.pi / 2, rng.normal(size=len(mass))
    return {"x": mass * np.cos(angle), "y": mass * np.sin(angle), "b": noise + 2 * np.tanh(mass / 300) + signal}


def _smeared(mass, signal, rng):
    """Six features that each follow the mass, with noise that they share and that grows."""
    noise = rng.normal(size=(7, len(mass)))
    spread = np.sqrt(mass / 200)
    return {f"x{k}": (mass / 200) ** (k / 3) + spread * (noise[k] + noise[0] / 2 + 0.4 * signal) for k in range(1, 7)}


def _skewing(mass, signal, rng):
    """A skew that fades with the mass, a count, and a product of two features as the signal's mark."""
    noise = rng.normal(size=(2, len(mass)))
    return {
        "energy": rng.gamma(mass / 80 + 2 * signal),
        "jets": rng.poisson(1 + mass / 300 + signal).astype(float),
        "u": noise[0] + mass / 400,
        "v": noise[1] + 0.7 * signal * noise[0],
    }


def _boosted(mass, signal, rng):
    """Two rapidities that share a boost, which heavy pairs lack, and a momentum."""
    boost, half_gap = rng.normal(0, 18 / np.sqrt(mass)), rng.normal(0, 0.9 - 0.4 * signal, len(mass))
    return {"y1": boost + half_gap, "y2": boost - half_gap, "pt": mass**0.7 * rng.gamma(3 + 2 * signal, 1, len(mass))}


def _pile_up(mass, signal, rng):
    """Three positive features with a common factor, whose share fades with the mass."""
    noise, share = rng.normal(size=(4, len(mass))), 150 / (100 + mass)
    mixed = np.sqrt(share) * noise[0] + np.sqrt(1 - share) * noise[1:] + signal * np.array([[0.9], [0.6], [-0.3]])
    return {"cone": np.exp(mixed[0] / 2), "missing": mass / 10 * np.exp(mixed[1] / 3), "spread": mixed[2]}


DEVELOPMENT = {
    "linear": _linear,
    "sharp hint": _sharp_hint,
    "jets": _jets,
    "pair": _pair,
    "difference": _difference,
    "momentum": _momentum,
    "two": _two_protected,
    "sum": _sum,
    "turning": _turning,
    "threshold": _threshold,
    "product": _product,
}
SET_ASIDE = {"plane": _plane, "smeared": _smeared, "skewing": _skewing, "boosted": _boosted, "pile-up": _pile_up}


def events(features: Callable[..., Columns], signal: int, rows: int, width: float, rng: np.random.Generator) -> Columns:
    """The background's mass is 100 + Exp(100). `width` is the resonance's, as a share of its mass."""
    mass = rng.normal(PEAK, width * PEAK, rows) if signal else 100 + rng.exponential(100, rows)
    return {"mass": mass, **features(mass, signal, rng)}
