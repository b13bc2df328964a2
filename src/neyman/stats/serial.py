"""How far rows that follow each other stay dependent, judged at every scale.

Rows are summed in blocks of 1, 2, 4 and so on. Their correlation is taken to fade as ρ^lag, with ρ = exp(−1/T), and T
is revised at each scale that contradicts it. Blocks of b rows of such a process hold the share
h = 1 − 2ρ(1 − ρᵇ) / b(1 − ρ²) of its long-run variance, and neighbours have the correlation (1 − h)(1 − ρᵇ) / 2h.
"""

from dataclasses import dataclass

import numpy as np

_LEAST_BLOCKS = 8  # a judgement: fewer give a correlation that is mostly bias and noise
_SURPRISE = 2.5  # in standard errors; judged enough to revise a dependence that is already beyond doubt
_MEMORIES = np.geomspace(0.01, 100, 200)  # T, in blocks


@dataclass(frozen=True)
class Scales:
    """Each array is (scale, series), for blocks of 2^scale rows."""

    correlation: np.ndarray  # of neighbouring blocks
    z: np.ndarray  # its significance
    inflation: np.ndarray  # the variance of a block, over that of as many independent rows
    rows: int

    def memory(self, doubt: float) -> tuple[np.ndarray, np.ndarray]:
        """For each series, T in rows and the design effect; 0 and 1 unless some scale passes `doubt`."""
        memory, effect = np.zeros(self.z.shape[1]), np.ones(self.z.shape[1])
        for scale, (correlation, z, inflation) in enumerate(zip(self.correlation, self.z, self.inflation)):
            if not (open_to_change := z > np.where(memory > 0, _SURPRISE, doubt)).any():
                continue
            size, count = 2**scale, self.rows >> scale
            tried = np.minimum(size * _MEMORIES, self.rows) if scale else np.geomspace(0.1, self.rows, 400)
            unbiased = correlation * count / (count - 3)  # Marriott and Pope (1954)
            own = np.interp(unbiased, _of_blocks(tried, size)[1], tried)
            own_effect = inflation / _of_blocks(own, size)[0]
            gap = (np.arctanh(correlation) - np.arctanh(_of_blocks(memory, size)[1])) * count**0.5  # after Fisher
            # A slower part that makes blocks alike also makes them vary more, which a chance likeness does not.
            grown = inflation * (1 - correlation / 2) > effect * _of_blocks(memory, size)[0]
            slower = ((gap > _SURPRISE) & grown) | (memory == 0)
            # A cycle, seen through blocks of about its period, looks slow but adds no variance.
            revised = open_to_change & ((gap < -_SURPRISE) | (slower & (own_effect > effect)))
            memory, effect = np.where(revised, own, memory), np.where(revised, own_effect, effect)
        return memory, np.clip(effect, 1, self.rows)


def scales_of(series: np.ndarray, longest: float = np.inf) -> Scales:
    """For (series, row), up to blocks of `longest` rows."""
    sums, found = series - series.mean(axis=1, keepdims=True, dtype=float).astype(series.dtype), []
    squares = sums * sums
    variance = squares.mean(axis=1, dtype=float) + 1e-60
    skew_squared = (np.einsum("ij,ij->i", squares, sums) / sums.shape[1] / variance**1.5) ** 2
    size = 1
    while (count := sums.shape[1]) >= _LEAST_BLOCKS and size <= longest:
        total = np.einsum("ij,ij->i", sums, sums).astype(float) + 1e-60
        neighbours = np.einsum("ij,ij->i", sums[:, 1:], sums[:, :-1]) / total
        correlation = np.clip(neighbours + 1 / count, -0.99, 1 - 1 / count)  # the mean that was taken out costs 1/count
        z = _bennett(correlation * count**0.5, skew_squared / size / count**0.5)
        found.append((correlation, z, total / (count - 1) / size / variance))
        sums, size = sums[:, : count - 1 : 2] + sums[:, 1::2], 2 * size
    correlation, z, inflation = np.reshape(found, (-1, 3, len(series))).transpose(1, 0, 2)
    return Scales(correlation, z, inflation, series.shape[1])


def _of_blocks(memory: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The share of the long-run variance that a block holds, and the correlation of neighbouring blocks."""
    rate = 1 / np.clip(memory, 1e-3, None)
    lost = -np.expm1(-size * rate)
    held = 1 + 2 * np.exp(-rate) * lost / (size * np.expm1(-2 * rate))
    return held, np.minimum((1 - held) * lost / (2 * held), 0.9999)


def _bennett(z: np.ndarray, jump: np.ndarray) -> np.ndarray:
    """The normal z with the tail that Bennett's inequality gives a sum of rare products, each worth `jump`.

    That is exp(−h(t)/jump²), with t = z·jump and h(t) = (1 + t) log(1 + t) − t (Bennett, 1962).
    Two of a column's few flags may be neighbours by chance, which the plain z would call a discovery.
    """
    t = np.maximum(z * jump, 1e-4)
    return z * np.sqrt(2 * ((1 + t) * np.log1p(t) - t)) / t
