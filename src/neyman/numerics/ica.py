"""Independent directions of whitened rows."""

import numpy as np

MOST_ROTATED = 24  # columns
_GRID = 32  # steps in a unit. Among normal directions the iteration is chaotic, and must not see rounding errors


def independent_directions(white: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """FastICA's fixed point, and how far from normal each direction is; chance reaches about 1."""
    white, rotation = np.rint(white * _GRID) / _GRID, np.eye(white.shape[1], dtype=np.float32)
    for _ in range(30):
        bent = np.tanh(white @ rotation)
        left, _, right = np.linalg.svd(white.T @ bent / len(white) - rotation * (1 - np.mean(bent * bent, axis=0)))
        rotation, earlier = left @ right, rotation
        if np.abs(np.sum(rotation * earlier, axis=0)).min() > 1 - 1e-5:
            break
    sources = white @ rotation
    bent = np.tanh(sources)
    departure = np.mean(sources * bent + bent * bent - 1, axis=0)  # 0 for a normal law, by Stein's identity
    return rotation, np.abs(departure) * np.sqrt(len(white)) / (0.33 * (3 + np.sqrt(white.shape[1]) / 2))
