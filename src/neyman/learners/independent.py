"""Independent directions of whitened rows."""

import numpy as np

MOST_ROTATED = 24  # columns
_SETTLED = 0.99  # the cosine of the last step. Among normal directions the steps never end, and follow rounding errors


def independent_directions(white: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """FastICA's fixed point, and how far from normal each direction is; chance reaches about 1."""
    rotation = np.eye(white.shape[1], dtype=np.float32)
    for _ in range(30):
        bent = np.tanh(white @ rotation)
        left, _, right = np.linalg.svd(white.T @ bent / len(white) - rotation * (1 - np.mean(bent * bent, axis=0)))
        rotation, earlier = left @ right, rotation
        if (kept := np.abs(np.sum(rotation * earlier, axis=0))).min() > 1 - 1e-5:
            break
    sources = white @ rotation
    bent = np.tanh(sources)
    departure = np.mean(sources * bent + bent * bent - 1, axis=0)  # 0 for a normal law, by Stein's identity
    departure *= kept > _SETTLED
    return rotation, np.abs(departure) * np.sqrt(len(white)) / (0.33 * (3 + np.sqrt(white.shape[1]) / 2))
