"""Products of three axes. A parity or an odd triple product leaves no trace in any axis or pair."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from neyman.learners.additive.axes import Grid
from neyman.learners.additive.evidence import log_bayes_factor
from neyman.learners.additive.screening import Candidate
from neyman.learners.additive.terms import Term

_MOST_OFFERED = 4


def triple_candidates(
    grid: Grid, cells: np.ndarray, chosen: Sequence[int], residual: np.ndarray, curvature: np.ndarray
) -> Iterator[Candidate]:
    """Each factor is bounded, so that a few far rows cannot make a term."""
    tables = [grid.axes[j].standardised(np.tanh(grid.axes[j].values)).astype(np.float32) for j in chosen]
    basis = np.array([table.take(cells[j], mode="clip") for table, j in zip(tables, chosen)])
    found, rivals = [], math.comb(len(grid.axes), 3)
    for k in range(2, len(chosen)):
        scores = np.triu((basis[:k] * (basis[k] * residual.astype(np.float32))) @ basis[:k].T, 1)
        i, j = np.unravel_index(np.abs(scores).argmax(), scores.shape)
        precision = np.square(basis[i] * basis[j] * basis[k]) @ curvature
        gain = log_bayes_factor(np.array([precision]), np.array([scores[i, j]], float)) - np.log(rivals)
        found.append((float(gain), sorted((i, j, k), key=chosen.__getitem__)))
    for gain, three in sorted(found, reverse=True)[:_MOST_OFFERED]:
        if gain > 0:
            yield gain, Term("triple", tuple(chosen[k] for k in three), tuple(tables[k] for k in three), rivals)
