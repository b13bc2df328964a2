"""What a sample that was joined from processes knows of them."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class ProcessRows:
    names: tuple[str, ...]
    of_row: np.ndarray  # each row's place in `names`
    weight_columns: tuple[str, ...] = ()  # those that weight any of them
    cuts: tuple[str, ...] = ()  # those that all of them passed
    left_out: tuple[str, ...] = ()  # columns that only some of them have
    variance: float = 0.0  # of the total yield of all the rows, from the size of the simulations

    def take(self, rows: np.ndarray | slice) -> ProcessRows:
        return replace(self, of_row=self.of_row[rows])

    def masks(self) -> dict[str, np.ndarray]:
        return {name: self.of_row == k for k, name in enumerate(self.names)}

    @property
    def starts(self) -> np.ndarray:
        """The first row of each process but the first."""
        return np.flatnonzero(np.diff(self.of_row)) + 1
