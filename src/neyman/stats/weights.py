"""What weights are worth."""

import numpy as np


def effective_size(weights: np.ndarray) -> float:
    """The number of equal weights that would be as precise: (Σw)² / Σw² (Kish, 1965)."""
    largest = np.abs(weights).max(initial=0)
    return float((weights / largest).sum() ** 2 / np.square(weights / largest).sum()) if largest else 0.0
