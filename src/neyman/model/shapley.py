"""Each column's share of a score, by Shapley's value (1953), sampled along paths (Castro, Gómez and Tejada, 2009).

A path starts at a background row and takes on the explained row's values one column at a time. Each column is credited
with the change that it makes, so the credits add up to the whole change. Each order is also walked backward, which is
exact for interactions of two columns.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neyman.progress import progress

type Rows = tuple[np.ndarray, np.ndarray]  # the numeric and the text columns
_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Shapley:
    score: Callable[[np.ndarray, np.ndarray], np.ndarray]
    background: Rows
    typical: Rows  # which show how much each column moves the score
    moving: np.ndarray  # the columns that are explained, counting the numeric ones first; the rest keep a row's values

    def shares(self, rows: Rows) -> np.ndarray:
        """(row, column), summing to the score. The background's own mean score goes to the columns that move most."""
        credits, start = self._walked(rows)
        return credits + start[:, None] * self._importance

    @cached_property
    def _importance(self) -> np.ndarray:
        variance = replace(self, background=self.typical)._walked(self.typical)[0].var(axis=0)
        variance[self.moving] += not variance.any()
        return variance / variance.sum()

    @cached_property
    def _ranks(self) -> np.ndarray:
        """(path, column): the step at which each column is taken on."""
        rng, count, steps = np.random.default_rng(0), len(self.background[0]), len(self.moving)
        forward = rng.permuted(np.tile(np.arange(steps), (count, 1)), axis=1)
        ranks = np.full((2 * count, sum(own.shape[1] for own in self.background)), -1)
        ranks[:, self.moving] = np.r_[forward, steps - 1 - forward]
        return ranks

    def _walked(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The credits, and the score at which the paths start, both as means over the paths."""
        (paths, width), count, steps = self._ranks.shape, len(rows[0]), np.arange(len(self.moving) + 1)
        credits, start = np.zeros((count, width)), np.zeros(count)
        size = max(_CELLS_AT_ONCE // (len(steps) * width), 1)
        with progress("Explaining", count * paths, "paths") as bar:
            for first in range(0, count * paths, size):
                row, path = np.divmod(np.arange(first, min(first + size, count * paths)), paths)
                taken = np.split(self._ranks[path][:, None] < steps[:, None], [rows[0].shape[1]], axis=2)
                numbers, texts = (
                    np.where(own, new[row][:, None], old[path % len(old)][:, None]).reshape(
                        len(row) * len(steps), new.shape[1]
                    )
                    for own, new, old in zip(taken, rows, self.background)
                )
                scores = self.score(numbers, texts).reshape(len(row), len(steps))
                changes = np.take_along_axis(np.diff(scores), self._ranks[path][:, self.moving], axis=1)
                np.add.at(credits, (row[:, None], self.moving), changes / paths)
                np.add.at(start, row, scores[:, 0] / paths)
                bar.update(len(row))
        return credits, start
