"""Replicas of a reweighting: what it would have been, had both samples come out a little differently."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from neyman import fitting
from neyman.data.describing.description import Description
from neyman.errors import NeymanError
from neyman.inference.further_outputs import with_output
from neyman.model.live import LiveModel
from neyman.model.model import Model

_OUTPUT = "replica_factors"
_BLOCK = 8192  # rows that are perturbed at once


@dataclass(frozen=True)
class Resampling:
    multipliers: np.ndarray  # (replica, row): on the weights of both samples
    factors: np.ndarray  # (replica, source row): on the ratio
    perturbation: fitting.Perturbation

    @classmethod
    def of(
        cls, described: Description, held_out: np.ndarray, count: int, missing: float | None, seed: int
    ) -> Resampling:
        multipliers = _multipliers(described, count, np.random.default_rng(seed))
        perturbation = fitting.fit_perturbation(described, held_out, multipliers, missing, seed)
        (numbers, texts), factors = described.matrices(), np.empty((count, size := len(described.samples[0])))
        for start in range(0, size, _BLOCK):
            rows = slice(start, min(start + _BLOCK, size))
            factors[:, rows] = perturbation(numbers[rows].astype(float), texts[rows], held_out[rows]).T
        return cls(multipliers, factors, perturbation)

    def joined(self, model: Model) -> Model:
        """The model, with one more output: each replica's factor on the ratio."""
        if not isinstance(model, LiveModel):
            return with_output(model, _OUTPUT, self.perturbation, len(self.factors))
        return replace(model, outputs=partial(_live_outputs, model, self.perturbation))


def _live_outputs(
    model: LiveModel, perturbation: fitting.Perturbation, numbers: np.ndarray, texts: np.ndarray
) -> dict[str, np.ndarray]:
    found = model.outputs(numbers, texts)
    return found | {_OUTPUT: perturbation(numbers, texts, found["log_ratio"])}


def _multipliers(described: Description, count: int, rng: np.random.Generator) -> np.ndarray:
    """The Bayesian bootstrap (Rubin, 1981) of independent units, which keeps every row, its sign, and each total.

    A unit's factor has mean 1 and variance 1. A row of a table that stands for k observations has the variance 1/k.
    """
    y, weights, ids = described.y, described.weights, described.units.ids
    unit = np.arange(len(y)) if ids is None else ids
    alone = np.array(described.counted)[described.labels] & (np.bincount(unit)[unit] == 1)
    observations = np.maximum(np.bincount(unit, weights * alone), 1)
    multipliers = np.empty((count, len(y)), np.float32)
    for own in multipliers:
        drawn = (rng.gamma(observations) / observations)[unit]
        totals = np.bincount(y, weights * drawn) / np.bincount(y, weights)
        if totals.min() <= 0:
            name = described.names[totals.argmin()]
            raise NeymanError(f"The signed weights of {name} cancel too nearly for replicas: its total could be zero.")
        own[:] = drawn / totals[described.labels]
    return multipliers
