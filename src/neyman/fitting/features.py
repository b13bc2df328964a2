"""Features for a procedure that must not see the labels."""

import numpy as np

from neyman.learners.encoding.encoder import LIMIT, Encoder, fit_encoder

__all__ = ["LIMIT", "Encoder", "blind_encoder"]
_LEAST_ROWS_OF_A_CATEGORY = 2  # nothing is saved, and a value that occurs once can only be rare


def blind_encoder(numbers: np.ndarray, texts: np.ndarray, missing: float | None, rng: np.random.Generator) -> Encoder:
    halves = rng.permutation(len(numbers)) % 2 == 0
    least = _LEAST_ROWS_OF_A_CATEGORY
    return fit_encoder(numbers, texts, halves, missing, reshape=True, reorder=True, least_stored=least)
