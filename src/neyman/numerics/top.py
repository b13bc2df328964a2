"""Choosing the strongest few."""

import numpy as np


def leading(strength: np.ndarray, most: int) -> np.ndarray:
    """The positions of the greatest strengths, in their own order."""
    return np.sort(np.argsort(-strength, kind="stable")[:most])
