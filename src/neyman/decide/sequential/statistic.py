"""The one step of every detector: from a state and new evidence to the statistic and the next state.

Each known alternative has a CUSUM, S = max(S, 0) + increment. Alternatives of unknown direction have fading sums
of features that are standard and uncorrelated in normal operation, whose squares give a log Bayes factor. The
statistic is the logarithm of the prior-weighted sum of all these likelihood ratios: with one alternative, its CUSUM.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

MOST_STEPS = 4096
_WIDE = 200
_MOST_FADING_STEPS = 256  # so that no power of the fading factor overflows


@dataclass(frozen=True)
class Statistic:
    names: list[str]  # of the CUSUMs, then of the pools of fading sums
    offsets: np.ndarray  # each one's log prior; for a pool, less its normalisation
    fading: np.ndarray = field(default_factory=lambda: np.zeros(0))  # for each fading sum
    pooling: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))  # (fading sum, pool)

    @cached_property
    def cusums(self) -> int:
        return len(self.names) - self.pooling.shape[1]

    @property
    def most_steps(self) -> int:
        return _MOST_FADING_STEPS if len(self.fading) else MOST_STEPS

    @cached_property
    def _powers(self) -> np.ndarray:
        return self.fading ** np.arange(1, _MOST_FADING_STEPS + 1)[:, None]

    @cached_property
    def _recursion(self) -> tuple[np.ndarray, np.ndarray]:
        """Each sum becomes max(sum, floor) × kept + evidence."""
        return np.r_[np.zeros(self.cusums), np.full(len(self.fading), -np.inf)], np.r_[
            np.ones(self.cusums), self.fading
        ]

    def start(self) -> np.ndarray:
        return np.zeros(self.cusums + len(self.fading))

    def advance(self, state: np.ndarray, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each step: the statistic, each alternative's part in it, and the state.

        `evidence` is (step, ..., increments and then features); the middle axes are independent streams.
        """
        looped = len(evidence) < 4 or evidence[0].size > _WIDE
        states = self._step_by_step(state, evidence) if looped else self._at_once(state, evidence)
        parts = states[..., : self.cusums]
        if len(self.fading):
            parts = np.concatenate([parts, np.square(states[..., self.cusums :]) @ self.pooling], axis=-1)
        parts = parts + self.offsets
        if len(self.names) == 1:
            return parts[..., 0], parts, states
        return np.log(np.exp(np.minimum(parts, 600)).sum(axis=-1) + 1e-300), parts, states

    def _step_by_step(self, state: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        states, (floor, kept) = np.empty_like(evidence), self._recursion
        for new, step in zip(states, evidence):
            state = np.maximum(state, floor, out=new)
            state *= kept
            state += step
        return states

    def _at_once(self, state: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """The same by running sums, which is faster where the steps are many and narrow."""
        increments, states = evidence[..., : self.cusums], np.empty_like(evidence)
        totals = increments.cumsum(axis=0) + np.maximum(state[..., : self.cusums], 0)
        states[..., : self.cusums] = totals - np.minimum(np.minimum.accumulate(totals - increments, axis=0), 0)
        if len(self.fading):
            powers = self._powers[: len(evidence)].reshape(len(evidence), *[1] * (evidence.ndim - 2), -1)
            states[..., self.cusums :] = (
                (evidence[..., self.cusums :] / powers).cumsum(axis=0) + state[..., self.cusums :]
            ) * powers
        return states

    def record(self) -> dict[str, Any]:
        return {"names": self.names} | {name: getattr(self, name).tolist() for name in ("offsets", "fading", "pooling")}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Statistic":
        fading = np.array(record["fading"])
        pooling = np.array(record["pooling"]) if len(fading) else np.zeros((0, 0))
        return cls(record["names"], np.array(record["offsets"]), fading, pooling)
