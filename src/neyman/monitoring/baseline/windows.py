"""Windows of consecutive rows, which never span two recordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

STRETCHES = 5  # of time, each held out in turn


@dataclass(frozen=True)
class Windows:
    rows: np.ndarray  # (window, lag, column), with the newest row at lag 0

    @classmethod
    def of(cls, recordings: Sequence[np.ndarray], order: int) -> Windows:
        """A window with a missing value is left out."""
        rows = np.concatenate([lagged(recording, order) for recording in recordings])
        return cls(rows[~np.isnan(rows).any(axis=(1, 2))])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def flat(self) -> np.ndarray:
        return self.rows.reshape(len(self), -1)

    def split(self) -> list[tuple[Windows, Windows]]:
        """Each stretch of time, held out from the windows that share no row with it."""
        edges, gap = np.linspace(0, len(self), STRETCHES + 1).astype(int), self.rows.shape[1] - 1
        return [
            (Windows(np.r_[self.rows[: max(start - gap, 0)], self.rows[end + gap :]]), Windows(self.rows[start:end]))
            for start, end in pairwise(edges)
        ]


def lagged(rows: np.ndarray, order: int) -> np.ndarray:
    """(window, lag, column), for each row that has `order` rows before it."""
    if not order:
        return rows[:, None]
    count = max(len(rows) - order, 0)
    return np.stack([rows[order - lag :][:count] for lag in range(order + 1)], axis=1)
