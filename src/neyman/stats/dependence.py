"""How long rows that follow each other stay dependent."""

import numpy as np

# All are judgements. Longer blocks and laxer gates keep more of a dependence, and leave fewer blocks to draw from.
_MOST_ROWS, _LONGEST, _LEAST_BLOCKS = 100_000, 128, 16
_ODDS_AGAINST_NOISE = 300  # a normal z passes √(2 log k) with a chance under 1/k
_LEAST_LOG_RATIO = 0.08  # a variance that is larger by less does not matter, however sure it is
_MOST_OF_THE_EXCESS = 0.7  # the memory is the first size of block that shows this share of the largest excess


def block_length(series: np.ndarray) -> int:
    """For (row, column): 1 unless sums over blocks vary more than independent rows' would; else twice the memory.

    This is the variance-ratio test of Lo and MacKinlay (1988). Overlapping sums of q independent rows have a
    ratio Var(sum) / q Var(row) of 1, with the variance 2(2q − 1)(q − 1) / 3qn.
    """
    series = series[:_MOST_ROWS] - series[:_MOST_ROWS].mean(axis=0, dtype=float)
    sums, variance = np.cumsum(np.r_[0 * series[:1], series], axis=0), series.var(axis=0) + 1e-300
    sizes = 2 ** np.arange(1, max(2, min(len(series) // _LEAST_BLOCKS, _LONGEST).bit_length()))
    ratios = np.array([np.mean((sums[size:] - sums[:-size]) ** 2, axis=0) / size / variance for size in sizes])
    noise = np.sqrt(2 * (2 * sizes - 1) * (sizes - 1) / (3 * sizes * len(series)))
    gates = np.maximum(np.sqrt(2 * np.log(_ODDS_AGAINST_NOISE * series.shape[1])) * noise, _LEAST_LOG_RATIO)
    if not (dependent := (np.log(np.maximum(ratios, 1)) > gates[:, None]).any(axis=0)).any():
        return 1
    excess = np.maximum(ratios[:, dependent] - 1, 0).mean(axis=1)
    return int(2 * sizes[np.argmax(excess > _MOST_OF_THE_EXCESS * excess.max())])
