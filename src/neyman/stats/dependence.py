"""How long rows that follow each other stay dependent."""

import numpy as np


def block_length(series: np.ndarray) -> int:
    """For (row, column): 1 unless sums over blocks vary more than independent rows' would; else twice the memory."""
    series = series[:100_000] - series[:100_000].mean(axis=0, dtype=float)
    sums, variance = np.cumsum(np.r_[0 * series[:1], series], axis=0), series.var(axis=0) + 1e-300
    sizes = 2 ** np.arange(1, max(2, min(len(series) // 16, 128).bit_length()))
    ratios = np.array([np.mean((sums[size:] - sums[:-size]) ** 2, axis=0) / size / variance for size in sizes])
    noise = np.sqrt(2 * np.log(300 * series.shape[1]) * 4 * (sizes - 0.5) * (sizes - 1) / sizes / 3 / len(series))
    if not (dependent := (np.log(np.maximum(ratios, 1)) > np.maximum(noise, 0.08)[:, None]).any(axis=0)).any():
        return 1
    excess = np.maximum(ratios[:, dependent] - 1, 0).mean(axis=1)
    return int(2 * sizes[np.argmax(excess > 0.7 * excess.max())])
