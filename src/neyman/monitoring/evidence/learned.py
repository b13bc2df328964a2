"""Features from a graph on windows of rows, as for known faults."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from neyman.monitoring.baseline.dynamics import Dynamics
from neyman.monitoring.baseline.innovations import COLUMN, innovations_of, with_dither
from neyman.monitoring.baseline.windows import lagged
from neyman.monitoring.state_arrays import records

if TYPE_CHECKING:
    from neyman.model.runtime import Runtime


@dataclass(frozen=True)
class Learned:
    graph: bytes
    window: int
    width: int  # of the features
    centre: np.ndarray  # the graph takes centre + scale × deviation
    scale: np.ndarray

    @cached_property
    def _runtime(self) -> Runtime:
        from neyman.model.runtime import Runtime

        return Runtime(self.graph)

    def features(self, deviations: np.ndarray) -> np.ndarray:
        """For each row that has a whole window before it. There are no gaps."""
        x = self.centre + self.scale * deviations
        windows = x[::-1] if len(x) == self.window else lagged(x, self.window - 1)
        flat = windows.reshape(-1, self.window * x.shape[1])
        return self._runtime.matrix("evidence", flat).reshape(len(flat), self.width)


def filled(deviations: np.ndarray, first: int, dynamics: Dynamics, past: np.ndarray) -> np.ndarray:
    """Each gap drawn from normal operation, given its row and its past; the same draw for the same row."""
    gaps = np.isnan(deviations)
    whole, parts = not gaps.any(), (dynamics.coefficients, dynamics.matrices, past)
    if whole and not past.size:
        return deviations
    # With no gap, only the past needs moving on.
    skipped = max(len(deviations) - dynamics.order, 0) * whole
    means = innovations_of(deviations[skipped:], first + skipped, dynamics.columns.copy(), *parts)[1]
    if whole:
        return deviations
    widths = np.sqrt(12 / np.diag(dynamics.matrices[1])) * (dynamics.columns["steady"] == 0)  # uniform
    noise = with_dither(np.zeros_like(means), first, records(COLUMN, len(widths), dither=widths))
    return np.where(gaps, means + noise, deviations)
