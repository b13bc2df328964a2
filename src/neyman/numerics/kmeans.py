"""k-means from well-spread seeds, for the start of a mixture and for a kernel's landmarks.

The seeds are greedy k-means++ (Arthur and Vassilvitskii, 2007), and a few of Lloyd's steps follow.
`python -m benchmarks.numerics` measures it against scikit-learn's KMeans, whose import the GLRT would have to pay for.
"""

import numpy as np

_TRIALS = 3  # for each seed, of which the best stays
_MOST_PULL = 5  # times the mean squared distance, so that outliers do not take all the seeds


def cluster(
    x: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """The centres, and each row's cluster, for x as (column, row)."""
    rows, lengths = x.T, np.square(x).sum(axis=0)

    def gaps(centres: np.ndarray) -> np.ndarray:
        return np.maximum(lengths - 2 * centres @ x + np.square(centres).sum(axis=1)[:, None], 1e-9)

    centres = rows[[rng.integers(len(rows))]]
    nearest = gaps(centres)[0]
    while len(centres) < count:
        chances = np.cumsum(weights * np.minimum(nearest, _MOST_PULL * nearest.mean()))
        tried = rows[np.searchsorted(chances, rng.random(_TRIALS) * chances[-1])]
        after = np.minimum(nearest, gaps(tried))
        best = (after @ weights).argmin()
        centres, nearest = np.concatenate([centres, tried[[best]]]), after[best]
    for _ in range(steps):
        member = (np.square(centres).sum(axis=1) / 2 - rows @ centres.T).argmin(axis=1)
        mass = np.bincount(member, weights, count)[:, None]
        sums = np.transpose([np.bincount(member, weights * column, count) for column in x])
        centres = ((sums + 1e-9 * centres) / (mass + 1e-9)).astype(np.float32)
    return centres, member
