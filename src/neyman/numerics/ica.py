"""Independent directions of whitened rows, by symmetric FastICA with g = tanh (Hyvärinen, 1999).

Each step is W ← E[z g(zW)] − W diag(E g′(zW)), made orthogonal again by its polar factor. scikit-learn's FastICA takes
the same steps. `python -m benchmarks.numerics` measures what importing it would cost each detector's first start.
"""

import numpy as np

MOST_ROTATED = 24  # columns; the rows needed grow as their square, and a fit looks at 12,000
_STEPS, _SETTLED = 30, 1e-5  # directions that are far from normal converge cubically; normal ones never do
_GRID = 32  # steps in a unit. Among normal directions the iteration is chaotic, and must not see rounding errors
_STEIN_SPREAD = 0.33  # about the standard deviation of z·g(z) − g′(z), for a normal z of known variance


def independent_directions(white: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation W, and how far from normal each direction is; chance reaches about 1.

    That distance is |E[z g(z) − g′(z)]|, which is 0 for a normal law by Stein's identity. Its unit is 3 + √d/2 standard
    errors, since a search among d columns finds directions that only look different.
    """
    white, rotation = np.rint(white * _GRID) / _GRID, np.eye(white.shape[1], dtype=np.float32)
    for _ in range(_STEPS):
        bent = np.tanh(white @ rotation)
        left, _, right = np.linalg.svd(white.T @ bent / len(white) - rotation * (1 - np.mean(bent * bent, axis=0)))
        rotation, earlier = left @ right, rotation
        if np.abs(np.sum(rotation * earlier, axis=0)).min() > 1 - _SETTLED:
            break
    sources = white @ rotation
    bent = np.tanh(sources)
    departure = np.mean(sources * bent + bent * bent - 1, axis=0)
    return rotation, np.abs(departure) * np.sqrt(len(white)) / (_STEIN_SPREAD * (3 + np.sqrt(white.shape[1]) / 2))
