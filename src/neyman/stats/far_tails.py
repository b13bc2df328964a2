"""Far tails of a statistic of sums, from a few replicates of each of the sums' independent parts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

type Statistic = Callable[[np.ndarray], np.ndarray]  # from (draw, sum) to (draw,)
# With so many parts, a tail at 5σ asks only 1.25σ of each, which a few hundred replicates cover well.
PARTS, _REPLICATES_OF_ALL_PARTS = 16, 4096
_MOST_CELLS, _LEAST_REPLICATES = 2**25, 32  # 130 MB of float32
_SURVIVING = 0.25  # at each level; near the 0.2 that is most efficient (Au and Beck, 2001)
_DRAWS, _SCOUTS = 300, 24  # the first give p to about a factor of 1.6 at 5σ, which is 0.1 in Z
_FAR_PAST = 2  # times the scouts' last level; their own error in it is about a tenth


def replicates_for(parts: int, width: int) -> int:
    return max(min(_REPLICATES_OF_ALL_PARTS, _MOST_CELLS // width) // parts, _LEAST_REPLICATES)


class _Reached(NamedTuple):
    level: float
    chance: float


@dataclass(frozen=True)
class Recombined:
    """A draw takes one replicate of each part, and adds them up."""

    table: np.ndarray  # (part, replicate, sum)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The choices, as (draw, part), and the sums."""
        choices = rng.integers(self.table.shape[1], size=(count, len(self.table)))
        sums = np.zeros((count, self.table.shape[2]), self.table.dtype)
        for part, own in zip(self.table, choices.T):
            sums += part[own]
        return choices, sums

    def tail(self, statistic: Statistic, target: float, least: float, rng: np.random.Generator) -> float:
        """The chance that a statistic which is mostly positive reaches the target; or `least`, if it is below that."""
        scouted = self._climb(statistic, target, least, _SCOUTS, rng)
        if scouted.chance <= least and target > _FAR_PAST * scouted.level:
            return least
        return max(self._climb(statistic, target, least, _DRAWS, rng).chance, least)

    def _climb(
        self, statistic: Statistic, target: float, least: float, count: int, rng: np.random.Generator
    ) -> _Reached:
        """Adaptive multilevel splitting (Cérou and Guyader, 2007): P(T > t) = Π P(T > levelₖ | T > levelₖ₋₁).

        The draws past a level are copied, and then moved by Metropolis steps that redraw one part and keep the level.
        """
        choices, sums = self.draw(count, rng)
        values, chance = statistic(sums), 1.0
        while True:
            level = min(float(np.quantile(values, 1 - _SURVIVING, method="lower")), target)
            if level == values.max():  # ties at the top
                level = float(values[values < level].max(initial=-np.inf))
            past = np.flatnonzero(values > level)
            chance *= len(past) / count
            if level == target or chance <= least or len(past) == count:  # the last is stuck, and gives a bound
                return _Reached(level, chance)
            copies = np.resize(rng.permutation(past), count)
            choices, sums, values = choices[copies], sums[copies], values[copies]
            for part, own in zip(self.table, choices.T):
                others = rng.integers(len(part), size=count)
                moved = sums + part[others]
                moved -= part[own]
                kept = (new := statistic(moved)) > level
                own[kept], sums[kept], values[kept] = others[kept], moved[kept], new[kept]
