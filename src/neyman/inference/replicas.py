"""Replicas of a reweighting: what it would have been, had both samples come out a little differently."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from neyman import fitting
from neyman.data.describing.description import Description
from neyman.errors import NeymanError
from neyman.model.live import LiveModel
from neyman.model.model import OUTPUTS, Model

_BLOCK = 8192  # rows that are perturbed at once


@dataclass(frozen=True)
class Resampling:
    multipliers: np.ndarray  # (replica, row): on the weights of both samples
    factors: np.ndarray  # (replica, source row): on the ratio
    perturbation: fitting.Perturbation

    @classmethod
    def of(cls, described: Description, held_out: np.ndarray, count: int, missing: float | None, seed: int) -> Resampling:
        multipliers = _multipliers(described, count, np.random.default_rng(seed))
        perturbation = fitting.fit_perturbation(described, held_out, multipliers, missing, seed)
        (numbers, texts), factors = described.matrices(), np.empty((count, size := len(described.samples[0])))
        for start in range(0, size, _BLOCK):
            rows = slice(start, min(start + _BLOCK, size))
            factors[:, rows] = perturbation(numbers[rows].astype(float), texts[rows], held_out[rows]).T
        return cls(multipliers, factors, perturbation)

    def joined(self, model: Model) -> Model:
        """The model, with one more output: each replica's factor on the ratio."""
        from neyman.model.graph import inputs_of, outputs_of, serialize
        from neyman.model.messages import ModelProto, by_row

        if isinstance(model, LiveModel):
            return replace(model, outputs=partial(_with_factors, model.outputs, self.perturbation))
        inputs, names = inputs_of(model.schema), [*OUTPUTS, *["negative_factor"] * ("damps_negative_rows" in model.summary)]
        outputs = dict(zip(names, outputs_of(model, inputs, names)))
        file = ModelProto.FromString(serialize(_with_factors(lambda *_: outputs, self.perturbation, *inputs.values())))
        file.graph.output[-1].CopyFrom(by_row("replica_factors", float, len(self.factors)))
        return replace(model, graph=file.SerializeToString())


def _with_factors(outputs: Callable[..., dict], perturbation: fitting.Perturbation, numbers, texts) -> dict:
    found = outputs(numbers, texts)
    return found | {"replica_factors": perturbation(numbers, texts, found["log_ratio"])}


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
